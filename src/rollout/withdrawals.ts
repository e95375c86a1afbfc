/** The limit on withdrawals: which of the clusters that a profile would leave it may leave now. */
import { sha256 } from "../api/digest.ts";
import type { WithdrawalRecord } from "../api/resources/rollout-status.ts";
import type { Member } from "./member.ts";
import { amountOf } from "./policy.ts";

const WINDOW_MS = 600_000;

export interface WithdrawalRules {
  /** The policy's `maxWithdrawals`. Undefined is the default limit. */
  readonly limit: number | string | undefined;
  /** The profile's approval annotation. */
  readonly approval: string | undefined;
  /** The rollout that the profile is at. */
  readonly rollout?: string;
  /** How long withdrawals are gathered before any is allowed, since one relabelling reaches its clusters one by one. */
  readonly gatherMs?: number;
  readonly now: number;
}

/** How many of a profile's clusters it may leave without approval. */
export function allowedWithdrawals(limit: WithdrawalRules["limit"], clusters: number): number {
  return limit === undefined ? Math.max(Math.floor(clusters / 2), 2) : amountOf(limit, clusters);
}

/** When the withdrawals that wait will have been gathered. A steady trickle does not put that off for ever. */
export function gatheredAt(members: readonly Member[], gatherMs: number): number {
  const times = members.flatMap(({ withdrawal }) => withdrawal?.since ?? []).sort((a, b) => a - b);
  return Math.min((times.at(-1) ?? 0) + gatherMs, (times[0] ?? 0) + 10 * gatherMs);
}

function ticketOf(uid: string): string {
  return uid.slice(0, 13);
}

export function isCleared(record: WithdrawalRecord | undefined, uid: string): boolean {
  return record?.cleared?.includes(ticketOf(uid)) ?? false;
}

/**
 * `members` must be every cluster of the profile. A hold ends only with approval or when nothing is pending, or
 * else the last cluster of a mistake that is being corrected one by one would fit under the limit and go.
 */
export function clearWithdrawals(
  previous: WithdrawalRecord | undefined,
  members: readonly Member[],
  { limit, approval, rollout, gatherMs = 0, now }: WithdrawalRules,
): WithdrawalRecord | undefined {
  const ticketsOf = (some: readonly Member[]): string[] => some.map(({ update }) => ticketOf(update?.uid ?? "")).sort();
  const clearedBefore = new Set(previous?.cleared);
  const leaving = members.filter(({ withdrawal, update }) => withdrawal && update);
  const isPending = ({ update, withdrawal }: Member): boolean =>
    !clearedBefore.has(ticketOf(update?.uid ?? "")) && !(limit === undefined && withdrawal?.isRoutine);
  const pending = leaving.filter(isPending);
  const cleared = ticketsOf(leaving.filter((member) => !isPending(member)));
  // Expired entries are dropped only along with another change, since a settled fleet causes no writes.
  const unchanged = recordOf(previous?.recent ?? [], cleared);
  if (pending.length === 0) {
    // Whether a rollout empties a cluster shows only once that cluster answers, and after a restore none has yet.
    const isUnproven =
      rollout !== undefined &&
      previous?.held?.rollout === rollout &&
      members.some(({ position }) => position === "away");
    return isUnproven ? { ...unchanged, held: previous?.held } : unchanged;
  }

  const recent = previous?.recent?.filter(({ time }) => now - Date.parse(time) < WINDOW_MS) ?? [];
  const gone = recent.reduce((sum, { count }) => sum + count, 0);
  const begun = pending.reduce((first, { withdrawal }) => Math.min(first, withdrawal?.since ?? first), now);
  const isStaying = ({ position, withdrawal, joinedAt = -Infinity }: Member): boolean =>
    position !== "leaving" && !withdrawal && joinedAt < begun;
  const had = members.filter(isStaying).length + pending.length + gone;
  const id = sha256(ticketsOf(pending).join()).slice(0, 12);
  if (approval !== id && (previous?.held || pending.length + gone > allowedWithdrawals(limit, had))) {
    const byDefault = (limit === undefined && (previous?.held?.byDefault ?? !previous?.held)) || undefined;
    const empties = pending.some(({ position }) => position !== "leaving");
    return { ...unchanged, held: { id, count: pending.length, byDefault, rollout: empties ? rollout : undefined } };
  }
  if (approval !== id && now < gatheredAt(pending, gatherMs)) return unchanged;
  return recordOf([...recent, { time: new Date(now).toISOString(), count: pending.length }], ticketsOf(leaving));
}

function recordOf(
  recent: NonNullable<WithdrawalRecord["recent"]>,
  cleared: readonly string[],
): WithdrawalRecord | undefined {
  if (recent.length === 0 && cleared.length === 0) return undefined;
  return { recent: recent.length > 0 ? recent : undefined, cleared: cleared.length > 0 ? cleared : undefined };
}
