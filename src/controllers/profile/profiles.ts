import type { Logger } from "pino";
import { causeIndexes } from "../../api/cause.ts";
import { type ProfileId, profileIdOf } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import { clusterProfiles, type Profile, profiles } from "../../api/resources/profile.ts";
import { rolloutPolicies, type RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";

/** ClusterProfiles and Profiles as one set. */
export class Profiles {
  readonly cachedClients: readonly [clusterScoped: CachedClient<Profile>, namespaced: CachedClient<Profile>];

  constructor(client: KubeClient, log: Logger) {
    this.cachedClients = [
      new CachedClient(client, clusterProfiles, { log, indexes: causeIndexes }),
      new CachedClient(client, profiles, { log }),
    ];
  }

  /** The client to write a profile through. */
  of({ kind }: Pick<ProfileId, "kind">): CachedClient<Profile> {
    return this.cachedClients[kind === "Profile" ? 1 : 0];
  }

  get(id: ProfileId): Profile | undefined {
    return this.of(id).get(keyOf(id));
  }

  list(): Profile[] {
    return this.cachedClients.flatMap((cachedClient) => cachedClient.list());
  }

  /** Those that it may depend on, or that may depend on it. */
  peersOf(id: ProfileId): Profile[] {
    return this.of(id)
      .list()
      .filter(({ metadata }) => metadata.namespace === id.namespace);
  }

  fetch(id: ProfileId): Promise<Profile | undefined> {
    return this.of(id).fetch(id);
  }

  onChange(listener: (id: ProfileId, current: Profile | undefined, previous: Profile | undefined) => void): void {
    for (const cachedClient of this.cachedClients) {
      cachedClient.onChange((current, previous) => {
        const profile = current ?? previous;
        if (profile) listener(profileIdOf(profile), current, previous);
      });
    }
  }
}

/** Indexed by who holds their slots: `summary` by UID, and `profile` by key. */
export function watchPolicies(client: KubeClient, log: Logger): CachedClient<RolloutPolicy> {
  const holders = (field: "uid" | "profile") => (policy: RolloutPolicy) => [
    ...new Set(policy.status?.slots?.map((slot) => slot[field])),
  ];
  const indexes = { summary: holders("uid"), profile: holders("profile") };
  return new CachedClient(client, rolloutPolicies, { log, indexes });
}
