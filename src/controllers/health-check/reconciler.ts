import { type Condition, conditionsFor } from "../../api/conditions.ts";
import { finalizers } from "../../api/labels.ts";
import { withFinalizer, withoutFinalizer } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type {
  ClusterHealthCheck,
  HealthCheck,
  HealthCheckReport,
  LivenessCheck,
} from "../../api/resources/health-check.ts";
import type { Answers } from "../../cluster/answers.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { byKey } from "../../cluster/picks.ts";
import type { Answer, Query } from "../../cluster/queries.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { isNotFound } from "../../kube/errors.ts";
import { type ClusterSelection, selectionBy } from "../../rollout/selection.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import { EVALUATING } from "../../status/cluster-status.ts";
import { Notifier, type NotifierOptions } from "../notification/notifier.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { QueryReconciler } from "../shared/query-reconciler.ts";
import { MAX_REPORT_BYTES, type Reports } from "../shared/reports.ts";
import {
  addonsVerdict,
  type Checked,
  checkSituations,
  checkStatus,
  fitting,
  scriptVerdict,
  type Verdict,
} from "./decide.ts";

interface Dependencies extends NotifierOptions {
  readonly owners: CachedClient<ClusterHealthCheck>;
  readonly healthChecks: CachedClient<HealthCheck>;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly clusters: Clusters;
  readonly answers: Answers;
  readonly reports: Reports<HealthCheckReport>;
  readonly reportIntervalMs: number;
  readonly capiOnboardAnnotation?: string;
}

