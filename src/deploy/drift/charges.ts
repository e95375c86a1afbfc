/** The objects that a summary has deployed, from sources and from Helm releases, in one form. */
import { secrets } from "../../api/builtin.ts";
import type { InventoryEntry } from "../../api/cluster-summary.ts";
import { groupVersionKindOf, type KubeObject, type ResourceType } from "../../api/object.ts";
import type { Revision, RevisionObject, WantedRelease } from "../../revision/revision.ts";
import { helmMarks, releaseNamedOn } from "../helm/objects.ts";
import { releaseEntry } from "../helm/summaries.ts";
import { entryKey, keysOf, namespaceFor } from "../inventory.ts";
import { isOurs, marks, ownerOf } from "../marks.ts";
import type { Pass } from "../pass.ts";
import { type Target, targetFor } from "../target.ts";
import type { Subject } from "./lookout.ts";

export interface Charge {
  readonly target: Target;
  readonly type: ResourceType;
  readonly entry: InventoryEntry;
  readonly object: RevisionObject;
  readonly release?: WantedRelease;
}

/** The revision's objects that the summary holds, and has not lost to another profile. */
export function listedObjects(pass: Pass, { objects }: Revision): RevisionObject[] {
  const held = heldBy(pass);
  return objects.filter((object) => keysOf(object).some((key) => held.has(key)));
}

function heldBy({ attempt }: Pass): Set<string> {
  return new Set(attempt.inventory.filter(({ pending }) => !pending).map(entryKey));
}

export function listedReleases(pass: Pass, { releases = [] }: Revision): WantedRelease[] {
  const listed = heldBy(pass);
  return releases.flatMap((release) =>
    release.action === "Install" && listed.has(entryKey(releaseEntry(release))) ? [release] : [],
  );
}

/** Undefined while the cluster does not serve the object's kind. */
export async function chargeOf(
  pass: Pass,
  object: RevisionObject,
  release?: WantedRelease,
): Promise<Charge | undefined> {
  const { feature: featureID, manifest, local } = object;
  const target = await targetFor(pass, object);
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

export function subjectFor({ target: { client }, type, entry: { namespace, name }, release }: Charge): Subject {
  const labelSelector = release ? `${helmMarks.managedBy}=Helm` : marks.reason;
  return { client, type, namespace, name, labelSelector, isWide: true };
}

export function recordsOf({ client }: Target, { namespace, name }: WantedRelease): Subject {
  return { client, type: secrets, namespace, labelSelector: "owner=helm", labels: { name }, isWide: true };
}

/** Whether the object bears all the marks by which we know and watch it. */
export function isMarked({ target, release }: Charge, live: KubeObject): boolean {
  const { labels = {}, annotations = {} } = live.metadata;
  if (!release) return isOurs(live, target.pair) && labels[marks.reason] !== undefined;
  return labels[helmMarks.managedBy] === "Helm" && annotations[helmMarks.name] === release.name;
}

/** Whether it names another owner. One that names none has only been stripped of our marks. */
export function isTaken({ target, release }: Charge, live: KubeObject): boolean {
  if (ownerOf(live)) return release !== undefined || !isOurs(live, target.pair);
  if (!release) return releaseNamedOn(live) !== undefined;
  const { [helmMarks.name]: name, [helmMarks.namespace]: namespace } = live.metadata.annotations ?? {};
  return (name ?? release.name) !== release.name || (namespace ?? release.namespace) !== release.namespace;
}
