/** What the controller makes of an agent's reports. An agent may say anything about its own cluster, and nothing else. */
import { type Condition, conditionIn, conditionsFor, isReason } from "../../api/conditions.ts";
import { desiredStateOf } from "../../api/desired-state.ts";
import { sha256 } from "../../api/digest.ts";
import { describeDuration } from "../../api/duration.ts";
import { type Failure, ReconcileError } from "../../api/failure.ts";
import { unlessEmpty } from "../../api/json.ts";
import type { AgentStatus } from "../../api/resources/cluster-agent.ts";
import type { ClusterSummary, SummaryStatus } from "../../api/resources/cluster-summary.ts";
import { workloadHealthIn } from "../../api/workload-health.ts";
import { expiryOf, missedByAgent } from "../../apply/deadline.ts";
import { healthFields } from "../../apply/summary-status.ts";
import { type Health, healthIn } from "../../cluster/health.ts";
import { sameJson } from "../../kube/equal.ts";
import { OLDEST_PROTOCOL } from "../../pull/protocol.ts";
import { timestampOf } from "../../runtime/clock.ts";

/** Times are the controller's own, since soaks are counted from them and every other cluster waits for those. */
export function acceptStatus(summary: ClusterSummary, reported: SummaryStatus, now: number): SummaryStatus {
  const { metadata, status: before = {} } = summary;
  const { attempt, assignment } = desiredStateOf(summary);
  const isAbout = (other: SummaryStatus): boolean =>
    reported.attempt === other.attempt && reported.revision === other.revision;
  if (!isAbout(before) && !isAbout({ attempt, revision: assignment?.revision }))
    throw refused("is about an attempt that it was not given");
  // The controller would prune these with its own rights.
  if (reported.inventory?.some(({ local }) => local)) throw refused("lists an object in the management cluster");
  const condition = conditionIn(reported.conditions);
  const isNew = !sameJson(reported.conditions, before.conditions);
  if (isNew && condition && !isReason(condition.reason)) throw refused("has an unknown reason");
  if (reported.preview && !isReason(reported.preview.reason)) throw refused("has an unknown reason");

  const time = timestampOf(now);
  const generation = metadata.generation ?? 0;
  const showing = (shown: Condition | undefined): Pick<SummaryStatus, "conditions" | "recoveryTime"> => {
    const conditions = shown && conditionsFor(shown, generation, before.conditions, time);
    return healthFields(before, conditions, workloadHealthIn(reported.conditions), time);
  };
  const earlier = new Map(before.featureSummaries?.map((each) => [each.featureID, each.lastAppliedTime]));
  const status: SummaryStatus = {
    ...reported,
    observedGeneration: reported.observedGeneration && Math.min(reported.observedGeneration, generation),
    ...(isNew ? showing(condition) : { conditions: before.conditions, recoveryTime: before.recoveryTime }),
    inventory: unlessEmpty([...(reported.inventory ?? []), ...(before.inventory?.filter(({ local }) => local) ?? [])]),
    featureSummaries: reported.featureSummaries?.map((each) =>
      each.lastAppliedTime === earlier.get(each.featureID) ? each : { ...each, lastAppliedTime: time },
    ),
  };
  // Its slot has gone to another cluster, or is about to.
  const expiry = expiryOf(summary) ?? missedByAgent({ ...summary, status }, now);
  if (!expiry) return status;
  const stage = status.stage === "Healthy" ? "Applied" : status.stage;
  return { ...status, attempt, revision: assignment?.revision, stage, ...showing(expiry) };
}

function refused(problem: string): ReconcileError {
  return new ReconcileError("APIError", `the controller refuses the agent's report, which ${problem}`);
}

export interface Contact {
  /** Absent if no agent has been registered. */
  readonly status: AgentStatus | undefined;
  readonly refusal: Failure | undefined;
  /** Set once it has been silent for too long. */
  readonly silence: { readonly since: number; readonly ms: number } | undefined;
}

const MINUTE_MS = 60_000;
/** A message that kept the exact age would rewrite the status of the cluster and all its profiles at every look. */
export const SILENCE_STEPS_MS = [5, 15, 60, 360, 1440, 10_080, 43_200].map((minutes) => minutes * MINUTE_MS);

export function acceptHealth(
  name: string,
  before: Health,
  { status, refusal, silence }: Contact,
  graceMs: number,
): Health {
  const down = ({ reason, message }: Failure): Health =>
    healthIn({ ...before, connectionStatus: "Down", failureReason: reason, failureMessage: message });
  if (!status?.health || !status.clusterID) {
    const message = `its agent has not joined; apply the manifests that "fleetwright register ${name} --pull" prints`;
    return before.endpoint
      ? down({ reason: "ClusterUnreachable", message })
      : healthIn({ ready: before.ready, failureMessage: message });
  }
  if (refusal) return down(refusal);
  if (silence) {
    const age = describeDuration(SILENCE_STEPS_MS.findLast((step) => step <= silence.ms) ?? graceMs);
    const message = `its agent has been silent for over ${age}; it last reported at ${timestampOf(silence.since)}`;
    return down({ reason: "ClusterUnreachable", message });
  }
  const { health, clusterID } = status;
  const reason = health.failureReason === "ClusterCheckFailed" ? health.failureReason : "ClusterUnreachable";
  return healthIn({
    ...health,
    ready: before.ready || health.ready,
    connectionFailures: health.connectionFailures ?? 0,
    failureReason: health.connectionStatus === "Down" ? reason : undefined,
    clusterID,
    // With the name in it, no agent can give its cluster the address of another.
    endpoint: sha256(`${name}/${clusterID}`).slice(0, 12),
  });
}

/** `twin` is a registration with a kubeconfig that leads to the cluster which the agent says it is in. */
export function refusalOf(status: AgentStatus | undefined, twin: string | undefined): Failure | undefined {
  if (status && (status.protocol ?? 0) < OLDEST_PROTOCOL) {
    const message = `its agent, version ${status.version}, is too old for this controller; register it again with a newer image`;
    return { reason: "UnsupportedField", message };
  }
  // Taking the agent's word for that would let it read, and hold up, what is meant for any cluster.
  const message = `it is the same cluster as ${twin}, and either could delete what the other wants; deregister one of them`;
  return twin === undefined ? undefined : { reason: "KubeconfigInvalid", message };
}