/** Runs each ClusterHealthCheck's checks on its clusters, writes its status, and has its messages sent. */
export class HealthCheckReconciler {
  readonly #controller: Controller;
  readonly #queries: QueryReconciler<"HealthCheck", HealthCheckReport>;
  readonly #notifier: Notifier<ClusterHealthCheck>;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { owners, healthChecks, summaries, clusters, answers, reportIntervalMs: minIntervalMs } = deps;
    this.#controller = new Controller({
      ...env,
      name: "health-check",
      concurrency: 4,
      minIntervalMs,
      reconcile: (name) => this.#reconcile(name),
    });
    const queriesFor = async (cluster: Cluster) => this.#queriesFor(cluster);
    this.#queries = new QueryReconciler({ ...deps, kind: "HealthCheck", queriesFor, findingsIn }, env);
    this.#notifier = new Notifier(
      {
        ...deps,
        senders: owners,
        situationsOf: (owner, record) => {
          const results = this.#selectionOf(owner) && this.#check(owner);
          return results && checkSituations(owner, results, record);
        },
      },
      env,
    );
    const wakeAll = (): void => this.#wakeAll();
    owners.onChange((current, previous) => {
      if (current?.metadata.generation !== previous?.metadata.generation) this.#queries.wakeAll();
      if (current) this.#controller.enqueue(current.metadata.name);
    });
    healthChecks.onChange(() => {
      this.#queries.wakeAll();
      wakeAll();
    });
    for (const { changes } of [clusters, answers]) changes.add(wakeAll);
    summaries.onChange(wakeAll);
  }

  get isIdle(): boolean {
    return [this.#controller, this.#queries, this.#notifier].every(({ isIdle }) => isIdle);
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#wakeAll();
    await Promise.all([this.#controller, this.#queries, this.#notifier].map((each) => each.run(signal)));
  }

  #wakeAll(): void {
    for (const { metadata } of this.deps.owners.list()) this.#controller.enqueue(metadata.name);
  }

  async #reconcile(name: string): Promise<Result> {
    const { owners } = this.deps;
    const cached = owners.get(name);
    if (!cached) return;
    try {
      if (isTerminating(cached)) {
        await this.#queries.dropUnwanted();
        await owners.update(cached, (current) => withoutFinalizer(current, finalizers.ClusterHealthCheck));
        return;
      }
      const owner = await owners.update(cached, (current) => withFinalizer(current, finalizers.ClusterHealthCheck));
      await owners.updateStatus(owner, (current) => this.#statusOf(current));
      this.#notifier.wake(name);
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  #statusOf(owner: ClusterHealthCheck): ClusterHealthCheck["status"] {
    const { metadata, status } = owner;
    const now = timestamp(this.env.clock);
    const saying = (condition: Condition): ClusterHealthCheck["status"] => ({
      ...status,
      observedGeneration: metadata.generation,
      conditions: conditionsFor(condition, metadata.generation ?? 0, status?.conditions, now),
    });
    try {
      const results = this.#check(owner);
      if (results) return checkStatus(owner, results, now);
      // After a restart the answers are briefly missing too. That is no news, and must cost no write.
      return status?.observedGeneration === metadata.generation ? undefined : saying(EVALUATING);
    } catch (error) {
      return saying(failureOf(error));
    }
  }

  /** Undefined until each check has a result on each cluster. A cluster that is not ready yet is left out. */
  #check(owner: ClusterHealthCheck): Checked[] | undefined {
    const { clusters, capiOnboardAnnotation } = this.deps;
    const selection = selectionBy(owner, owner.spec ?? {}, capiOnboardAnnotation);
    const selected = clusters
      .list()
      .filter((cluster) => selection.includes(cluster, cluster) && cluster.obstacle?.reason !== "ClusterNotReady");
    const results: Checked[] = [];
    for (const cluster of selected.sort(byKey)) {
      const verdicts = (owner.spec?.livenessChecks ?? []).map((check) => this.#verdictOf(check, cluster));
      if (!verdicts.every((each) => each !== undefined)) return undefined;
      results.push({ cluster, verdicts });
    }
    return results;
  }

  #verdictOf(check: LivenessCheck, cluster: Cluster): Verdict | undefined {
    const { summaries, answers } = this.deps;
    if (cluster.obstacle)
      return { status: "Unknown", message: `the cluster cannot be seen (${cluster.obstacle.reason})` };
    if (check.type === "Addons") return addonsVerdict(summaries.byIndex("cluster", cluster.key));
    const name = check.livenessSourceRef?.name;
    const query = this.#queryOf(check);
    if (!name || !query)
      return {
        status: "Unknown",
        message: name ? `HealthCheck ${name} does not exist` : "it has no livenessSourceRef",
      };
    const outcome = answers.get(cluster, name, query);
    return outcome && scriptVerdict(outcome);
  }

  #queryOf({ type, livenessSourceRef }: LivenessCheck): Query<"HealthCheck"> | undefined {
    const spec = type === "HealthCheck" ? this.deps.healthChecks.get(livenessSourceRef?.name ?? "")?.spec : undefined;
    return spec && { kind: "HealthCheck", spec };
  }

  #queriesFor(cluster: Cluster): Map<string, Query<"HealthCheck">> {
    const checks = this.deps.owners
      .list()
      .flatMap((owner) =>
        this.#selectionOf(owner)?.includes(cluster, cluster) ? (owner.spec?.livenessChecks ?? []) : [],
      );
    return new Map(
      checks.flatMap((check) => {
        const query = this.#queryOf(check);
        return query ? [[check.livenessSourceRef?.name ?? "", query] as const] : [];
      }),
    );
  }

  /** Undefined if its selector is malformed, which its status says. */
  #selectionOf(owner: ClusterHealthCheck): ClusterSelection | undefined {
    try {
      return selectionBy(owner, owner.spec ?? {}, this.deps.capiOnboardAnnotation);
    } catch {
      return undefined;
    }
  }
}

function findingsIn({ statuses }: Answer<"HealthCheck">): object {
  const troubleFirst = statuses.toSorted(
    (a, b) => Number(a.healthStatus === "Healthy") - Number(b.healthStatus === "Healthy"),
  );
  const isSmall = JSON.stringify(statuses).length <= MAX_REPORT_BYTES;
  return {
    resourceStatuses: fitting(
      isSmall ? troubleFirst : troubleFirst.map((each) => ({ ...each, resource: undefined })),
      MAX_REPORT_BYTES,
    ),
  };
}
