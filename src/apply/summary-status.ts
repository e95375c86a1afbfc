/** A summary's status: how it is written, and what it says about the work still to do. */
import { clip, type Condition, conditionsFor, isFailure, isReady, type Reason } from "../api/conditions.ts";
import {
  ABANDON_HINT,
  contentFailureOf,
  desiredStateOf,
  observedConditionOf,
  orderOf,
  stageOf,
} from "../api/desired-state.ts";
import { isRetriable } from "../api/failure.ts";
import { unlessEmpty } from "../api/json.ts";
import { annotations } from "../api/labels.ts";
import {
  type ClusterSummary,
  type FeatureID,
  type FeatureSummary,
  isRelease,
  type JobRun,
  type ReleaseSummary,
  type SummaryStatus,
} from "../api/resources/cluster-summary.ts";
import {
  HEALTHY,
  NOT_WATCHED,
  notVisible,
  UPDATING,
  withWorkloadHealth,
  type WorkloadHealth,
  workloadHealthIn,
} from "../api/workload-health.ts";
import type { CachedClient } from "../kube/cached-client.ts";
import { isNotFound } from "../kube/errors.ts";
import { featuresIn } from "../revision/revision.ts";
import { isWaitedFor } from "./health/readiness.ts";
import { isAbout } from "./helm/summaries.ts";
import type { Inventory } from "./inventory.ts";

export type AttemptStage = NonNullable<SummaryStatus["stage"]>;

const STAGES: readonly AttemptStage[] = ["Started", "Applied", "Healthy"];

/** Whatever is left out stays as it is. */
export interface Report {
  readonly condition: Condition;
  readonly features?: readonly FeatureID[];
  readonly inventory?: Inventory;
  readonly releases?: readonly ReleaseSummary[];
  readonly jobs?: readonly JobRun[];
  /** The features that a failure is about, where it is not about all of them. */
  readonly culprits?: readonly FeatureID[];
  readonly failures?: number;
  /** Within one attempt the stage never goes back. `Healthy` follows from the condition. */
  readonly stage?: AttemptStage;
  /** Whether the cluster was just written to. */
  readonly applied?: boolean;
  /** Why work is suspended. Unlike the others, it is cleared when left out. */
  readonly suspension?: string;
  /** What keeps the cluster from being seen. It too is cleared when left out. */
  readonly obstacle?: Condition;
}

/** The observed condition, unless someone has asked for a fresh deployment since. */
export function currentConditionOf(summary: ClusterSummary): Condition | undefined {
  const { metadata, status } = summary;
  const isRetriggered = metadata.annotations?.[annotations.retrigger] !== status?.retrigger;
  const lostHash =
    status?.featureSummaries?.some(({ hash }) => !hash) || (!status?.featureSummaries && status?.inventory);
  return isRetriggered || lostHash ? undefined : observedConditionOf(summary);
}

export function consecutiveFailures(summary: ClusterSummary): number {
  const features = (currentConditionOf(summary) && summary.status?.featureSummaries) ?? [];
  return Math.max(0, ...features.map((feature) => feature.consecutiveFailures ?? 0));
}

/** The features that the cluster has been given. */
export function featuresOf({ status }: ClusterSummary): FeatureID[] {
  return [
    ...new Set([...(status?.featureSummaries ?? []), ...(status?.inventory ?? [])].map((each) => each.featureID)),
  ];
}

export function statusFor(summary: ClusterSummary, report: Report, now: string): SummaryStatus {
  const { metadata, status: previous = {} } = summary;
  const { condition, inventory = previous.inventory ?? [], failures = consecutiveFailures(summary) } = report;
  const { attempt, assignment } = desiredStateOf(summary);
  const generation = metadata.generation ?? 0;
  // The conditions are about the revision that the cluster has. Sveltos's tools look only at the features.
  const unrendered = contentFailureOf(summary);
  const shown = unrendered ?? condition;
  const failureMessage = isFailure(shown) ? clip(shown.message) : undefined;

  const given = report.features ?? previous.featureSummaries?.map(({ featureID }) => featureID) ?? [];
  const unassigned = unrendered ? featuresIn(summary.spec.clusterProfileSpec ?? {}) : [];
  const listed = desiredStateOf(summary).type === "unassigned" ? unassigned : given;
  const culprits =
    unrendered || failureMessage === undefined ? undefined : (report.culprits ?? culpritsOf(previous, failureMessage));
  const featureSummaries = [...new Set([...listed, ...inventory.map(({ featureID }) => featureID)])].map(
    (featureID): FeatureSummary => ({
      featureID,
      // The others have been applied at most, and wait to be checked and pruned.
      ...(culprits && !culprits.includes(featureID)
        ? { status: "Provisioning" }
        : { status: featureStatus(shown), failureMessage }),
      hash: Buffer.from(assignment?.revision ?? "none").toString("base64"),
      consecutiveFailures: failures || undefined,
      lastAppliedTime: report.applied
        ? now
        : previous.featureSummaries?.find((each) => each.featureID === featureID)?.lastAppliedTime,
    }),
  );
  const releases = (report.releases ?? previous.helmReleaseSummaries ?? []).filter((release) =>
    release.status === "Conflict"
      ? !orderOf(summary)
      : inventory.some((entry) => isRelease(entry) && isAbout(release, entry)),
  );

  const conditions = conditionsFor(condition, generation, previous.conditions, now);

  return {
    ...previous,
    observedGeneration: generation,
    attempt,
    revision: assignment?.revision,
    stage: isReady(condition)
      ? "Healthy"
      : STAGES.findLast((each) => each === report.stage || each === stageOf(summary)),
    contested: previous.attempt === attempt ? previous.contested : undefined,
    unrepaired: previous.attempt === attempt ? previous.unrepaired : undefined,
    retrigger: metadata.annotations?.[annotations.retrigger],
    ...healthFields(previous, conditions, healthAfter(summary, report), now),
    dependencies: describeDependencies(summary),
    featureSummaries: unlessEmpty(featureSummaries),
    inventory: unlessEmpty(inventory),
    deployedGVKs: unlessEmpty(deployedKinds(inventory.filter((entry) => !isRelease(entry)))),
    helmReleaseSummaries: unlessEmpty(releases),
    jobChecks: unlessEmpty(report.jobs ?? previous.jobChecks ?? []),
    failureMessage,
    reconciliationSuspended: report.suspension === undefined ? undefined : true,
    suspensionReason: report.suspension,
  };
}

