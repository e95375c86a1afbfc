import { type ClusterId, clusterKey, parseClusterKey } from "../../api/identity.ts";
import type { Report } from "../../api/resources/reports.ts";
import type { Answers } from "../../cluster/answers.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { Answer, Query, QueryKind } from "../../cluster/queries.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "./environment.ts";
import { clusterOf, type Reports } from "./reports.ts";

interface Dependencies<K extends QueryKind, R extends Report> {
  readonly kind: K;
  readonly clusters: Clusters;
  readonly answers: Answers;
  readonly reports: Reports<R>;
  readonly queriesFor: (cluster: Cluster) => Promise<ReadonlyMap<string, Query<K>>>;
  readonly findingsIn: (answer: Answer<K>) => object;
}

/** Has each cluster asked what is wanted of it, and copies the answers into reports. A failure leaves a report as it is. */
export class QueryReconciler<K extends QueryKind, R extends Report> {
  readonly #controller: Controller;

  constructor(
    private readonly deps: Dependencies<K, R>,
    env: ReconcilerEnv,
  ) {
    const { kind, clusters, answers, reports } = deps;
    const reconcile = (key: string): Promise<Result> => this.#reconcile(parseClusterKey(key));
    this.#controller = new Controller({
      ...env,
      name: `${kind.toLowerCase()}-report`,
      concurrency: 8,
      minIntervalMs: 200,
      reconcile,
    });
    const wake = (cluster: ClusterId): void => this.#controller.enqueue(clusterKey(cluster));
    clusters.changes.add(wake);
    answers.changes.add(wake);
    reports.cache.onChange((current, previous) => {
      const report = current ?? previous;
      if (report) wake(clusterOf(report));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    this.wakeAll();
    return this.#controller.run(signal);
  }

  wakeAll(): void {
    const { clusters, reports } = this.deps;
    for (const cluster of [...clusters.list(), ...reports.cache.list().map(clusterOf)])
      this.#controller.enqueue(clusterKey(cluster));
  }

  /** For an owner that is going. It may be the last, and then nothing would look at the reports after a restart. */
  async dropUnwanted(): Promise<void> {
    const { clusters, reports, queriesFor } = this.deps;
    for (const id of new Map(
      reports.cache
        .list()
        .map(clusterOf)
        .map((each) => [clusterKey(each), each]),
    ).values()) {
      const cluster = clusters.get(id);
      const queries = cluster && (await queriesFor(cluster));
      await reports.keepOnly(id, (name) => queries?.has(name) ?? false);
    }
  }

  async #reconcile(id: ClusterId): Promise<Result> {
    const { kind, clusters, answers, reports, queriesFor, findingsIn } = this.deps;
    const cluster = clusters.get(id);
    const queries = cluster ? await queriesFor(cluster) : new Map<string, Query<K>>();
    answers.want(id, kind, queries);
    for (const [name, query] of queries) {
      const outcome = answers.get(id, name, query);
      if (outcome && "answer" in outcome) await reports.put(id, name, findingsIn(outcome.answer));
    }
    await reports.keepOnly(id, (name) => queries.has(name));
  }
}
