/** `fleetwright rollout history`, and which of its rows other commands mean. */
import { shortDigest } from "../../api/digest.ts";
import { type Profile, type Undo, undoIn } from "../../api/resources/profile.ts";
import type { PastRollout } from "../../api/resources/rollout-status.ts";
import { shorten } from "../../api/wording.ts";
import { storedAs } from "../../rollout/history.ts";
import { withClient } from "../common/connect.ts";
import { printData } from "../common/data.ts";
import { CliError } from "../common/errors.ts";
import { Feed } from "../common/feed.ts";
import type { Io } from "../common/io.ts";
import type { GlobalFlags, OutputFlags } from "../common/options.ts";
import { readProfile } from "../status/fleet.ts";
import { parseProfile } from "../status/reference.ts";
import { reasonSpan } from "../status/text.ts";

export async function runHistory(text: string, flags: GlobalFlags & OutputFlags, io: Io): Promise<void> {
  const profile = await withClient(flags, io, (client) =>
    readProfile(new Feed(client, io, false), parseProfile(text, flags.namespace, client.endpoint.namespace)),
  );
  const { history = [], rollout } = profile.status ?? {};
  if (flags.output === "json" || flags.output === "yaml") return printData(io.out, flags.output, history);
  if (history.length === 0) return io.err.line("The profile has had no rollout yet.");
  const isWide = flags.output === "wide";
  const awaited = rollout?.awaitingApproval && `wave ${rollout.awaitingApproval.wave} awaits approval`;
  const note = ["current", undoInForce(profile) && "pinned by undo", awaited].filter(Boolean).join(", ");
  io.out.table(
    ["STARTED", "COMMIT", "BY", "CHANGE", "OUTCOME", "ROLLOUT", ...(isWide ? ["GENERATION", "ENDED"] : []), "NOTE"],
    history.map((row, at) => [
      row.startTime?.replace(/\.\d+Z$/, "Z") ?? "-",
      [row.tag, isWide ? row.commit : row.commit?.slice(0, 7)].filter(Boolean).join(" ") || "-",
      row.isUndo ? "undo" : (row.author ?? row.manager ?? "-"),
      shorten([...(row.charts ?? []), row.subject].filter(Boolean).join("; ") || "-", isWide ? Infinity : 60),
      reasonSpan(row.phase),
      isWide ? row.id : shortDigest(row.id),
      ...(isWide ? [String(row.generation ?? "-"), row.endTime ?? "-"] : []),
      at === 0 ? note : "",
    ]),
  );
}

/** The pin that the controller is obeying, if any. */
function undoInForce(profile: Profile): Undo | undefined {
  const undo = undoIn(profile);
  return undo?.target === profile.status?.rollout?.id ? undo : undefined;
}

/** By a tag, or the start of a commit or of an id, with or without its scheme. */
export function findRollout(history: readonly PastRollout[], text: string): PastRollout {
  const names = ({ id, commit = "" }: PastRollout): string[] => [id, id.replace(/^v\d+-/, ""), commit];
  const fitting = history.filter(
    (row) => text !== "" && (row.tag === text || names(row).some((name) => name.startsWith(text))),
  );
  const [found] = fitting;
  const known = [...new Set((found ? fitting : history).map(({ id }) => shortDigest(id)))].join(", ");
  if (!found) throw new CliError(`"${text}" is not a rollout in the history, which has ${known}`);
  if (fitting.some((row) => row.id !== found.id && storedAs(row) !== storedAs(found)))
    throw new CliError(`"${text}" fits more than one of ${known}`);
  return found;
}

export function chooseUndo(profile: Profile, to: string | undefined): Undo {
  const { rollout, history = [] } = profile.status ?? {};
  if (!rollout) throw new CliError("the profile has had no rollout yet");
  const inputs = undoInForce(profile)?.inputs ?? storedAs(rollout);
  const isOther = (row: PastRollout): boolean => ![rollout.id, rollout.version].includes(storedAs(row));
  const row =
    to === undefined ? history.find((each) => each.phase === "Complete" && isOther(each)) : findRollout(history, to);
  if (!row) throw new CliError('no other rollout in the history completed; pick one from "rollout history" with --to');
  if (!isOther(row)) throw new CliError(`${shortDigest(row.id)} is the current rollout`);
  return { target: storedAs(row), inputs };
}
