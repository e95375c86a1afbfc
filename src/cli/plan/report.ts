/** A plan as data, which is what `-o json` prints. Whatever is the same for several clusters is there once. */
import type { ClusterId, ProfileId } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { describeObject, keyOf } from "../../api/object.ts";
import { type Change, isDifference } from "../../apply/preview/change.ts";
import { isStopped } from "../../rollout/member.ts";
import type { Policy } from "../../rollout/policy.ts";
import { guardsWithdrawals, isDryRun, isPaced } from "../../rollout/snapshot.ts";
import { allowedWithdrawals } from "../../rollout/withdrawals.ts";
import type { Edit, Edits } from "./edits.ts";
import type { ClusterChange, ClusterForecast, Forecast } from "./forecast.ts";

export type Grouped<T> = T & { readonly clusters: readonly string[] };

export type Remark = Grouped<{ readonly message: string }>;

export interface ProfileReport extends ProfileId {
  readonly clusters: Readonly<Record<ClusterChange, readonly string[]>>;
  readonly changes: readonly Grouped<Change>[];
  /** The clusters that were compared by their stored revision, and why. */
  readonly notContacted: readonly Remark[];
  /** One without clusters is about the whole profile. So is such an error. */
  readonly notes: readonly Remark[];
  readonly errors: readonly Grouped<{ readonly reason: string; readonly message: string }>[];
}

export interface PlanReport {
  readonly result: keyof typeof exitCodes;
  readonly inputs: readonly { readonly object: string; readonly action: Edit["action"] }[];
  readonly leftOut: readonly string[];
  readonly profiles: readonly ProfileReport[];
}

export const exitCodes = { unchanged: 0, changed: 1, failed: 2 } as const;

/** `placed` counts the clusters that a profile is on, of which a percentage in `maxWithdrawals` is taken. */
export function reportOn(
  { edits, leftOut }: Edits,
  forecasts: readonly Forecast[],
  placed: (profile: ProfileId) => number,
): PlanReport {
  const profiles = forecasts.map((forecast) => reportProfile(forecast, placed(forecast.snapshot.id)));
  const fails = profiles.some(
    ({ errors, changes }) => errors.length > 0 || changes.some(({ action }) => action === "Error"),
  );
  const changes = forecasts.some(({ clusters }) => clusters.some(({ fate }) => fate !== "unchanged"));
  return {
    result: fails ? "failed" : changes ? "changed" : "unchanged",
    inputs: edits.map(({ type, after, action }) => ({ object: describeObject(type.kind, after.metadata), action })),
    leftOut,
    profiles,
  };
}

function reportProfile(forecast: Forecast, placed: number): ProfileReport {
  const { snapshot, clusters } = forecast;
  const having = (wanted: ClusterChange): string[] =>
    clusters.filter(({ fate }) => fate === wanted).map(({ cluster }) => clusterNameOf(cluster));
  const failures = grouped(clusters, ({ failure }) => (failure ? [failure] : []));
  const own = "failure" in snapshot.content ? snapshot.content.failure : undefined;
  const joining = having("join");
  return {
    ...snapshot.id,
    clusters: {
      join: joining,
      leave: having("leave"),
      update: having("update"),
      unchanged: having("unchanged"),
      unverified: having("unverified"),
      failed: having("failed"),
    },
    // "No Action" with a message is an object that might be expected to go, and why it stays.
    changes: grouped(clusters, ({ changes = [] }) => changes.filter((each) => isDifference(each) || each.message)),
    notContacted: grouped(clusters, ({ unreachable }) => (unreachable ? [{ message: unreachable }] : [])),
    notes: [
      ...pacingOf(forecast, placed).map((message) => ({ message, clusters: [] })),
      ...grouped(clusters, ({ notes = [] }) => notes.map((message) => ({ message }))),
    ],
    errors: [
      ...(own ? [{ reason: own.reason, message: own.message, clusters: [] }] : []),
      ...failures.filter(({ message }) => message !== own?.message),
    ],
  };
}

