/** The profiles and copies that a trigger has for one cluster, and how they are written. Nobody else's is ever touched. */
import { causeKey, causeLabels, causeOf } from "../../api/cause.ts";
import { ReconcileError } from "../../api/failure.ts";
import type { ClusterId } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { labelValue } from "../../api/names.ts";
import { describeObject, type Draft, type DraftMeta, isTerminating, keyOf, type KubeObject } from "../../api/object.ts";
import type { ConfigMap } from "../../api/resources/builtin.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isConflict } from "../../kube/errors.ts";
import { type Event, eventKeyOf, keysFor } from "./events.ts";
import { type Copy, copyBody, type CopyKind, type Generated, type Names } from "./generate.ts";

export interface Stores {
  readonly clusterProfiles: CachedClient<Profile>;
  readonly copies: Readonly<Record<CopyKind, CachedClient<ConfigMap>>>;
}

/** Finds what was made for an event among all that a trigger has for its cluster. */
export class Existing {
  readonly #byEvent = new Map<string, KubeObject[]>();

  constructor(readonly objects: readonly KubeObject[]) {
    for (const object of objects) {
      const key = eventKeyOf(causeOf(object) ?? {});
      if (!this.#byEvent.get(key)?.push(object)) this.#byEvent.set(key, [object]);
    }
  }

  static in({ clusterProfiles, copies }: Stores, trigger: string, cluster: ClusterId): Existing {
    return new Existing(
      [clusterProfiles, copies.ConfigMap, copies.Secret].flatMap((cache): KubeObject[] =>
        cache.byIndex("cause", causeKey(trigger, cluster)),
      ),
    );
  }

  of(event: Event): KubeObject[] {
    return keysFor(event).flatMap((key) => this.#byEvent.get(key) ?? []);
  }

  namesFor(event: Event): Names {
    const own = this.of(event).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    return {
      profile: own.find(({ kind }) => kind === "ClusterProfile")?.metadata.name,
      copyOf: (copyKind, { namespace, name }) =>
        own.find(({ kind, metadata: { labels = {} } }) => {
          const isOfIt =
            labels[causeLabels.originalNamespace] === namespace &&
            labels[causeLabels.originalName] === labelValue(name);
          return kind === copyKind && isOfIt && !labels[causeLabels.generated];
        })?.metadata.name,
    };
  }
}

/** What others have put on it, such as a pause or an approval, stays. */
export function profileWith(current: Profile, { metadata, spec }: Generated): Profile {
  const { labels, annotations: notes } = metadata;
  return {
    ...current,
    metadata: { ...current.metadata, labels, annotations: { ...current.metadata.annotations, ...notes } },
    spec,
  };
}

/** Returns whether it changed anything that was there. Throws `OwnershipConflict` where a name is taken. */
export async function write({ clusterProfiles, copies }: Stores, generated: Generated, event: Event): Promise<boolean> {
  const { metadata, spec } = generated;
  const found = clusterProfiles.get(metadata.name);
  if (found && !isFor(found, event)) throw taken(found);
  let isChanged = false;
  for (const copy of generated.copies) isChanged = (await writeCopy(copies[copy.kind], copy, event)) || isChanged;
  if (!found) await create(clusterProfiles, { metadata, spec }, event);
  const written =
    found &&
    (await clusterProfiles.update(found, (current) =>
      isFor(current, event) ? profileWith(current, generated) : undefined,
    ));
  return isChanged || written?.metadata.generation !== found?.metadata.generation;
}

async function writeCopy(cache: CachedClient<ConfigMap>, copy: Copy, event: Event): Promise<boolean> {
  const found = cache.get(keyOf(copy.metadata));
  if (!found) {
    await create(cache, copyBody(copy), event);
    return false;
  }
  if (!isFor(found, event)) {
    // Several events of a trigger may well generate one and the same thing.
    if (causeOf(found)?.trigger === event.cause.trigger && sameJson(found.data, copyBody(copy, found).data))
      return false;
    throw taken(found);
  }
  const written = await cache.update(found, (current) => {
    const { metadata, data } = copyBody(copy, current);
    return { ...current, metadata: { ...current.metadata, ...metadata }, data };
  });
  return !sameJson(written.data, found.data);
}

async function create<T extends KubeObject>(
  cache: CachedClient<T>,
  draft: Draft<T> & { readonly metadata: DraftMeta },
  event: Event,
): Promise<void> {
  await cache.create(draft).catch(async (error: unknown) => {
    const rival = isConflict(error) ? await cache.fetch(draft.metadata) : undefined;
    throw rival && causeOf(rival)?.trigger !== event.cause.trigger ? taken(rival) : error;
  });
}

function isFor(object: KubeObject, event: Event): boolean {
  const cause = causeOf(object);
  if (!cause || causeKey(cause.trigger, cause.cluster) !== causeKey(event.cause.trigger, event.cause.cluster))
    return false;
  // Sveltos does not record which event a generator's output is for.
  const isUnassigned =
    object.metadata.labels?.[causeLabels.generated] && !object.metadata.annotations?.[annotations.cause];
  return Boolean(isUnassigned) || keysFor(event).includes(eventKeyOf(cause));
}

function taken({ kind, metadata }: KubeObject): ReconcileError {
  return new ReconcileError(
    "OwnershipConflict",
    `${describeObject(kind, metadata)} exists, and was not made for this event; choose another name`,
  );
}

/** Deletes all of these but those that are wanted. A copy stays until no profile that is on its way out could need it. */
export async function removeOthers(
  { clusterProfiles, copies }: Stores,
  objects: readonly KubeObject[],
  isWanted: (object: KubeObject) => boolean,
): Promise<void> {
  const unwanted = objects.filter((object) => !isWanted(object));
  const leaving = new Set<string>();
  for (const object of unwanted) {
    const profile = object.kind === "ClusterProfile" ? (object as Profile) : undefined;
    if (profile && (isTerminating(profile) || (await clusterProfiles.delete(profile, { ifUnchanged: true }))))
      leaving.add(eventKeyOf(causeOf(profile) ?? {}));
  }
  for (const object of unwanted) {
    const key = eventKeyOf(causeOf(object) ?? {});
    const isNeeded = leaving.has(key) || (key === "" && leaving.size > 0);
    if (object.kind !== "ClusterProfile" && !isNeeded)
      await copies[object.kind as CopyKind].delete(object, { ifUnchanged: true });
  }
}
