/** The summaries as the reconcilers of one shard see them. */
import type { Logger } from "pino";
import { type ClusterId, summaryIndexes } from "../../api/identity.ts";
import { labels } from "../../api/labels.ts";
import { clusterLabels } from "../../api/names.ts";
import { keyOf, type ObjectName } from "../../api/object.ts";
import { clusterSummaries, type ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { shardOn, usesLocal } from "../../api/shard.ts";
import { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ChangeListener } from "../../kube/reflector.ts";

type StatusChange = (current: ClusterSummary) => ClusterSummary["status"];

/**
 * `get` and `fetch` find only the shard's own, so no reconcile begins on another's. The management cluster is common to all
 * shards, though: after `widen`, lists and changes also cover the others' summaries that use Local objects.
 */
export class ShardSummaries extends CachedClient<ClusterSummary> {
  readonly #listeners = new Set<ChangeListener<ClusterSummary>>();
  #everyone: CachedClient<ClusterSummary> | undefined;
  #stopListening: (() => void) | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly shards: readonly string[],
    log: Logger,
  ) {
    const labelSelector = `${labels.shard} in (${shards.join(",")})`;
    super(client, clusterSummaries, { log, labelSelector, indexes: summaryIndexes });
  }

  /** `everyone` must be synced. */
  widen(everyone: CachedClient<ClusterSummary>): void {
    this.#everyone = everyone;
    this.#stopListening ??= everyone.onChange((current, previous) => {
      const versions = [current, previous].filter((each) => each !== undefined);
      if (!versions.every((each) => this.#isForeign(each)) || !versions.some(usesLocal)) return;
      for (const listener of this.#listeners) listener(current, previous);
    });
  }

  close(): void {
    this.#stopListening?.();
  }

  own(): ClusterSummary[] {
    return super.list();
  }

  override onChange(listener: ChangeListener<ClusterSummary>): () => void {
    this.#listeners.add(listener);
    const stop = super.onChange(listener);
    return () => {
      this.#listeners.delete(listener);
      stop();
    };
  }

  override list(): ClusterSummary[] {
    return [...super.list(), ...this.#sharers(this.#everyone?.list())];
  }

  override byIndex(name: string, value: string): ClusterSummary[] {
    const others = name === "profile" || name === "local" ? this.#sharers(this.#everyone?.byIndex(name, value)) : [];
    return [...super.byIndex(name, value), ...others];
  }

  override async fetch(name: ObjectName): Promise<ClusterSummary | undefined> {
    const live = await super.fetch(name);
    return live && this.#isOurs(live) ? live : undefined;
  }

  override updateStatus(summary: ClusterSummary, change: StatusChange): Promise<ClusterSummary> {
    if (this.#everyone && !this.#isOurs(summary)) return this.#everyone.updateStatus(summary, change);
    return super.updateStatus(summary, change);
  }

  /** Those of any shard, read live: a cluster's summaries move one by one, and its twin may be in another. */
  async allOn(cluster: ClusterId): Promise<ClusterSummary[]> {
    const labelSelector = Object.entries(clusterLabels(cluster))
      .map((entry) => entry.join("="))
      .join(",");
    return (await this.client.list(clusterSummaries, { namespace: cluster.namespace, labelSelector })).items;
  }

  #sharers(summaries: readonly ClusterSummary[] = []): ClusterSummary[] {
    return summaries.filter((each) => this.#isForeign(each) && usesLocal(each));
  }

  /** By the shard's own watch, since the two watches can disagree about a summary that is moving. */
  #isForeign({ metadata }: ClusterSummary): boolean {
    return this.get(keyOf(metadata)) === undefined;
  }

  #isOurs(summary: ClusterSummary): boolean {
    return this.shards.includes(shardOn(summary) ?? "");
  }
}
