/** Where one cluster stands with one profile: the states, and the reasons that conditions and the command line share. */
import { clip, type Condition, isFailure, isReady, type Reason } from "../api/conditions.ts";
import { desiredStateOf, observedConditionOf, previewOf } from "../api/desired-state.ts";
import type { ClusterId } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { keyOf, type KubeObject } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { FailureGroup, Profile } from "../api/resources/profile.ts";
import { notVisible, UPDATING, type WorkloadHealth, workloadHealthIn } from "../api/workload-health.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Member } from "../rollout/member.ts";

export type State = "ready" | "updating" | "waiting" | "failed" | "unreachable" | "paused";

/** Where one cluster stands with one profile. */
export interface ClusterStatus {
  readonly cluster: ClusterId;
  /** False for a cluster that the profile has yet to leave. */
  readonly matched: boolean;
  readonly condition: Condition;
  /** The cluster runs what it should, and the condition is only about its ClusterConfiguration. */
  readonly isUnrecorded?: boolean;
  readonly health?: WorkloadHealth;
  /** Absent until it has been looked at. */
  readonly member?: Member;
}

const states: Partial<Record<Reason, State>> = {
  AwaitingRevision: "waiting",
  AwaitingSlot: "waiting",
  AwaitingWave: "waiting",
  AwaitingRollout: "waiting",
  AwaitingDependency: "waiting",
  AwaitingDependents: "waiting",
  AwaitingSet: "waiting",
  AwaitingApproval: "waiting",
  AwaitingPromotion: "waiting",
  ClusterNotReady: "waiting",
  ClusterUnreachable: "unreachable",
  ClusterCheckFailed: "unreachable",
  KubeconfigInvalid: "unreachable",
  Paused: "paused",
};

export function stateOf(condition: Condition): State {
  if (isReady(condition)) return "ready";
  return states[condition.reason] ?? (isFailure(condition) ? "failed" : "updating");
}

export function healthOn(cluster: Cluster | undefined, summary: ClusterSummary | undefined): WorkloadHealth {
  if (cluster?.obstacle) return notVisible(cluster.obstacle.message);
  return workloadHealthIn(summary?.status?.conditions) ?? UPDATING;
}

/** Whether the current attempt has come to rest, for better or worse. */
export function hasResult(summary: ClusterSummary | undefined): boolean {
  const observed = summary && observedConditionOf(summary);
  return observed !== undefined && stateOf(observed) !== "updating";
}

export const UNPLACED: Condition = { reason: "AwaitingRevision", message: "no revision is assigned yet" };

export const PROVISIONING: Condition = { reason: "Provisioning", message: "the revision is being applied" };
export const EVALUATING: Condition = { reason: "Evaluating", message: "it is being looked at" };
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

/** What the summary itself says of the work that it was last given. */
function reportedBy(summary: ClusterSummary): Condition | undefined {
  return desiredStateOf(summary).type === "preview" ? (previewOf(summary) ?? PREVIEWING) : deploymentOf(summary);
}

/** The result of the summary's deployment, unless drift has undone it since. */
export function deploymentOf(summary: ClusterSummary): Condition | undefined {
  const observed = observedConditionOf(summary);
  const message = summary.status?.unrepaired;
  return message && isReady(observed) ? { reason: "DriftNotRepaired", message } : observed;
}

/** These pass by themselves, or can be read off the cluster. A summary that fails with `APIError` cannot be written. */
const UNRECORDED: readonly Reason[] = [
  "AwaitingRevision",
  "Paused",
  "ClusterNotReady",
  "ClusterUnreachable",
  "ClusterCheckFailed",
  "KubeconfigInvalid",
  "APIError",
];

/**
 * What has to be noted on the summary for `recordedCondition` to find the condition again.
 * `isOfContent` says that no revision could be made.
 */
export function waitingNote(
  summary: ClusterSummary,
  { reason, message }: Condition,
  isOfContent: boolean,
): Condition | undefined {
  const isTold = (!isOfContent && reason === reportedBy(summary)?.reason) || UNRECORDED.includes(reason);
  if (isTold || !["waiting", "failed"].includes(stateOf({ reason, message }))) return undefined;
  // Its message changes with every wave and soak, for every cluster that waits. The profile's status has it.
  return { reason, message: reason === "AwaitingWave" ? "" : clip(message) };
}

/** The objects that say where a cluster stands. `isMatched` is undefined where the profile's list is cut short. */
export interface Recorded {
  readonly profile: Profile;
  readonly cluster: Cluster | undefined;
  readonly summary: ClusterSummary | undefined;
  readonly isMatched: boolean | undefined;
}

/** The condition that the controller gave the cluster. Undefined if the profile has nothing to do with it. */
export function recordedCondition(
  id: ClusterId,
  { profile, cluster, summary, isMatched }: Recorded,
): Condition | undefined {
  const { failures = [], waiting = [], rollout } = profile.status ?? {};
  const groups = [...failures, ...waiting];
  const named = groups.find(({ clusters }) => clusters.includes(keyOf(id)));
  if (!summary && !isMatched && !(named && isMatched === undefined)) return undefined;
  const reported = summary && reportedBy(summary);
  // A large group shares one cluster's message, so the summary's own is better.
  if (named) return reported?.reason === named.reason ? reported : conditionOf(named);

  const desired = summary && desiredStateOf(summary);
  if (desired?.waiting) {
    const { reason, message } = desired.waiting;
    return { reason, message: message || (groups.find((group) => group.reason === reason)?.message ?? "") };
  }
  if (desired?.type === "withdraw" || desired?.type === "preview") return reported ?? WITHDRAWING;
  if (isMatched === false) return WITHDRAWING;

  const isPinned = summary?.spec.clusterProfileSpec?.syncMode === "OneTime";
  const isCurrent = desired?.type === "deploy" && (isPinned || desired.assignment.rollout === rollout?.id);
  const pause = cluster && pauseOf(cluster, summary ?? profile);
  if (pause && !(isCurrent && isReady(reported))) return pause;
  if (cluster?.obstacle && !pause) return cluster.obstacle;
  if (isCurrent || (desired?.type === "deploy" && !isReady(reported))) return reported ?? PROVISIONING;
  if (desired?.assignment) {
    return {
      reason: "AwaitingRevision",
      message: `it has an earlier rollout, where it is ${reported?.reason ?? "held"}`,
    };
  }
  // A profile that is refused creates no summary to note that on.
  const [cutShort, another] = failures.filter(({ count, clusters }) => count > clusters.length);
  return !summary && cutShort && !another ? conditionOf(cutShort) : UNPLACED;
}

function conditionOf({ reason, message }: FailureGroup): Condition {
  return { reason: reason as Reason, message };
}

export const AWAITING_APPROVAL: Condition = {
  reason: "AwaitingApproval",
  message: "the limit on withdrawals has yet to allow it",
};
