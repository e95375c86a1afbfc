/** Keeps the answers to queries current. Where one may have changed, the whole query is run again on live lists. */
import type { Logger } from "pino";
import { digestOf } from "../api/digest.ts";
import { type Failure, isRetriable, messageOf, ReconcileError } from "../api/failure.ts";
import { type ClusterId, clusterKey, parseClusterKey } from "../api/identity.ts";
import { sameJson } from "../kube/equal.ts";
import { ApiError } from "../kube/errors.ts";
import type { Backoff } from "../runtime/backoff.ts";
import type { Clock } from "../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../runtime/controller.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { Cluster } from "./cluster.ts";
import type { Clusters } from "./clusters.ts";
import type { Answer, Query, QueryKind } from "./queries.ts";

export type Outcome<K extends QueryKind = QueryKind> = { readonly answer: Answer<K> } | { readonly failure: Failure };

/** One way to have one query answered, for as long as it stays the same. */
export interface Inquiry {
  /** Undefined while a change could still be missed. It wakes its owner when that is over, and after each change. */
  ask(cluster: Cluster): Promise<{ readonly answer: Answer; readonly againMs?: number } | undefined>;
  close(): void;
}

interface Dependencies {
  readonly clusters: Pick<Clusters, "get" | "changes">;
  readonly inquire: (cluster: Cluster, id: string, query: Query, wake: () => void) => Inquiry;
  readonly backoff: Backoff;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

interface Entry {
  readonly query: Query;
  readonly name: string;
  /** Of the query, and of which cluster it was for. */
  readonly digest: string;
  inquiry?: Inquiry;
  outcome?: Outcome;
}

/** A burst of changes costs one list in this time. */
const MIN_INTERVAL_MS = 200;

export class Answers {
  readonly changes = new Listeners<[cluster: ClusterId, kind: QueryKind, name: string]>();
  /** By cluster, then by `KIND/NAME`. */
  readonly #entries = new Map<string, Map<string, Entry>>();
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const reconcile = (key: string): Promise<Result> => this.#reconcile(key);
    const pace = { concurrency: 16, patienceMs: 500, minIntervalMs: MIN_INTERVAL_MS };
    this.#controller = new Controller({ ...deps, ...pace, name: "query", reconcile });
    deps.clusters.changes.add((id, current, previous) => {
      if (!sameJson([current?.obstacle, current?.endpoint], [previous?.obstacle, previous?.endpoint]))
        this.askAgain(id);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#controller.run(signal);
    for (const entries of this.#entries.values()) for (const { inquiry } of entries.values()) inquiry?.close();
  }

  /** Replaces all queries of one kind for the cluster. They are given by name. */
  want<K extends QueryKind>(cluster: ClusterId, kind: K, queries: ReadonlyMap<string, Query<K>>): void {
    for (const { query, name } of this.#entries.get(clusterKey(cluster))?.values() ?? [])
      if (query.kind === kind && !queries.has(name)) this.drop(cluster, kind, name);
    for (const [name, query] of queries) this.add(cluster, name, query as Query);
  }

  add(cluster: ClusterId, name: string, query: Query): void {
    const id = `${query.kind}/${name}`;
    const digest = this.#digestOf(cluster, query);
    const entries = this.#entries.get(clusterKey(cluster)) ?? new Map<string, Entry>();
    if (entries.get(id)?.digest === digest) return;
    entries.get(id)?.inquiry?.close();
    this.#entries.set(clusterKey(cluster), entries.set(id, { query, name, digest }));
    this.#controller.enqueue(`${clusterKey(cluster)} ${id}`);
  }

  drop(cluster: ClusterId, kind: QueryKind, name: string): void {
    const entries = this.#entries.get(clusterKey(cluster));
    entries?.get(`${kind}/${name}`)?.inquiry?.close();
    entries?.delete(`${kind}/${name}`);
    if (entries?.size === 0) this.#entries.delete(clusterKey(cluster));
  }

  /** Undefined until this very query has been run on the cluster as it is registered now. */
  get<K extends QueryKind>(cluster: ClusterId, name: string, query: Query<K>): Outcome<K> | undefined {
    const entry = this.#entries.get(clusterKey(cluster))?.get(`${query.kind}/${name}`);
    if (entry?.digest !== this.#digestOf(cluster, query as Query)) return undefined;
    const { obstacle } = this.deps.clusters.get(cluster) ?? {};
    return obstacle
      ? { failure: { reason: "ClusterUnreachable", message: obstacle.message } }
      : (entry.outcome as Outcome<K>);
  }

  /** All of the cluster's queries, or the one with this `KIND/NAME`. */
  askAgain(cluster: ClusterId, id?: string): void {
    for (const each of this.#entries.get(clusterKey(cluster))?.keys() ?? [])
      if (each === (id ?? each)) this.#controller.enqueue(`${clusterKey(cluster)} ${each}`);
  }

  #digestOf(id: ClusterId, { spec }: Query): string {
    const { uid, endpoint } = this.deps.clusters.get(id) ?? {};
    if (!specDigests.has(spec)) specDigests.set(spec, digestOf(spec));
    return `${uid}/${endpoint}/${specDigests.get(spec)}`;
  }

  async #reconcile(key: string): Promise<Result> {
    const [owner = "", id = ""] = key.split(" ");
    const entry = this.#entries.get(owner)?.get(id);
    const cluster = this.deps.clusters.get(parseClusterKey(owner));
    if (!entry) return;
    if (!cluster || cluster.obstacle) {
      entry.inquiry?.close();
      entry.inquiry = entry.outcome = undefined;
      return;
    }
    const settle = (outcome: Outcome): void => {
      if (sameJson(outcome, entry.outcome)) return;
      entry.outcome = outcome;
      this.changes.notify(cluster, entry.query.kind, entry.name);
    };
    try {
      entry.inquiry ??= this.deps.inquire(cluster, id, entry.query, () => this.#controller.enqueue(key));
      const { answer, againMs } = (await entry.inquiry.ask(cluster)) ?? {};
      if (answer) settle({ answer });
      return againMs === undefined ? undefined : { requeueAfterMs: againMs };
    } catch (error) {
      const known = error instanceof ReconcileError ? error.reason : undefined;
      const failure = {
        reason: known ?? (error instanceof ApiError ? "CheckFailed" : "ClusterUnreachable"),
        message: messageOf(error),
      };
      settle({ failure });
      return isRetriable(failure) ? { retry: true } : undefined;
    }
  }
}

const specDigests = new WeakMap<object, string>();
