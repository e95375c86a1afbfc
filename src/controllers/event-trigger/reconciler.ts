import { causeOf } from "../../api/cause.ts";
import type { Condition } from "../../api/conditions.ts";
import { ReconcileError } from "../../api/failure.ts";
import { type ClusterId, clusterKey } from "../../api/identity.ts";
import { annotations, finalizers } from "../../api/labels.ts";
import { hasAnnotation, withFinalizer, withoutFinalizer } from "../../api/metadata.ts";
import { isTerminating, type KubeObject } from "../../api/object.ts";
import type { EventReport, EventTrigger } from "../../api/resources/event-trigger.ts";
import { counted } from "../../api/wording.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { byKey } from "../../cluster/picks.ts";
import type { Query } from "../../cluster/queries.ts";
import type { Sets } from "../../cluster/sets.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { type ClusterSelection, selectionBy } from "../../rollout/selection.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { EVALUATING } from "../../status/cluster-status.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { QueryReconciler } from "../shared/query-reconciler.ts";
import type { Reports } from "../shared/reports.ts";
import { isKindGoing } from "../shared/uninstalling.ts";
import { type ClusterDependencies, TriggerClusterReconciler, versionOf } from "./cluster-reconciler.ts";
import { findingsIn } from "./events.ts";
import { sourceNameFor } from "./generate.ts";
import { Existing, removeOthers } from "./generated.ts";
import { holdOn, triggerStatus } from "./status.ts";

interface Dependencies extends ClusterDependencies {
  readonly sets: Sets;
  readonly reports: Reports<EventReport>;
  readonly reportIntervalMs: number;
  readonly removalDelayMs: number;
  readonly capiOnboardAnnotation?: string;
}

export function sourceSelectionOf(
  trigger: EventTrigger,
  { capiOnboardAnnotation, sets }: Pick<Dependencies, "capiOnboardAnnotation" | "sets">,
): ClusterSelection {
  const { sourceClusterSelector: clusterSelector, clusterSetRefs: setRefs } = trigger.spec ?? {};
  return selectionBy(trigger, { clusterSelector, setRefs }, capiOnboardAnnotation, sets);
}

