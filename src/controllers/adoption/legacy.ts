/** Older Sveltos releases named an object's source in labels, and its profile in an owner reference or with a namespace. */
import type { KubeObject, OwnerReference } from "../../api/object.ts";
import { ownershipKeys } from "../../apply/ownership/metadata.ts";

const LABELS = [ownershipKeys.referenceKind, ownershipKeys.referenceNamespace, ownershipKeys.referenceName];

/** The object with its ownership written as it is today. It is the same object if that needs no change. */
export function modernised(live: KubeObject): KubeObject {
  const { annotations = {}, labels = {}, ownerReferences } = live.metadata;
  const sources = LABELS.filter((key) => key in labels).map((key): [string, string] => [key, labels[key] ?? ""]);
  const hasSource = ownershipKeys.referenceName in { ...annotations, ...labels };
  const reference = hasSource ? ownerReferences?.find(isProfile) : undefined;
  const written = annotations[ownershipKeys.ownerName];
  const { kind = "ClusterProfile", name = "" } = written
    ? { kind: annotations[ownershipKeys.ownerKind], name: written }
    : (reference ?? {});
  const [first = "", second] = name.split("/");
  if (!name || (!reference && sources.length === 0 && !second)) return live;
  const metadata = {
    ...live.metadata,
    labels: Object.fromEntries(Object.entries(labels).filter(([key]) => !LABELS.some((each) => each === key))),
    annotations: {
      ...Object.fromEntries(sources),
      ...annotations,
      [ownershipKeys.ownerKind]: kind,
      [ownershipKeys.ownerName]: second ?? first,
      ...(second && { [ownershipKeys.ownerNamespace]: first }),
    },
    ownerReferences: ownerReferences?.filter((owner) => !isProfile(owner)),
  };
  return { ...live, metadata };
}

/** The merge patch that gives the object such metadata. */
export function ownershipPatch({ metadata: { resourceVersion, annotations, ownerReferences } }: KubeObject): object {
  const labels = Object.fromEntries(LABELS.map((key) => [key, null]));
  return { metadata: { resourceVersion, labels, annotations, ownerReferences } };
}

function isProfile({ apiVersion, kind }: OwnerReference): boolean {
  return apiVersion.startsWith("config.projectsveltos.io/") && (kind === "ClusterProfile" || kind === "Profile");
}
