/** The ClusterAgents in the controller's namespace, and the clusters that they are for. */
import type { Logger } from "pino";
import { type ClusterId, clusterKey, describeCluster } from "../../api/identity.ts";
import type { Failure } from "../../api/failure.ts";
import { type ClusterAgent, clusterAgents } from "../../api/resources/cluster-agent.ts";
import { type Cluster, isRegistered, type RegisteredCluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { refusalOf } from "./accept.ts";

export function clusterIdOf({ spec }: ClusterAgent): ClusterId {
  return { type: "Sveltos", namespace: spec.clusterNamespace, name: spec.clusterName };
}

export class Agents extends CachedClient<ClusterAgent> {
  constructor(
    client: KubeClient,
    namespace: string,
    private readonly clusters: Clusters,
    log: Logger,
  ) {
    const indexes = {
      cluster: (agent: ClusterAgent) => [clusterKey(clusterIdOf(agent))],
      identity: ({ status }: ClusterAgent) => (status?.clusterID ? [status.clusterID] : []),
    };
    super(client, clusterAgents, { namespace, indexes, log });
  }

  /** Undefined unless the agent is the one that the cluster has now. */
  clusterOf(agent: ClusterAgent): RegisteredCluster | undefined {
    const cluster = this.clusters.get(clusterIdOf(agent));
    return isRegistered(cluster) && this.of(cluster)?.metadata.uid === agent.metadata.uid ? cluster : undefined;
  }

  /** Two `register` commands that race can each make one. The first by name counts, whoever looks. */
  of(cluster: Cluster): ClusterAgent | undefined {
    if (!cluster.hasAgent || cluster.terminating) return undefined;
    return this.byIndex("cluster", cluster.key)
      .filter(({ spec }) => spec.clusterUID === cluster.uid)
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))[0];
  }

  /** Those for which a change of a cluster may matter: its own, and any that says it is in that cluster. */
  concernedBy(id: ClusterId, ...versions: readonly (Cluster | undefined)[]): ClusterAgent[] {
    const identities = versions.flatMap((each) => each?.identities ?? []);
    return [
      ...this.byIndex("cluster", clusterKey(id)),
      ...identities.flatMap((each) => this.byIndex("identity", each)),
    ];
  }

  refusalOf({ status }: ClusterAgent): Failure | undefined {
    const [twin] = this.clusters.identifiedAs(status?.clusterID ?? "");
    return refusalOf(status, twin && describeCluster(twin));
  }
}
