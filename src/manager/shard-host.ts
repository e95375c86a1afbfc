/** Runs the reconcilers of clusters once for each shard that this replica holds, over caches and limits that they share. */
import { once } from "node:events";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import { shardOf, usesLocal } from "../api/shard.ts";
import type { Tenure } from "../apply/attempt.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { ShardSummaries } from "../controllers/cluster-summary/shard-summaries.ts";
import { EventRecorder } from "../runtime/events.ts";
import { isHolding } from "../runtime/lease.ts";
import { Listeners } from "../runtime/listeners.ts";
import { createCaches } from "./caches.ts";
import { ClusterSeries } from "./cluster-series.ts";
import { claimantsIn, clusterLoops, type Loop } from "./loops.ts";
import type { ManagerOptions } from "./options.ts";
import { createConnections, createParts, type Parts } from "./parts.ts";

export class ShardHost {
  /** Most of its caches are never run, and would throw if they were read. */
  readonly #parts: Parts;
  readonly #events: EventRecorder;
  readonly #series: ClusterSeries | undefined;
  readonly #changes = new Listeners<[current: ClusterSummary | undefined, previous: ClusterSummary | undefined]>();
  /** A shard has no loops while it is being listed. */
  readonly #serving = new Map<ShardSummaries, readonly Loop[] | undefined>();
  readonly #stop = new AbortController();
  #watchingEveryone: Promise<void> | undefined;
  #isSynced = false;

  constructor(
    options: ManagerOptions,
    private readonly identity: string,
  ) {
    this.#parts = createParts(options, createCaches(options));
    this.#events = new EventRecorder({ ...options, instance: identity });
    this.#series = options.observer && this.#createSeries();
  }

  get isReady(): boolean {
    return this.#isSynced;
  }

  get isIdle(): boolean {
    return this.#isSynced && [...this.#serving.values()].every((loops) => loops?.every((loop) => loop.isIdle ?? true));
  }

  /** Calls `work` once the shared caches are synced, so that no Lease is taken before it can be served. */
  async run(signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    const { shardInformers, clusters, profiles, policies, sets, readers, scripts, observer } = this.#parts;
    const informers = [...shardInformers, ...profiles.cachedClients, ...sets.cachedClients, policies];
    const watching = [...informers, readers].map((informer) => informer.run(this.#stop.signal));
    try {
      await unlessAborted(Promise.all([...informers, clusters].map((each) => each.whenSynced())), signal);
      if (signal.aborted) return;
      this.#isSynced = true;
      observer?.deploy(this.#series && { overview: this.#series.totals, perCluster: this.#series.families });
      await work();
    } finally {
      this.#isSynced = false;
      observer?.deploy(undefined);
      this.#stop.abort();
      await Promise.all([...watching, this.#watchingEveryone, this.#events.flush(), scripts.close()]);
    }
  }

  /** Lists afresh (rule 3). Resolves once the signal has aborted and every request and Helm process has ended. */
  async serve(shards: readonly string[], lease: string, signal: AbortSignal): Promise<void> {
    const summaries = new ShardSummaries(this.#parts.client, shards, this.#parts.log);
    this.#serving.set(summaries, undefined);
    const watching = summaries.run(signal);
    try {
      await unlessAborted(summaries.whenSynced(), signal);
      if (!signal.aborted && summaries.own().some(usesLocal)) await this.#widen(summaries, signal);
      if (signal.aborted) return;
      summaries.onChange((current, previous) => this.#changes.notify(current, previous));
      const loops = this.#parts.clusters.changes.until(signal, () => this.#loops(summaries, shards, lease, signal));
      this.#serving.set(summaries, loops);
      await Promise.all([watching, ...loops.map((loop) => loop.run(signal))]);
    } finally {
      const last = this.#serving.get(summaries) ? summaries.own() : [];
      this.#serving.delete(summaries);
      summaries.close();
      for (const summary of last) this.#changes.notify(undefined, summary);
    }
  }

  #loops(summaries: ShardSummaries, shards: readonly string[], name: string, signal: AbortSignal): Loop[] {
    const base = this.#parts;
    const tenure: Tenure = {
      isHeld: () =>
        base.leaderElect ? isHolding({ ...base, name, identity: this.identity }, signal) : Promise.resolve(true),
      prepare: (summary) => (usesLocal(summary) ? this.#widen(summaries, signal) : Promise.resolve()),
    };
    const connections = createConnections(base, base.secrets);
    const claimFinder = claimantsIn({ ...base, summaries }, (cluster) => summaries.allOn(cluster));
    const covers = (cluster: Cluster): boolean =>
      shards.includes(shardOf(cluster, cluster.object.metadata.annotations));
    return clusterLoops(base, { summaries, connections, claimFinder, tenure, covers }, this.#events, this.#series);
  }

  /** The watch of every summary is started only for a fleet that has Local objects. */
  async #widen(summaries: ShardSummaries, signal: AbortSignal): Promise<void> {
    const everyone = this.#parts.summaries;
    this.#watchingEveryone ??= everyone.run(this.#stop.signal);
    if (!everyone.synced) await unlessAborted(everyone.whenSynced(), signal);
    if (!signal.aborted) summaries.widen(everyone);
  }

  #createSeries(): ClusterSeries {
    const served = (): ShardSummaries[] =>
      [...this.#serving].flatMap(([summaries, loops]) => (loops ? [summaries] : []));
    const summaries: ConstructorParameters<typeof ClusterSeries>[0]["summaries"] = {
      list: () => served().flatMap((each) => each.own()),
      byIndex: (name, value) => served().flatMap((each) => each.byIndex(name, value)),
      onChange: (listener) => this.#changes.add(listener),
    };
    return new ClusterSeries({ profiles: this.#parts.profiles, summaries, clock: this.#parts.clock });
  }
}

async function unlessAborted(waiting: Promise<unknown>, signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await Promise.race([waiting, once(signal, "abort")]);
}