/** Writes each EventTrigger's status, and takes back what it made for clusters that it no longer watches. */
export class EventTriggerReconciler {
  readonly #controller: Controller;
  readonly #perCluster: TriggerClusterReconciler;
  readonly #queries: QueryReconciler<"EventSource", EventReport>;
  /** By trigger: the clusters that it is about to leave, and when that set was last seen to change. */
  readonly #leaving = new Map<string, { readonly keys: string; readonly since: number }>();

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { triggers, eventSources, clusters, sets, answers, clusterProfiles, reportIntervalMs } = deps;
    this.#controller = new Controller({
      ...env,
      name: "trigger",
      concurrency: 4,
      minIntervalMs: reportIntervalMs / 2,
      reconcile: (name) => this.#reconcile(name),
    });
    this.#perCluster = new TriggerClusterReconciler(deps, (trigger, cluster) => this.#selects(trigger, cluster), env);
    this.#queries = new QueryReconciler(
      { ...deps, kind: "EventSource", queriesFor: (cluster) => this.#queriesFor(cluster), findingsIn },
      env,
    );
    this.#perCluster.changes.add((name) => this.#controller.enqueue(name));
    triggers.onChange((current, previous) => {
      const trigger = current ?? previous;
      const [now, before] = [current, previous].map(
        (each) => each && `${versionOf(each)} ${each.metadata.finalizers?.join()}`,
      );
      if (trigger && now !== before) this.#wakeAll([trigger]);
      if (trigger) this.#controller.enqueue(trigger.metadata.name);
    });
    eventSources.onChange(() => this.#wakeAll(triggers.list()));
    sets.changes.add(() => this.#wakeAll(triggers.list()));
    for (const { changes } of [clusters, answers]) {
      changes.add((cluster: ClusterId) => {
        for (const { metadata } of triggers.list()) this.#perCluster.wake(metadata.name, cluster);
      });
    }
    clusterProfiles.onChange((current, previous) => {
      const profile = current ?? previous;
      const trigger = profile && causeOf(profile)?.trigger;
      if (trigger) this.#controller.enqueue(trigger);
    });
  }

  get isIdle(): boolean {
    return [this.#controller, this.#perCluster, this.#queries].every(({ isIdle }) => isIdle);
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#wakeAll(this.deps.triggers.list());
    await Promise.all([this.#controller, this.#perCluster, this.#queries].map((each) => each.run(signal)));
  }

  #wakeAll(triggers: readonly EventTrigger[]): void {
    this.#queries.wakeAll();
    for (const { metadata } of triggers) {
      this.#controller.enqueue(metadata.name);
      for (const cluster of this.deps.clusters.list()) this.#perCluster.wake(metadata.name, cluster);
    }
  }

  #selects(trigger: EventTrigger, cluster: Cluster): boolean {
    try {
      return !cluster.terminating && sourceSelectionOf(trigger, this.deps).includes(cluster, cluster);
    } catch {
      // Its status reports the mistake, and it leaves no cluster meanwhile.
      return false;
    }
  }

  async #queriesFor(cluster: Cluster): Promise<Map<string, Query<"EventSource">>> {
    const { triggers, eventSources } = this.deps;
    const queries = new Map<string, Query<"EventSource">>();
    for (const trigger of triggers.list()) {
      if (!trigger.spec || !this.#selects(trigger, cluster)) continue;
      // The trigger's own reconcile reports a name that cannot be rendered.
      const name = await sourceNameFor({ ...trigger, spec: trigger.spec }, cluster, this.env.clock.now()).catch(
        () => "",
      );
      const spec = eventSources.get(name)?.spec;
      if (spec) queries.set(name, { kind: "EventSource", spec });
    }
    return queries;
  }

  async #reconcile(name: string): Promise<Result> {
    const { triggers } = this.deps;
    const cached = triggers.get(name);
    if (!cached) return void this.#leaving.delete(name);
    try {
      if (isTerminating(cached)) return await this.#finalize(cached);
      const trigger = await triggers.update(cached, (current) => withFinalizer(current, finalizers.EventTrigger));
      const { obstacle, until } = await this.#leave(trigger).catch((error: unknown) => {
        if (error instanceof ReconcileError) return { obstacle: error, until: undefined };
        throw error;
      });
      await this.#report(trigger, obstacle);
      return until === undefined ? undefined : { requeueAfterMs: until - this.env.clock.now() };
    } catch (error) {
      if (isNotFound(error) || isConflict(error)) return { retry: true };
      throw error;
    }
  }

  /** The source clusters for which it has made anything. */
  #clustersOf({ metadata }: EventTrigger): ClusterId[] {
    const { clusterProfiles, copies } = this.deps;
    const made = [clusterProfiles, copies.ConfigMap, copies.Secret].flatMap((cache): KubeObject[] =>
      cache.byIndex("trigger", metadata.name),
    );
    return [
      ...new Map(made.flatMap((each) => causeOf(each)?.cluster ?? []).map((id) => [clusterKey(id), id])).values(),
    ];
  }

  async #leave(trigger: EventTrigger): Promise<{ readonly obstacle?: Condition; readonly until?: number }> {
    const { triggers, clusters, sets, clusterProfiles, removalDelayMs } = this.deps;
    const { name } = trigger.metadata;
    const selection = sourceSelectionOf(trigger, this.deps);
    if (selection.doubt || hasAnnotation(trigger, annotations.paused)) return { obstacle: selection.doubt };
    const all = this.#clustersOf(trigger);
    const isLeft = (within: ClusterSelection, id: ClusterId, cluster: Cluster | undefined): boolean =>
      !cluster || cluster.terminating || (!within.includes(id, cluster) && !cluster.paused);
    const left = all.filter((id) => isLeft(selection, id, clusters.get(id)));
    const stays = (id: ClusterId): boolean =>
      Existing.in(this.deps, name, id).objects.some(
        (each) => clusterProfiles.type.kind === each.kind && !isTerminating(each),
      );
    const deselected = left.filter((id) => clusters.get(id) && stays(id));
    // Relabelling takes a write for each cluster, and the limit has to see them together.
    const keys = deselected.map(clusterKey).sort().join();
    const since = this.#leaving.get(name)?.keys === keys ? (this.#leaving.get(name)?.since ?? 0) : this.env.clock.now();
    this.#leaving.set(name, { keys, since });
    if (keys && this.env.clock.now() < since + removalDelayMs) return { until: since + removalDelayMs };
    const obstacle = holdOn(trigger, deselected, all.length);
    const going = obstacle ? left.filter((id) => !deselected.includes(id)) : left;
    if (going.length === 0) return { obstacle };

    if (selection.usesSets) await sets.refresh({ kind: "ClusterProfile" });
    const live = await triggers.fetch(trigger.metadata);
    if (!live || versionOf(live) !== versionOf(trigger)) return { obstacle };
    for (const id of going) {
      const isSure = !stays(id) || isLeft(sourceSelectionOf(live, this.deps), id, await clusters.fetch(id));
      if (isSure) await removeOthers(this.deps, Existing.in(this.deps, name, id).objects, () => false);
    }
    return { obstacle };
  }

  async #finalize(trigger: EventTrigger): Promise<undefined> {
    const { client, triggers, clusterProfiles } = this.deps;
    const { name } = trigger.metadata;
    if (!(await isKindGoing(client, triggers.type))) {
      for (const id of this.#clustersOf(trigger))
        await removeOthers(this.deps, Existing.in(this.deps, name, id).objects, () => false);
      if (this.#clustersOf(trigger).length > 0 || this.#perCluster.isAtWork(name)) {
        const message = `${counted(clusterProfiles.byIndex("trigger", name).length, "profile")} must leave their clusters first`;
        return this.#report(trigger, { reason: "Withdrawing", message });
      }
      await this.#queries.dropUnwanted();
    }
    await triggers.update(trigger, (current) => withoutFinalizer(current, finalizers.EventTrigger));
  }

  async #report(trigger: EventTrigger, obstacle: Condition | undefined): Promise<undefined> {
    const { triggers, clusters, clusterProfiles, capiOnboardAnnotation } = this.deps;
    const { metadata, spec, status } = trigger;
    const all = clusters.list().toSorted(byKey);
    const sources = all
      .filter((cluster) => this.#selects(trigger, cluster))
      .map((cluster) => ({ cluster, condition: this.#perCluster.resultOf(trigger, cluster) ?? EVALUATING }));
    // After a restart every cluster is briefly unaccounted for. That is no news, and must cost no write.
    const isKnown = ({ cluster }: (typeof sources)[number]): boolean =>
      status?.clusterInfo?.some(
        (each) => each.cluster.name === cluster.name && each.cluster.namespace === cluster.namespace,
      ) ?? false;
    const unanswered = sources.find(({ condition }) => condition === EVALUATING);
    if (unanswered && !obstacle && status?.observedGeneration === metadata.generation && isKnown(unanswered)) return;
    let destinations: readonly Cluster[] = [];
    try {
      const selection = selectionBy(
        trigger,
        { clusterSelector: spec?.destinationClusterSelector },
        capiOnboardAnnotation,
      );
      destinations = all.filter((cluster) => selection.includes(cluster, cluster));
    } catch {
      // Its profiles have the same selector, and report the mistake.
    }
    const observed = { sources, destinations, profiles: clusterProfiles.byIndex("trigger", metadata.name), obstacle };
    await triggers.updateStatus(trigger, (current) =>
      current.metadata.generation === metadata.generation
        ? triggerStatus(current, observed, timestamp(this.env.clock))
        : undefined,
    );
  }
}
