/** The labels and annotations on a deployed object that say whose it is. Most are Sveltos's. */
import { canonicalJson, sha256 } from "../../api/digest.ts";
import { type Pair, type ProfileId, profileKey } from "../../api/identity.ts";
import { annotations as userAnnotations, OWN_PREFIX } from "../../api/labels.ts";
import {
  groupVersionKindOf,
  type KubeObject,
  type Manifest,
  type ResourceType,
  type StringMap,
} from "../../api/object.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import type { RevisionObject } from "../../revision/revision.ts";
import { asStored } from "../exclusions.ts";
import { isNamespace, namespaceFor } from "../inventory.ts";

export const FIELD_MANAGER = "application/apply-patch";

export const ownershipKeys = {
  reason: "projectsveltos.io/reason",
  ownerKind: "projectsveltos.io/owner-kind",
  ownerName: "projectsveltos.io/owner-name",
  ownerTier: "projectsveltos.io/owner-tier",
  /** Without it, Profiles of one name in two namespaces would take each other's objects for their own. */
  ownerNamespace: `${OWN_PREFIX}owner-namespace`,
  referenceKind: "projectsveltos.io/reference-kind",
  referenceNamespace: "projectsveltos.io/reference-namespace",
  referenceName: "projectsveltos.io/reference-name",
  referenceTier: "projectsveltos.io/reference-tier",
  hash: "projectsveltos.io/hash",
  cluster: "projectsveltos.io/clustersummary",
  deploymentType: "projectsveltos.io/deploymenttype",
  /** The object is older than its present owner's claim, so undoing that owner's update must not delete it. */
  previousOwner: `${OWN_PREFIX}previous-owner`,
  /** On a Namespace that did not exist until we applied it. No other is deleted unasked. */
  created: `${OWN_PREFIX}created`,
  /** Under `driftExclusions`, we applied live values in place of those that the hash stands for. */
  liveValues: `${OWN_PREFIX}live-values`,
} as const;

export interface OwnershipPatch {
  readonly metadata: Readonly<Partial<Record<"labels" | "annotations", Readonly<Record<string, string | null>>>>>;
}

/** The manifest as it is sent: in its proper namespace, and marked. */
export function withOwnership(object: RevisionObject, type: ResourceType, pair: Pair, tier = DEFAULT_TIER): Manifest {
  const { manifest, feature, source } = object;
  const namespace = namespaceFor(type, manifest);
  const placed = { ...manifest, metadata: { ...manifest.metadata, namespace } };
  const fromAnExport: readonly string[] = [
    ownershipKeys.ownerNamespace,
    ownershipKeys.previousOwner,
    ownershipKeys.created,
    ownershipKeys.liveValues,
  ];
  const written = Object.entries(manifest.metadata.annotations ?? {}).filter(([key]) => !fromAnExport.includes(key));
  const annotations = {
    ...Object.fromEntries(written),
    [ownershipKeys.ownerKind]: pair.profile.kind,
    [ownershipKeys.ownerName]: pair.profile.name,
    [ownershipKeys.ownerTier]: String(tier),
    ...(pair.profile.namespace && { [ownershipKeys.ownerNamespace]: pair.profile.namespace }),
    [ownershipKeys.referenceKind]: source.kind,
    [ownershipKeys.referenceNamespace]: source.namespace,
    [ownershipKeys.referenceName]: withoutCredentials(source.name),
    [ownershipKeys.referenceTier]: String(object.tier ?? DEFAULT_TIER),
    [ownershipKeys.hash]: `sha256:${sha256(asGoWritesIt(canonicalJson(placed)))}`,
    [ownershipKeys.cluster]: clusterAnnotation(pair),
    [ownershipKeys.deploymentType]: object.local ? "Local" : "Remote",
  };
  const labels = { ...manifest.metadata.labels, [ownershipKeys.reason]: feature };
  const sent = type.group === "" && type.kind === "Secret" ? asStored(placed) : placed;
  return { ...sent, metadata: { ...placed.metadata, labels, annotations } };
}

