/** The list of what a summary may have put in its cluster. It errs on the side of listing too much. */
import {
  describeObject,
  groupVersionKindOf,
  type KubeObject,
  type Manifest,
  type ObjectName,
  type ResourceType,
} from "../api/object.ts";
import { type FeatureID, type InventoryEntry, isRelease } from "../api/resources/cluster-summary.ts";
import type { Revision, RevisionObject } from "../revision/revision.ts";

export type Inventory = readonly InventoryEntry[];

/** The version is left out: it is a way of looking at an object, not part of its name. */
export function entryKey({ group, kind, namespace = "", name, local }: Omit<InventoryEntry, "featureID">): string {
  return `${local ? "local:" : ""}${group}/${kind}/${namespace}/${name}`;
}

/** Where an object of a source goes. */
export function namespaceFor({ namespaced }: ResourceType, { metadata }: Manifest): string | undefined {
  return namespaced ? metadata.namespace || "default" : undefined;
}

export function describeEntry(entry: Omit<InventoryEntry, "featureID">): string {
  return describeObject(entry.kind, entry) + (entry.local ? " in the management cluster" : "");
}

export function without(inventory: Inventory, others: Inventory): InventoryEntry[] {
  const keys = new Set(others.map(entryKey));
  return inventory.filter((entry) => !keys.has(entryKey(entry)));
}

/** Where both list an object, `newer` has the say. */
export function union(older: Inventory, newer: Inventory): InventoryEntry[] {
  return [...new Map([...without(older, newer), ...newer].map((entry) => [entryKey(entry), entry])).values()];
}

/** The entries that stand for these objects. */
export function entriesOf(inventory: Inventory, objects: readonly Placed[]): InventoryEntry[] {
  const keys = new Set(objects.flatMap(keysOf));
  return inventory.filter((entry) => keys.has(entryKey(entry)));
}

const indexes = new WeakMap<Revision, ReadonlyMap<string, RevisionObject>>();

/** An entry without a namespace is of a kind that has none. */
export function objectFor(revision: Revision, entry: InventoryEntry): RevisionObject | undefined {
  const index =
    indexes.get(revision) ??
    new Map(revision.objects.flatMap((object) => keysOf(object).map((key) => [key, object] as const)));
  indexes.set(revision, index);
  return index.get(entryKey(entry));
}

interface Placed {
  readonly manifest: Manifest;
  readonly local?: boolean;
}

/** Its key if its kind has no namespace, and if it has one. */
export function keysOf({ manifest, local }: Placed): string[] {
  const { namespace, name } = manifest.metadata;
  const entry = { ...groupVersionKindOf(manifest), name, local };
  return [entryKey(entry), entryKey({ ...entry, namespace: namespace || "default" })];
}

export function isDefinition({ group, kind }: Pick<InventoryEntry, "group" | "kind">): boolean {
  return group === "apiextensions.k8s.io" && kind === "CustomResourceDefinition";
}

/** Kubernetes keeps these names for its own projects, a few of which are CRDs. */
export function isBuiltInGroup(group: string): boolean {
  return !group.includes(".") || group.endsWith(".k8s.io");
}

/** Deleting one of these deletes other objects with it. */
export function isContainer(entry: Pick<InventoryEntry, "group" | "kind">): boolean {
  return isDefinition(entry) || isNamespace(entry);
}

export function isNamespace({ group, kind }: Pick<InventoryEntry, "group" | "kind">): boolean {
  return group === "" && kind === "Namespace";
}

export function isVolume({ group, kind }: Pick<InventoryEntry, "group" | "kind">): boolean {
  return group === "" && (kind === "PersistentVolumeClaim" || kind === "PersistentVolume");
}

/**
 * The order of removal. Instances of our own CRDs go first, while the operator that finalizes them still runs.
 * Releases follow, while their hooks still find what they need, and containers come last.
 */
export const REMOVAL_STAGES = ["instances", "releases", "objects", "containers"] as const;

export function removedIn<T extends InventoryEntry>(
  stage: (typeof REMOVAL_STAGES)[number],
  entries: readonly T[],
): T[] {
  // A CRD's name gives away its group but not its kind.
  const ownGroups = new Set(entries.filter(isDefinition).map(({ name }) => name.slice(name.indexOf(".") + 1)));
  const hasReleases = entries.some(isRelease);
  const stageOf = (entry: InventoryEntry): typeof stage => {
    if (isRelease(entry)) return "releases";
    if (isContainer(entry)) return "containers";
    // Which CRDs a chart brought is not on record, so any custom kind might be one of them.
    return (hasReleases && !isBuiltInGroup(entry.group)) || ownGroups.has(entry.group) ? "instances" : "objects";
  };
  return entries.filter((entry) => stageOf(entry) === stage).reverse();
}

export function entryFor(featureID: FeatureID, { apiVersion, kind, metadata }: KubeObject | Manifest): InventoryEntry {
  return { featureID, ...groupVersionKindOf({ apiVersion, kind }), namespace: metadata.namespace, name: metadata.name };
}

export function pendingIn(inventory: Inventory = []): InventoryEntry[] {
  return inventory.filter(({ pending }) => pending);
}

/** With `release`, it is an object that Helm would delete for that release. */
export type RemovalCandidate = InventoryEntry & { readonly release?: Required<ObjectName> };
