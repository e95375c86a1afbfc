/** What probing has found out about a cluster, in the shape of a SveltosCluster's status. */
import { type Failure, isFailureReason, isRetriable } from "../api/failure.ts";
import type { SveltosClusterStatus } from "../api/resources/sveltos-cluster.ts";

export type Health = Pick<
  SveltosClusterStatus,
  | "ready"
  | "connectionStatus"
  | "connectionFailures"
  | "version"
  | "endpoint"
  | "clusterID"
  | "failureReason"
  | "failureMessage"
>;

export type ProbeResult =
  | {
      readonly type: "answered";
      readonly version: string;
      readonly endpoint: string;
      readonly clusterID?: string;
      readonly warning?: string;
    }
  | { readonly type: "failed"; readonly failure: Failure };

/** Every key is present, so spreading the result over a status also clears what no longer holds. */
export function healthIn(status: Health = {}): Health {
  const { ready, connectionStatus, connectionFailures, version, endpoint, clusterID, failureReason, failureMessage } =
    status;
  return { ready, connectionStatus, connectionFailures, version, endpoint, clusterID, failureReason, failureMessage };
}

/** The count stops at the threshold, so a cluster that stays down causes no further writes. */
export function nextHealth(previous: Health, result: ProbeResult, threshold: number): Health {
  if (result.type === "answered") {
    const { version, endpoint, clusterID, warning } = result;
    return healthIn({
      ready: true,
      connectionStatus: "Healthy",
      connectionFailures: 0,
      version,
      endpoint,
      clusterID,
      failureMessage: warning,
    });
  }
  const { reason, message } = result.failure;
  const connectionFailures = Math.min((previous.connectionFailures ?? 0) + 1, Math.max(threshold, 1));
  const isDown = connectionFailures >= threshold || !isRetriable(result.failure) || failureIn(previous) !== undefined;
  const failureMessage = reason === "ClusterCheckFailed" ? message : previous.failureMessage;
  if (!isDown) return healthIn({ ...previous, connectionFailures, failureMessage });
  return healthIn({
    ...previous,
    connectionStatus: "Down",
    connectionFailures: Math.max(threshold, 1),
    failureReason: reason,
    failureMessage: message,
  });
}

export function failureIn({ connectionStatus, failureReason = "", failureMessage }: Health): Failure | undefined {
  if (connectionStatus !== "Down") return undefined;
  return {
    reason: isFailureReason(failureReason) ? failureReason : "ClusterUnreachable",
    message: failureMessage ?? "the cluster does not answer",
  };
}
