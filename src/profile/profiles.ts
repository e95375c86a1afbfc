import type { Logger } from "pino";
import { type ProfileId, profileIdOf } from "../api/identity.ts";
import { keyOf } from "../api/object.ts";
import { clusterProfiles, type Profile, profiles } from "../api/profile.ts";
import type { KubeClient } from "../kube/client.ts";
import { CachedClient } from "../kube/collection.ts";

/** ClusterProfiles and Profiles as one set. */
export class Profiles {
  readonly cachedClients: readonly [clusterScoped: CachedClient<Profile>, namespaced: CachedClient<Profile>];

  constructor(client: KubeClient, log: Logger) {
    this.cachedClients = [
      new CachedClient(client, clusterProfiles, { log }),
      new CachedClient(client, profiles, { log }),
    ];
  }

  /** The collection to write a profile through. */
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
