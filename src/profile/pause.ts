/** The ways of pausing, and what status says of each. */
import type { Condition } from "../api/conditions.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import type { KubeObject } from "../api/object.ts";
import type { Cluster } from "../cluster/cluster.ts";

export const PROFILE_PAUSED: Condition = {
  reason: "Paused",
  message: `the profile is paused; remove its annotation ${annotations.profilePaused} to go on`,
};

/** `annotated` is the summary, or the profile that it would inherit from. */
export function pauseOf(cluster: Cluster, annotated: KubeObject): Condition | undefined {
  if (cluster.paused) return { reason: "Paused", message: `the cluster is paused: ${cluster.pauseReason}` };
  if (!hasAnnotation(annotated, annotations.paused)) return undefined;
  return { reason: "Paused", message: `deployment is paused; remove the annotation ${annotations.paused} to go on` };
}
