import type { ClusterSummary } from "../api/cluster-summary.ts";
import type { Condition } from "../api/conditions.ts";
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
