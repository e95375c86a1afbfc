import type { Failure } from "../api/failure.ts";
import type { ProfileId } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { isTerminating } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Profile, ProfileStatus } from "../api/resources/profile.ts";
import type { ProfileVersion } from "../revision/profile-version.ts";
import { isStopped } from "./member.ts";
import type { Policy } from "./policy.ts";
import type { ClusterSelection } from "./selection.ts";
import { isCleared } from "./withdrawals.ts";

/**
 * One reading of a profile and its shared sources. Every decision about a cluster, and the status that sums them
 * up, is made from a snapshot and never from a newer profile (rule 4).
 */
export interface ProfileSnapshot {
  readonly id: ProfileId;
  readonly profile: Profile;
  /** Undefined if it is invalid, and then the content is refused. */
  readonly selection: ClusterSelection | undefined;
  /** The profiles whose clusters it selects as well, because they need it. */
  readonly dependents?: readonly Profile[];
  readonly content: Content;
  readonly policy?: Policy;
  /** Whether each cluster's own sources are to be read live once, because someone is waiting for this very snapshot. */
  readonly isSync?: boolean;
  readonly paused: boolean;
}

export type Content =
  | { readonly type: "resolved"; readonly version: ProfileVersion; readonly digest: string; readonly isUndo?: boolean }
  /** A source could not be read. Clusters keep what they run, and may still leave. */
  | { readonly type: "failed"; readonly failure: Failure }
  /** The profile does not say what its author thinks it says, so nothing is deployed or removed. */
  | { readonly type: "refused"; readonly failure: Failure }
  | { readonly type: "deleted" };

/** Whether `maxUpdate` sets a limit. As in Sveltos, 0 and "0%" set none. */
export function isPaced({ profile }: ProfileSnapshot): boolean {
  return Number.parseInt(String(profile.spec?.maxUpdate), 10) > 0;
}

/** Whether updates have to be admitted. A halt outlives its policy, so that deleting the policy releases nothing. */
export function isGoverned(snapshot: ProfileSnapshot, status: ProfileStatus | undefined): boolean {
  const { policy, content } = snapshot;
  const record = status?.rollout;
  const isHalted =
    record !== undefined && isStopped(record) && (content.type !== "resolved" || content.digest === record.id);
  return policy !== undefined || isPaced(snapshot) || isHalted;
}

/** Whether withdrawals have to be cleared first. Deleting a profile is an order that only a policy's limit holds up. */
export function guardsWithdrawals({ profile, policy }: ProfileSnapshot, status: ProfileStatus | undefined): boolean {
  const held = status?.withdrawals?.held;
  return !isTerminating(profile) || policy?.maxWithdrawals !== undefined || (held !== undefined && !held.byDefault);
}

export function mayWithdraw(
  snapshot: ProfileSnapshot,
  status: ProfileStatus | undefined,
  summary: ClusterSummary,
): boolean {
  return !guardsWithdrawals(snapshot, status) || isCleared(status?.withdrawals, summary.metadata.uid);
}

/** A paused profile stays in the mode that it had. */
export function isDryRun({ content, profile }: ProfileSnapshot): boolean {
  return (content.type === "resolved" ? content.version.spec : profile.spec)?.syncMode === "DryRun";
}

export function syncOf({ metadata }: Profile): string | undefined {
  return metadata.annotations?.[annotations.sync];
}

/** Whether the status on record is about this very version of the profile. */
export function describes({ status }: Profile, { profile, content }: ProfileSnapshot): boolean {
  const isSameRollout = content.type !== "resolved" || status?.rollout?.id === content.digest;
  return isSameRollout && status?.observedGeneration === profile.metadata.generation;
}
