/** Keeps `status.dependencies` current without a pass, which would cut a failing summary's backoff short. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { desiredStateOf } from "../api/stamp.ts";
import type { CachedClient } from "../kube/collection.ts";
import { isNotFound } from "../kube/errors.ts";

export function dependenciesOf(summary: ClusterSummary): string {
  const { awaits, assignment } = desiredStateOf(summary);
  if (awaits) return awaits;
  const areMet = assignment && summary.spec.clusterProfileSpec?.dependsOn?.length;
  return areMet ? "All dependencies deployed" : "no dependencies";
}

export async function showDependencies(summaries: CachedClient<ClusterSummary>, key: string): Promise<void> {
  const summary = summaries.get(key);
  if (!summary) return;
  try {
    await summaries.updateStatus(
      summary,
      (current) => current.status && { ...current.status, dependencies: dependenciesOf(current) },
    );
  } catch (error) {
    if (!isNotFound(error)) throw error;
  }
}
