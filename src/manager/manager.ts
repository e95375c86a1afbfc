/** Starts and stops the controller. Its parts are wired together in manager/, and nowhere else. */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import pRetry from "p-retry";
import { crdName, definitions, problemWith } from "../api/crd/check.ts";
import { customResourceDefinitions } from "../api/resources/builtin.ts";
import { HASHED_SHARDS, shardOfKey } from "../api/shard.ts";
import type { KubeClient } from "../kube/client.ts";
import { ChartVersionReconciler } from "../controllers/chart-versions/reconciler.ts";
import { ApiError } from "../kube/errors.ts";
import { EventRecorder } from "../runtime/events.ts";
import { holdLease, isHolding } from "../runtime/lease.ts";
import { whileSveltosIsStopped } from "../runtime/predecessor.ts";
import { keepShard, shardLease, type ShardWork, shareShards } from "../runtime/shard-leases.ts";
import { createCaches } from "./caches.ts";
import { chartCheckSeries, outdatedCharts } from "./chart-series.ts";
import { featureLoops } from "./features.ts";
import { ClusterSeries } from "./cluster-series.ts";
import { agentLoops, capiProbeLoops, claimantsIn, clusterLoops, type Loop, profileLoops } from "./loops.ts";
import { type ManagerOptions, type Timings, timingsOf } from "./options.ts";
import { overviewSeries } from "./overview-series.ts";
import { createParts } from "./parts.ts";
import { ShardHost } from "./shard-host.ts";

export type { ManagerOptions, Timings };

const LEADER_LEASE = "fleetwright";
const START_RETRIES = { retries: 5, minTimeout: 100 };

/** Resolves after the signal aborts. */
type Duty = (signal: AbortSignal) => Promise<void>;

export class Manager {
  #host: ShardHost | undefined;
  #isStandingBy = false;
  #loops: readonly Loop[] | undefined;

  constructor(private readonly options: ManagerOptions) {}

  /** A replica that waits for the Lease is ready too, or a rolling update could never replace the leader. */
  get isReady(): boolean {
    return (this.#host?.isReady ?? true) && (this.#isStandingBy || this.#loops !== undefined);
  }

  /** Whether every change seen so far has been acted on. */
  get isIdle(): boolean {
    const isFollower = this.#host !== undefined && this.#isStandingBy;
    return (this.#host?.isIdle ?? true) && (this.#loops?.every((loop) => loop.isIdle ?? true) ?? isFollower);
  }

  /** Resolves after the signal aborts and work has stopped. Rejects if it cannot start or loses the Lease. */
  async run(signal: AbortSignal): Promise<void> {
    const { client, clock, log, observer } = this.options;
    await pRetry(() => checkDefinitions(client), { ...START_RETRIES, shouldRetry: ({ error }) => isBusy(error) });
    const stopCounting = observer?.countTraffic(client.server);
    const monitoring = { client, clock, log, intervalMs: timingsOf(this.options).sveltosCheckIntervalMs };
    await whileSveltosIsStopped(monitoring, signal, (alone) =>
      this.#stand(alone).finally(() => {
        this.#isStandingBy = false;
      }),
    ).finally(stopCounting);
  }

  async #stand(signal: AbortSignal): Promise<void> {
    const { client, namespace, leaderElect, sharding, clock, log } = this.options;
    const identity = `${hostname()}_${randomUUID()}`;
    const candidate = { ...timingsOf(this.options).lease, client, namespace, identity, clock, log };
    const asLeader = (stop: AbortSignal, work: Duty): Promise<void> => {
      if (!leaderElect) return work(stop);
      this.#isStandingBy = true;
      return holdLease({ ...candidate, name: LEADER_LEASE }, stop, work);
    };
    const lead: Duty = (leading) => this.#lead(identity, leading);
    if (!sharding) return asLeader(signal, lead);