function grouped<T extends object>(
  forecasts: readonly ClusterForecast[],
  itemsOf: (forecast: ClusterForecast) => readonly T[],
): Grouped<T>[] {
  const groups = new Map<string, T & { clusters: string[] }>();
  for (const forecast of forecasts) {
    for (const item of itemsOf(forecast)) {
      const key = JSON.stringify(item);
      const group = groups.get(key) ?? { ...item, clusters: [] as string[] };
      group.clusters.push(clusterNameOf(forecast.cluster));
      groups.set(key, group);
    }
  }
  return [...groups.values()];
}

/** A SveltosCluster and a Cluster API cluster may have the same name. */
export function clusterNameOf(cluster: ClusterId): string {
  return `${cluster.type === "Capi" ? "capi:" : ""}${keyOf(cluster)}`;
}

function pacingOf({ snapshot, clusters, emptyWaves }: Forecast, matched: number): string[] {
  const { profile, policy, content, dependents = [] } = snapshot;
  const { maxUpdate, syncMode, dependsOn = [] } = profile.spec ?? {};
  const record = profile.status?.rollout;
  const isResolved = content.type === "resolved";
  const updates = clusters.some(({ fate }) => fate === "join" || fate === "update");
  const withdrawals = clusters.filter(({ isWithdrawal }) => isWithdrawal).length;
  const limit = policy?.maxWithdrawals;
  const allowed = guardsWithdrawals(snapshot, profile.status) ? allowedWithdrawals(limit, matched) : Infinity;
  const notes: [applies: unknown, note: string][] = [
    [
      snapshot.paused,
      `the profile is paused: no new spec is passed on, and no cluster joins or leaves, until the annotation ${annotations.profilePaused} goes`,
    ],
    [isDryRun(snapshot), "syncMode is DryRun: changes are reported, and none is made"],
    [syncMode === "OneTime", "syncMode is OneTime: a cluster that has been deployed to keeps what it has"],
    [isResolved && content.isUndo, 'the profile stays on the rollout that "rollout undo" pinned'],
    [
      isResolved && record?.id === content.digest && isStopped(record),
      'this rollout has halted; "rollout retry" starts it again',
    ],
    [updates && isPaced(snapshot), `maxUpdate is ${maxUpdate}: clusters take turns`],
    [updates && policy, policy ? describePolicy(policy) : ""],
    [emptyWaves, `${emptyWaves}, so it is skipped`],
    [updates && dependsOn.length > 0, `each cluster first waits for ${dependsOn.join(", ")}`],
    [
      updates && dependents.length > 0,
      `it also goes wherever these go: ${dependents.map(({ metadata }) => metadata.name).join(", ")}`,
    ],
    [
      withdrawals > allowed,
      `${withdrawals} withdrawals exceed ${limit === undefined ? "half of its clusters" : `maxWithdrawals (${limit})`}, and wait for "rollout approve"`,
    ],
    [
      withdrawals > 0 && profile.status?.withdrawals?.held,
      'earlier withdrawals wait for "rollout approve", and so will these',
    ],
  ];
  return notes.filter(([applies]) => applies).map(([, note]) => note);
}

function describePolicy({ name, waves, maxConcurrent, maxPerTopology, minIntervalMs, onFailure }: Policy): string {
  const terms = [
    waves.length > 0 && `waves ${waves.map((wave) => wave.name + (wave.isManual ? " (on approval)" : "")).join(" → ")}`,
    maxConcurrent !== undefined && `maxConcurrent ${maxConcurrent}`,
    maxPerTopology && `a limit for each ${maxPerTopology.key}`,
    minIntervalMs > 0 && `${minIntervalMs / 1000}s between starts`,
    `onFailure ${onFailure}`,
  ];
  return `${name ? `RolloutPolicy ${name}` : "its ClusterPromotion"} applies: ${terms.filter(Boolean).join(", ")}`;
}
