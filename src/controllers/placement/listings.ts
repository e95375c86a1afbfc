/** What a ClusterConfiguration lists of each profile: no more than fits, and with times that change only with the object. */
import { LRUCache } from "lru-cache";
import { assignmentIn } from "../../api/desired-state.ts";
import { digestOf } from "../../api/digest.ts";
import type { ProfileId } from "../../api/identity.ts";
import { groupVersionKindOf } from "../../api/object.ts";
import type { ClusterConfiguration, ProfileEntry } from "../../api/resources/cluster-configuration.ts";
import {
  type ClusterSummary,
  type InventoryEntry,
  isRelease,
  RELEASE_TYPE,
} from "../../api/resources/cluster-summary.ts";
import { sameJson } from "../../kube/equal.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { Revision } from "../../revision/revision.ts";
import {
  configurationEntryOf,
  entryOf,
  inventoryIn,
  inventoryOf,
  withEntry,
} from "../../status/configuration-entry.ts";

/** A third of what etcd allows. Every write costs the API server time in proportion to the whole object. */
export const MAX_STATUS_BYTES = 512 * 1024;

type Inventory = readonly InventoryEntry[];

export class Listings {
  /** By the digests of two revisions, which many clusters may go through. */
  readonly #unchanged = new LRUCache<string, Promise<ReadonlySet<string>>>({ max: 32 });

  constructor(
    private readonly revisions: Pick<BlobStore<Revision>, "find">,
    private readonly inventories: Pick<BlobStore<Inventory>, "save" | "find">,
  ) {}

  /** The summary's whole entry. What has not changed since `recorded` keeps its time, and so costs no write. */
  async entryFor(summary: ClusterSummary, recorded: ProfileEntry | undefined): Promise<ProfileEntry | undefined> {
    const entry = configurationEntryOf(summary);
    const [before, after] = [recorded, entry].map((each) => assignmentIn(each?.assignment)?.revision);
    if (!entry || !recorded || !before || !after) return entry;
    const unchanged = before === after ? undefined : await this.#unchangedBetween(before, after);
    return keepingTimes(entry, recorded, (key) => unchanged?.has(key) ?? true);
  }

  /** The configuration with the entries in it, as far as they fit. The lists of the others are stored first. */
  async enter(
    configuration: ClusterConfiguration,
    entries: readonly { readonly profile: ProfileId; readonly entry?: ProfileEntry }[],
  ): Promise<ClusterConfiguration> {
    let result = configuration;
    let size = sizeOf(configuration.status);
    for (const { profile, entry } of entries) {
      const recorded = entryOf(result, profile);
      const next = entry ? fitted(entry, size - sizeOf(recorded)) : (recorded ?? {});
      if (entry && next.unlisted && next.unlisted !== recorded?.unlisted)
        await this.inventories.save(next.unlisted, objectsIn(entry));
      size += sizeOf(next) - sizeOf(recorded);
      result = { ...result, status: withEntry(result.status, profile, next) };
    }
    return result;
  }

  /** If someone has deleted a stored list, the revision still names all but what had yet to be pruned. */
  async inventoryIn(entry: ProfileEntry): Promise<Inventory> {
    if (!entry.unlisted) return inventoryIn(entry);
    const stored = await this.inventories.find(entry.unlisted);
    const revision = stored ? undefined : await this.revisions.find(assignmentIn(entry.assignment)?.revision ?? "");
    return [...inventoryIn(entry), ...(stored ?? (revision ? inventoryOf({ objects: revision.objects }) : []))];
  }

  /** Where a revision cannot be read, everything counts as changed. */
  #unchangedBetween(before: string, after: string): Promise<ReadonlySet<string>> {
    const read = (digest: string): Promise<Revision | undefined> => this.revisions.find(digest).catch(() => undefined);
    const key = `${before} ${after}`;
    const unchanged =
      this.#unchanged.get(key) ??
      Promise.all([read(before), read(after)]).then(([old, current]) => {
        const earlier = contentsOf(old);
        return new Set(
          [...contentsOf(current)].flatMap(([name, each]) => (sameJson(earlier.get(name), each) ? name : [])),
        );
      });
    this.#unchanged.set(key, unchanged);
    return unchanged;
  }
}

/** Whether `enter` would leave the profile's entry as it is. */
export function isEntered(configuration: ClusterConfiguration, profile: ProfileId, entry?: ProfileEntry): boolean {
  const recorded = entryOf(configuration, profile);
  if (!recorded || !entry) return recorded !== undefined;
  return sameJson(recorded, fitted(entry, sizeOf(configuration.status) - sizeOf(recorded)));
}

/** Releases are few, and always listed. */
function fitted(entry: ProfileEntry, sizeOfOthers: number): ProfileEntry {
  const objects = sizeOfOthers + sizeOf(entry) > MAX_STATUS_BYTES ? objectsIn(entry) : [];
  if (objects.length === 0) return entry;
  const Features = entry.Features?.map(({ featureID, charts }) => ({ featureID, charts }));
  return { ...entry, Features, unlisted: digestOf(objects) };
}

function objectsIn(entry: ProfileEntry): Inventory {
  return inventoryIn(entry).filter((each) => !isRelease(each));
}

/** A status is asked for once by each of its profiles. */
const sizes = new WeakMap<object, number>();

function sizeOf(value: object | undefined): number {
  if (!value) return 0;
  const size = sizes.get(value) ?? JSON.stringify(value).length;
  if (Object.isFrozen(value)) sizes.set(value, size);
  return size;
}

function keyOf(
  { group, kind, namespace, name }: Pick<InventoryEntry, "group" | "kind" | "namespace" | "name">,
  isLocal = false,
): string {
  return [isLocal, group, kind, namespace || "default", name].join("/");
}

function contentsOf(revision: Revision | undefined): Map<string, unknown> {
  const { objects = [], releases = [] } = revision ?? {};
  return new Map<string, unknown>([
    ...objects.map(
      ({ manifest, local }) =>
        [keyOf({ ...manifest.metadata, ...groupVersionKindOf(manifest) }, local), manifest] as const,
    ),
    ...releases.map((release) => [keyOf({ ...RELEASE_TYPE, ...release }), release] as const),
  ]);
}

type Feature = NonNullable<ProfileEntry["Features"]>[number];
type Listed = NonNullable<Feature["resources" | "charts"]>[number];

function keepingTimes(
  entry: ProfileEntry,
  recorded: ProfileEntry,
  isUnchanged: (key: string) => boolean,
): ProfileEntry {
  const nameOf = (item: Listed): string =>
    "releaseName" in item
      ? keyOf({ ...RELEASE_TYPE, namespace: item.namespace, name: item.releaseName })
      : keyOf(item, item.deploymentType === "Local");
  const listed = (recorded.Features ?? []).flatMap(({ resources = [], charts = [] }) => [...resources, ...charts]);
  const earlier = new Map(listed.map((item) => [nameOf(item), item]));
  const timed = <T extends Listed>(item: T): T => {
    const old = isUnchanged(nameOf(item)) ? earlier.get(nameOf(item)) : undefined;
    const kept = { ...item, lastAppliedTime: old?.lastAppliedTime };
    // An upgrade that failed at first changes the chart's version later than the revision.
    return kept.lastAppliedTime && sameJson(kept, old) ? kept : item;
  };
  const Features = entry.Features?.map(({ resources, charts, ...rest }) => ({
    ...rest,
    resources: resources?.map(timed),
    charts: charts?.map(timed),
  }));
  return { ...entry, Features };
}
