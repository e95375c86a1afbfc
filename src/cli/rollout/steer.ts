/** The `rollout` commands that steer. Each sets annotations and nothing else, so Flux and Argo CD have nothing to revert. */
import { randomUUID } from "node:crypto";
import { shortDigest } from "../../api/digest.ts";
import { describeProfile } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { keyOf } from "../../api/object.ts";
import { type Profile, undoValue } from "../../api/resources/profile.ts";
import type { RolloutRecord } from "../../api/resources/rollout-status.ts";
import { counted } from "../../api/wording.ts";
import { approvalIdOf } from "../../rollout/approval.ts";
import { describeCurrent, describeRollout } from "../../rollout/history.ts";
import { isStopped } from "../../rollout/member.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { readProfile, viewOfProfile } from "../status/fleet.ts";
import { nameOf } from "../status/reference.ts";
import { detailReport, profileReport } from "../../status/reports.ts";
import type { Session, SessionFlags } from "../wait/session.ts";
import { chooseUndo, findRollout } from "./history.ts";

export interface SteerFlags extends SessionFlags {
  readonly to?: string;
  readonly id?: string;
  readonly wave?: string;
  readonly dryRun?: boolean;
}

export const verbs = { pause, resume, retry, expedite, undo, promote, approve };

/** The profile's own pause annotation would not do: under it, edits to sources still reach the clusters. */
async function pause(session: Session, { out }: Io): Promise<void> {
  await session.annotate({ [annotations.paused]: "true" });
  out.line(`${describeProfile(session.id)} paused: nothing is deployed or withdrawn until "rollout resume"`);
}

async function resume(session: Session, { out }: Io): Promise<void> {
  const before = await readProfile(session.feed, session.id);
  const wasPaused = hasAnnotation(before, annotations.paused);
  if (wasPaused) await session.annotate({ [annotations.paused]: null });
  if (hasAnnotation(before, annotations.profilePaused)) {
    session.feed.warn(`spec changes stay held back until you remove the annotation ${annotations.profilePaused}`);
  }
  out.line(`${describeProfile(session.id)} ${wasPaused ? "resumed" : 'was not paused by "rollout pause"'}`);
}

async function retry(session: Session, { out }: Io): Promise<void> {
  const profile = await session.ask();
  if (!isStopped(rolloutOf(profile)))
    throw new CliError(`${describe(profile)}; only one that halted or was rolled back can be retried`);
  await session.ask({ [annotations.retry]: randomUUID() });
  out.line(`${describeProfile(session.id)}: ${titleOf(profile)} starts again from its first wave`);
}

async function expedite(session: Session, { out }: Io): Promise<void> {
  const profile = await session.ask();
  const rollout = rolloutOf(profile);
  if (rollout.phase === "Complete") throw new CliError(`${describe(profile)}, so there is nothing to expedite`);
  if (!profile.status?.policy && !hasAnnotation(profile, annotations.stages))
    throw new CliError("no RolloutPolicy applies, so there is no soak or interval to skip");
  await session.annotate({ [annotations.expedite]: rollout.id });
  if (isStopped(rollout)) session.feed.warn(`${describe(profile)}, and stays so until "rollout retry"`);
  out.line(`${describeProfile(session.id)}: ${titleOf(profile)} skips soaks and minInterval`);
}

async function undo(session: Session, { out }: Io, { to }: SteerFlags): Promise<void> {
  const before = await session.ask();
  const choice = chooseUndo(before, to);
  const isPin = choice.target !== choice.inputs;
  // One that pins nothing is needed only while a source cannot be read, and the controller then removes it.
  const after = await session.ask({ [annotations.undo]: undoValue(choice) });
  const target = describeRollout(choice.target, before.status?.history);
  if (isPin && after.status?.rollout?.id !== choice.target) {
    // Left in place, the pin would take effect by surprise on the day that these inputs come back.
    await session.annotate({ [annotations.undo]: before.metadata.annotations?.[annotations.undo] ?? null });
    const { reason, message } = profileReport(after);
    throw new CliError(`the controller did not go back to ${target}, so nothing was pinned. ${reason}: ${message}`);
  }
  const until = isPin ? "until its spec or sources change" : "which its spec and sources give";
  out.line(`${describeProfile(session.id)} goes back to ${target}, ${until}`);
  if (hasAnnotation(after, annotations.paused)) session.feed.warn('no cluster changes until "rollout resume"');
  out.line(`Follow it with "fleetwright rollout status ${nameOf(session.id)}"`);
}

