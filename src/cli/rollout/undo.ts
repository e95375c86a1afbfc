/** Which rollout `rollout undo` goes back to. */
import { shortDigest } from "../../api/digest.ts";
import { type Profile, type Undo, undoIn } from "../../api/resources/profile.ts";
import { CliError } from "../common/errors.ts";

/** The pin that the controller is obeying, if any. */
export function undoInForce(profile: Profile): Undo | undefined {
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
