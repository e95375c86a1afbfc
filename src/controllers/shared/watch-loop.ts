/** The loop that drift repair, the reloader and live health share: it looks after deployed revisions, woken by watches. */
import { desiredStateOf, stageOf } from "../../api/desired-state.ts";
import { pairOf } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { isTerminating, keyOf } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { Superseded } from "../../apply/attempt.ts";
import type { ApplyContext } from "../../apply/context.ts";
import { currentConditionOf } from "../../apply/summary-status.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Watches } from "../../cluster/watches.ts";
import { sameJson } from "../../kube/equal.ts";
import type { Revision } from "../../revision/revision.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "./environment.ts";
import { WatchSet } from "./watch-set.ts";
import { onAccessChange, type WorkloadAccess } from "./workload.ts";

export interface WatchLoopDependencies extends WorkloadAccess {
  readonly watches: Watches;
}

/** One reconcile over one summary. */
export interface Inspected {
  readonly context: ApplyContext;
  readonly revision: Revision;
  /** The same name gives the same watch set in later reconciles, until the revision or the connection changes. */
  readonly watchSet: (name: string) => WatchSet;
  /** Throws `Superseded` once the cluster must be left alone. Call it before each write. */
  readonly checkpoint: () => void;
}

interface WatchLoopOptions {
  readonly name: string;
  readonly covers: (summary: ClusterSummary) => boolean;
  /** One that only reads goes on while the cluster or the profile is paused. */
  readonly isReadOnly?: boolean;
  readonly minIntervalMs?: number;
  /** More of a summary that calls for a reconcile when it changes. */
  readonly newsOf?: (summary: ClusterSummary) => unknown;
  readonly inspect: (inspected: Inspected) => Promise<Result>;
  /** Called for a summary that is not looked after, or has gone. */
  readonly dismiss?: (key: string) => Promise<Result>;
}

interface Watching {
  /** What its watch sets were set up for, compared by identity. */
  readonly basis: readonly unknown[];
  readonly watchSets: Map<string, WatchSet>;
  readonly watchSet: Inspected["watchSet"];
}

export class WatchLoop {
  readonly #controller: Controller;
  readonly #watching = new Map<string, Watching>();

  constructor(
    private readonly deps: WatchLoopDependencies,
    env: ReconcilerEnv,
    private readonly orders: WatchLoopOptions,
  ) {
    const { summaries, backoff } = deps;
    const { clock, log, observer } = env;
    this.#controller = new Controller({
      name: orders.name,
      concurrency: 16,
      patienceMs: 500,
      minIntervalMs: orders.minIntervalMs,
      reconcile: (key, signal) => this.#reconcile(key, signal),
      backoff,
      clock,
      log,
      observer,
    });
    summaries.onChange((current, previous) => {
      const summary = current ?? previous;
      if (summary && !sameJson(this.#stateOf(current), this.#stateOf(previous))) this.#wake(summary);
    });
    onAccessChange(deps, (summary) => {
      if (orders.covers(summary)) this.#wake(summary);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const summary of this.deps.summaries.list()) this.#wake(summary);
    await this.#controller.run(signal);
    for (const key of this.#watching.keys()) this.#close(key);
  }

  #wake({ metadata }: ClusterSummary): void {
    this.#controller.enqueue(keyOf(metadata), "resync");
  }

  /** A summary is usually no longer looked after by the time that it goes, and must still be dismissed then. */
  #stateOf(summary: ClusterSummary | undefined): unknown {
    if (!summary || !this.orders.covers(summary)) return undefined;
    return [this.#targetOf(summary) ?? "idle", this.orders.newsOf?.(summary) ?? null];
  }

  #clusterOf(summary: ClusterSummary): Cluster | undefined {
    const pair = pairOf(summary);
    return pair && this.deps.clusters.get(pair.cluster);
  }

  /** Whenever this changes, everything is looked at afresh. */
  #targetOf(summary: ClusterSummary | undefined): { readonly revision: string; readonly terms: string } | undefined {
    if (!summary || !this.orders.covers(summary)) return undefined;
    const cluster = this.#clusterOf(summary);
    const isPaused = cluster?.paused || hasAnnotation(summary, annotations.paused);
    const revision = revisionToKeep(summary, cluster);
    if (!revision || (isPaused && !this.orders.isReadOnly)) return undefined;
    const { metadata, status } = summary;
    const { uid, generation, labels } = metadata;
    return { revision, terms: JSON.stringify([uid, generation, labels, status?.attempt, status?.inventory?.length]) };
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<Result> {
    const { summaries, revisions, contexts } = this.deps;
    const summary = summaries.get(key);
    const cluster = summary && this.#clusterOf(summary);
    if (cluster?.hasAgent) return this.#close(key);
    const kept = this.#targetOf(summary);
    if (!summary || !cluster || !kept) {
      this.#close(key);
      return this.orders.dismiss?.(key);
    }

    const context = await contexts.begin(summary, cluster, signal);
    const revision = await revisions.load(kept.revision);
    const { watchSet } = this.#watchingFor(key, [kept.revision, kept.terms, context.target.client]);
    const checkpoint = (): void => {
      context.attempt.checkpoint();
      if (!sameJson(this.#targetOf(summaries.get(key)), kept)) throw new Superseded();
    };
    try {
      return await this.orders.inspect({ context, revision, watchSet, checkpoint });
    } catch (error) {
      if (error instanceof Superseded) return { retry: true };
      throw error;
    }
  }

  /** The watch sets outlive the reconcile. Made in its scope, their callbacks would keep the whole reconcile in memory. */
  #watchingFor(key: string, basis: readonly unknown[]): Watching {
    const known = this.#watching.get(key);
    if (known?.basis.every((part, index) => part === basis[index])) return known;
    this.#close(key);
    const watchSets = new Map<string, WatchSet>();
    const watchSet = (name: string): WatchSet => {
      const found = watchSets.get(name) ?? new WatchSet(this.deps.watches, () => this.#controller.enqueue(key));
      watchSets.set(name, found);
      return found;
    };
    const watching: Watching = { basis, watchSets, watchSet };
    this.#watching.set(key, watching);
    return watching;
  }

  #close(key: string): void {
    for (const watchSet of this.#watching.get(key)?.watchSets.values() ?? []) watchSet.close();
    this.#watching.delete(key);
  }
}

/** The revision that the cluster has been given in full, if the cluster can be reached. */
function revisionToKeep(summary: ClusterSummary, cluster: Cluster | undefined): string | undefined {
  const { type, assignment } = desiredStateOf(summary);
  if (type !== "deploy") return undefined;
  if (isTerminating(summary) || !cluster || cluster.terminating || cluster.obstacle) return undefined;
  // Another cluster under the same name gets its first deployment through the rollout.
  if (cluster.uid !== assignment.clusterUid || cluster.endpoint !== assignment.endpoint) return undefined;
  const stage = stageOf(summary);
  return currentConditionOf(summary) && (stage === "Applied" || stage === "Healthy") ? assignment.revision : undefined;
}