async function promote(session: Session, { out }: Io, { id, wave, dryRun }: SteerFlags): Promise<void> {
  // Not after a fresh read, which could bring in a push that whoever approves has not seen.
  const profile = await readProfile(session.feed, session.id);
  const { rollout, history = [] } = profile.status ?? {};
  const awaited = rollout?.awaitingApproval;
  if (!awaited)
    throw new CliError(`no wave waits for approval: ${describe(profile)}. ${profileReport(profile).message}`);
  const subject = `${describeProfile(session.id)}: wave ${awaited.wave} of ${titleOf(profile)}`;
  const isMeant = id === undefined || id === awaited.id || findRollout(history, id).id === history[0]?.id;
  if (!isMeant || (wave ?? awaited.wave) !== awaited.wave)
    throw new CliError(`nothing was approved. What waits is ${subject}`);
  if (dryRun) return out.line(`${subject} waits. To approve exactly this, pass --id ${awaited.id}`);
  if (hasAnnotation(profile, annotations.promotion)) session.feed.warn("this overrides the ClusterPromotion's trigger");
  const after = (await session.ask({ [annotations.promote]: awaited.id })).status?.rollout;
  if (!after || approvalIdOf(after, awaited.wave) !== awaited.id)
    throw new CliError(`nothing was approved: a newer rollout has replaced ${titleOf(profile)}`);
  out.line(`${subject} is approved`);
}

async function approve(session: Session, io: Io, flags: SteerFlags): Promise<void> {
  const { out } = io;
  const profile = await (flags.dryRun ? readProfile(session.feed, session.id) : session.ask());
  const request = approvalRequestOf(profile);
  if (!request)
    throw new CliError(`nothing waits for approval: the profile's reason is ${profileReport(profile).reason}`);
  const { clusters } = detailReport(await viewOfProfile(session.feed, profile), profile);
  const affected = clusters.filter(({ reason }) => reason === request.reason);
  out.line(`${describeProfile(session.id)} ${request.action} ${counted(request.count, "cluster")} (id ${request.id}):`);
  out.lines(affected.map((cluster) => [`  ${keyOf(cluster)}`]));
  if (affected.length < request.count) out.line(`  and ${request.count - affected.length} more`);
  if (flags.id !== undefined && flags.id !== request.id) {
    throw new CliError(`nothing was approved: what waits has the id ${request.id}, not ${flags.id}`);
  }
  if (flags.dryRun) {
    if (request.annotation === annotations.approve) await showWithdrawals(profile, flags, io);
    return out.line(`Nothing was approved. To approve exactly this, pass --id ${request.id}`);
  }
  await session.annotate({ [request.annotation]: request.id });
  out.line("Approved");
}

/** What each cluster would lose, keep or pass on. */
async function showWithdrawals(profile: Profile, flags: SteerFlags, io: Io): Promise<void> {
  const [{ withWorld }, { forecastFor }, { reportOn }, { changeLines }] = await Promise.all([
    import("../plan/world.ts"),
    import("../plan/forecast.ts"),
    import("../plan/report.ts"),
    import("../plan/print.ts"),
  ]);
  const options = { ...flags, recursive: false, offline: false, autoDeployDependencies: true };
  const { profiles } = await withWorld(options, io, async (world) => {
    const { snapshot, clusters } = await forecastFor(world, profile);
    return reportOn(
      world,
      [{ snapshot, clusters: clusters.filter(({ isWithdrawal, failure }) => isWithdrawal ?? failure) }],
      () => Infinity,
    );
  });
  for (const { changes, notContacted, errors } of profiles) {
    io.out.lines([...changeLines(changes), []]);
    for (const { clusters, message } of [...notContacted, ...errors])
      io.err.line(`warning: ${clusters.join(", ")} could not be asked: ${message}`);
  }
}

interface Request {
  readonly annotation: string;
  readonly id: string;
  /** What its clusters report meanwhile. */
  readonly reason: string;
  readonly action: string;
  readonly count: number;
}

export function approvalRequestOf(profile: Profile): Request | undefined {
  const { withdrawals: { held } = {}, failures = [], rollout } = profile.status ?? {};
  if (held)
    return { ...held, annotation: annotations.approve, reason: "AwaitingApproval", action: "would withdraw from" };
  const reason = "AdoptionBlocked";
  const blocked = failures.reduce((sum, group) => sum + (group.reason === reason ? group.count : 0), 0);
  if (blocked === 0 || !rollout) return undefined;
  const action = "would change what Sveltos deployed on";
  return { annotation: annotations.adopt, id: shortDigest(rollout.id), reason, action, count: blocked };
}

function rolloutOf(profile: Profile): RolloutRecord {
  const { rollout, reason, message } = profileReport(profile);
  if (!rollout) throw new CliError(`the profile has had no rollout yet. ${reason}: ${message}`);
  return rollout;
}

function titleOf(profile: Profile): string {
  return describeCurrent(rolloutOf(profile), profile.status?.history);
}

function describe(profile: Profile): string {
  return `${titleOf(profile)} is ${rolloutOf(profile).phase ?? "Progressing"}`;
}
