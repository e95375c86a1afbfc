import { type Condition, isFailure, type Reason } from "../../api/conditions.ts";
import { ABANDON_HINT, desiredStateOf, isProvisioned } from "../../api/desired-state.ts";
import { isRetriable } from "../../api/failure.ts";
import {
  type ClusterId,
  clusterKey,
  describeProfile,
  type Pair,
  pairKey,
  pairOf,
  parsePairKey,
  type ProfileId,
  profileKey,
} from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { Listeners } from "../../runtime/listeners.ts";
import { Subscriptions } from "../../runtime/subscriptions.ts";
import type { ClusterStatuses, FleetStatus } from "../../status/cluster-status-cache.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import { isPartial } from "./assigner.ts";

/** Keeps the order of `dependsOn` on each cluster: prerequisites arrive first and leave last. */
export class Prerequisites {
  /** Fires for a pair whose prerequisites or dependents may have moved on. */
  readonly changes = new Listeners<[pair: Pair]>();
  readonly #askers = new Subscriptions();

  constructor(
    private readonly snapshots: ProfileSnapshots,
    private readonly statuses: FleetStatus,
    private readonly summaries: CachedClient<ClusterSummary>,
    private readonly clusters: Clusters,
    private readonly profiles: Profiles,
  ) {
    summaries.onChange((current, previous) => {
      const pair = previous && pairOf(previous);
      if (!pair) return;
      if (isProvisioned(current) !== isProvisioned(previous)) this.announce(pair.profile, pair.cluster);
      for (const name of namedBy(previous)) this.#notify(leaving({ ...pair, profile: { ...pair.profile, name } }));
    });
  }

  /** Call it before each reconcile of the pair. */
  forget(pair: Pair): void {
    this.#askers.clear(pairKey(pair));
  }

  /** Call it when a profile has a new snapshot, or with a cluster, a new status there. */
  announce(profile: ProfileId, cluster?: ClusterId): void {
    this.#notify(cluster ? pairKey({ profile, cluster }) : profileKey(profile));
  }

  /** Why the pair may not be given a new revision yet, if it may not. */
  async unmet(pair: Pair, names: readonly string[], isFirstDeployment: boolean): Promise<Condition | undefined> {
    for (const name of names) {
      const profile = { ...pair.profile, name };
      this.#askers.add(pairKey(pair), profileKey(profile));
      this.#askers.add(pairKey(pair), pairKey({ ...pair, profile }));
      // One change often touches both profiles, and the prerequisite's old result must not let the dependent go.
      const snapshot = await this.snapshots.latest(profile);
      const problem = problemWith(snapshot && this.statuses.of(snapshot), pair.cluster, {
        summary: this.#summaryOf({ ...pair, profile }),
        isSoaking: this.profiles.get(profile)?.status?.rollout?.soakUntil !== undefined,
        isFirstDeployment,
      });
      if (problem) return { reason: "AwaitingDependency", message: `it needs ${describeProfile(profile)}, ${problem}` };
    }
    return undefined;
  }

  /** Why the pair may not be withdrawn yet, if it may not. */
  stillNeeded(pair: Pair): Condition | undefined {
    this.#askers.add(pairKey(pair), leaving(pair));
    const [dependent] = this.#dependentsOn(pair);
    if (!dependent) return undefined;
    const name = this.#summaryOf({ ...pair, profile: dependent })?.metadata.name;
    const message = `${describeProfile(dependent)} depends on it and has to leave first (ClusterSummary ${name}); ${ABANDON_HINT}`;
    return { reason: "AwaitingDependents", message };
  }

  /** Whether a profile that needs it is leaving the cluster too, as opposed to needing it no longer. */
  async followsDependent(pair: Pair): Promise<boolean> {
    const cluster = this.clusters.get(pair.cluster);
    const snapshots = await Promise.all(this.#dependentsOn(pair).map((dependent) => this.snapshots.latest(dependent)));
    return snapshots.some((snapshot) => snapshot?.selection?.includes(pair.cluster, cluster) === false);
  }

  #summaryOf(pair: Pair): ClusterSummary | undefined {
    return this.summaries.byIndex("pair", pairKey(pair))[0];
  }

  #dependentsOn({ profile, cluster }: Pair): ProfileId[] {
    return this.summaries.byIndex("cluster", clusterKey(cluster)).flatMap((summary) => {
      const dependent = pairOf(summary)?.profile;
      if (dependent?.kind !== profile.kind || dependent.name === profile.name) return [];
      return desiredStateOf(summary).assignment && namedBy(summary).includes(profile.name) ? [dependent] : [];
    });
  }

  #notify(topic: string): void {
    for (const key of this.#askers.keysFor(topic)) this.changes.notify(parsePairKey(key));
  }
}

function namedBy(summary: ClusterSummary): readonly string[] {
  return summary.spec.clusterProfileSpec?.dependsOn ?? [];
}

function leaving(pair: Pair): string {
  return `leaving ${pairKey(pair)}`;
}

interface Prerequisite {
  readonly summary: ClusterSummary | undefined;
  readonly isSoaking: boolean;
  /** Whether the dependent has yet to reach the cluster. */
  readonly isFirstDeployment: boolean;
}

/** A prerequisite counts by what it runs on this cluster, unless it is about to update there. */
function problemWith(
  statuses: ClusterStatuses | undefined,
  cluster: ClusterId,
  prerequisite: Prerequisite,
): string | undefined {
  if (!statuses) return "which does not exist";
  const status = statuses.get(cluster);
  if (!status?.matched) return "which does not select this cluster";
  const { summary } = prerequisite;
  const runs = summary !== undefined && isProvisioned(summary) && !isPartial(desiredStateOf(summary).assignment);
  const isMet =
    runs && !statuses.isInDoubt(cluster) && (status.isUnrecorded || staysAsItIs(status.condition, prerequisite));
  return isMet ? undefined : "which is not ready on this cluster";
}

function staysAsItIs(condition: Condition, { isSoaking, isFirstDeployment }: Prerequisite): boolean {
  // An earlier wave that is still updating will be done within its deadline. A cluster that joins does not wait for that.
  if (condition.reason === "AwaitingWave") return isSoaking || isFirstDeployment;
  if (isFailure(condition) && !isRetriable(condition)) return true;
  return AT_REST.includes(condition.reason);
}

const AT_REST: readonly Reason[] = [
  "Provisioned",
  "AwaitingHealth",
  "DriftContested",
  "DriftNotRepaired",
  "AwaitingRollout",
  "Paused",
];
