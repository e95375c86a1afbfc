/** Decides whether a cluster may be held to the revision in its stamp. */
import type { ClusterSummary } from "../../api/cluster-summary.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import { stageOf, desiredStateOf } from "../../api/stamp.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { currentConditionOf } from "../status.ts";

/** The revision that the cluster has been given in full, unless something forbids touching it now. */
export function revisionToKeep(summary: ClusterSummary, cluster: Cluster | undefined): string | undefined {
  const { assignment, held, order, preview } = desiredStateOf(summary);
  if (!assignment || held || order || preview) return undefined;
  if (isTerminating(summary) || hasAnnotation(summary, annotations.paused)) return undefined;
  if (!cluster || cluster.paused || cluster.terminating || cluster.obstacle) return undefined;
  // Another cluster under the same name gets its first deployment through the rollout.
  if (cluster.uid !== assignment.clusterUid || cluster.endpoint !== assignment.endpoint) return undefined;
  const stage = stageOf(summary);
  return currentConditionOf(summary) && (stage === "Applied" || stage === "Healthy") ? assignment.revision : undefined;
}
