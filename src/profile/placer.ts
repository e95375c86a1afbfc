import type { Logger } from "pino";
import {
  type ClusterId,
  clusterKey,
  type Pair,
  type ProfileId,
  pairKey,
  pairOf,
  parsePairKey,
  parseProfileKey,
} from "../api/identity.ts";
import type { ProfileStatus } from "../api/profile.ts";
import { changedMembers, clusterOf } from "../configuration/entries.ts";
import { sameJson } from "../kube/equal.ts";
import { Controller, type ControllerObserver, type Priority, type Result } from "../runtime/controller.ts";
import { Listeners } from "../runtime/listeners.ts";
import { Subscriptions } from "../runtime/subscriptions.ts";
import { epochOf } from "./governance.ts";
import { hasResult } from "./ledger.ts";
import { describes, isGoverned, type ProfileSnapshot } from "./plan.ts";
import { Settler, type SettlerDependencies } from "./settler.ts";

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
    for (const pair of awaited) this.#wake(pair, "answer");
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
