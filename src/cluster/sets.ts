import type { Logger } from "pino";
import { type ClusterId, clusterKey, type ProfileId } from "../api/identity.ts";
import { keyOf } from "../api/object.ts";
import { type ClusterSet, clusterSets, sets } from "../api/resources/cluster-set.ts";
import { CachedClient } from "../kube/cached-client.ts";
import type { KubeClient } from "../kube/client.ts";
import { sameJson } from "../kube/equal.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { Cluster } from "./cluster.ts";
import { matcherOf } from "./picks.ts";
import { clusterTypeIn } from "./references.ts";

/** The profiles that can name a set: every ClusterProfile, or the Profiles of one namespace. */
export type ProfileScope = Pick<ProfileId, "kind" | "namespace">;

/** ClusterSets and Sets, as profiles see them. */
export class Sets {
  readonly cachedClients: readonly [clusterScoped: CachedClient<ClusterSet>, namespaced: CachedClient<ClusterSet>];
  /** Fires when what `selected` returns has changed. */
  readonly changes = new Listeners<[scope: ProfileScope, name: string]>();

  constructor(client: KubeClient, log: Logger) {
    this.cachedClients = [new CachedClient(client, clusterSets, { log }), new CachedClient(client, sets, { log })];
    for (const cachedClient of this.cachedClients) {
      cachedClient.onChange((current, previous) => {
        const set = current ?? previous;
        if (set && !sameJson(picksOf(current), picksOf(previous))) this.changes.notify(scopeOf(set), set.metadata.name);
      });
    }
  }

  of({ kind }: ProfileScope): CachedClient<ClusterSet> {
    return this.cachedClients[kind === "Profile" ? 1 : 0];
  }

  /** Undefined if the set does not exist or has never been computed, which is not the same as picking none. */
  selected(profile: ProfileScope, name: string): readonly ClusterId[] | undefined {
    return picksOf(this.of(profile).get(keyOf({ namespace: profile.namespace, name })));
  }

  couldPick(profile: ProfileScope, name: string, cluster: Cluster): boolean {
    const set = this.of(profile).get(keyOf({ namespace: profile.namespace, name }));
    try {
      return set !== undefined && matcherOf(set)(cluster);
    } catch {
      // The set's own status reports its mistake.
      return false;
    }
  }

  /** Reads live every set that the profile could name, for decisions that cannot be taken back. */
  async refresh(profile: ProfileScope): Promise<void> {
    await this.of(profile).refresh({ namespace: profile.namespace });
  }
}

export function scopeOf({ kind, metadata: { namespace } }: ClusterSet): ProfileScope {
  return kind === "Set" ? { kind: "Profile", namespace } : { kind: "ClusterProfile" };
}

/** Whoever can write a Set's status must not reach another namespace through it. */
export function picksOf(set: ClusterSet | undefined): ClusterId[] | undefined {
  if (!set?.status?.selectedClusterRefs) return undefined;
  const picks = set.status.selectedClusterRefs.flatMap((ref): ClusterId[] => {
    const { namespace, name } = ref;
    const type = clusterTypeIn(ref);
    const isInScope = set.kind === "ClusterSet" || namespace === set.metadata.namespace;
    return type && namespace && name && isInScope ? [{ type, namespace, name }] : [];
  });
  return [...new Map(picks.map((pick) => [clusterKey(pick), pick])).values()];
}
