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
import { isStopped } from "../../rollout/member.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { readProfile, viewOfProfile } from "../status/fleet.ts";
import { nameOf } from "../status/reference.ts";
import { detailReport, profileReport } from "../status/reports.ts";
import type { Session, SessionFlags } from "../wait/session.ts";
import { chooseUndo } from "./history.ts";

export interface SteerFlags extends SessionFlags {
  readonly to?: string;
  readonly id?: string;
  readonly dryRun?: boolean;
}

export const verbs = { pause, resume, retry, expedite, undo, approve };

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
  const rollout = rolloutOf(await session.ask());
  if (!isStopped(rollout))
    throw new CliError(`${describe(rollout)}; only one that halted or was rolled back can be retried`);
  await session.ask({ [annotations.retry]: randomUUID() });
  out.line(`${describeProfile(session.id)}: rollout ${shortDigest(rollout.id)} starts again from its first wave`);
}

async function expedite(session: Session, { out }: Io): Promise<void> {
  const profile = await session.ask();
  const rollout = rolloutOf(profile);
  if (rollout.phase === "Complete") throw new CliError(`${describe(rollout)}, so there is nothing to expedite`);
  if (!profile.status?.policy) throw new CliError("no RolloutPolicy applies, so there is no soak or interval to skip");
  await session.annotate({ [annotations.expedite]: rollout.id });
  if (isStopped(rollout)) session.feed.warn(`${describe(rollout)}, and stays so until "rollout retry"`);
  out.line(`${describeProfile(session.id)}: rollout ${shortDigest(rollout.id)} skips soaks and minInterval`);
}

async function undo(session: Session, { out }: Io, { to }: SteerFlags): Promise<void> {
  const before = await session.ask();
  const choice = chooseUndo(before, to);
  const isPin = choice.target !== choice.inputs;
  const after = await session.ask({ [annotations.undo]: isPin ? undoValue(choice) : null });
  const target = shortDigest(choice.target);
  if (after.status?.rollout?.id !== choice.target) {
    // Left in place, the pin would take effect by surprise on the day that these inputs come back.
    await session.annotate({ [annotations.undo]: before.metadata.annotations?.[annotations.undo] ?? null });
    const { reason, message } = profileReport(after);
    throw new CliError(`the controller did not go back to ${target}, so nothing was pinned. ${reason}: ${message}`);
  }
  const until = isPin ? "until its spec or sources change" : "which its spec and sources give";
  out.line(`${describeProfile(session.id)} goes back to rollout ${target}, ${until}`);
  if (hasAnnotation(after, annotations.paused)) session.feed.warn('no cluster changes until "rollout resume"');
  out.line(`Follow it with "fleetwright rollout status ${nameOf(session.id)}"`);
}

async function approve(session: Session, io: Io, flags: SteerFlags): Promise<void> {
  const { out } = io;
  const profile = await (flags.dryRun ? readProfile(session.feed, session.id) : session.ask());
  const request = requestOf(profile);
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
    io.out.lines([...changeLines(changes, true), []]);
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

function requestOf(profile: Profile): Request {
  const { withdrawals: { held } = {}, failures = [], rollout } = profile.status ?? {};
  if (held)
    return { ...held, annotation: annotations.approve, reason: "AwaitingApproval", action: "would withdraw from" };
  const reason = "AdoptionBlocked";
  const blocked = failures.reduce((sum, group) => sum + (group.reason === reason ? group.count : 0), 0);
  if (blocked === 0 || !rollout) {
    throw new CliError(`nothing waits for approval: the profile's reason is ${profileReport(profile).reason}`);
  }
  const action = "would change what Sveltos deployed on";
  return { annotation: annotations.adopt, id: shortDigest(rollout.id), reason, action, count: blocked };
}

function rolloutOf(profile: Profile): RolloutRecord {
  const { rollout, reason, message } = profileReport(profile);
  if (!rollout) throw new CliError(`the profile has had no rollout yet. ${reason}: ${message}`);
  return rollout;
}

function describe({ id, phase = "Progressing" }: RolloutRecord): string {
  return `rollout ${shortDigest(id)} is ${phase}`;
}
