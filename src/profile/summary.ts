/** What a ClusterSummary looks like, given its profile. Every function is pure. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { ownerReferenceTo, type Pair } from "../api/identity.ts";
import { annotations, finalizers, labels, OWN_PREFIX } from "../api/labels.ts";
import { withFinalizer, withMetadata, withOwner } from "../api/metadata.ts";
import { clusterLabels, labelValue, profileLabels } from "../api/names.ts";
import type { Draft, StringMap } from "../api/object.ts";
import type { Profile } from "../api/profile.ts";
import { type DesiredState, desiredAnnotations } from "../api/stamp.ts";
import type { ContentSpec } from "../revision/rollout.ts";

/**
 * Keys by which a tool recognises what it applied. On a summary they would make Argo CD, Flux, Helm or kubectl
 * take it for an object that has left Git, and delete it.
 */
const TRACKING = [
  /^([^/]+\.)?argoproj\.io\//,
  /^([^/]+\.)?fluxcd\.io\//,
  /^(meta\.helm\.sh|applyset\.kubernetes\.io|config\.k8s\.io|kubectl\.kubernetes\.io)\//,
  /^app\.kubernetes\.io\/(instance|managed-by)$/,
];

const TENANT: readonly string[] = [labels.serviceAccountName, labels.serviceAccountNamespace];
const RESERVED: readonly string[] = [labels.clusterProfileName, labels.profileName, annotations.profilePaused];

function inheritable(entries: StringMap = {}): StringMap {
  const isInheritable = (key: string): boolean =>
    key === annotations.prune ||
    (!key.startsWith(OWN_PREFIX) && !RESERVED.includes(key) && !TRACKING.some((pattern) => pattern.test(key)));
  return Object.fromEntries(Object.entries(entries).filter(([key]) => isInheritable(key)));
}

/** Annotations that were put on the summary itself stay. Those that came from the profile follow it. */
function annotationsFor(profile: Profile, own: StringMap = {}): StringMap | undefined {
  const before = [annotations.inherited, ...(own[annotations.inherited]?.split(",") ?? [])];
  const inherited = inheritable(profile.metadata.annotations);
  const keys = Object.keys(inherited).sort();
  const { name } = profile.metadata;
  const all = {
    ...Object.fromEntries(Object.entries(own).filter(([key]) => !before.includes(key))),
    ...inherited,
    ...(keys.length > 0 && { [annotations.inherited]: keys.join(",") }),
    ...(labelValue(name) !== name && { [annotations.profile]: name }),
  };
  return Object.keys(all).length > 0 ? all : undefined;
}

export interface Birth {
  readonly spec: ContentSpec | undefined;
  readonly desired?: DesiredState;
  /** Whether its cluster was registered before. */
  readonly hasReturned?: boolean;
}

/** Complete from the start, finalizer and all, so that a new cluster costs one write here. */
export function draftSummary(
  profile: Profile,
  pair: Pair,
  name: string,
  { spec, desired, hasReturned }: Birth,
): Draft<ClusterSummary> {
  const { cluster } = pair;
  return {
    metadata: {
      name,
      namespace: cluster.namespace,
      labels: { ...inheritable(profile.metadata.labels), ...profileLabels(pair.profile), ...clusterLabels(cluster) },
      annotations: annotationsFor(profile, {
        ...(desired && desiredAnnotations(desired)),
        ...(hasReturned && { [annotations.returned]: "true" }),
      }),
      ownerReferences: [ownerReferenceTo(profile)],
      finalizers: [finalizers.ClusterSummary],
    },
    spec: {
      clusterNamespace: cluster.namespace,
      clusterName: cluster.name,
      clusterType: cluster.type,
      clusterProfileSpec: { ...spec, stopMatchingBehavior: profile.spec?.stopMatchingBehavior },
    },
  };
}

/** Passes on what needs no rollout: ownership, annotations, the tenant and `stopMatchingBehavior`. */
export function following(summary: ClusterSummary, profile: Profile): ClusterSummary {
  const owned = withFinalizer(withOwner(summary, ownerReferenceTo(profile)), finalizers.ClusterSummary);
  const tenant = Object.entries(profile.metadata.labels ?? {}).filter(([key]) => TENANT.includes(key));
  const others = Object.entries(summary.metadata.labels ?? {}).filter(([key]) => !TENANT.includes(key));
  const annotated = withMetadata(owned, {
    labels: Object.fromEntries([...others, ...tenant]),
    annotations: annotationsFor(profile, summary.metadata.annotations),
  });
  const stopMatchingBehavior = profile.spec?.stopMatchingBehavior ?? "WithdrawPolicies";
  const clusterProfileSpec = { ...summary.spec.clusterProfileSpec, stopMatchingBehavior };
  return { ...annotated, spec: { ...summary.spec, clusterProfileSpec } };
}

export function withContent(summary: ClusterSummary, content: ContentSpec): ClusterSummary {
  const stopMatchingBehavior = summary.spec.clusterProfileSpec?.stopMatchingBehavior;
  return { ...summary, spec: { ...summary.spec, clusterProfileSpec: { ...content, stopMatchingBehavior } } };
}
