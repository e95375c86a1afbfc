/** Waves that wait for a person. An approval is for one wave of one run of one rollout. */
import { shortDigest } from "../api/digest.ts";
import type { RolloutRecord } from "../api/resources/rollout-status.ts";
import type { Member } from "./member.ts";
import type { Policy, Wave } from "./policy.ts";

/** A retry keeps it. An edit, or a return to the same content, does not. */
export function runIdOf({ id, entry = id, firstRun }: RolloutRecord): string {
  return `${shortDigest(entry)}/${firstRun}`;
}

export function approvalIdOf(record: RolloutRecord, wave: string): string {
  return `${runIdOf(record)}/${wave}`;
}

export function hasManualWave(policy: Policy | undefined): boolean {
  return policy?.waves.some(({ isManual }) => isManual) ?? false;
}

/** The first wave up to this index that lacks its approval. It holds up every later one too, even if it is empty. */
export function unapprovedUpTo(
  index: number,
  { approved }: RolloutRecord,
  policy: Policy | undefined,
): Wave | undefined {
  return policy?.waves.slice(0, index + 1).find(({ name, isManual }) => isManual && !approved?.includes(name));
}

/** `given` is the profile's annotation. A rollout that `isProven` has been through every wave before. */
export function withApprovals(
  record: RolloutRecord,
  policy: Policy | undefined,
  { given, isProven }: { readonly given?: string; readonly isProven?: boolean },
): RolloutRecord {
  const names = (policy?.waves ?? []).flatMap(({ name, isManual }) => (isManual ? name : []));
  const granted = names.filter((name) => isProven || given === approvalIdOf(record, name));
  return granted.length > 0 ? { ...record, approved: [...new Set([...(record.approved ?? []), ...granted])] } : record;
}

/** Nobody is asked where no cluster would change. */
export function awaitedApproval(
  record: RolloutRecord,
  members: readonly Member[],
  policy: Policy | undefined,
): RolloutRecord["awaitingApproval"] {
  const gate = record.phase === "Progressing" ? unapprovedUpTo(record.wave ?? 0, record, policy) : undefined;
  if (!gate) return undefined;
  const index = policy?.waves.indexOf(gate) ?? 0;
  const isNeeded = members.some(({ wave, position }) => wave >= index && position !== "current");
  return isNeeded ? { wave: gate.name, id: approvalIdOf(record, gate.name) } : undefined;
}