/** Whether `Ready` waits for its workloads, and `Healthy` follows them. */
export function waitsForWorkloads(summary: ClusterSummary): boolean {
  return desiredStateOf(summary).terms?.waitForWorkloads !== false && isWaitedFor(summary);
}

/** A deployment that ends has just seen its workloads run, so saying that takes no write of its own. */
function healthAfter(summary: ClusterSummary, { condition, obstacle }: Report): WorkloadHealth | undefined {
  const before = workloadHealthIn(summary.status?.conditions);
  if (obstacle) return before && notVisible(obstacle.message);
  if (!isReady(condition)) {
    const isKnown = stageOf(summary) === "Healthy" || before?.reason === "Degraded";
    return isKnown ? before : desiredStateOf(summary).assignment && UPDATING;
  }
  if (isReady(currentConditionOf(summary))) return before;
  return waitsForWorkloads(summary) ? HEALTHY : NOT_WATCHED;
}

export function healthFields(
  previous: SummaryStatus,
  conditions: SummaryStatus["conditions"],
  health: WorkloadHealth | undefined,
  now: string,
): Pick<SummaryStatus, "conditions" | "recoveryTime"> {
  const hasRecovered = workloadHealthIn(previous.conditions)?.reason === "Degraded" && health?.reason === "Healthy";
  return {
    conditions: conditions && withWorkloadHealth(conditions, health, previous.conditions, now),
    recoveryTime: hasRecovered ? now : previous.recoveryTime,
  };
}

/** A failure that is reported again stays with the features that had it. */
function culpritsOf({ featureSummaries = [] }: SummaryStatus, message: string): readonly FeatureID[] | undefined {
  const failed = featureSummaries.filter(({ failureMessage }) => failureMessage === message);
  return unlessEmpty(failed.map(({ featureID }) => featureID));
}

const featureStatuses: Partial<Record<Reason, FeatureSummary["status"]>> = {
  AwaitingHealth: "Provisioned",
  // Sveltos does not retry one, and its tools expect this status.
  OwnershipConflict: "FailedNonRetriable",
  Withdrawing: "Removing",
  WithdrawalBlocked: "Removing",
  Withdrawn: "Removed",
};

function featureStatus(condition: Condition): FeatureSummary["status"] {
  const named = featureStatuses[condition.reason];
  if (named) return named;
  if (isFailure(condition)) return isRetriable(condition) ? "Failed" : "FailedNonRetriable";
  return isReady(condition) ? "Provisioned" : "Provisioning";
}

function deployedKinds(inventory: Inventory): NonNullable<SummaryStatus["deployedGVKs"]> {
  return [...new Set(inventory.map(({ featureID }) => featureID))].map((feature) => {
    const kinds = inventory
      .filter(({ featureID }) => featureID === feature)
      .map(({ kind, version, group }) => `${kind}.${version}.${group}`);
    return { featureID: feature, deployedGroupVersionKind: [...new Set(kinds)].sort() };
  });
}

export function describeDependencies(summary: ClusterSummary): string {
  const { awaits, assignment, waiting } = desiredStateOf(summary);
  if (waiting?.reason === "AwaitingDependents") return waiting.message;
  if (awaits) return awaits;
  const areMet = assignment && summary.spec.clusterProfileSpec?.dependsOn?.length;
  return areMet ? "All dependencies deployed" : "no dependencies";
}

/** Keeps `status.dependencies` current without a deployment, which would cut a failing summary's backoff short. */
export async function showDependencies(
  summaries: Pick<CachedClient<ClusterSummary>, "get" | "updateStatus">,
  key: string,
): Promise<void> {
  const summary = summaries.get(key);
  if (!summary) return;
  try {
    await summaries.updateStatus(
      summary,
      (current) => current.status && { ...current.status, dependencies: describeDependencies(current) },
    );
  } catch (error) {
    if (!isNotFound(error)) throw error;
  }
}

export const WITHDRAWN: Condition = { reason: "Withdrawn", message: "the profile has left this cluster" };

export function blocked({ message }: Pick<Condition, "message">): Condition {
  return { reason: "WithdrawalBlocked", message: `${message}; ${ABANDON_HINT}` };
}

/** Whether the summary's limit on failures, if it has one, has been reached. */
export function isExhausted({ spec }: ClusterSummary, failures: number): boolean {
  return failures >= Math.max(spec.clusterProfileSpec?.maxConsecutiveFailures ?? Infinity, 1);
}
