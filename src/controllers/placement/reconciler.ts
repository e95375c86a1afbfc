import { type Condition, isReady } from "../../api/conditions.ts";
import { desiredStateOf, isProvisioned } from "../../api/desired-state.ts";
import { type Failure, isRetriable } from "../../api/failure.ts";
import {
  type ClusterId,
  clusterKey,
  type Pair,
  pairKey,
  pairOf,
  parsePairKey,
  parseProfileKey,
  type ProfileId,
} from "../../api/identity.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ProfileStatus } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { type Reader, subscribingReader } from "../../revision/references.ts";
import { epochOf } from "../../rollout/decide.ts";
import type { Member } from "../../rollout/member.ts";
import { describes, isGoverned, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { Controller, type Priority, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { Readers } from "../../source/create.ts";
import { sourceKey } from "../../source/sources.ts";
import { type ClusterStatus, hasResult, healthOn, PROVISIONING } from "../../status/cluster-status.ts";
import type { ClusterStatusCaches } from "../../status/cluster-status-cache.ts";
import { changedMembers, clusterOf, profileKeysOf, unlistedMembers } from "../../status/configuration-entry.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { decidePlacement, isRestored, memberOf } from "./decide.ts";
import { place } from "./place.ts";
import { reattach } from "./restore.ts";
import type { PlacementResult, PlacementScope, PlacementServices, Placing } from "./scope.ts";
import { awaitCluster, forgetCluster, isRoutine, releaseOrphan, withdrawFrom } from "./withdraw.ts";

interface Dependencies {
  readonly services: PlacementServices;
  readonly profiles: Profiles;
  readonly statuses: ClusterStatusCaches;
  readonly readers: Pick<Readers, "sources" | "objects">;
  readonly readmitMs: number;
}

/** Reconciles each profile on each cluster separately, so that one cluster's trouble is no other's. */
export class PlacementReconciler {
  /** What each pair read when it was last reconciled. */
  readonly #subscriptions = new Subscriptions();
  readonly #controller: Controller;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { clock, log, observer } = env;
    const reconcile = (key: string): Promise<Result> => this.#reconcile(parsePairKey(key));
    // The profiles of one cluster that run together share their writes to its ClusterConfiguration.
    const groupOf = (key: string): string => clusterKey(parsePairKey(key).cluster);
    const options = { concurrency: 32, patienceMs: 3000, groupOf, reconcile, clock, log, observer };
    this.#controller = new Controller({ name: "placement", ...options });
    this.#watch();
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run(signal);
  }

  async #reconcile(pair: Pair): Promise<Result> {
    const { services, profiles, statuses } = this.deps;
    const { records, slotGate } = services;
    this.#subscriptions.clear(pairKey(pair));
    services.prerequisites.forget(pair);
    const snapshot = services.snapshots.get(pair.profile);
    if (!snapshot) return profiles.get(pair.profile) ? undefined : this.#releaseOrphan(pair);

    const scope = { ...services, snapshot, pair, status: profiles.get(snapshot.id)?.status, ownSources: new Map() };
    const matched = this.#matches(snapshot, pair.cluster);
    const isNew = records.find(pair) === undefined;
    const liftDoubt = statuses.of(snapshot).look(pair.cluster);
    const conclude = async (result: PlacementResult | undefined): Promise<void> => {
      // If the cluster was relabelled meanwhile, this is old news and another reconcile is queued.
      if (matched !== this.#matches(snapshot, pair.cluster) && snapshot.selection) return;
      const health = healthOn(services.clusters.get(pair.cluster), records.find(pair));
      const status = result && {
        matched,
        health,
        ...conditionsOf(result),
        member: this.#memberOf(scope, result, isNew),
      };
      this.#record(snapshot, pair, status, liftDoubt);
      const summary = records.find(pair);
      if (summary) await slotGate.fence(pair, summary, result?.wants ? snapshot : undefined);
      if (result) await records.noteWaiting(pair, result.condition, result.isOfContent === true);
    };
    try {
      const result = await this.#place(scope, matched);
      await conclude(result);
      const until = result?.until ?? Infinity;
      if (result?.unrecorded) {
        this.env.log.warn(
          { key: pairKey(pair) },
          `the ClusterConfiguration was not written: ${result.unrecorded.message}`,
        );
        return { retry: true };
      }
      // Nothing announces the end of an uninstall that was called off.
      if (result?.condition.reason === "Uninstalling") return { retry: true };
      return until === Infinity ? undefined : { requeueAfterMs: Math.max(until - this.env.clock.now(), 1) };
    } catch (error) {
      const failure = failureOf(error);
      // A summary deleted under us is no failure, and the next reconcile deals with it.
      if (isNotFound(error) && !isNew && !records.find(pair)) return { retry: true };
      await conclude({ condition: failure, position: matched ? "broken" : "leaving", isOfContent: matched });
      if (isRetriable(failure)) throw error;
    }
  }

  /** Where the selection cannot be read, the clusters stay as they are. */
  #matches({ id, selection }: ProfileSnapshot, cluster: ClusterId): boolean {
    const { clusters, records } = this.deps.services;
    return selection?.includes(cluster, clusters.get(cluster)) ?? records.has({ profile: id, cluster });
  }

  /** Undefined once the profile has no more to do with the cluster. */
  async #place(scope: PlacementScope, matched: boolean): Promise<PlacementResult | undefined> {
    const { snapshot, status, pair, records, clusters } = scope;
    const { profile } = snapshot;
    const observed = { snapshot, status, cluster: clusters.get(pair.cluster), summary: records.find(pair) };
    const decision = decidePlacement(observed, matched, records.has(pair));
    if (decision.type === "report") return decision.result;
    if (decision.type === "refuse") {
      if (decision.cleanUp === "cluster") await forgetCluster(scope);
      if (decision.cleanUp === "summary" && observed.summary) await records.evacuate(profile, pair, observed.summary);
      return matched || records.has(pair)
        ? { condition: decision.failure, position: "broken", isOfContent: true }
        : undefined;
    }
    if (observed.summary && observed.cluster && isRestored(observed))
      await reattach(scope, observed.summary, observed.cluster);
    if (decision.type === "awaitCluster") return { condition: await awaitCluster(scope), position: "away" };
    if (decision.type === "withdraw") {
      const condition = await withdrawFrom(scope);
      return condition && { condition, position: "leaving", isRoutine: await isRoutine(scope) };
    }

    const summary = await records.revive(profile, pair);
    if (summary && isTerminating(summary)) return { condition: HELD_BY_FINALIZER, position: "away" };
    return this.#enterAndPlace(this.#placing(scope, decision.cluster), summary);
  }

  /** The ClusterConfiguration is a copy for others to read. A failure to write it is reported, and holds nothing up. */
  async #enterAndPlace(scope: Placing, summary: ClusterSummary | undefined): Promise<PlacementResult> {
    const { snapshot, pair, records } = scope;
    // A summary's inventory is copied once it has come to rest, which saves a write for each deployment.
    const rested = summary && (hasResult(summary) || isProvisioned(summary)) ? summary : undefined;
    let unrecorded: Failure | undefined;
    const entry = await records.enter(snapshot.profile, pair, rested).catch((error: unknown) => {
      unrecorded = failureOf(error);
      if (unrecorded.reason === "InternalError") throw error;
      return records.configurations.entryOf(pair);
    });
    const isLost = entry?.assignment && !(summary && desiredStateOf(summary).assignment);
    const result = await place(scope, isLost ? await records.restore(snapshot.profile, pair, entry) : summary);
    return { ...result, unrecorded };
  }

  #placing(scope: PlacementScope, cluster: Cluster): Placing {
    const { snapshot, pair } = scope;
    const { readers, readmitMs } = this.deps;
    const statuses = this.deps.statuses.of(snapshot);
    const live = snapshot.isSync && !statuses.get(cluster)?.member;
    const subscribed = subscribingReader(readers, (topic) => this.#subscriptions.add(pairKey(pair), topic), live);
    const reader: Reader = {
      ...subscribed,
      async source(id) {
        const source = await subscribed.source(id);
        scope.ownSources.set(sourceKey(id), { id, source: source ?? null });
        return source;
      },
    };
    const onOutdated = (): void => {
      const before = statuses.get(cluster);
      if (before && isReady(before.condition)) this.#record(snapshot, pair, { ...before, condition: PROVISIONING });
    };
    return { ...scope, cluster, reader, onOutdated, readmitMs, clock: this.env.clock };
  }

  async #releaseOrphan(pair: Pair): Promise<undefined> {
    const { records, slotGate, apiReader } = this.deps.services;
    const orphan = records.find(pair);
    if (orphan) await slotGate.fence(pair, orphan, undefined);
    await releaseOrphan({ records, apiReader, pair });
  }

  #memberOf(
    { snapshot, status, pair, clusters, records, ownSources }: PlacementScope,
    result: PlacementResult,
    isNew: boolean,
  ): Member {
    const statuses = this.deps.statuses.of(snapshot);
    const observed = {
      snapshot,
      status,
      cluster: clusters.get(pair.cluster),
      summary: result.summary ?? records.find(pair),
    };
    // What the first reconcile under a snapshot finds is that snapshot's doing, however long it waited in line.
    const since = statuses.wasExpected(pair.cluster) ? statuses.startedAt : this.env.clock.now();
    const member = memberOf(observed, pair.cluster, result, {
      before: statuses.get(pair.cluster)?.member,
      since,
      isNew,
    });
    return ownSources.size > 0 ? { ...member, ownSources } : member;
  }

  #record(
    snapshot: ProfileSnapshot,
    { cluster }: Pair,
    status: Omit<ClusterStatus, "cluster"> | undefined,
    liftDoubt?: () => void,
  ): void {
    const statuses = this.deps.statuses.of(snapshot);
    const news = (): unknown => [
      statuses.get(cluster)?.condition.reason,
      statuses.get(cluster)?.member?.update?.state,
      statuses.isInDoubt(cluster),
    ];
    const before = news();
    statuses.record(cluster, status);
    liftDoubt?.();
    if (!sameJson(news(), before)) this.deps.services.prerequisites.announce(snapshot.id, cluster);
    this.deps.statuses.changes.notify(snapshot.id);
  }

  #watch(): void {
    const {
      profiles,
      readers,
      services: { snapshots, clusters, records, prerequisites, slotGate },
    } = this.deps;
    snapshots.changes.add((id, previous) => this.#onSnapshot(id, previous));
    clusters.changes.add((cluster) => {
      for (const snapshot of snapshots.list()) this.#consider(snapshot, cluster);
    });
    for (const { changes } of [readers.sources, readers.objects]) {
      changes.add((topic) => {
        for (const key of this.#subscriptions.keysFor(topic)) this.#doubt(parsePairKey(key));
      });
    }
    profiles.onChange((id, current, previous) => this.#onStatus(id, current?.status, previous?.status));
    prerequisites.changes.add((pair) => this.#enqueue(pair));
    slotGate.grants.add((pair) => this.#enqueue(pair));
    records.summaries.onChange((current, previous) => {
      const [pair, formerPair] = [current, previous].map((summary) => summary && pairOf(summary));
      for (const each of [pair, formerPair]) if (each) this.#enqueue(each);
      if (pair && hasResult(current) && !hasResult(previous)) this.#hasten(pair.cluster);
    });
    records.configurations.cache.onChange((current, previous) => {
      const configuration = current ?? previous;
      if (!configuration) return;
      const changed = changedMembers(previous, current);
      // A profile that leaves makes room for those that did not fit.
      const hasLeft = current && previous && profileKeysOf(current).length < profileKeysOf(previous).length;
      for (const member of hasLeft ? [...changed, ...unlistedMembers(current)] : changed) {
        this.#enqueue({ profile: parseProfileKey(member), cluster: clusterOf(configuration) });
      }
    });
  }

  #onSnapshot(profile: ProfileId, previous: ProfileSnapshot | undefined): void {
    const {
      statuses,
      services: { snapshots, clusters, records, prerequisites },
    } = this.deps;
    const snapshot = snapshots.get(profile);
    // After a restart, a profile that was edited meanwhile goes ahead of those that were not.
    const priority = snapshot && !previous && describes(snapshot.profile, snapshot) ? "resync" : "change";
    // A reconcile under the old snapshot may be creating records at this moment, so its clusters are looked at again.
    const earlier =
      snapshot && previous
        ? statuses
            .of(previous)
            .list()
            .map(({ cluster }) => cluster)
        : [];
    if (snapshot) {
      for (const cluster of [...clusters.list(), ...(snapshot.selection?.named ?? [])])
        this.#consider(snapshot, cluster, priority);
    }
    for (const cluster of [...earlier, ...records.clustersOf(profile)]) this.#enqueue({ profile, cluster }, priority);
    if (snapshot) statuses.of(snapshot).start(this.env.clock.now());
    prerequisites.announce(profile);
    statuses.changes.notify(profile);
  }

  #onStatus(profile: ProfileId, current: ProfileStatus | undefined, previous: ProfileStatus | undefined): void {
    const snapshot = this.deps.services.snapshots.get(profile);
    if (!snapshot) return;
    const matters = isGoverned(snapshot, current) || isGoverned(snapshot, previous);
    const isNewEpoch = matters && epochOf(current?.rollout) !== epochOf(previous?.rollout);
    if (!isNewEpoch && sameJson(current?.withdrawals, previous?.withdrawals)) return;
    for (const { cluster, member } of this.deps.statuses.of(snapshot).list()) {
      if (isNewEpoch || !member || member.withdrawal) this.#doubt({ profile, cluster });
    }
  }

  #consider(snapshot: ProfileSnapshot, cluster: ClusterId, priority?: Priority): void {
    const isConcerned = this.deps.statuses.of(snapshot).get(cluster) !== undefined || this.#matches(snapshot, cluster);
    if (isConcerned) this.#doubt({ profile: snapshot.id, cluster }, priority);
  }

  /** For a change that may have put the cluster behind, so that nothing is decided from its old status. */
  #doubt(pair: Pair, priority?: Priority): void {
    const snapshot = this.deps.services.snapshots.get(pair.profile);
    if (snapshot) this.deps.statuses.of(snapshot).doubt(pair.cluster);
    this.#enqueue(pair, priority);
  }

  #enqueue(pair: Pair, priority?: Priority): void {
    const snapshot = this.deps.services.snapshots.get(pair.profile);
    if (snapshot) this.deps.statuses.of(snapshot).expect(pair.cluster, this.#matches(snapshot, pair.cluster));
    this.#controller.enqueue(pairKey(pair), priority);
  }

  /**
   * Behind the first reconciles of a large fleet, results would go uncounted for minutes. Those of one cluster go ahead
   * only once all are in, so that they still share a write.
   */
  #hasten(cluster: ClusterId): void {
    const {
      statuses,
      services: { snapshots, records },
    } = this.deps;
    const awaited = snapshots
      .list()
      .filter((snapshot) => statuses.of(snapshot).isUpdating(cluster))
      .map(({ id }) => ({ profile: id, cluster }));
    if (!awaited.every((pair) => hasResult(records.find(pair)))) return;
    for (const pair of awaited) this.#enqueue(pair, "status");
  }
}

function conditionsOf({ condition, unrecorded }: PlacementResult): Pick<ClusterStatus, "condition" | "isUnrecorded"> {
  return unrecorded && isReady(condition) ? { condition: unrecorded, isUnrecorded: true } : { condition };
}

const HELD_BY_FINALIZER: Condition = {
  reason: "AwaitingDeletion",
  message: "its ClusterSummary was deleted, and is held by another finalizer",
};
