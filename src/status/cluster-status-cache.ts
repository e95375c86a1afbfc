import { type ClusterId, clusterKey, type ProfileId } from "../api/identity.ts";
import type { Member } from "../rollout/member.ts";
import type { ProfileSnapshot } from "../rollout/snapshot.ts";
import { Listeners } from "../runtime/listeners.ts";
import { type ClusterStatus, stateOf, UNPLACED } from "./cluster-status.ts";

/** What the other reconcilers may see of it. */
export type ClusterStatuses = Pick<
  ClusterStatusCache,
  "get" | "list" | "members" | "isInDoubt" | "isComplete" | "isCertain" | "isMoving" | "isEmpty" | "hasWithdrawals"
>;

export interface FleetStatus {
  /** Fires when the status of a profile's clusters may have changed. */
  readonly changes: Listeners<[profile: ProfileId]>;
  of(snapshot: ProfileSnapshot): ClusterStatuses;
}

/** Each snapshot starts with none, so no result carries over from one version of a profile to the next. */
export class ClusterStatusCaches implements FleetStatus {
  readonly changes = new Listeners<[profile: ProfileId]>();
  readonly #caches = new WeakMap<ProfileSnapshot, ClusterStatusCache>();

  of(snapshot: ProfileSnapshot): ClusterStatusCache {
    const cache = this.#caches.get(snapshot) ?? new ClusterStatusCache();
    this.#caches.set(snapshot, cache);
    return cache;
  }
}

/** The status of every cluster under one snapshot. Only the PlacementReconciler writes to it. */
export class ClusterStatusCache {
  readonly #clusterStatuses = new Map<string, ClusterStatus>();
  readonly #unplaced = new Set<string>();
  readonly #updating = new Set<string>();
  /** Clusters whose status may be out of date, each with a ticket that only a later reconcile can hand in. */
  readonly #doubts = new Map<string, number>();
  readonly #withdrawing = new Set<string>();
  /** The clusters that were listed when its snapshot came into force, until they have been looked at. */
  #initial = new Set<string>();
  #startedAt = 0;
  #lastTicket = 0;

  get startedAt(): number {
    return this.#startedAt;
  }

  get hasWithdrawals(): boolean {
    return this.#withdrawing.size > 0;
  }

  /** Call it once every cluster that the snapshot concerns has been listed. */
  start(now: number): void {
    this.#startedAt = now;
    this.#initial = new Set(this.#unplaced);
  }

  wasExpected(cluster: ClusterId): boolean {
    return this.#initial.has(clusterKey(cluster));
  }

  /** Whether every cluster has been looked at. */
  get isComplete(): boolean {
    return this.#unplaced.size === 0;
  }

  /** Whether a decision can rest on it. */
  get isCertain(): boolean {
    return this.isComplete && this.#doubts.size === 0;
  }

  /** Whether more news is on its way without anyone doing anything. */
  get isMoving(): boolean {
    return !this.isComplete || this.#updating.size > 0;
  }

  get isEmpty(): boolean {
    return this.#clusterStatuses.size === 0;
  }

  get(cluster: ClusterId): ClusterStatus | undefined {
    return this.#clusterStatuses.get(clusterKey(cluster));
  }

  list(): ClusterStatus[] {
    return [...this.#clusterStatuses.values()];
  }

  /** Every cluster, or undefined unless all of them are certain. */
  members(): Member[] | undefined {
    return this.isCertain ? this.list().flatMap(({ member }) => member ?? []) : undefined;
  }

  doubt(cluster: ClusterId): void {
    this.#doubts.set(clusterKey(cluster), ++this.#lastTicket);
  }

  isUpdating(cluster: ClusterId): boolean {
    return this.#updating.has(clusterKey(cluster));
  }

  isInDoubt(cluster: ClusterId): boolean {
    return this.#doubts.has(clusterKey(cluster));
  }

  /** Call it as a reconcile begins. The result, called as it ends, lifts the doubt unless a new one has come up. */
  look(cluster: ClusterId): () => void {
    const key = clusterKey(cluster);
    const ticket = this.#doubts.get(key);
    return () => {
      if (this.#doubts.get(key) === ticket) this.#doubts.delete(key);
    };
  }

  /** Lists a cluster that has not been looked at yet, so that it cannot be missed in a count. */
  expect(cluster: ClusterId, matched: boolean): void {
    if (this.get(cluster)?.matched === matched) return;
    this.record(cluster, { matched, condition: UNPLACED });
    this.#unplaced.add(clusterKey(cluster));
  }

  /** Without an outcome, the profile has no more to do with the cluster. */
  record({ type, namespace, name }: ClusterId, outcome: Omit<ClusterStatus, "cluster"> | undefined): void {
    const cluster = { type, namespace, name };
    const key = clusterKey(cluster);
    this.#unplaced.delete(key);
    this.#initial.delete(key);
    if (outcome?.member?.withdrawal) this.#withdrawing.add(key);
    else this.#withdrawing.delete(key);
    if (outcome) this.#clusterStatuses.set(key, { cluster, ...outcome });
    else this.#clusterStatuses.delete(key);
    if (outcome && stateOf(outcome.condition) === "updating") this.#updating.add(key);
    else this.#updating.delete(key);
  }
}
