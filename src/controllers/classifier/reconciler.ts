import { type Condition, conditionsFor, isFailure } from "../../api/conditions.ts";
import { type ClusterId, clusterKey, parseClusterKey } from "../../api/identity.ts";
import { unlessEmpty } from "../../api/json.ts";
import { annotations, finalizers, MANAGED_BY } from "../../api/labels.ts";
import { hasFinalizer, withFinalizer, withoutFinalizer } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import type { Classifier, ClassifierReport } from "../../api/resources/classifier.ts";
import { counted } from "../../api/wording.ts";
import type { Answers } from "../../cluster/answers.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { Query } from "../../cluster/queries.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isNotFound } from "../../kube/errors.ts";
import { isOnboarded } from "../../rollout/selection.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import { EVALUATING } from "../../status/cluster-status.ts";
import { describeGroup, groupsOf } from "../../status/groups.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { clusterOf, type Reports } from "../shared/reports.ts";
import { isKindGoing } from "../shared/uninstalling.ts";
import { type Claim, classified, labelsOf, meetsVersion, type Owners, ownersIn } from "./decide.ts";

interface Dependencies {
  readonly client: KubeClient;
  readonly owners: CachedClient<Classifier>;
  readonly clusters: Clusters;
  readonly answers: Answers;
  readonly reports: Reports<ClassifierReport>;
  readonly reportIntervalMs: number;
  readonly capiOnboardAnnotation?: string;
}

interface Evaluation extends Claim {
  /** Why it is not known whether the cluster matches. */
  readonly doubt?: Condition;
}

