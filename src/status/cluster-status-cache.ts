import { type Condition, isFailure, isReady, type Reason } from "../api/conditions.ts";
import { observedConditionOf } from "../api/desired-state.ts";
import { type ClusterId, clusterKey } from "../api/identity.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Member } from "../rollout/member.ts";

export type State = "ready" | "updating" | "waiting" | "failed" | "unreachable" | "paused";

/** Where one cluster stands with one profile. */
export interface ClusterStatus {
  readonly cluster: ClusterId;
  /** False for a cluster that the profile has yet to leave. */
  readonly matched: boolean;
  readonly condition: Condition;
  /** Absent until it has been looked at. */
  readonly member?: Member;
}

const states: Partial<Record<Reason, State>> = {
  AwaitingRevision: "waiting",
  AwaitingSlot: "waiting",
  AwaitingWave: "waiting",
  AwaitingRollout: "waiting",
  AwaitingDependency: "waiting",
  AwaitingDependents: "waiting",
  AwaitingSet: "waiting",
  AwaitingApproval: "waiting",
  ClusterNotReady: "waiting",
  ClusterUnreachable: "unreachable",
  KubeconfigInvalid: "unreachable",
  Paused: "paused",
};

export function stateOf(condition: Condition): State {
  if (isReady(condition)) return "ready";
  return states[condition.reason] ?? (isFailure(condition) ? "failed" : "updating");
}

/** Whether the deploy half has come to rest on the current stamp, for better or worse. */
export function hasResult(summary: ClusterSummary | undefined): boolean {
  const observed = summary && observedConditionOf(summary);
  return observed !== undefined && stateOf(observed) !== "updating";
}

export const UNPLACED: Condition = { reason: "AwaitingRevision", message: "no revision is assigned yet" };

/**
 * The standing of every cluster under one plan. A new plan starts a new ledger, so no result carries over from
 * one version of a profile to the next.
 */
export class ClusterStatusCache {
  readonly #clusterStatuses = new Map<string, ClusterStatus>();
  readonly #unplaced = new Set<string>();
  readonly #updating = new Set<string>();
  /** Clusters whose standing may be out of date, each with a ticket that only a later pass can hand in. */
  readonly #doubts = new Map<string, number>();
  readonly #withdrawing = new Set<string>();
  /** The clusters that were listed when its plan came into force, until they have been looked at. */
  #initial = new Set<string>();
  #startedAt = 0;
  #lastTicket = 0;

  get startedAt(): number {
    return this.#startedAt;
  }

  get hasWithdrawals(): boolean {
    return this.#withdrawing.size > 0;
  }

  /** Call it once every cluster that the plan concerns has been listed. */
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

  /** Every cluster, or undefined unless the ledger is certain. */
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

  /** Call it as a pass begins. The result, called as it ends, lifts the doubt unless a new one has come up. */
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
