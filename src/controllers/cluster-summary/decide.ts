/** Decides what a summary needs now. */
import { type Condition, isFailure, isReady, type Reason } from "../../api/conditions.ts";
import { contentFailureOf, desiredStateOf, type Order, orderOf, stageOf } from "../../api/desired-state.ts";
import { isRetriable } from "../../api/failure.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { agentDeadlineOf, expired, expiryOf, isOverdue, missedByAgent } from "../../apply/deadline.ts";
import { checksFor } from "../../apply/health/checks.ts";
import {
  blocked,
  consecutiveFailures,
  currentConditionOf,
  featuresOf,
  isExhausted,
  type Report,
  WITHDRAWN,
} from "../../apply/summary-status.ts";
import type { Cluster } from "../../cluster/cluster.ts";

export type Work =
  /** `until` says when to look again. */
  | { readonly type: "none"; readonly until?: number }
  /** The cluster is left alone, and the status says why. */
  | { readonly type: "report"; readonly report: Report }
  /** `resume` goes on from what has been applied, and `verify` only looks. */
  | { readonly type: "deploy" | "resume" | "verify"; readonly cluster: Cluster; readonly revision: string }
  /** `WithdrawLocal` needs no cluster. */
  | { readonly type: "withdraw"; readonly cluster: Cluster | undefined; readonly order: Order };

export function nextWork(summary: ClusterSummary, cluster: Cluster | undefined, now: number): Work {
  const desired = desiredStateOf(summary);
  const { assignment, awaits } = desired;
  if (desired.type === "preview" || desired.type === "inherited") return { type: "none" };
  const order = orderOf(summary);
  if (order === "WithdrawLocal") return localWithdrawal(summary);
  // Placement settles each of these, and none of them may change the cluster.
  if (!cluster || cluster.terminating || (isTerminating(summary) && !order)) return { type: "none" };
  if (assignment && assignment.clusterUid !== cluster.uid) return { type: "none" };
  if (cluster.hasAgent && !cluster.obstacle) return whileAgentWorks(summary, now);

  const observed = currentConditionOf(summary);
  const isOver = observed && desired.type !== "unassigned" && isFinal(observed, summary);
  const final = expiryOf(summary) ?? (isOver ? observed : undefined);
  const pause = pauseOf(summary, cluster);
  if (pause) return report(final ?? pause.condition, pause.suspension);
  if (desired.type === "held")
    return report({ reason: "AwaitingSlot", message: "the update waits to be admitted again" });
  if (final) return report(final);

  if (order) {
    const hasJob = summary.status?.jobChecks?.some(({ result }) => !result);
    if (!summary.status?.inventory && !hasJob && !owesPostDeleteChecks(summary)) return report(WITHDRAWN);
    return cluster.obstacle ? report(blocked(cluster.obstacle)) : { type: "withdraw", cluster, order };
  }
  if (!assignment) {
    const failure = contentFailureOf(summary);
    if (failure) return report(failure);
    if (awaits) return report({ reason: "AwaitingDependency", message: awaits });
    return observed ? report({ reason: "AwaitingRevision", message: "no revision is assigned yet" }) : { type: "none" };
  }
  if (cluster.obstacle) return report(cluster.obstacle);
  const isLate = isOverdue(summary, now);
  const type = stepOf(summary, isLate);
  return type === "deploy" && isLate ? report(expired(observed)) : { type, cluster, revision: assignment.revision };
}

function whileAgentWorks(summary: ClusterSummary, now: number): Work {
  const missed = missedByAgent(summary, now);
  const until = agentDeadlineOf(summary);
  return missed ? report(missed) : { type: "none", until: now < until && until < Infinity ? until : undefined };
}

/** Whatever has become of the cluster, it has no say in this. */
function localWithdrawal(summary: ClusterSummary): Work {
  if (!summary.status?.inventory?.some(({ local }) => local)) return report(WITHDRAWN);
  const pause = pauseOf(summary, undefined);
  return pause
    ? report(pause.condition, pause.suspension)
    : { type: "withdraw", cluster: undefined, order: "WithdrawLocal" };
}

const AT_A_GATE: readonly Reason[] = ["CheckFailed", "AwaitingHealth", "AwaitingJob"];
/** These interrupt a wait without casting doubt on what was applied. */
const INTERRUPTIONS: readonly Reason[] = [
  "Paused",
  "ClusterUnreachable",
  "ClusterCheckFailed",
  "ClusterNotReady",
  "KubeconfigInvalid",
  "RevisionMissing",
  "APIError",
];

function stepOf(summary: ClusterSummary, isLate: boolean): "deploy" | "resume" | "verify" {
  const stage = stageOf(summary);
  const reason = currentConditionOf(summary)?.reason;
  const isAmong = (reasons: readonly Reason[]): boolean => reason !== undefined && reasons.includes(reason);
  // Only a retrigger brings more work after that, and it asks for an apply whatever the desired state's purpose was.
  if (stage === "Healthy") return isAmong(AT_A_GATE) ? "resume" : "deploy";
  if (desiredStateOf(summary).terms?.purpose === "verify") return "verify";
  return stage === "Applied" && (isLate || isAmong(AT_A_GATE) || isAmong(INTERRUPTIONS)) ? "resume" : "deploy";
}

/** With nothing removed, there is nothing for them to ask about. */
function owesPostDeleteChecks(summary: ClusterSummary): boolean {
  const checks = checksFor("postDeleteChecks", summary.spec.clusterProfileSpec, featuresOf(summary));
  return orderOf(summary) === "WithdrawPolicies" && stageOf(summary) !== undefined && checks.length > 0;
}

/** Whether trying again with the same desired state is pointless. */
export function isFinal(observed: Condition, summary: ClusterSummary): boolean {
  if (observed.reason === "RetriesExhausted") return isExhausted(summary, consecutiveFailures(summary));
  // These two are the cluster's own troubles, and end without a new desired state.
  if (observed.reason === "KubeconfigInvalid" || observed.reason === "UnsupportedField") return false;
  return isReady(observed) || observed.reason === "Withdrawn" || (isFailure(observed) && !isRetriable(observed));
}

/** Past the deadline, any condition that would have meant another try ends the update instead. */
export function withDeadline(condition: Condition, summary: ClusterSummary, now: number): Condition {
  const isLast = condition.reason === "RetriesExhausted" || isFinal(condition, summary);
  return !isLast && isOverdue(summary, now) ? expired(condition) : condition;
}

function pauseOf(
  summary: ClusterSummary,
  cluster: Cluster | undefined,
): { suspension: string; condition: Condition } | undefined {
  if (cluster?.paused) {
    const message = `the cluster is paused: ${cluster.pauseReason}`;
    return { suspension: "Cluster is paused", condition: { reason: "Paused", message } };
  }
  if (!hasAnnotation(summary, annotations.paused)) return undefined;
  const suspension = `ClusterSummary is paused by ${annotations.paused}`;
  return { suspension, condition: { reason: "Paused", message: `${suspension}; unpause it to go on` } };
}

function report(condition: Condition, suspension?: string): Work {
  return { type: "report", report: { condition, suspension } };
}