    const host = new ShardHost(this.options, identity);
    const serve: ShardWork = (shard, holding) => host.serve([shard], shardLease(shard), holding);
    this.#host = host;
    await host.run(signal, () => {
      if (sharding.type === "automatic") {
        const share: Duty = (stop) => shareShards(candidate, HASHED_SHARDS, stop, serve);
        return together(signal, share, (stop) => asLeader(stop, lead));
      }
      if (sharding.key === "") {
        const serveAll: Duty = (stop) => host.serve(HASHED_SHARDS, LEADER_LEASE, stop);
        return asLeader(signal, (leading) => together(leading, lead, serveAll));
      }
      const shard = shardOfKey(sharding.key);
      log.info({ key: sharding.key, shard }, "deploying only to the clusters that have this shard key");
      this.#isStandingBy = true;
      return leaderElect ? keepShard(candidate, shard, signal, serve) : serve(shard, signal);
    });
  }

  /** The caches are listed only now, so a new leader knows everything that the last one wrote (rule 3). */
  async #lead(identity: string, signal: AbortSignal): Promise<void> {
    const { client, leaderElect, sharding, clock, log, observer } = this.options;
    this.#isStandingBy = false;
    if (signal.aborted) return;
    const stopped = once(signal, "abort");
    const caches = createCaches(this.options);
    const informers = [...caches.informers, ...caches.leaderInformers];
    const watching = informers.map((watch) => watch.run(signal));
    await Promise.race([stopped, Promise.all([...informers, caches.clusters].map((each) => each.whenSynced()))]);

    if (!signal.aborted) {
      const events = new EventRecorder({ client, clock, log, instance: identity });
      const parts = createParts(this.options, caches);
      const series = observer && !sharding ? new ClusterSeries(parts) : undefined;
      const chartVersions = new ChartVersionReconciler(
        { ...parts, ...timingsOf(parts), charts: parts.readers.charts },
        { clock, log, observer, events },
      );
      observer?.lead({
        overview: [...overviewSeries(parts), ...chartCheckSeries(chartVersions), ...(series?.totals ?? [])],
        perCluster: [outdatedCharts(parts), ...(series?.families ?? [])],
      });
      const tenure = { isHeld: () => isHolding({ ...parts, name: LEADER_LEASE, identity }, signal) };
      const { summaries, connections } = parts;
      const share = {
        summaries,
        connections,
        claimFinder: claimantsIn(parts),
        tenure: leaderElect ? tenure : undefined,
      };
      const deploying = sharding ? capiProbeLoops(parts) : clusterLoops(parts, share, events, series);
      this.#loops = [
        ...deploying,
        ...profileLoops(parts, events),
        ...agentLoops(parts, events),
        ...featureLoops(parts, events),
        chartVersions,
      ];
      log.info("caches are synced; reconciling");
      await Promise.all(this.#loops.map((loop) => loop.run(signal)));
      this.#loops = undefined;
      observer?.lead(undefined);
      await Promise.all([events.flush(), parts.scripts.close()]);
    }
    await Promise.all(watching);
  }
}

/** When one fails, the others are stopped and waited for. */
async function together(signal: AbortSignal, ...duties: readonly Duty[]): Promise<void> {
  const failed = new AbortController();
  const stop = AbortSignal.any([signal, failed.signal]);
  await Promise.all(duties.map((duty) => duty(stop).catch((error: unknown) => failed.abort(error))));
  failed.signal.throwIfAborted();
}

/** Any other failure at the start is most likely one of setup, and is better told at once. */
function isBusy(error: unknown): boolean {
  return error instanceof ApiError && (error.code === 429 || error.code >= 500);
}

async function checkDefinitions(client: KubeClient): Promise<void> {
  const problems: string[] = [];
  for (const definition of definitions) {
    const installed = await client.find(customResourceDefinitions, { name: crdName(definition.type) });
    const problem = problemWith(definition, installed);
    if (problem) problems.push(problem);
  }
  if (problems.length === 0) return;
  throw new Error(
    `${problems.join("\n")}\nInstall this version's CRDs: kubectl apply --server-side --force-conflicts -k crds`,
  );
}
