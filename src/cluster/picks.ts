/** Which clusters a set matches, and which of them it picks. */
import { isFailure } from "../api/conditions.ts";
import { ReconcileError } from "../api/failure.ts";
import { clusterKey } from "../api/identity.ts";
import { hasAnnotation } from "../api/metadata.ts";
import type { ClusterSet } from "../api/resources/cluster-set.ts";
import { compileSelector } from "../api/selector.ts";
import type { Cluster } from "./cluster.ts";
import { clusterIn } from "./references.ts";

export type SetCandidate = Pick<Cluster, "key" | "obstacle">;

/** Throws `InvalidSpec` rather than match fewer clusters than were meant. */
export function matcherOf(
  { metadata, spec }: ClusterSet,
  capiOnboardAnnotation?: string,
): (cluster: Cluster) => boolean {
  if ((spec?.maxReplicas ?? 0) < 0) throw new ReconcileError("InvalidSpec", "spec.maxReplicas must not be negative");
  const home = metadata.namespace;
  const selector = compileSelector(spec?.clusterSelector, "spec.clusterSelector");
  const named = new Set(spec?.clusterRefs?.map((ref, i) => clusterKey(clusterIn(ref, home, `spec.clusterRefs[${i}]`))));
  const isSelected = (cluster: Cluster): boolean =>
    !selector.isEmpty &&
    (home === undefined || cluster.namespace === home) &&
    (cluster.type !== "Capi" || !capiOnboardAnnotation || hasAnnotation(cluster.object, capiOnboardAnnotation)) &&
    selector.matches(cluster.labels);
  return (cluster) => !cluster.terminating && (named.has(cluster.key) || isSelected(cluster));
}

/**
 * In order of preference: earlier picks that are not down, ready clusters by key, and earlier picks that are down.
 * The last keep their content when there is nowhere to move it. The result is oldest pick first.
 */
export function pick<T extends SetCandidate>(matching: readonly T[], earlier: readonly string[], max: number): T[] {
  const others = new Map(matching.map((cluster) => [cluster.key, cluster]));
  const held = earlier.flatMap((key) => {
    const cluster = others.get(key);
    others.delete(key);
    return cluster ? [cluster] : [];
  });
  const fresh = [...others.values()].filter(({ obstacle }) => !obstacle).sort(byKey);
  const chosen = new Set([...held.filter((each) => !isDown(each)), ...fresh, ...held.filter(isDown)].slice(0, max));
  return [...held, ...fresh].filter((cluster) => chosen.has(cluster));
}

export function byKey(a: SetCandidate, b: SetCandidate): number {
  return a.key < b.key ? -1 : 1;
}

function isDown({ obstacle }: SetCandidate): boolean {
  return obstacle !== undefined && isFailure(obstacle);
}
