/** What `status` has to say, as data. `-o json` prints exactly these. */
import { type Cause, causeOf } from "../api/cause.ts";
import { type Condition, conditionIn } from "../api/conditions.ts";
import { desiredStateOf } from "../api/desired-state.ts";
import { type ClusterId, type ProfileId, profileIdOf } from "../api/identity.ts";
import { keyOf, type StringMap } from "../api/object.ts";
import type { InventoryEntry } from "../api/resources/cluster-summary.ts";
import { type ClusterCounts, type FailureGroup, isCurrent, type Profile } from "../api/resources/profile.ts";
import type { PastRollout, RolloutRecord } from "../api/resources/rollout-status.ts";
import { type WorkloadHealth, workloadHealthIn } from "../api/workload-health.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { healthOn, type State, stateOf } from "./cluster-status.ts";
import { chainOf, type Link } from "./chain.ts";
import type { FleetView } from "./view.ts";

export interface ProfileLine extends ProfileId {
  /** `Pending` until the controller has observed the latest edit. */
  readonly reason: Condition["reason"] | "Pending";
  readonly message: string;
  readonly ready: boolean;
  readonly stalled: boolean;
  readonly counts: ClusterCounts;
  readonly rollout?: RolloutRecord;
  readonly history?: readonly PastRollout[];
  readonly policy?: string;
  readonly failures: readonly FailureGroup[];
  readonly waiting: readonly FailureGroup[];
  readonly health?: WorkloadHealth;
  readonly degraded: readonly FailureGroup[];
  /** Set for one that an EventTrigger made. */
  readonly cause?: Cause;
}

export interface PairReport extends Condition {
  readonly state: State;
  /** The rollout that the cluster was last given. */
  readonly rollout?: string;
  readonly health: WorkloadHealth;
}

export interface FleetReport {
  readonly profiles: readonly ProfileLine[];
  readonly clusters: { readonly registered: number; readonly unavailable: readonly FailureGroup[] };
}

export interface DetailReport extends ProfileLine {
  readonly clusters: readonly (ClusterId & PairReport)[];
}

export interface ClusterLine extends ClusterId {
  readonly registered: boolean;
  readonly labels: StringMap;
  readonly obstacle?: Condition;
  readonly profiles: readonly (ProfileId & PairReport & Holdings)[];
}

interface Holdings {
  readonly inventory: readonly InventoryEntry[];
  readonly images: readonly string[];
  readonly because: readonly Link[];
  readonly cause?: Cause;
}

const NO_CLUSTERS = { matched: 0, ready: 0, updating: 0, waiting: 0, failed: 0, unreachable: 0, paused: 0 };
const PENDING = {
  reason: "Pending",
  message: "the controller has not answered the latest change; if this lasts, check that it runs",
} as const;

export function profileReport(profile: Profile): ProfileLine {
  const {
    conditions,
    clusters = NO_CLUSTERS,
    rollout,
    history,
    policy,
    failures = [],
    waiting = [],
    degraded = [],
  } = profile.status ?? {};
  const condition = isCurrent(profile) ? conditionIn(conditions) : undefined;
  const holds = (type: string): boolean =>
    condition !== undefined && (conditions ?? []).some((each) => each.type === type && each.status === "True");
  const state = { ...(condition ?? PENDING), ready: holds("Ready"), stalled: holds("Stalled") };
  const live = { health: workloadHealthIn(conditions), degraded, cause: causeOf(profile) };
  return { ...profileIdOf(profile), ...state, counts: clusters, rollout, history, policy, failures, waiting, ...live };
}

export function fleetReport(profiles: readonly Profile[], clusters: readonly Cluster[]): FleetReport {
  const groups = new Map<string, Condition & { readonly clusters: string[] }>();
  for (const cluster of clusters.toSorted(byName)) {
    const obstacle = obstacleOf(cluster);
    if (!obstacle) continue;
    const group = groups.get(obstacle.reason) ?? { ...obstacle, clusters: [] };
    groups.set(obstacle.reason, group);
    group.clusters.push(keyOf(cluster));
  }
  const unavailable = [...groups.values()].map((group) => ({ ...group, count: group.clusters.length }));
  return { profiles: profiles.map(profileReport).sort(byName), clusters: { registered: clusters.length, unavailable } };
}

export function detailReport(view: FleetView, profile: Profile): DetailReport {
  const clusters = view.clustersOf(profile).flatMap((cluster) => {
    const report = pairReport(view, profile, cluster);
    return report ? [{ ...cluster, ...report }] : [];
  });
  return { ...profileReport(profile), clusters };
}

export function clusterReport(view: FleetView, { type, namespace, name }: ClusterId): ClusterLine {
  const id = { type, namespace, name };
  const cluster = view.cluster(id);
  const profiles = view.profiles.flatMap((profile) => {
    const report = pairReport(view, profile, id);
    if (!report) return [];
    const { inventory = [], workloads } = view.summary({ profile: profileIdOf(profile), cluster: id })?.status ?? {};
    const because = chainOf(view, profile, id)?.because ?? [];
    return [
      {
        ...profileIdOf(profile),
        ...report,
        inventory,
        images: workloads?.images ?? [],
        because,
        cause: causeOf(profile),
      },
    ];
  });
  return {
    ...id,
    registered: cluster !== undefined,
    labels: cluster?.labels ?? {},
    obstacle: cluster && obstacleOf(cluster),
    profiles: profiles.sort(byName),
  };
}

export function pairReport(view: FleetView, profile: Profile, cluster: ClusterId): PairReport | undefined {
  const current = view.conditionOf(profile, cluster);
  if (!current) return undefined;
  const { reason, message } = current;
  const summary = view.summary({ profile: profileIdOf(profile), cluster });
  return {
    state: stateOf(current),
    reason,
    message,
    rollout: summary && desiredStateOf(summary).assignment?.rollout,
    health: healthOn(view.cluster(cluster), summary),
  };
}

function obstacleOf({ obstacle, paused, pauseReason }: Cluster): Condition | undefined {
  return obstacle ?? (paused ? { reason: "Paused", message: `the cluster is paused: ${pauseReason}` } : undefined);
}

function byName(a: ProfileId | ClusterId, b: ProfileId | ClusterId): number {
  return keyOf(a) < keyOf(b) ? -1 : 1;
}
