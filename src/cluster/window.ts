/** A SveltosCluster's `activeWindow`: what it means for the cluster at a given moment. */
import { sha256 } from "../api/digest.ts";
import { messageOf } from "../api/failure.ts";
import type { SveltosCluster, SveltosClusterSpec, SveltosClusterStatus } from "../api/resources/sveltos-cluster.ts";
import { cronOccurrence } from "./cron.ts";

type ActiveWindow = NonNullable<SveltosClusterSpec["activeWindow"]>;

/** The next two edges. The window is open if it is the pause that comes first. */
export type Schedule = Pick<
  SveltosClusterStatus,
  "activeWindowHash" | "activeWindowError" | "nextPause" | "nextUnpause"
>;

/** How many openings in a row may coincide with a closing before the window is taken never to open. */
const MAX_TIES = 100;

/** Every key is present, so spreading the result over a status also clears what no longer holds. */
export function scheduleIn(status: Schedule = {}): Schedule {
  const { activeWindowHash, activeWindowError, nextPause, nextUnpause } = status;
  return { activeWindowHash, activeWindowError, nextPause, nextUnpause };
}

export function isOpen({ nextPause = "", nextUnpause = "" }: Schedule): boolean {
  return Date.parse(nextPause) < Date.parse(nextUnpause);
}

/** When it next opens or closes; undefined if it never does. */
export function nextEdge({ nextPause = "", nextUnpause = "" }: Schedule): number | undefined {
  return Math.min(Date.parse(nextPause), Date.parse(nextUnpause)) || undefined;
}

/** Why the window forbids deploying now. It does so until status proves otherwise, however late our writes are. */
export function windowPause({ spec, status = {} }: SveltosCluster, now: number): string | undefined {
  if (!spec?.activeWindow) return undefined;
  if (status.activeWindowHash !== hashOf(spec.activeWindow)) return "its activeWindow has not opened yet";
  if (status.activeWindowError) return `its activeWindow is invalid: ${status.activeWindowError}`;
  if (isOpen(status) && now < (nextEdge(status) ?? 0)) return undefined;
  return `it is outside its activeWindow${status.nextUnpause ? ` until ${status.nextUnpause}` : ""}`;
}

/** What status should say now. It stays as it is between edges. */
export function scheduleAt({ spec, status = {} }: SveltosCluster, now: number): Schedule {
  const window = spec?.activeWindow;
  if (!window) return scheduleIn();
  const activeWindowHash = hashOf(window);
  const due = status.activeWindowHash === activeWindowHash ? nextEdge(status) : undefined;
  if (due !== undefined && now < due) return scheduleIn(status);
  try {
    // However many edges were missed, the latest one decides. A new window has had none, so it starts out closed.
    const hasOpened = due !== undefined && latest(window, "from", now) > latest(window, "to", now);
    const pause = hasOpened ? following(window, "to", now) : undefined;
    const unpause = nextOpening(window, pause ?? now);
    const nextPause = timeOf(pause ?? following(window, "to", unpause));
    return scheduleIn({ activeWindowHash, nextPause, nextUnpause: timeOf(unpause) });
  } catch (error) {
    return scheduleIn({ activeWindowHash, activeWindowError: messageOf(error) });
  }
}

/** When both expressions name the same minute, the closing wins. */
function nextOpening(window: ActiveWindow, after: number): number {
  let opening = after;
  for (let ties = 0; ties < MAX_TIES; ties++) {
    opening = following(window, "from", opening);
    if (following(window, "to", opening - 1000) !== opening) return opening;
  }
  throw new Error("spec.activeWindow closes whenever it opens");
}

function following(window: ActiveWindow, edge: keyof ActiveWindow, time: number): number {
  return occurrence(window, edge, time, "next");
}

/** Up to and including `time`. */
function latest(window: ActiveWindow, edge: keyof ActiveWindow, time: number): number {
  return occurrence(window, edge, time + 1000, "prev");
}

function occurrence(window: ActiveWindow, edge: keyof ActiveWindow, time: number, direction: "next" | "prev"): number {
  const text = window[edge].trim();
  try {
    return cronOccurrence(text, time, direction);
  } catch (error) {
    const problem = `${JSON.stringify(text)} is not a usable cron expression: ${messageOf(error)}`;
    throw new Error(`spec.activeWindow.${edge}: ${problem}`, { cause: error });
  }
}

function hashOf({ from, to }: ActiveWindow): string {
  return Buffer.from(sha256(JSON.stringify([from, to])), "hex").toString("base64");
}

function timeOf(ms: number): string {
  return new Date(ms).toISOString().replace(".000Z", "Z");
}
