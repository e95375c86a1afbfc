/** Moves a rollout through its waves to its end, good or bad. */
import { clip } from "../api/conditions.ts";
import { describeCluster, parseClusterKey } from "../api/identity.ts";
import type { RolloutRecord } from "../api/resources/rollout-status.ts";
import { awaitedApproval, hasManualWave, withApprovals } from "./approval.ts";
import type { Edit } from "./history.ts";
import { isStopped, isTouched, type Member } from "./member.ts";
import type { Policy } from "./policy.ts";

export interface Situation {
  /** The rollout that the profile and its sources call for. */
  readonly id: string;
  readonly policy: Policy | undefined;
  /** Undefined until every cluster has been looked at. */
  readonly members: readonly Member[] | undefined;
  /** The profile's `maxUpdate` as a count. Failed clusters keep their slots, so that many failures end a rollout. */
  readonly maxUpdate?: number;
  /** The profile's retry annotation. */
  readonly retry?: string;
  /** Its promote annotation. */
  readonly promote?: string;
  /** Whether this is an undo to a rollout that completed. */
  readonly isProven?: boolean;
  readonly edit?: Edit;
  readonly expedited: boolean;
  readonly now: number;
}

/** The API server keeps the times of conditions to the second, rounded down. */
const TIME_GRAIN_MS = 1000;
const MAX_FAILED = 1000;

export function advance(previous: RolloutRecord | undefined, situation: Situation): RolloutRecord {
  const { id, members, policy, promote: given, isProven } = situation;
  const stored = previous?.id === id ? previous : undefined;
  const edit = situation.edit?.basis === stored?.version ? situation.edit : undefined;
  const { version } = edit ?? stored ?? {};
  const entry = edit?.entry ?? stored?.entry;
  let record = withApprovals({ ...begun(previous, { ...situation, edit }), version, entry }, policy, {
    given,
    isProven,
  });
  // What the members say of an earlier run's failures is about to change, so a new run is not judged at once.
  if (members && (record.run === previous?.run || !policy)) {
    const matched = members.filter(({ position }) => position !== "leaving");
    record = isStopped(record)
      ? stopped(record, matched)
      : progressed(judged(record, matched, situation), matched, situation);
    record = { ...record, awaitingApproval: awaitedApproval(record, matched, policy) };
  } else if (record.approved?.includes(record.awaitingApproval?.wave ?? "")) {
    record = { ...record, awaitingApproval: undefined };
  }
  const waveName = policy?.waves.length ? (policy.waves[record.wave ?? 0]?.name ?? "remaining") : undefined;
  return { ...record, waveName };
}

function begun(record: RolloutRecord | undefined, { id, policy, members = [], retry, edit }: Situation): RolloutRecord {
  const run = (record?.run ?? 0) + 1;
  const { lastGood, lastGoodVersion, approved } = record ?? {};
  const fresh = { id, phase: "Progressing", run, firstRun: run, wave: 0, retry, lastGood, lastGoodVersion } as const;
  if (record?.id !== id || !record.phase) return fresh;

  const sources = new Map(record.failed?.map((each) => [each.cluster, each.sources]));
  const isCorrected = (member: Member): boolean =>
    sources.get(member.cluster) !== undefined &&
    member.sources !== undefined &&
    sources.get(member.cluster) !== member.sources;
  if ((retry !== undefined && retry !== record.retry) || (isStopped(record) && members.some(isCorrected))) {
    if (record.phase === "Complete") return fresh;
    // A correction is an edit, and nobody has approved it.
    const isEdited = members.some(isCorrected) && hasManualWave(policy);
    return isEdited ? fresh : { ...fresh, firstRun: record.firstRun, approved };
  }
  if (edit?.entry && isStopped(record)) return { ...record, approved: undefined };
  if (edit?.entry && (record.phase === "Complete" || hasManualWave(policy))) return fresh;
  // Something that only some clusters read has changed, or one is catching up. That deserves the same care.
  const behind = record.phase === "Complete" && policy ? members.filter(needsRun) : [];
  const isCatchingUp = behind.every(({ update }) => update?.rollout !== id);
  return behind.length > 0 ? { ...fresh, approved: isCatchingUp ? approved : undefined } : record;
}

/** A first deployment is not one: it has nothing to break, and the rollout has proved itself. */
export function needsRun({ position, update }: Pick<Member, "position" | "update">): boolean {
  return position === "behind" && update !== undefined && update.state !== "unassigned";
}

function judged(record: RolloutRecord, members: readonly Member[], situation: Situation): RolloutRecord {
  const { policy, maxUpdate } = situation;
  if (!policy || record.phase !== "Progressing") return record;
  const failed = new Map(record.failed?.map((each) => [each.cluster, each]));
  let cause: string | undefined;
  for (const member of members) {
    const { cluster, update, sources } = member;
    if (update?.state === "healthy") failed.delete(cluster);
    if (update?.state !== "failed" || update.terms?.run !== record.run) continue;
    cause ??= causeOf(member);
    if (!failed.has(cluster)) failed.set(cluster, { cluster, sources });
  }
  const listed = { ...record, failed: failed.size > 0 ? [...failed.values()].slice(0, MAX_FAILED) : undefined };
  const tolerated = Math.min(policy.maxFailures, (maxUpdate || Infinity) - 1, MAX_FAILED - 1);
  return failed.size <= tolerated ? listed : halted(listed, policy, cause);
}

