/** The part of a profile's status that decides what may happen next. It is written by compare-and-swap. */
import { shortDigest } from "../api/digest.ts";
import { profileKey } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import type { Profile, ProfileStatus } from "../api/resources/profile.ts";
import type { RolloutRecord, Slot } from "../api/resources/rollout-status.ts";
import { type Edit, historyWith, storedAs } from "./history.ts";
import type { Member } from "./member.ts";
import { amountOf } from "./policy.ts";
import { advance } from "./progress.ts";
import { admitToProfile, grants, type Holder, isSpent, requestsOf, withoutIdle } from "./slots.ts";
import { isPaced, type ProfileSnapshot } from "./snapshot.ts";
import { clearWithdrawals, type WithdrawalRules } from "./withdrawals.ts";

/** Every cluster of a profile, or undefined while what is known of any may be out of date. */
export type Members = readonly Member[] | undefined;

export type HolderOf = (slot: Slot) => Holder;

export type Governance = Pick<ProfileStatus, "rollout" | "history" | "policy" | "slots" | "withdrawals">;

export function governanceIn({ rollout, history, policy, slots, withdrawals }: Governance = {}): Governance {
  return { rollout, history, policy, slots, withdrawals };
}

/** Changes whenever clusters may have to do something else. What they wanted before no longer counts. */
export function epochOf(record: RolloutRecord | undefined): string {
  const { id, run, phase, wave, soakUntil, approved, awaitingApproval, entry } = record ?? {};
  return [id, run, phase, wave, soakUntil, approved, awaitingApproval?.wave, entry].join();
}

/** Whether the profile or its record has moved on since the snapshot was read, so that a new snapshot is on its way. */
export function isSuperseded({ profile, content }: ProfileSnapshot, { metadata, status }: Profile): boolean {
  if (metadata.generation !== profile.metadata.generation) return true;
  const record = status?.rollout;
  return content.type === "resolved" && record?.id !== content.digest && record?.run !== profile.status?.rollout?.run;
}

export function isExpedited({ profile, content }: ProfileSnapshot): boolean {
  const named = profile.metadata.annotations?.[annotations.expedite];
  return content.type === "resolved" && (named === content.digest || named === shortDigest(content.digest));
}

export function govern(
  snapshot: ProfileSnapshot,
  status: ProfileStatus | undefined,
  members: Members,
  holderOf: HolderOf,
  { now, gatherMs }: Pick<WithdrawalRules, "now" | "gatherMs">,
  edit?: Edit,
): Governance {
  const previous = governanceIn(status);
  const { profile, policy, content, paused } = snapshot;
  if (content.type === "refused") return previous;
  const rollout = nextRecord(snapshot, previous, members, now, edit);
  const isSameEpoch = epochOf(rollout) === epochOf(previous.rollout);
  const slots = nextSlots(snapshot, previous.slots ?? [], rollout, isSameEpoch ? members : undefined, holderOf);
  const rules = {
    limit: policy?.maxWithdrawals,
    approval: profile.metadata.annotations?.[annotations.approve],
    rollout: content.type === "deleted" ? undefined : rollout?.id,
    gatherMs,
    now,
  };
  return {
    rollout,
    history:
      rollout &&
      historyWith(previous.history, rollout, profile.metadata.generation, new Date(now).toISOString(), edit?.details),
    policy: policy?.name || undefined,
    slots: slots.length > 0 ? slots : undefined,
    withdrawals: members && !paused ? clearWithdrawals(previous.withdrawals, members, rules) : previous.withdrawals,
  };
}

/** Whether the record may be about to change, perhaps to a halt. */
export function isUndecided(snapshot: ProfileSnapshot, { status }: Profile, members: Members, now: number): boolean {
  if (snapshot.content.type === "refused") return false;
  return !members || epochOf(nextRecord(snapshot, governanceIn(status), members, now)) !== epochOf(status?.rollout);
}

/** The slots that the profile asks of its policy. */
export function policyRequests(snapshot: ProfileSnapshot, { status }: Profile, members: Members): Slot[] {
  const requests = requestsOf(profileKey(snapshot.id), members ?? []);
  return isPaced(snapshot) ? requests.filter((request) => grants(status?.slots, request)) : requests;
}

/** A rollout whose source has gone missing can still fail and be rolled back. */
function nextRecord(
  snapshot: ProfileSnapshot,
  { rollout: record, history = [] }: Governance,
  members: Members,
  now: number,
  edit?: Edit,
): RolloutRecord | undefined {
  const { content, policy, profile } = snapshot;
  const id = content.type === "resolved" ? content.digest : record?.id;
  if (id === undefined || content.type === "deleted") return record;
  const isUndo = content.type === "resolved" && content.isUndo;
  const retry = profile.metadata.annotations?.[annotations.retry];
  return advance(record, {
    id,
    policy,
    members,
    maxUpdate: members && capOf(snapshot, members),
    retry,
    promote: profile.metadata.annotations?.[annotations.promote],
    isProven: isUndo && history.some((past) => storedAs(past) === id && past.phase === "Complete"),
    edit,
    expedited: isExpedited(snapshot),
    now,
  });
}

function nextSlots(
  snapshot: ProfileSnapshot,
  taken: readonly Slot[],
  record: RolloutRecord | undefined,
  members: Members,
  holderOf: HolderOf,
): readonly Slot[] {
  if (!isPaced(snapshot)) return [];
  const kept = taken.filter((slot) => !isSpent(slot, holderOf(slot), "maxUpdate"));
  if (!members || !record) return kept;
  return admitToProfile(
    withoutIdle(kept, members, record, snapshot.policy),
    requestsOf(profileKey(snapshot.id), members),
    capOf(snapshot, members),
  );
}

function capOf({ profile }: ProfileSnapshot, members: readonly Member[]): number {
  return amountOf(profile.spec?.maxUpdate ?? 0, members.filter(({ position }) => position !== "leaving").length);
}
