/**
 * From a match to a ClusterConfiguration: create it, add the owner reference, write the status. This is rule 1. Each
 * step is handed what the one before it returned, since a cache may not have seen that yet. Only a Conflict causes a read.
 */
import pRetry from "p-retry";
import { type ClusterId, clusterKey, type Pair, type ProfileId, profileKey } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { withoutOwner, withOwner } from "../../api/metadata.ts";
import { clusterLabels, configurationName, labelValue } from "../../api/names.ts";
import { keyOf, type ObjectName, type OwnerReference } from "../../api/object.ts";
import type { ClusterConfiguration, ProfileEntry } from "../../api/resources/cluster-configuration.ts";
import { Batches } from "../../kube/batches.ts";
import { type CachedClient, conflictBackoff } from "../../kube/cached-client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { clusterOf, entryOf, profileKeysOf, profileOwners, withEntry } from "../../status/configuration-entry.ts";
import { isEntered, type Listings } from "./listings.ts";

type Cache = CachedClient<ClusterConfiguration>;

/** A profile that matches the cluster. Without `entry`, the one that it has is kept. */
interface Match {
  readonly profile: ProfileId;
  readonly owner: OwnerReference;
  readonly entry?: ProfileEntry;
}

async function join(
  cache: Cache,
  listings: Listings,
  cluster: ClusterId,
  matches: readonly Match[],
): Promise<ClusterConfiguration> {
  const created = await getOrCreate(cache, cluster, matches);
  const owned = await retryOnConflict(cache, created, (current) =>
    cache.replace(current, withOwners(current, matches)),
  );
  return retryOnConflict(cache, owned, async (current) =>
    cache.replace(current, await listings.enter(current, matches), "status"),
  );
}

function retryOnConflict(
  cache: Cache,
  handed: ClusterConfiguration,
  write: (current: ClusterConfiguration) => Promise<ClusterConfiguration>,
): Promise<ClusterConfiguration> {
  return pRetry(async (attempt) => write(attempt === 1 ? handed : await cache.reread(handed)), {
    ...conflictBackoff,
    shouldRetry: ({ error }) => isConflict(error),
  });
}

async function getOrCreate(cache: Cache, cluster: ClusterId, matches: readonly Match[]): Promise<ClusterConfiguration> {
  const name = nameOf(cluster);
  const fullName = labelValue(cluster.name) === cluster.name ? undefined : { [annotations.cluster]: cluster.name };
  const ownerReferences = matches.map(({ owner }) => owner);
  const metadata = { ...name, labels: clusterLabels(cluster), annotations: fullName, ownerReferences };
  try {
    return cache.get(keyOf(name)) ?? (await cache.create({ metadata }));
  } catch (error) {
    const existing = isConflict(error) ? await cache.fetch(name) : undefined;
    if (!existing) throw error;
    return existing;
  }
}

function withOwners(configuration: ClusterConfiguration, matches: readonly Match[]): ClusterConfiguration {
  return matches.map(({ owner }) => owner).reduce(withOwner, configuration);
}

/** The ClusterConfiguration of each cluster, shared by every profile that matches it. */
export class ClusterConfigurations {
  /** The API server handles the entries of all profiles in every write, so those that arrive together share their writes. */
  readonly #writes = new Batches<Match, ClusterConfiguration>();

  constructor(
    readonly cache: Cache,
    readonly listings: Listings,
  ) {}

  entryOf({ profile, cluster }: Pair): ProfileEntry | undefined {
    const configuration = this.cache.get(keyOf(nameOf(cluster)));
    return configuration && entryOf(configuration, profile);
  }

  /** Makes the profile an owner with an entry, and returns that entry. */
  async join({ profile, cluster }: Pair, owner: OwnerReference, entry?: ProfileEntry): Promise<ProfileEntry> {
    const match = { profile, owner, entry };
    const known = this.cache.get(keyOf(nameOf(cluster)));
    const write = (matches: readonly Match[]): Promise<ClusterConfiguration> =>
      restarting(() => join(this.cache, this.listings, cluster, matches));
    const joined = known && reflects(known, match) ? known : await this.#writes.add(clusterKey(cluster), match, write);
    return entryOf(joined, profile) ?? {};
  }

  /** Removes the profile's entry and ownership. The last to leave deletes the object. */
  leave({ profile, cluster }: Pair): Promise<void> {
    const { cache } = this;
    const leave = async (attempt: number): Promise<void> => {
      let current = attempt === 1 ? cache.get(keyOf(nameOf(cluster))) : await cache.fetch(nameOf(cluster));
      if (!current || !profileKeysOf(current).includes(profileKey(profile))) return;
      if (profileOwners(withoutOwner(current, profile)).length > 0) {
        current = await cache.updateStatus(current, ({ status }) => withEntry(status, profile, undefined));
        current = await cache.update(current, (latest) => withoutOwner(latest, profile));
        if (profileOwners(current).length > 0) return;
      }
      // Only as we saw it: another profile may be joining at this moment.
      await cache.delete(current, { ifUnchanged: true });
    };
    return this.#writes.alone(clusterKey(cluster), () => restarting(leave));
  }

  has({ profile, cluster }: Pair): boolean {
    const configuration = this.cache.get(keyOf(nameOf(cluster)));
    return configuration !== undefined && profileKeysOf(configuration).includes(profileKey(profile));
  }

  /** The clusters whose configuration still mentions the profile. */
  clustersOf(profile: ProfileId): readonly ClusterId[] {
    return this.cache.byIndex("profile", profileKey(profile)).map(clusterOf);
  }
}

/** The last profile to leave can delete the object between any two steps, which then start again. */
function restarting<R>(steps: (attempt: number) => Promise<R>): Promise<R> {
  const shouldRetry = ({ error }: { error: Error }): boolean => isNotFound(error) || isConflict(error);
  return pRetry(steps, { retries: 4, minTimeout: 5, randomize: true, shouldRetry });
}

function reflects(configuration: ClusterConfiguration, { profile, owner, entry }: Match): boolean {
  const isOwner = configuration.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid) ?? false;
  return isOwner && isEntered(configuration, profile, entry);
}

function nameOf(cluster: ClusterId): ObjectName {
  return { namespace: cluster.namespace, name: configurationName(cluster) };
}
