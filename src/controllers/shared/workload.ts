/** What the reconcilers that work in workload clusters have in common. */
import { type ClusterId, clusterKey } from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Summaries } from "../../apply/attempt.ts";
import type { ApplyContexts } from "../../apply/contexts.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { Connector } from "../../cluster/connections.ts";
import { sameJson } from "../../kube/equal.ts";
import type { BlobReader } from "../../revision/blob-store.ts";
import type { Revision } from "../../revision/revision.ts";
import type { Backoff } from "../../runtime/backoff.ts";

export interface WorkloadAccess {
  readonly summaries: Summaries;
  readonly clusters: Pick<Clusters, "get" | "changes">;
  readonly connections: Connector;
  readonly revisions: BlobReader<Revision>;
  readonly contexts: ApplyContexts;
  readonly backoff: Backoff;
}

type Cause = "availability" | "connection";

/** Calls back for each summary of a cluster that has become more or less available, or has a new connection. */
export function onAccessChange(
  { summaries, clusters, connections }: WorkloadAccess,
  wake: (summary: ClusterSummary, cause: Cause) => void,
): void {
  const wakeAll = (cluster: ClusterId, cause: Cause): void => {
    for (const summary of summaries.byIndex("cluster", clusterKey(cluster))) wake(summary, cause);
  };
  clusters.changes.add((id, current, previous) => {
    if (!sameJson(availability(current), availability(previous))) wakeAll(id, "availability");
  });
  connections.replacements.add((id) => wakeAll(id, "connection"));
}

function availability(cluster: Cluster | undefined): unknown {
  if (!cluster) return undefined;
  const { uid, endpoint, paused, pauseReason, terminating, obstacle } = cluster;
  return [uid, endpoint, paused, pauseReason, terminating, obstacle];
}
