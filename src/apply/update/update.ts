/**
 * Makes a server-side apply change an existing object in place, where by itself it would fail or leave fields behind.
 * It does so by rewriting the record of who manages which field. The apply then makes the whole change in one write,
 * so the object is never in a state that nobody asked for.
 */
import { groupVersionKindOf, type KubeObject, type ManagedFieldsEntry } from "../../api/object.ts";
import { isInvalid } from "../../kube/errors.ts";
import { despiteRaces } from "../errors.ts";
import type { Target } from "../target.ts";
import { type FieldPath, isAppliedBy, isWithin, pathsOf, reassigned } from "./field-sets.ts";
import { findClearance, planInheritance, type Update } from "./trials.ts";
import { blamesVersion, dropsStoredVersion, migrateStorage, movedToVersion } from "./versions.ts";

/** One each for versions, stored versions and obstacles. */
const MAX_REMEDIES = 3;

/** `apply` sends the manifest, and may be called again. Of `live`, the metadata will do. */
export async function updating<R>(
  target: Target,
  update: Update,
  live: KubeObject | undefined,
  apply: () => Promise<R>,
): Promise<R> {
  if (!live) return apply();
  await inheritFields(target, update, live);
  for (let remedies = 0; ; remedies++) {
    try {
      return await apply();
    } catch (error) {
      if (remedies === MAX_REMEDIES || !(await remedy(target, update, error))) throw error;
    }
  }
}

/** The part of `updating` that comes before the apply. It writes only if there is something to take over. */
export async function inheritFields(target: Target, update: Update, live: KubeObject): Promise<void> {
  await rewriteManagers(target, update, live, async (current) => {
    const moved = await offRemovedVersion(target, update, current);
    const metadata = { ...current.metadata, managedFields: moved ?? current.metadata.managedFields };
    return (await planInheritance(target.client, update, { ...current, metadata })) ?? moved;
  });
}

/** The server forgets a manager whose version it no longer has, and with it which fields an apply should remove. */
async function offRemovedVersion(
  { discovery }: Target,
  { manifest, fieldManager }: Update,
  { metadata: { managedFields = [] } }: KubeObject,
): Promise<ManagedFieldsEntry[] | undefined> {
  const { apiVersion } = managedFields.find((entry) => isAppliedBy(entry, fieldManager)) ?? {};
  if (!apiVersion || apiVersion === manifest.apiVersion) return undefined;
  const old = groupVersionKindOf({ apiVersion, kind: manifest.kind });
  discovery.forget(old);
  if (await discovery.resolve(old)) return undefined;
  return movedToVersion(managedFields, manifest.apiVersion, (version) => version === apiVersion);
}

/** Whether anything was done that makes another try worthwhile. */
async function remedy(target: Target, update: Update, error: unknown): Promise<boolean> {
  const { type, manifest, fieldManager } = update;
  if (dropsStoredVersion(type, error)) {
    await migrateStorage(target, manifest, fieldManager);
    return true;
  }
  if (blamesVersion(error)) {
    return rewriteManagers(target, update, undefined, async ({ metadata }) =>
      movedToVersion(metadata.managedFields ?? [], manifest.apiVersion),
    );
  }
  if (!isInvalid(error)) return false;
  return rewriteManagers(target, update, undefined, async (live) => {
    const { obstacles = [] } = (await findClearance(target.client, update, live)) ?? {};
    return obstacles.length > 0 ? claiming(live, update, obstacles) : undefined;
  });
}

/** What we alone have applied, and then leave out, is removed. */
function claiming(live: KubeObject, update: Update, fields: readonly FieldPath[]): ManagedFieldsEntry[] {
  const { managedFields: entries = [] } = live.metadata;
  const isElsewhere = (path: FieldPath): boolean => !fields.some((field) => isWithin(path, field));
  const kept = new Map(entries.map((entry) => [entry, pathsOf(entry).filter(isElsewhere)]));
  return reassigned(entries, { ...update.manifest, fieldManager: update.fieldManager }, fields, kept);
}

/** Returns whether `rewrite` had a change to make. It is given `known` first, and after that the whole object. */
function rewriteManagers(
  { client, checkpoint }: Target,
  { type, manifest }: Update,
  known: KubeObject | undefined,
  rewrite: (live: KubeObject) => Promise<ManagedFieldsEntry[] | undefined>,
): Promise<boolean> {
  const unused = known ? [known] : [];
  return despiteRaces(async () => {
    const live = unused.pop() ?? (await client.find(type, manifest.metadata));
    const managedFields = live && (await rewrite(live));
    if (!managedFields) return false;
    checkpoint();
    const { resourceVersion } = live.metadata;
    await client.mergePatch(type, manifest.metadata, { metadata: { resourceVersion, managedFields } });
    return true;
  });
}