/** Keeps each cluster's labels as its classifiers want them. Where one cannot tell, its labels stay as they are. */
export class ClassifierReconciler {
  readonly #labeller: Controller;
  readonly #reporter: Controller;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { owners, clusters, answers, reports, reportIntervalMs: minIntervalMs } = deps;
    this.#labeller = new Controller({
      ...env,
      name: "classify",
      concurrency: 8,
      reconcile: (key) => this.#label(parseClusterKey(key)),
    });
    this.#reporter = new Controller({
      ...env,
      name: "classifier",
      concurrency: 4,
      minIntervalMs,
      reconcile: (name) => this.#report(name),
    });
    const wake = (cluster: ClusterId): void => this.#labeller.enqueue(clusterKey(cluster));
    for (const { changes } of [clusters, answers]) changes.add(wake);
    reports.cache.onChange((current, previous) => {
      const report = current ?? previous;
      if (report) wake(clusterOf(report));
    });
    owners.onChange((current, previous) => {
      const [now, before] = [current, previous].map((each) =>
        [each?.metadata.generation, each?.metadata.finalizers].join(),
      );
      if (now !== before) this.#wakeAll();
    });
  }

  get isIdle(): boolean {
    return this.#labeller.isIdle && this.#reporter.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#wakeAll();
    await Promise.all([this.#labeller.run(signal), this.#reporter.run(signal)]);
  }

  #wakeAll(): void {
    const { clusters, reports } = this.deps;
    for (const cluster of [...clusters.list(), ...reports.cache.list().map(clusterOf)])
      this.#labeller.enqueue(clusterKey(cluster));
    this.#wakeOwners();
  }

  #wakeOwners(): void {
    for (const { metadata } of this.deps.owners.list()) this.#reporter.enqueue(metadata.name);
  }

  async #label(id: ClusterId): Promise<Result> {
    const { owners, clusters, answers, reports } = this.deps;
    const found = clusters.get(id);
    const cluster = found && this.#covers(found) ? found : undefined;
    const age = ({ metadata }: Classifier): string => `${metadata.creationTimestamp} ${metadata.name}`;
    const all = cluster
      ? owners
          .list()
          .filter((each) => !isTerminating(each))
          .sort((a, b) => (age(a) < age(b) ? -1 : 1))
      : [];
    const queries = all.flatMap((each) =>
      queryOf(each) ? [[each.metadata.name, queryOf(each)] as [string, Query<"Classifier">]] : [],
    );
    answers.want(id, "Classifier", new Map(queries));
    try {
      const hasOrphan = Object.values(found ? ownersIn(found.object.metadata) : {}).some(
        ({ by }) => !all.some(({ metadata }) => metadata.name === by),
      );
      if (hasOrphan && (await isKindGoing(this.deps.client, owners.type))) return;
      if (found && !found.terminating)
        await this.#write(
          found,
          all.map((each) => this.#evaluate(each, found)),
        );
      await reports.keepOnly(id, (name) => all.some(({ metadata }) => metadata.name === name));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    } finally {
      this.#wakeOwners();
    }
  }

  async #write(cluster: Cluster, claims: readonly Evaluation[]): Promise<void> {
    const { clusters, reports } = this.deps;
    const inherited = this.#inherited(cluster);
    const written = await clusters.relabel(cluster, (metadata) => {
      const { labels, annotation } = classified(metadata, claims, inherited);
      const { [annotations.classified]: _before, ...others } = metadata.annotations ?? {};
      return { labels, annotations: annotation ? { ...others, [annotations.classified]: annotation } : others };
    });
    const owners = ownersIn(written);
    for (const { classifier, labels, isMatch } of claims) {
      const report = isMatch === undefined ? undefined : await reports.put(cluster, classifier, { match: isMatch });
      const keys = isMatch ? Object.keys(labels) : [];
      const managedLabels = unlessEmpty(keys.filter((key) => owners[key]?.by === classifier));
      const unmanagedLabels = unlessEmpty(conflictsOf(classifier, keys, owners));
      if (report)
        await reports.cache.updateStatus(report, () => ({
          phase: "Processed" as const,
          managedLabels,
          unmanagedLabels,
        }));
    }
  }

  /** What Sveltos's classifier had put there, from the reports that are still as it left them. */
  #inherited(cluster: Cluster): Owners {
    const isOurs = ({ metadata }: ClassifierReport): boolean =>
      Object.entries(MANAGED_BY).every(([key, value]) => metadata.labels?.[key] === value);
    const left = [...this.deps.reports.on(cluster)].filter(
      ([name, report]) => !isOurs(report) && this.deps.owners.get(name),
    );
    return Object.fromEntries(
      left.flatMap(([by, { status }]) => (status?.managedLabels ?? []).map((key) => [key, { by }])),
    );
  }

  #covers(cluster: Cluster): boolean {
    return !cluster.terminating && isOnboarded(cluster, this.deps.capiOnboardAnnotation);
  }

  #evaluate(owner: Classifier, cluster: Cluster): Evaluation {
    const { clusters, answers } = this.deps;
    const { name: classifier } = owner.metadata;
    try {
      const labels = labelsOf(owner);
      const isOfVersion = meetsVersion(owner.spec?.kubernetesVersionConstraints, clusters.healthOf(cluster).version);
      const query = queryOf(owner);
      const outcome = query && answers.get(cluster, classifier, query);
      const doubting = (doubt: Condition): Evaluation => ({ classifier, labels, isMatch: undefined, doubt });
      // Without the finalizer, it could go while the controller is down and leave its labels for good.
      if (!hasFinalizer(owner, finalizers.Classifier)) return doubting(EVALUATING);
      if (cluster.obstacle && (query || owner.spec?.kubernetesVersionConstraints?.length))
        return doubting(cluster.obstacle);
      if (isOfVersion === false) return { classifier, labels, isMatch: false };
      if (outcome && "failure" in outcome) return doubting(outcome.failure);
      if (isOfVersion === undefined || (query && !outcome)) return doubting(EVALUATING);
      return { classifier, labels, isMatch: outcome?.answer.isMatch ?? true };
    } catch (error) {
      return { classifier, labels: {}, isMatch: undefined, doubt: failureOf(error) };
    }
  }

  async #report(name: string): Promise<Result> {
    const { owners, clusters, reports } = this.deps;
    const cached = owners.get(name);
    if (!cached) return;
    try {
      if (!isTerminating(cached)) {
        const owner = await owners.update(cached, (current) => withFinalizer(current, finalizers.Classifier));
        await owners.updateStatus(owner, (current) => this.#statusOf(current));
        return;
      }
      const hasLabel = ({ object, terminating }: Cluster): boolean =>
        !terminating && Object.values(ownersIn(object.metadata)).some(({ by }) => by === name);
      const isInUse =
        clusters.list().some(hasLabel) || reports.cache.list().some((report) => reports.ownerOf(report) === name);
      if (isInUse && !(await isKindGoing(this.deps.client, owners.type))) return;
      await owners.update(cached, (current) => withoutFinalizer(current, finalizers.Classifier));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  #statusOf(owner: Classifier): Classifier["status"] {
    const { name, generation = 0 } = owner.metadata;
    const all = this.deps.clusters
      .list()
      .filter((cluster) => this.#covers(cluster))
      .map((cluster) => ({ cluster, ...this.#evaluate(owner, cluster) }));
    const troubles = all.flatMap(
      ({ cluster, doubt, isMatch, labels }): { cluster: Cluster; condition: Condition }[] => {
        if (doubt) return [{ cluster, condition: doubt }];
        const owners = ownersIn(cluster.object.metadata);
        const [conflict] = conflictsOf(name, isMatch ? Object.keys(labels) : [], owners);
        if (conflict)
          return [
            {
              cluster,
              condition: {
                reason: "OwnershipConflict",
                message: `the label ${conflict.key}: ${conflict.failureMessage}`,
              },
            },
          ];
        const held = Object.keys(owners).filter((key) => owners[key]?.by === name);
        const isDone = isMatch
          ? Object.entries(labels).every(([key, value]) => cluster.labels[key] === value)
          : held.length === 0;
        return isDone ? [] : [{ cluster, condition: EVALUATING }];
      },
    );
    const matched = all.filter(({ isMatch }) => isMatch).length;
    const progress = `${matched} of ${counted(all.length, "cluster")} matched`;
    const groups = groupsOf(troubles);
    const worst = groups.find(({ condition }) => isFailure(condition)) ?? groups[0];
    const condition: Condition = worst
      ? { ...worst.condition, message: `${progress}. ${describeGroup(worst)}` }
      : { reason: "Evaluated", message: progress };
    const conditions = conditionsFor(condition, generation, owner.status?.conditions, timestamp(this.env.clock));
    return { observedGeneration: generation, conditions, matched };
  }
}

function queryOf({ spec }: Classifier): Query<"Classifier"> | undefined {
  return spec?.deployedResourceConstraint && { kind: "Classifier", spec: spec.deployedResourceConstraint };
}

function conflictsOf(
  classifier: string,
  keys: readonly string[],
  owners: Owners,
): { key: string; failureMessage: string }[] {
  return keys.flatMap((key) => {
    const by = owners[key]?.by ?? classifier;
    return by === classifier ? [] : [{ key, failureMessage: `Classifier ${by} has it` }];
  });
}
