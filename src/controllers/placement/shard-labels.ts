/** Keeps each summary labelled with its cluster's shard. The label is no part of the desired state, so it deploys nothing. */
import type { Logger } from "pino";
import { type ClusterId, clusterKey, pairOf, summaryIndexes } from "../../api/identity.ts";
import { labels } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import { type Draft, keyOf } from "../../api/object.ts";
import { clusterSummaries, type ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { shardOf, shardOn } from "../../api/shard.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Controller } from "../../runtime/controller.ts";

/** A cluster that is gone has no key any more, so its last withdrawals need no instance with that key. */
function shardFor(clusters: Clusters, id: ClusterId): string {
  return shardOf(id, clusters.get(id)?.object.metadata.annotations);
}

/** Labels a summary as it is created, which saves a write. */
export class LabelledSummaries extends CachedClient<ClusterSummary> {
  constructor(
    client: KubeClient,
    private readonly clusters: Clusters,
    log: Logger,
  ) {
    super(client, clusterSummaries, { log, indexes: summaryIndexes });
  }

  override create(draft: Draft<ClusterSummary>): Promise<ClusterSummary> {
    const { clusterType, clusterNamespace: namespace, clusterName: name } = draft.spec;
    const shard = shardFor(this.clusters, { type: clusterType === "Capi" ? "Capi" : "Sveltos", namespace, name });
    const metadata = { ...draft.metadata, labels: { ...draft.metadata.labels, [labels.shard]: shard } };
    return super.create({ ...draft, metadata });
  }
}

interface Dependencies {
  readonly summaries: CachedClient<ClusterSummary>;
  readonly clusters: Clusters;
  /** Without it, labels are taken off: the leader then deploys everything, and no other replica may. */
  readonly sharding?: object;
  readonly clock: Clock;
  readonly log: Logger;
}

export class ShardLabeller {
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const { summaries, clusters, sharding, clock, log } = deps;
    const reconcile = (key: string): Promise<void> => this.#label(key);
    this.#controller = new Controller({ name: "shard-labels", concurrency: 16, reconcile, clock, log });
    summaries.onChange((current) => current && this.#consider(current));
    if (!sharding) return;
    clusters.changes.add((id) => {
      for (const summary of summaries.byIndex("cluster", clusterKey(id))) this.#consider(summary);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const summary of this.deps.summaries.list()) this.#consider(summary);
    return this.#controller.run(signal);
  }

  #consider(summary: ClusterSummary): void {
    if (shardOn(summary) !== this.#wanted(summary)) this.#controller.enqueue(keyOf(summary.metadata));
  }

  #wanted(summary: ClusterSummary): string | undefined {
    const pair = this.deps.sharding && pairOf(summary);
    return pair && shardFor(this.deps.clusters, pair.cluster);
  }

  async #label(key: string): Promise<void> {
    const { summaries } = this.deps;
    const summary = summaries.get(key);
    if (!summary) return;
    try {
      await summaries.update(summary, (current) => {
        const { [labels.shard]: present, ...others } = current.metadata.labels ?? {};
        const wanted = this.#wanted(current);
        if (wanted === present) return undefined;
        return withMetadata(current, { labels: { ...others, ...(wanted && { [labels.shard]: wanted }) } });
      });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }
}
