/** How clusters, profiles and pairs of the two are identified, in objects and as keys. */
import { annotations, labels } from "./labels.ts";
import { describeObject, type KubeObject, type OwnerReference } from "./object.ts";
import type { ClusterSummary } from "./resources/cluster-summary.ts";
import type { ObjectReference } from "./resources/common.ts";
import type { Profile } from "./resources/profile.ts";

export const SVELTOS_CLUSTER_GROUP = "lib.projectsveltos.io";
export const CLUSTER_API_GROUP = "cluster.x-k8s.io";

export interface ClusterId {
  readonly type: "Sveltos" | "Capi";
  readonly namespace: string;
  readonly name: string;
}

export interface ProfileId {
  readonly kind: Profile["kind"];
  /** Only a Profile has one. */
  readonly namespace?: string;
  readonly name: string;
}

/** One profile on one cluster: what a ClusterSummary stands for. */
export interface Pair {
  readonly profile: ProfileId;
  readonly cluster: ClusterId;
}

export function clusterKey({ type, namespace, name }: ClusterId): string {
  return `${type}/${namespace}/${name}`;
}

export function parseClusterKey(key: string): ClusterId {
  const [type, namespace = "", name = ""] = key.split("/");
  return { type: type === "Capi" ? "Capi" : "Sveltos", namespace, name };
}

export function profileKey({ kind, namespace, name }: ProfileId): string {
  return `${kind}/${namespace ?? ""}/${name}`;
}

export function parseProfileKey(key: string): ProfileId {
  const [kind, namespace, name = ""] = key.split("/");
  return kind === "Profile" ? { kind, namespace, name } : { kind: "ClusterProfile", name };
}

export function pairKey({ profile, cluster }: Pair): string {
  return `${profileKey(profile)}@${clusterKey(cluster)}`;
}

export function parsePairKey(key: string): Pair {
  const [profile = "", cluster = ""] = key.split("@");
  return { profile: parseProfileKey(profile), cluster: parseClusterKey(cluster) };
}

export function profileIdOf({ kind, metadata: { namespace, name } }: Profile): ProfileId {
  return kind === "Profile" ? { kind, namespace, name } : { kind, name };
}

/**
 * Labels decide, not the name or the owner reference: names can collide, and a restored backup has no owners.
 * Undefined for a summary that no profile made.
 */
export function pairOf({ metadata, spec }: ClusterSummary): Pair | undefined {
  const { namespace = "" } = metadata;
  const clusterProfile = metadata.labels?.[labels.clusterProfileName];
  const label = clusterProfile ?? metadata.labels?.[labels.profileName];
  // A summary speaks only for a cluster beside it, or writing one would reach across namespaces.
  if (label === undefined || spec.clusterNamespace !== namespace) return undefined;
  const name = metadata.annotations?.[annotations.profile] ?? label;
  return {
    profile: clusterProfile === undefined ? { kind: "Profile", namespace, name } : { kind: "ClusterProfile", name },
    cluster: { type: spec.clusterType === "Capi" ? "Capi" : "Sveltos", namespace, name: spec.clusterName },
  };
}

function summaryIndex(keyOf: (pair: Pair) => string): (summary: ClusterSummary) => string[] {
  return (summary) => {
    const pair = pairOf(summary);
    return pair ? [keyOf(pair)] : [];
  };
}

export const summaryIndexes = {
  pair: summaryIndex(pairKey),
  profile: summaryIndex(({ profile }) => profileKey(profile)),
  cluster: summaryIndex(({ cluster }) => clusterKey(cluster)),
  /** The names of the objects that it lists in the management cluster. */
  local: ({ status }: ClusterSummary): string[] => [
    ...new Set(status?.inventory?.flatMap(({ local, name }) => (local ? [name] : []))),
  ],
};

export function ownerReferenceTo({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid };
}

export function referenceTo({ type, namespace, name }: ClusterId): ObjectReference {
  return type === "Capi"
    ? { apiVersion: `${CLUSTER_API_GROUP}/v1beta2`, kind: "Cluster", namespace, name }
    : { apiVersion: `${SVELTOS_CLUSTER_GROUP}/v1beta1`, kind: "SveltosCluster", namespace, name };
}

export function describeCluster(cluster: ClusterId): string {
  return describeObject(cluster.type === "Capi" ? "Cluster" : "SveltosCluster", cluster);
}

export function describeProfile(profile: ProfileId): string {
  return describeObject(profile.kind, profile);
}
