import type { Logger } from "pino";
import { type Condition, conditionsFor } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import { type ClusterId, clusterKey, parseProfileKey, profileKey, referenceTo } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterSet, SetStatus } from "../../api/resources/cluster-set.ts";
import { MAX_LISTED } from "../../api/resources/common.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { byKey, matcherOf, pick } from "../../cluster/picks.ts";
import { picksOf, scopeOf, type Sets } from "../../cluster/sets.ts";
import { isNotFound } from "../../kube/errors.ts";
import { type Clock, timestamp } from "../../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../../runtime/controller.ts";

interface Dependencies {
  readonly sets: Sets;
  readonly clusters: Clusters;
  readonly capiOnboardAnnotation?: string;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

interface Outcome {
  readonly condition: Condition;
  /** Absent when the spec is invalid, which leaves the lists as they are. */
  readonly lists?: Pick<SetStatus, "matchingClusterRefs" | "selectedClusterRefs">;
}

/** Keeps the status of every ClusterSet and Set. */
export class ClusterSetReconciler {
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const { sets, clusters, clock, log, observer } = deps;
    const reconcile = (key: string): Promise<Result> => this.#reconcile(key);
    this.#controller = new Controller({ name: "set", log, clock, concurrency: 4, reconcile, observer });
    for (const cachedClient of sets.cachedClients) cachedClient.onChange((set) => set && this.#enqueue(set));
    clusters.changes.add((cluster) => {
      for (const set of this.#all()) {
        if (set.kind === "ClusterSet" || set.metadata.namespace === cluster.namespace) this.#enqueue(set);
      }
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const set of this.#all()) this.#enqueue(set);
    return this.#controller.run(signal);
  }

  #all(): ClusterSet[] {
    return this.deps.sets.cachedClients.flatMap((cachedClient) => cachedClient.list());
  }

  #enqueue(set: ClusterSet): void {
    this.#controller.enqueue(profileKey({ ...scopeOf(set), name: set.metadata.name }));
  }

  async #reconcile(key: string): Promise<Result> {
    const id = parseProfileKey(key);
    const cachedClient = this.deps.sets.of(id);
    const set = cachedClient.get(keyOf(id));
    if (!set) return;
    const { condition, lists } = await this.#decide(set).catch(asInvalid);
    const { generation = 0, resourceVersion } = set.metadata;
    const conditions = conditionsFor(condition, generation, set.status?.conditions, timestamp(this.deps.clock));
    const status = { ...set.status, ...lists, observedGeneration: generation, conditions };
    try {
      // A newer version brings a reconcile of its own.
      await cachedClient.updateStatus(set, ({ metadata }) =>
        metadata.resourceVersion === resourceVersion ? status : undefined,
      );
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** Dropping a pick withdraws content from it, so each one that would go is read live and the choice made again. */
  async #decide(set: ClusterSet): Promise<Outcome> {
    const { clusters, capiOnboardAnnotation } = this.deps;
    const matches = matcherOf(set, capiOnboardAnnotation);
    const max = set.spec?.maxReplicas ?? 0;
    const earlier = picksOf(set) ?? [];
    const known = new Map(clusters.list().map((cluster) => [cluster.key, cluster]));
    const confirmed = new Set<ClusterId>();
    for (;;) {
      const matching = [...known.values()].filter(matches).sort(byKey);
      const picks = pick(matching, earlier.map(clusterKey), max);
      const kept = new Set(picks.map(({ key }) => key));
      const doubtful = earlier.filter((id) => !kept.has(clusterKey(id)) && !confirmed.has(id));
      if (doubtful.length === 0) return outcomeOf(matching, picks, max);
      for (const id of doubtful) {
        const live = await clusters.fetch(id);
        if (live) known.set(live.key, live);
        else known.delete(clusterKey(id));
        confirmed.add(id);
      }
    }
  }
}

function outcomeOf(matching: readonly Cluster[], picks: readonly Cluster[], max: number): Outcome {
  const lists = {
    matchingClusterRefs: matching.slice(0, MAX_LISTED).map(referenceTo),
    selectedClusterRefs: picks.map(referenceTo),
  };
  if (matching.length === 0)
    return { lists, condition: { reason: "NoMatchingClusters", message: "no cluster matches" } };
  const usable = picks.filter(({ obstacle }) => !obstacle).length;
  const wanted = Math.min(max, matching.length);
  const condition: Condition =
    usable < wanted
      ? {
          reason: "ClusterNotReady",
          message: `${wanted} clusters are wanted, and ${usable} of those that match are ready`,
        }
      : { reason: "Enforced", message: `${picks.length} of ${matching.length} matching clusters are picked` };
  return { lists, condition };
}

function asInvalid(error: unknown): Outcome {
  if (error instanceof ReconcileError && error.reason === "InvalidSpec") return { condition: error };
  throw error;
}
