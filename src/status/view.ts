/** The objects that `status` has read, indexed. */
import type { Condition } from "../api/conditions.ts";
import {
  type ClusterId,
  clusterKey,
  type Pair,
  pairKey,
  pairOf,
  type ProfileId,
  profileIdOf,
  profileKey,
} from "../api/identity.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Profile } from "../api/resources/profile.ts";
import type { RolloutPolicy } from "../api/resources/rollout-policy.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { compilePolicy, type Policy } from "../rollout/policy.ts";
import { recordedCondition } from "./cluster-status.ts";

export interface FleetObjects {
  readonly profiles: readonly Profile[];
  readonly summaries: readonly ClusterSummary[];
  readonly clusters: readonly Cluster[];
  readonly policies: readonly RolloutPolicy[];
}

export class FleetView {
  readonly #profiles: ReadonlyMap<string, Profile>;
  readonly #clusters: ReadonlyMap<string, Cluster>;
  readonly #summaries = new Map<string, { readonly pair: Pair; readonly summary: ClusterSummary }>();
  readonly #listed = new Map<Profile, ReadonlyMap<string, ClusterId>>();
  readonly #policies = new Map<string, { readonly object: RolloutPolicy; readonly rules?: Policy }>();

  constructor({ profiles, summaries, clusters, policies }: FleetObjects) {
    this.#profiles = new Map(profiles.map((profile) => [profileKey(profileIdOf(profile)), profile]));
    this.#clusters = new Map(clusters.map((cluster) => [cluster.key, cluster]));
    for (const summary of summaries) {
      const pair = pairOf(summary);
      if (pair) this.#summaries.set(pairKey(pair), { pair, summary });
    }
    for (const profile of profiles) this.#listed.set(profile, listedIn(profile));
    for (const object of policies) this.#policies.set(object.metadata.name, { object, rules: rulesOf(object) });
  }

  get profiles(): Profile[] {
    return [...this.#profiles.values()];
  }

  profile(id: ProfileId): Profile | undefined {
    return this.#profiles.get(profileKey(id));
  }

  cluster(id: ClusterId): Cluster | undefined {
    return this.#clusters.get(clusterKey(id));
  }

  summary(pair: Pair): ClusterSummary | undefined {
    return this.#summaries.get(pairKey(pair))?.summary;
  }

  /** Undefined if the profile has nothing to do with the cluster. */
  conditionOf(profile: Profile, id: ClusterId): Condition | undefined {
    const summary = this.summary({ profile: profileIdOf(profile), cluster: id });
    return recordedCondition(id, {
      profile,
      summary,
      cluster: this.cluster(id),
      isMatched: this.isMatched(profile, id),
    });
  }

  policyOf({ status }: Profile): { readonly object: RolloutPolicy; readonly rules?: Policy } | undefined {
    return this.#policies.get(status?.policy ?? "");
  }

  /** Undefined where `matchingClusters` is cut short before it. */
  isMatched(profile: Profile, cluster: ClusterId): boolean | undefined {
    const listed = this.#listed.get(profile);
    if (listed?.has(clusterKey(cluster))) return true;
    return (listed?.size ?? 0) < (profile.status?.clusters?.matched ?? 0) ? undefined : false;
  }

  /** The pairs among these that may have to do with each other. It costs no more than there are summaries. */
  pairs(profiles: readonly Profile[], clusters: readonly Cluster[]): [Profile, Cluster][] {
    const [chosen, places] = [new Set(profiles), new Set(clusters)];
    const known = [...this.#summaries.values()].map(({ pair }) => pair);
    const unplaced = profiles.flatMap((each) => {
      const profile = profileIdOf(each);
      return [...(this.#listed.get(each)?.values() ?? [])]
        .map((cluster) => ({ profile, cluster }))
        .filter((pair) => !this.summary(pair));
    });
    return [...known, ...unplaced].flatMap((pair): [Profile, Cluster][] => {
      const [profile, cluster] = [this.profile(pair.profile), this.cluster(pair.cluster)];
      return profile && cluster && chosen.has(profile) && places.has(cluster) ? [[profile, cluster]] : [];
    });
  }

  /** Those that it matches or has yet to leave, sorted. */
  clustersOf(profile: Profile): ClusterId[] {
    const key = profileKey(profileIdOf(profile));
    const all = new Map(this.#listed.get(profile));
    for (const { pair } of this.#summaries.values()) {
      if (profileKey(pair.profile) === key) all.set(clusterKey(pair.cluster), pair.cluster);
    }
    return [...all].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, cluster]) => cluster);
  }
}

function listedIn({ status }: Profile): Map<string, ClusterId> {
  const ids = (status?.matchingClusters ?? []).map(
    ({ kind, namespace = "", name = "" }): ClusterId => ({
      type: kind === "Cluster" ? "Capi" : "Sveltos",
      namespace,
      name,
    }),
  );
  return new Map(ids.map((id) => [clusterKey(id), id]));
}

function rulesOf(policy: RolloutPolicy): Policy | undefined {
  try {
    return compilePolicy(policy);
  } catch {
    // Its profiles report PolicyInvalid, with the cause.
    return undefined;
  }
}
