import type { Condition } from "../api/conditions.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import type { KubeObject } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Member } from "../rollout/member.ts";

/** What a pass made of one profile on one cluster. */
export interface PlacementResult extends Pick<Member, "position" | "sources" | "wants"> {
  /** The revision that waits for it is empty. */
  readonly isWithdrawal?: boolean;
  /** See `PendingWithdrawal`. */
  readonly isRoutine?: boolean;
  readonly condition: Condition;
  /** The version that the rest is true of. Without one, the cached version stands in. */
  readonly summary?: ClusterSummary;
  /** When time alone will change it. */
  readonly until?: number;
}

export const PROVISIONING: Condition = { reason: "Provisioning", message: "the revision is being applied" };
export const PREVIEWING: Condition = {
  reason: "Previewing",
  message: "the cluster is being compared with the profile",
};
export const WITHDRAWING: Condition = { reason: "Withdrawing", message: "the profile is leaving the cluster" };

export const PROFILE_PAUSED: Condition = {
  reason: "Paused",
  message: `the profile is paused; remove its annotation ${annotations.profilePaused} to go on`,
};

/** `annotated` is the summary, or the profile that it would inherit from. */
export function pauseOf(cluster: Cluster, annotated: KubeObject): Condition | undefined {
  if (cluster.paused) return { reason: "Paused", message: `the cluster is paused: ${cluster.pauseReason}` };
  if (!hasAnnotation(annotated, annotations.paused)) return undefined;
  return { reason: "Paused", message: `deployment is paused; remove the annotation ${annotations.paused} to go on` };
}