/** A source's name is its URL, if it has one, and whoever can read the object must not get its password or token. */
export function withoutCredentials(sourceName: string): string {
  return sourceName.replace(/^([\w+]+:\/\/)(?:[^/?#]*@)?([^?#]*).*$/s, "$1$2");
}

/** Every apply of a Namespace repeats that we created it, since leaving the annotation out would remove it. */
export function withCreatedAnnotation(manifest: Manifest, live: KubeObject | undefined): Manifest {
  if (!isNamespace(groupVersionKindOf(manifest)) || (live && !wasCreatedByUs(live))) return manifest;
  const { metadata } = manifest;
  return {
    ...manifest,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [ownershipKeys.created]: "true" } },
  };
}

export function wasCreatedByUs({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ownershipKeys.created] === "true";
}

/** `other`, with the ownership metadata that `manifest` has. */
export function withOwnershipOf(manifest: Manifest, other: Manifest): Manifest {
  const keys: readonly string[] = Object.values(ownershipKeys);
  const mixed = (field: "labels" | "annotations"): StringMap =>
    Object.fromEntries([
      ...Object.entries(other.metadata[field] ?? {}).filter(([key]) => !keys.includes(key)),
      ...Object.entries(manifest.metadata[field] ?? {}).filter(([key]) => keys.includes(key)),
    ]);
  return { ...other, metadata: { ...other.metadata, labels: mixed("labels"), annotations: mixed("annotations") } };
}

/** A merge patch that makes an object nobody's. */
export function disowning(live: KubeObject, owner: ProfileId): OwnershipPatch {
  const keys = Object.values(ownershipKeys).filter((key) => /\/(owner|reference)-/.test(key));
  const annotations = { ...removing(keys), [ownershipKeys.previousOwner]: profileKey(owner) };
  return { metadata: { ...versionOf(live), annotations } };
}

/** A merge patch that makes an object the next owner's. Its content follows with the next owner's next apply. */
export function handingOver(live: KubeObject, nextOwner: Pair, tier: number, from?: ProfileId): OwnershipPatch {
  const source = live.metadata.annotations?.[ownershipKeys.referenceName];
  const annotations = {
    ...(from && { [ownershipKeys.previousOwner]: profileKey(from) }),
    ...(source && { [ownershipKeys.referenceName]: withoutCredentials(source) }),
    [ownershipKeys.ownerKind]: nextOwner.profile.kind,
    [ownershipKeys.ownerName]: nextOwner.profile.name,
    [ownershipKeys.ownerNamespace]: nextOwner.profile.namespace ?? null,
    [ownershipKeys.ownerTier]: String(tier),
    [ownershipKeys.cluster]: clusterAnnotation(nextOwner),
  };
  return { metadata: { ...versionOf(live), annotations } };
}

/** Ties a patch to the version that was looked at. */
function versionOf({ metadata: { uid, resourceVersion } }: KubeObject): object {
  return { uid, resourceVersion };
}

function removing(keys: readonly string[]): Record<string, null> {
  return Object.fromEntries(keys.map((key) => [key, null]));
}

export function ownerOf({ metadata: { annotations = {} } }: KubeObject): ProfileId | undefined {
  const name = annotations[ownershipKeys.ownerName];
  if (!name) return undefined;
  if (annotations[ownershipKeys.ownerKind] !== "Profile") return { kind: "ClusterProfile", name };
  return { kind: "Profile", namespace: annotations[ownershipKeys.ownerNamespace], name };
}

/** The tier of the profile that owns the object. */
export function tierOf({ metadata }: KubeObject | Manifest): number {
  return Number(metadata.annotations?.[ownershipKeys.ownerTier]) || DEFAULT_TIER;
}

/** `disabled` keeps an object from ever being deleted, and `enabled` asks for the deletion of data. The first to say decides. */
export function prunePolicyOf(...objects: readonly (KubeObject | Manifest)[]): "enabled" | "disabled" | undefined {
  const values = objects.map(({ metadata }) => metadata.annotations?.[userAnnotations.prune]);
  return values.find((value) => value === "enabled" || value === "disabled");
}

/** The profile that owns the object, if that is not the given one. */
export function rivalFor(live: KubeObject, profile: ProfileId): ProfileId | undefined {
  const owner = ownerOf(live);
  const isSame =
    owner?.kind === profile.kind &&
    owner.name === profile.name &&
    (owner.namespace === undefined || owner.namespace === profile.namespace);
  return isSame ? undefined : owner;
}

/** Whether this profile put the object there by way of this cluster's registration. */
export function isOurs(live: KubeObject, pair: Pair): boolean {
  const through = live.metadata.annotations?.[ownershipKeys.cluster];
  return isOwnedByProfile(live, pair.profile) && (!through || through === clusterAnnotation(pair));
}

export function isOwnedByProfile(live: KubeObject, profile: ProfileId): boolean {
  return ownerOf(live) !== undefined && !rivalFor(live, profile);
}

export function clusterAnnotation({ cluster: { type, namespace, name } }: Pair): string {
  return `${type.toLowerCase()}-${namespace}-${name}`;
}

/** With the same hash as Sveltos gave it, an adopted object is not written to at all. */
function asGoWritesIt(json: string): string {
  return json.replace(/[<>&\u2028\u2029]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
