/** Which shard a cluster's summaries belong to. Replicas of different versions must agree, so none of this may change. */
import { sha256 } from "./digest.ts";
import { type ClusterId, clusterKey } from "./identity.ts";
import { annotations, labels } from "./labels.ts";
import type { StringMap } from "./object.ts";
import type { ClusterSummary } from "./resources/cluster-summary.ts";

/** The shards of clusters that have no key. */
export const HASHED_SHARDS: readonly string[] = Array.from({ length: 32 }, (_, index) => String(index));

/** A key may be any text, and a shard must fit in a label and in a Lease's name. */
export function shardOfKey(key: string): string {
  return `key-${sha256(key).slice(0, 16)}`;
}

export function shardOf(cluster: ClusterId, clusterAnnotations: StringMap = {}): string {
  const key = clusterAnnotations[annotations.shardKey];
  if (key) return shardOfKey(key);
  return String(Number.parseInt(sha256(clusterKey(cluster)).slice(0, 8), 16) % HASHED_SHARDS.length);
}

export function shardOn({ metadata }: Pick<ClusterSummary, "metadata">): string | undefined {
  return metadata.labels?.[labels.shard];
}

/** Whether it has or wants objects in the management cluster, which every shard writes to. */
export function usesLocal({ spec: { clusterProfileSpec: spec = {} }, status }: ClusterSummary): boolean {
  const refs = [...(spec.policyRefs ?? []), ...(spec.kustomizationRefs ?? [])];
  return refs.some((ref) => ref.deploymentType === "Local") || (status?.inventory ?? []).some(({ local }) => local);
}
