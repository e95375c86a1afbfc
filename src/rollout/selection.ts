/** Which clusters a profile is meant for. Readiness plays no part: a cluster that is down is still selected. */
import type { Condition } from "../api/conditions.ts";
import { type ClusterId, clusterKey, profileIdOf } from "../api/identity.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { isTerminating, type KubeObject } from "../api/object.ts";
import type { Profile, ProfileSpec } from "../api/resources/profile.ts";
import { compileSelector } from "../api/selector.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { clusterIn } from "../cluster/references.ts";
import type { Sets } from "../cluster/sets.ts";
import { referencedNamespace } from "../source/scope.ts";
import { stagesOf } from "./stages.ts";

export interface ClusterSelection {
  /** The clusters in `clusterRefs` and in its sets, which count whether or not they exist. */
  readonly named: readonly ClusterId[];
  /** Where to list the clusters that its selectors match. */
  readonly queries: readonly { readonly namespace?: string; readonly labelSelector: string }[];
  readonly usesSets?: boolean;
  /** Set while it may be meant for more clusters than it includes, so that it leaves none. */
  readonly doubt?: Condition;
  includes(id: ClusterId, cluster: Cluster | undefined): boolean;
  /** Whether one of its sets could pick the cluster. */
  isStandby?(cluster: Cluster): boolean;
}

const NOTHING: ClusterSelection = { named: [], queries: [], includes: () => false };

/** Throws `InvalidSpec` rather than select fewer clusters than were meant. A profile being deleted selects none. */
export function selectionOf(
  profile: Profile,
  capiOnboardAnnotation?: string,
  sets?: Pick<Sets, "selected" | "couldPick">,
): ClusterSelection {
  if (isTerminating(profile)) return NOTHING;
  const id = profileIdOf(profile);
  const selectors = [
    compileSelector(profile.spec?.clusterSelector, "spec.clusterSelector"),
    ...(stagesOf(profile) ?? []).map(({ name, clusterSelector }) => compileSelector(clusterSelector, `stage ${name}`)),
  ].filter(({ isEmpty }) => !isEmpty);
  const refs = (profile.spec?.clusterRefs ?? []).map((ref, index) =>
    clusterIn(ref, id.namespace, `spec.clusterRefs[${index}]`),
  );
  const picks = (profile.spec?.setRefs ?? []).map((name) => ({ name, clusters: sets?.selected(id, name) }));
  const unknown = picks.find(({ clusters }) => !clusters)?.name;
  const message = `spec.setRefs: ${id.namespace ? "Set" : "ClusterSet"} ${unknown} does not exist or has not chosen yet`;
  const named = [...refs, ...picks.flatMap(({ clusters }) => clusters ?? [])];
  const namedKeys = new Set(named.map(clusterKey));

  const matches = (cluster: Cluster): boolean =>
    !cluster.terminating &&
    referencedNamespace({ profile: id }, cluster.namespace) === cluster.namespace &&
    isOnboarded(cluster, capiOnboardAnnotation) &&
    selectors.some((selector) => selector.matches(cluster.labels));

  return {
    named,
    usesSets: picks.length > 0,
    isStandby: (cluster) => picks.some(({ name }) => sets?.couldPick(id, name, cluster)),
    doubt: unknown === undefined ? undefined : { reason: "AwaitingSet", message },
    queries: selectors.map(({ query }) => ({ namespace: id.namespace, labelSelector: query })),
    includes: (clusterId, cluster) =>
      namedKeys.has(clusterKey(clusterId)) || (cluster !== undefined && matches(cluster)),
  };
}

/** For another kind that selects clusters as a ClusterProfile does. */
export function selectionBy(
  { apiVersion, metadata }: KubeObject,
  { clusterSelector, setRefs }: Pick<ProfileSpec, "clusterSelector" | "setRefs">,
  capiOnboardAnnotation?: string,
  sets?: Pick<Sets, "selected" | "couldPick">,
): ClusterSelection {
  const profile = { apiVersion, metadata: { ...metadata, annotations: undefined }, spec: { clusterSelector, setRefs } };
  return selectionOf({ ...profile, kind: "ClusterProfile" }, capiOnboardAnnotation, sets);
}

export function isOnboarded({ type, object }: Cluster, capiOnboardAnnotation: string | undefined): boolean {
  return type !== "Capi" || !capiOnboardAnnotation || hasAnnotation(object, capiOnboardAnnotation);
}

export function unionOf(selections: readonly ClusterSelection[]): ClusterSelection {
  return {
    named: selections.flatMap(({ named }) => named),
    queries: selections.flatMap(({ queries }) => queries),
    usesSets: selections.some(({ usesSets }) => usesSets),
    isStandby: (cluster) => selections.some((selection) => selection.isStandby?.(cluster)),
    doubt: selections.find(({ doubt }) => doubt)?.doubt,
    includes: (id, cluster) => selections.some((selection) => selection.includes(id, cluster)),
  };
}
