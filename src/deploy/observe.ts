/** Finds out what a cluster has in the place of each object of a revision. It writes nothing. */
import pLimit from "p-limit";
import type { Failure } from "../api/failure.ts";
import { describeObject, groupVersionKindOf, type KubeObject, type ResourceType } from "../api/object.ts";
import type { DriftExclusion } from "../api/spec/patches.ts";
import type { RevisionObject } from "../revision/revision.ts";
import { excludedPaths } from "./exclusions.ts";
import { isDefinition, namespaceFor } from "./inventory.ts";
import { mayHold } from "./neighbours.ts";
import type { Ownership } from "./ownership.ts";
import { typeDefinedIn } from "./provisions.ts";
import { refusalOf, withLocalHint } from "./refusal.ts";
import { type Target, targetFor } from "./target.ts";

export interface LiveObject {
  readonly object: RevisionObject;
  readonly type: ResourceType;
  readonly live: KubeObject | undefined;
  /** Its type is not served yet, and an earlier object of the revision defines it. */
  readonly awaitsDefinition: boolean;
  /** The paths that keep their live values. With any, `live` is the whole object and not just its metadata. */
  readonly excluded?: readonly string[];
  /** Who has it. By default it is absent or ours. */
  readonly ownership?: Ownership;
}

export type Observation = LiveObject | { readonly object: RevisionObject; readonly failure: Failure };

const PARALLEL_READS = 8;

export async function observe(
  target: Target,
  objects: readonly RevisionObject[],
  exclusions: readonly DriftExclusion[] = [],
): Promise<Observation[]> {
  const definitions = objects.filter(({ manifest }) => isDefinition(groupVersionKindOf(manifest)));
  const limit = pLimit(PARALLEL_READS);
  try {
    return await limit.map(objects, (object) => observeOne(target, object, definitions, exclusions));
  } finally {
    limit.clearQueue();
  }
}

export function subjectOf({ manifest, location }: RevisionObject): string {
  return `${describeObject(manifest.kind, manifest.metadata)} (${location})`;
}

export function unknownKind(object: RevisionObject): Failure {
  const { apiVersion, kind } = object.manifest;
  const message = `${subjectOf(object)}: the cluster does not serve ${kind} in ${apiVersion}; check the spelling or install its CRD`;
  return { reason: "UnknownKind", message };
}

async function observeOne(
  target: Target,
  object: RevisionObject,
  definitions: readonly RevisionObject[],
  exclusions: readonly DriftExclusion[],
): Promise<Observation> {
  const { manifest, local } = object;
  const gvk = groupVersionKindOf(manifest);
  const { client, discovery } = await targetFor({ target }, object);
  try {
    const served = await discovery.resolve(gvk);
    const nearby = definitions.flatMap((each) => (each.local === local ? [each.manifest] : []));
    const type = served ?? typeDefinedIn(nearby, gvk);
    if (!type) return { object, failure: unknownKind(object) };
    const namespace = namespaceFor(type, manifest);
    if (!mayHold(target.pair, { local, namespace })) return { object, failure: outOfBounds(object, target) };
    const metadata = { ...manifest.metadata, namespace };
    const excluded = excludedPaths(exclusions, { ...manifest, metadata });
    // The revision may only be adding a version, in which case the object can exist under another.
    const readable = served ?? (await discovery.resolveAnyVersion(gvk));
    const live = readable && (await client.find(readable, metadata, { metadataOnly: excluded.length === 0 }));
    return { object, type, live, awaitsDefinition: !served, excluded };
  } catch (error) {
    return { object, failure: withLocalHint(refusalOf(error, "ApplyFailed", subjectOf(object)), error, object) };
  }
}

function outOfBounds(object: RevisionObject, { pair }: Target): Failure {
  const rule = `a Profile's Local objects must be namespaced, and name its own namespace "${pair.profile.namespace}"`;
  return { reason: "InvalidSpec", message: `${subjectOf(object)}: ${rule}` };
}
