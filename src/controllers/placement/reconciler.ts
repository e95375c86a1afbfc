import type { Logger } from "pino";
import { desiredStateOf } from "../../api/desired-state.ts";
import { isRetriable } from "../../api/failure.ts";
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
import type { ProfileStatus } from "../../api/resources/profile.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { subscribingReader } from "../../revision/references.ts";
import { epochOf } from "../../rollout/decide.ts";
import type { Member } from "../../rollout/member.ts";
import { topologyOf, waveOf } from "../../rollout/policy.ts";
import { describes, guardsWithdrawals, isDryRun, isGoverned, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { Controller, type ControllerObserver, type Priority, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import { Listeners } from "../../runtime/listeners.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { Objects } from "../../source/objects.ts";
import type { Sources } from "../../source/sources.ts";
import { type PlacementResult, PROVISIONING } from "../../status/cluster-status.ts";
import { type ClusterStatus, hasResult, stateOf } from "../../status/cluster-status-cache.ts";
import { changedMembers, clusterOf } from "../../status/configuration-entry.ts";
import type { Profiles } from "../profile/profiles.ts";
import { settle, type Settlement } from "./place.ts";
import { updateOn } from "./transitions.ts";
import { releaseOrphan } from "./withdraw.ts";

interface Dependencies extends SettlerDependencies {
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

/** Carries out plans. It queues one pass for each profile and cluster, so that no cluster's trouble is another's. */
export class PlacementReconciler {
  /** Fires when a plan's ledger may have changed. */
  readonly progress = new Listeners<[profile: ProfileId]>();
  readonly #readers = new Subscriptions();
  readonly #settler: Settler;
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const { snapshots, profiles, clusters, sources, records, prerequisites, slotGate, clock, log, observer } = deps;
    this.#settler = new Settler(deps, this.#readers, this.progress);
    const reconcile = (key: string): Promise<Result> => this.#settler.reconcile(parsePairKey(key));
    // Passes for one cluster that run together share their writes to its ClusterConfiguration.
    const groupOf = (key: string): string => clusterKey(parsePairKey(key).cluster);
    const options = { concurrency: 32, patienceMs: 3000, groupOf, reconcile, clock, log, observer };
    this.#controller = new Controller({ name: "placement", ...options });

    clusters.changes.add((cluster) => {
      for (const snapshot of snapshots.list()) this.#consider(snapshot, cluster);
    });
    for (const { changes } of [sources, deps.objects]) {
      changes.add((topic) => {
        for (const key of this.#readers.keysFor(topic)) this.#doubt(parsePairKey(key));
      });
    }
    profiles.onChange((id, current, previous) => this.#onStatus(id, current?.status, previous?.status));
    prerequisites.changes.add((pair) => this.#wake(pair));
    slotGate.grants.add((pair) => this.#wake(pair));
    records.summaries.onChange((current, previous) => {
      const [pair, formerPair] = [current, previous].map((summary) => summary && pairOf(summary));
      for (const each of [pair, formerPair]) if (each) this.#wake(each);
      if (pair && hasResult(current) && !hasResult(previous)) this.#hasten(pair.cluster);
    });
    records.configurations.cachedClient.onChange((current, previous) => {
      const configuration = current ?? previous;
      if (!configuration) return;
      for (const member of changedMembers(previous, current)) {
        this.#wake({ profile: parseProfileKey(member), cluster: clusterOf(configuration) });
      }
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run(signal);
  }

  adopt(snapshot: ProfileSnapshot): void {
    const { snapshots, clusters, records, prerequisites } = this.deps;
    // A pass under the old plan may be creating records at this moment, so its clusters are looked at again.
    const earlier = (snapshots.get(snapshot.id)?.ledger.list() ?? []).map(({ cluster }) => cluster);
    // After a restart, a profile that was edited meanwhile goes ahead of those that were not.
    const priority = !snapshots.get(snapshot.id) && describes(snapshot.profile, snapshot) ? "resync" : "change";
    snapshots.set(snapshot);
    for (const cluster of [...clusters.list(), ...(snapshot.selection?.named ?? [])])
      this.#consider(snapshot, cluster, priority);
    for (const cluster of [...earlier, ...records.clustersOf(snapshot.id)])
      this.#wake({ profile: snapshot.id, cluster }, priority);
    snapshot.ledger.start(this.deps.clock.now());
    prerequisites.announce(snapshot.id);
    this.progress.notify(snapshot.id);
  }

  /** For a profile that no longer exists. */
  drop(profile: ProfileId): void {
    const { snapshots, records, prerequisites } = this.deps;
    snapshots.delete(profile);
    for (const cluster of records.clustersOf(profile)) this.#wake({ profile, cluster });
    prerequisites.announce(profile);
    this.progress.notify(profile);
  }

  #wake(pair: Pair, priority?: Priority): void {
    const snapshot = this.deps.snapshots.get(pair.profile);
    snapshot?.ledger.expect(pair.cluster, this.#settler.isMatched(snapshot, pair.cluster));
    this.#controller.enqueue(pairKey(pair), priority);
  }

  /**
   * Behind the first passes of a large fleet, results would go uncounted for minutes. Those of one cluster go ahead
   * only once all are in, so that they still share a write.
   */
  #hasten(cluster: ClusterId): void {
    const { snapshots, records } = this.deps;
    const awaited = snapshots
      .list()
      .filter(({ ledger }) => ledger.isUpdating(cluster))
      .map(({ id }) => ({ profile: id, cluster }));
    if (!awaited.every((pair) => hasResult(records.find(pair)))) return;
    for (const pair of awaited) this.#wake(pair, "status");
  }

  /** For a change that may have put the cluster behind, so that nothing is decided from its old standing. */
  #doubt(pair: Pair, priority?: Priority): void {
    this.deps.snapshots.get(pair.profile)?.ledger.doubt(pair.cluster);
    this.#wake(pair, priority);
  }

  #consider(snapshot: ProfileSnapshot, cluster: ClusterId, priority?: Priority): void {
    const isConcerned = snapshot.ledger.get(cluster) !== undefined || this.#settler.isMatched(snapshot, cluster);
    if (isConcerned) this.#doubt({ profile: snapshot.id, cluster }, priority);
  }

  #onStatus(profile: ProfileId, current: ProfileStatus | undefined, previous: ProfileStatus | undefined): void {
    const snapshot = this.deps.snapshots.get(profile);
    if (!snapshot) return;
    const matters = isGoverned(snapshot, current) || isGoverned(snapshot, previous);
    const isNewEpoch = matters && epochOf(current?.rollout) !== epochOf(previous?.rollout);
    if (!isNewEpoch && sameJson(current?.withdrawals, previous?.withdrawals)) return;
    for (const { cluster, member } of snapshot.ledger.list()) {
      if (isNewEpoch || !member || member.withdrawal) this.#doubt({ profile, cluster });
    }
  }
}

export interface SettlerDependencies
  extends Omit<Settlement, "snapshot" | "status" | "pair" | "reader" | "onOutdated"> {
  readonly profiles: Profiles;
  readonly sources: Sources;
  readonly objects: Objects;
}

/** Makes the pass for one profile and cluster, and notes its outcome in the plan's ledger. The Placer says when. */
export class Settler {
  /** Each pass leaves in `readers` what it read, by the pair's key. */
  constructor(
    private readonly deps: SettlerDependencies,
    private readonly readers: Subscriptions,
    private readonly progress: Listeners<[profile: ProfileId]>,
  ) {}

  /** Where the selection cannot be read, the clusters stay as they are. */
  isMatched({ id, selection }: ProfileSnapshot, cluster: ClusterId): boolean {
    const { clusters, records } = this.deps;
    return selection?.includes(cluster, clusters.get(cluster)) ?? records.has({ profile: id, cluster });
  }

  async reconcile(pair: Pair): Promise<Result> {
    const { snapshots, profiles, records, prerequisites, slotGate } = this.deps;
    const snapshot = snapshots.get(pair.profile);
    this.readers.clear(pairKey(pair));
    prerequisites.forget(pair);
    if (snapshot) return this.#context(snapshot, pair);
    if (profiles.get(pair.profile)) return;
    const orphan = records.find(pair);
    if (orphan) await slotGate.fence(pair, orphan, undefined);
    await releaseOrphan({ ...this.deps, pair });
  }

  async #context(snapshot: ProfileSnapshot, pair: Pair): Promise<Result> {
    const { profiles, records, slotGate, clock } = this.deps;
    const matched = this.isMatched(snapshot, pair.cluster);
    const hadSummary = records.find(pair) !== undefined;
    const status = profiles.get(snapshot.id)?.status;
    const liftDoubt = snapshot.ledger.look(pair.cluster);
    const conclude = async (outcome: PlacementResult | undefined): Promise<void> => {
      // If the cluster was relabelled meanwhile, this is old news and another pass is queued.
      if (matched !== this.isMatched(snapshot, pair.cluster) && snapshot.selection) return;
      this.#record(
        snapshot,
        pair,
        outcome && {
          matched,
          condition: outcome.condition,
          member: this.#memberOf(snapshot, status, pair, { ...outcome, isNew: !hadSummary }),
        },
        liftDoubt,
      );
      const summary = records.find(pair);
      if (summary) await slotGate.fence(pair, summary, outcome?.wants ? snapshot : undefined);
    };
    try {
      const outcome = await settle({ ...this.deps, ...this.#hooks(snapshot, pair), snapshot, status, pair }, matched);
      await conclude(outcome);
      // Nothing announces the end of an uninstall that was called off.
      if (outcome?.condition.reason === "Uninstalling") return { retry: true };
      const until = outcome?.until ?? Infinity;
      return until === Infinity ? undefined : { requeueAfterMs: Math.max(until - clock.now(), 1) };
    } catch (error) {
      const failure = failureOf(error);
      // A summary deleted under us is no failure, and the next pass deals with it.
      if (isNotFound(error) && hadSummary && !records.find(pair)) return { retry: true };
      await conclude({ condition: failure, position: matched ? "broken" : "leaving" });
      if (isRetriable(failure)) throw error;
    }
  }

  #hooks(snapshot: ProfileSnapshot, pair: Pair): Pick<Settlement, "reader" | "onOutdated"> {
    const live = snapshot.isSync && !snapshot.ledger.get(pair.cluster)?.member;
    const reader = subscribingReader(this.deps, (topic) => this.readers.add(pairKey(pair), topic), live);
    const onOutdated = (): void => {
      const before = snapshot.ledger.get(pair.cluster);
      if (before && stateOf(before.condition) === "ready")
        this.#record(snapshot, pair, { ...before, condition: PROVISIONING });
    };
    return { reader, onOutdated };
  }

  #record(
    { id, ledger }: ProfileSnapshot,
    { cluster }: Pair,
    clusterStatus: Omit<ClusterStatus, "cluster"> | undefined,
    liftDoubt?: () => void,
  ): void {
    const news = (): unknown => [
      ledger.get(cluster)?.condition.reason,
      ledger.get(cluster)?.member?.update?.state,
      ledger.isInDoubt(cluster),
    ];
    const before = news();
    ledger.record(cluster, clusterStatus);
    liftDoubt?.();
    if (!sameJson(news(), before)) this.deps.prerequisites.announce(id, cluster);
    this.progress.notify(id);
  }

  #memberOf(
    snapshot: ProfileSnapshot,
    status: ProfileStatus | undefined,
    pair: Pair,
    outcome: PlacementResult & { readonly isNew: boolean },
  ): Member {
    const { clusters, records, clock } = this.deps;
    const { position, sources, wants, summary = records.find(pair) } = outcome;
    const cluster = clusters.get(pair.cluster);
    const labels = cluster?.labels ?? {};
    const awaitsOrder =
      position === "leaving" && summary !== undefined && !desiredStateOf(summary).order && !isDryRun(snapshot);
    const isWithdrawal =
      outcome.isWithdrawal || (awaitsOrder && cluster?.terminating === false && guardsWithdrawals(snapshot, status));
    const before = snapshot.ledger.get(pair.cluster)?.member;
    // What the first pass under a plan finds is that plan's doing, however long the pass waited in line.
    const now = snapshot.ledger.wasExpected(pair.cluster) ? snapshot.ledger.startedAt : clock.now();
    return {
      cluster: clusterKey(pair.cluster),
      wave: waveOf(snapshot.policy, labels),
      topology: topologyOf(snapshot.policy, labels),
      update: summary && updateOn(cluster?.uid, summary),
      withdrawal: isWithdrawal
        ? { since: before?.withdrawal?.since ?? now, isRoutine: before?.withdrawal?.isRoutine || outcome.isRoutine }
        : undefined,
      joinedAt: before ? before.joinedAt : outcome.isNew ? now : undefined,
      position,
      sources,
      wants,
    };
  }
}