function causeOf({ cluster, update }: Member): string {
  return clip(`${describeCluster(parseClusterKey(cluster))} failed: ${update?.message}`);
}

function halted(record: RolloutRecord, { onFailure }: Policy, cause: string | undefined): RolloutRecord {
  return { ...record, phase: onFailure === "Rollback" ? "RollingBack" : "Halted", soakUntil: undefined, cause };
}

/** Failures are tolerated only beside a success. Where all have failed, there is nothing left to wait for. */
function haltedIfHopeless(record: RolloutRecord, members: readonly Member[], policy?: Policy): RolloutRecord {
  const counted = members.find(({ update }) => update?.terms?.run === record.run);
  const haveAllFailed = members.every((member) => isWrittenOff(member, record));
  return policy && counted && haveAllFailed ? halted(record, policy, causeOf(counted)) : record;
}

function stopped(record: RolloutRecord, members: readonly Member[]): RolloutRecord {
  if (record.phase === "Halted") return record;
  const isReturning = ({ update, position }: Member): boolean =>
    position !== "away" &&
    ((isTouched(update, record) && update?.terms?.fallback !== undefined) ||
      (update?.terms?.purpose === "rollback" && update.state === "busy" && !update.hasSucceeded));
  return { ...record, phase: members.some(isReturning) ? "RollingBack" : "RolledBack" };
}

function progressed(record: RolloutRecord, members: readonly Member[], situation: Situation): RolloutRecord {
  if (record.phase !== "Progressing") return record;
  const { policy, expedited, now } = situation;
  const waves = policy?.waves ?? [];
  let { wave = 0, soakUntil } = record;
  for (wave = Math.min(wave, waves.length); wave < waves.length; wave++, soakUntil = undefined) {
    const begun = members.filter((member) => member.wave <= wave);
    const own = begun.filter((member) => member.wave === wave);
    // Whoever joins or resumes during a soak is kept off the new rollout, and so cannot be waited for.
    const isKeptOff = ({ position, update }: Member): boolean => position === "behind" || update?.state === "held";
    const awaited = soakUntil ? own.filter((member) => !isKeptOff(member)) : begun;
    if (!isDone(awaited, record, policy)) return { ...record, wave, soakUntil };
    // With nobody left to soak, the wave opens again for those who were kept off.
    if (own.length > 0 && !own.some(isHealthy))
      return haltedIfHopeless({ ...record, wave, soakUntil: undefined }, own, policy);

    const soaking = own.filter((member) => isHealthy(member) && isTouched(member.update, record));
    const soakMs = expedited || soaking.length === 0 ? 0 : (waves[wave]?.soakMs ?? 0);
    if (soakMs === 0) continue;
    const healthySince = Math.min(now, Math.max(...soaking.map(({ update }) => update?.since ?? 0)) + TIME_GRAIN_MS);
    soakUntil ??= new Date(healthySince + soakMs).toISOString();
    // A cluster that was degraded on the way has to be healthy for a whole soak.
    const anew = Math.max(...soaking.map(({ update }) => update?.recoveredAt ?? -Infinity)) + soakMs;
    if (anew > Date.parse(soakUntil)) soakUntil = new Date(anew).toISOString();
    const isVerified = soaking.every(({ update }) => update?.terms?.purpose === "verify" && !update.isDegraded);
    if (now < Date.parse(soakUntil) || !isVerified) return { ...record, wave, soakUntil };
  }
  const last = { ...record, wave, soakUntil: undefined };
  const isComplete =
    isDone(members, record, policy) && members.some(isHealthy) && !awaitedApproval(last, members, policy);
  if (!isComplete) return haltedIfHopeless(last, members, policy);
  return { ...last, phase: "Complete", lastGood: record.id, lastGoodVersion: record.version };
}

function isHealthy({ position, update }: Member): boolean {
  return position === "current" && update?.state === "healthy";
}

function isWrittenOff({ position, update }: Member, { run }: RolloutRecord): boolean {
  return position === "current" && update?.state === "failed" && (update.terms?.run ?? run) === run;
}

/** Whether none of them is left to wait for. Those that are away catch up later. */
function isDone(members: readonly Member[], record: RolloutRecord, policy: Policy | undefined): boolean {
  const open = members.filter(
    (member) => member.position !== "away" && !isHealthy(member) && !(policy && isWrittenOff(member, record)),
  );
  const tolerated = (policy?.maxFailures ?? 0) - (record.failed?.length ?? 0);
  return open.every(({ position }) => position === "broken") && open.length <= Math.max(tolerated, 0);
}
