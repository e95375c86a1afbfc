import pRetry from "p-retry";
import type { Logger } from "pino";
import { type ClusterId, clusterKey, type Pair, type ProfileId, profileKey } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { withoutOwner, withOwner } from "../../api/metadata.ts";
import { clusterLabels, configurationName, labelValue } from "../../api/names.ts";
import { keyOf, type ObjectName, type OwnerReference } from "../../api/object.ts";
import {
  type ClusterConfiguration,
  clusterConfigurations,
  type ProfileEntry,
} from "../../api/resources/cluster-configuration.ts";
import { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { KeyedMutex } from "../../kube/keyed-mutex.ts";
import { clusterOf, entryOf, profileKeysOf, profileOwners, withEntry } from "../../status/configuration-entry.ts";

const RESTARTS = { retries: 4, minTimeout: 5, randomize: true };

interface Join {
  readonly profile: ProfileId;
  readonly owner: OwnerReference;
  readonly entry: ProfileEntry | undefined;
}

interface Party {
  readonly joins: Join[];
  readonly result: Promise<ClusterConfiguration>;
}

/**
 * The ClusterConfiguration of each cluster, shared by every profile that matches it.
 *
 * This is rule 1: each step is handed what the step before it returned. None waits for the watch or reads the
 * object back, except after a 409.
 */
export class Configurations {
  readonly cachedClient: CachedClient<ClusterConfiguration>;
  /** Whole chains take turns, so that profiles in this process never collide halfway. */
  readonly #mutex = new KeyedMutex();
  /** By cluster: the joins whose turn has not come yet. */
  readonly #waiting = new Map<string, Party>();

  constructor(client: KubeClient, log: Logger) {
    this.cachedClient = new CachedClient(client, clusterConfigurations, { log, indexes: { profile: profileKeysOf } });
  }

  /** The clusters whose configuration still mentions the profile. */
  clustersOf(profile: ProfileId): readonly ClusterId[] {
    return this.cachedClient.byIndex("profile", profileKey(profile)).map(clusterOf);
  }

  has({ profile, cluster }: Pair): boolean {
    const configuration = this.cachedClient.get(keyOf(nameOf(cluster)));
    return configuration !== undefined && profileKeysOf(configuration).includes(profileKey(profile));
  }

  /** Makes the profile an owner with an entry, and returns that entry. Without `entry`, an existing one is kept. */
  async join({ profile, cluster }: Pair, owner: OwnerReference, entry?: ProfileEntry): Promise<ProfileEntry> {
    const join = { profile, owner, entry };
    const known = this.cachedClient.get(keyOf(nameOf(cluster)));
    const joined = known && reflects(known, join) ? known : await this.#joinInCompany(cluster, join);
    return entryOf(joined, profile) ?? {};
  }

  /** Removes the profile's entry and ownership. The last to leave deletes the object. */
  leave({ profile, cluster }: Pair): Promise<void> {
    const chain = async (attempt: number): Promise<void> => {
      const name = nameOf(cluster);
      let configuration = attempt === 1 ? this.cachedClient.get(keyOf(name)) : await this.cachedClient.fetch(name);
      if (!configuration || !profileKeysOf(configuration).includes(profileKey(profile))) return;
      if (profileOwners(withoutOwner(configuration, profile)).length > 0) {
        configuration = await this.cachedClient.updateStatus(configuration, ({ status }) =>
          withEntry(status, profile, undefined),
        );
        configuration = await this.cachedClient.update(configuration, (current) => withoutOwner(current, profile));
        if (profileOwners(configuration).length > 0) return;
      }
      // Only as we saw it: another profile may be joining at this moment.
      await this.cachedClient.delete(configuration, { ifUnchanged: true });
    };
    return this.#inTurn(cluster, chain);
  }

  /** Every write carries the entries of all profiles, so those that wait for the same turn share one chain. */
  async #joinInCompany(cluster: ClusterId, join: Join): Promise<ClusterConfiguration> {
    const party = this.#waiting.get(clusterKey(cluster)) ?? this.#openParty(cluster);
    party.joins.push(join);
    try {
      return await party.result;
    } catch (error) {
      if (party.joins.length === 1) throw error;
      // One profile's entry may be what the server refused, and that must not fail the others.
      return this.#inTurn(cluster, () => this.#chain(cluster, [join]));
    }
  }

  #openParty(cluster: ClusterId): Party {
    const key = clusterKey(cluster);
    const joins: Join[] = [];
    const result = this.#inTurn(cluster, (attempt) => {
      if (attempt === 1) this.#waiting.delete(key);
      return this.#chain(cluster, joins);
    });
    const party = { joins, result };
    this.#waiting.set(key, party);
    return party;
  }

  async #chain(cluster: ClusterId, joins: readonly Join[]): Promise<ClusterConfiguration> {
    const owners = joins.map(({ owner }) => owner);
    const existing = this.cachedClient.get(keyOf(nameOf(cluster))) ?? (await this.#create(cluster, owners));
    const owned = await this.cachedClient.update(existing, (current) => owners.reduce(withOwner, current));
    return this.cachedClient.updateStatus(owned, (current) =>
      joins.reduce(
        (status, { profile, entry }) => withEntry(status, profile, entry ?? entryOf(current, profile) ?? {}),
        current.status,
      ),
    );
  }

  /** The last leaver can delete the object between any two steps, and then a chain starts again. */
  #inTurn<R>(cluster: ClusterId, chain: (attempt: number) => Promise<R>): Promise<R> {
    return this.#mutex.take(clusterKey(cluster), () =>
      pRetry(chain, { ...RESTARTS, shouldRetry: ({ error }) => isLostRace(error) }),
    );
  }

  async #create(cluster: ClusterId, ownerReferences: readonly OwnerReference[]): Promise<ClusterConfiguration> {
    const name = nameOf(cluster);
    const fullName = labelValue(cluster.name) === cluster.name ? undefined : { [annotations.cluster]: cluster.name };
    try {
      const metadata = { ...name, labels: clusterLabels(cluster), annotations: fullName, ownerReferences };
      return await this.cachedClient.create({ metadata });
    } catch (error) {
      const existing = isConflict(error) ? await this.cachedClient.fetch(name) : undefined;
      if (!existing) throw error;
      return existing;
    }
  }
}

function reflects(configuration: ClusterConfiguration, { profile, owner, entry }: Join): boolean {
  const recorded = entryOf(configuration, profile);
  const isOwner = configuration.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid) ?? false;
  return isOwner && recorded !== undefined && sameJson(recorded, entry ?? recorded);
}

function nameOf(cluster: ClusterId): ObjectName {
  return { namespace: cluster.namespace, name: configurationName(cluster) };
}

function isLostRace(error: unknown): boolean {
  return isNotFound(error) || isConflict(error);
}
