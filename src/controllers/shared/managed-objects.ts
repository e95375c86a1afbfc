/** The objects that a summary has deployed, from sources and from Helm releases, in one form. */
import { groupVersionKindOf, type KubeObject, type ResourceType } from "../../api/object.ts";
import { secrets } from "../../api/resources/builtin.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import type { ApplyContext } from "../../apply/context.ts";
import { helmKeys, releaseNamedOn } from "../../apply/helm/objects.ts";
import { releaseEntry } from "../../apply/helm/summaries.ts";
import { entryKey, keysOf, namespaceFor } from "../../apply/inventory.ts";
import { isOurs, ownerOf, ownershipKeys } from "../../apply/ownership/metadata.ts";
import { type Target, targetFor } from "../../apply/target.ts";
import type { Revision, RevisionObject, WantedRelease } from "../../revision/revision.ts";
import type { WatchTarget } from "./watch-set.ts";

export interface ManagedObject {
  readonly target: Target;
  readonly type: ResourceType;
  readonly entry: InventoryEntry;
  readonly object: RevisionObject;
  readonly release?: WantedRelease;
}

/** The revision's objects that the summary holds, and has not lost to another profile. */
export function listedObjects(context: ApplyContext, { objects }: Revision): RevisionObject[] {
  const held = heldBy(context);
  return objects.filter((object) => keysOf(object).some((key) => held.has(key)));
}

function heldBy({ attempt }: ApplyContext): Set<string> {
  return new Set(attempt.inventory.filter(({ pending }) => !pending).map(entryKey));
}

export function listedReleases(context: ApplyContext, { releases = [] }: Revision): WantedRelease[] {
  const listed = heldBy(context);
  return releases.flatMap((release) =>
    release.action === "Install" && listed.has(entryKey(releaseEntry(release))) ? [release] : [],
  );
}

/** Undefined while the cluster does not serve the object's kind. */
export async function managedObjectOf(
  context: ApplyContext,
  object: RevisionObject,
  release?: WantedRelease,
): Promise<ManagedObject | undefined> {
  const { feature: featureID, manifest, local } = object;
  const target = await targetFor(context, object);
  const gvk = groupVersionKindOf(manifest);
  const type = await target.discovery.resolve(gvk);
  if (!type) return undefined;
  const namespace = namespaceFor(type, manifest);
  return {
    target,
    type,
    object,
    release,
    entry: { featureID, ...gvk, namespace, name: manifest.metadata.name, local },
  };
}

export function watchTargetOf({
  target: { client },
  type,
  entry: { namespace, name },
  release,
}: ManagedObject): WatchTarget {
  const labelSelector = release ? `${helmKeys.managedBy}=Helm` : ownershipKeys.reason;
  return { client, type, namespace, name, labelSelector, isWide: true };
}

export function recordsOf({ client }: Target, { namespace, name }: WantedRelease): WatchTarget {
  return { client, type: secrets, namespace, labelSelector: "owner=helm", labels: { name }, isWide: true };
}

/** Whether the object bears all the ownership metadata by which we know and watch it. */
export function hasOwnership({ target, release }: ManagedObject, live: KubeObject): boolean {
  const { labels = {}, annotations = {} } = live.metadata;
  if (!release) return isOurs(live, target.pair) && labels[ownershipKeys.reason] !== undefined;
  return labels[helmKeys.managedBy] === "Helm" && annotations[helmKeys.name] === release.name;
}

/** Whether it names another owner. One that names none has only been stripped of our ownership metadata. */
export function isTaken({ target, release }: ManagedObject, live: KubeObject): boolean {
  if (ownerOf(live)) return release !== undefined || !isOurs(live, target.pair);
  if (!release) return releaseNamedOn(live) !== undefined;
  const { [helmKeys.name]: name, [helmKeys.namespace]: namespace } = live.metadata.annotations ?? {};
  return (name ?? release.name) !== release.name || (namespace ?? release.namespace) !== release.namespace;
}
