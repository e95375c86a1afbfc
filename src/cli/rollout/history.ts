/** `fleetwright rollout history`, and which of its entries `rollout undo` goes back to. */
import { shortDigest } from "../../api/digest.ts";
import { type Profile, type Undo, undoIn } from "../../api/resources/profile.ts";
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
  const current = history.findIndex(({ id }) => id === rollout?.id);
  const note = undoInForce(profile) ? "current, pinned by undo" : "current";
  io.out.table(
    ["ROLLOUT", "PHASE", "GENERATION", "STARTED", "ENDED", "NOTE"],
    history.map(({ id, phase, generation, startTime = "-", endTime = "-" }, at) => [
      flags.output === "wide" ? id : shortDigest(id),
      reasonSpan(phase),
      String(generation ?? "-"),
      startTime,
      endTime,
      at === current ? note : "",
    ]),
  );
}

/** The pin that the controller is obeying, if any. */
function undoInForce(profile: Profile): Undo | undefined {
  const undo = undoIn(profile);
  return undo?.target === profile.status?.rollout?.id ? undo : undefined;
}

/** `to` is the start of an id, with or without its scheme. A target that equals the inputs needs no pin. */
export function chooseUndo(profile: Profile, to: string | undefined): Undo {
  const { rollout, history = [] } = profile.status ?? {};
  if (!rollout) throw new CliError("the profile has had no rollout yet");
  const inputs = undoInForce(profile)?.inputs ?? rollout.id;
  if (to === undefined) {
    const target = history.find(({ id, phase }) => phase === "Complete" && id !== rollout.id)?.id;
    if (target) return { target, inputs };
    throw new CliError('no other rollout in the history completed; pick one from "rollout history" with --to');
  }
  const ids = [...new Set(history.map(({ id }) => id))];
  const [target, rival] = ids.filter(
    (id) => to !== "" && (id.startsWith(to) || id.replace(/^v\d+-/, "").startsWith(to)),
  );
  const known = ids.map(shortDigest).join(", ");
  if (!target) throw new CliError(`"${to}" is not a rollout in the history, which has ${known}`);
  if (rival) throw new CliError(`"${to}" fits more than one of ${known}`);
  if (target === rollout.id) throw new CliError(`${shortDigest(target)} is the current rollout`);
  return { target, inputs };
}
