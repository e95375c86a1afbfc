/** A backup brings everything back with another UID, and perhaps without status. */
import {
  type Assignment,
  desiredStateOf,
  nextAttempt,
  previewAskedOf,
  withDesiredState,
  withPreview,
} from "../../api/desired-state.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { isStopped } from "../../rollout/member.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { inventoryOf } from "../../status/configuration-entry.ts";
import type { Assigner } from "./assigner.ts";
import type { Records } from "./records.ts";

/** A cluster that was merely re-created under its name leaves a summary that has a status, and the same profile as owner. */
export function seemsRestored(summary: ClusterSummary, cluster: Cluster, profile: Profile): boolean {
  const { assignment } = desiredStateOf(summary);
  const isOwned = summary.metadata.ownerReferences?.some(({ uid }) => uid === profile.metadata.uid);
  return (
    assignment !== undefined &&
    assignment.clusterUid !== cluster.uid &&
    (summary.status?.attempt === undefined || !isOwned)
  );
}

/**
 * Ties a restored summary to its cluster again, held at the revision it had, if the cluster is still at the same
 * address. The desired state comes last, so that a crash in between leaves a summary that is reattached again.
 */
export async function reattach(
  {
    records,
    assigner,
    snapshot,
  }: { readonly records: Records; readonly assigner: Assigner; readonly snapshot: ProfileSnapshot },
  summary: ClusterSummary,
  cluster: Cluster,
): Promise<void> {
  const { assignment } = desiredStateOf(summary);
  if (assignment?.endpoint !== cluster.endpoint) return;
  const revision = await assigner.stored(assignment);
  const inventory = revision ? inventoryOf(revision) : [];
  const seeded = await records.summaries.updateStatus(summary, ({ status }) =>
    status?.inventory || inventory.length === 0 ? undefined : { ...status, inventory },
  );
  await records.summaries.update(seeded, (current) =>
    seemsRestored(current, cluster, snapshot.profile)
      ? reattached(current, { ...assignment, clusterUid: cluster.uid }, snapshot.profile)
      : undefined,
  );
}

function reattached(summary: ClusterSummary, assignment: Assignment, { status }: Profile): ClusterSummary {
  const before = desiredStateOf(summary).terms;
  // Without the record of the rollout, runs are numbered afresh, and a fallback may have been left behind long ago.
  const ofRollback = before?.purpose === "rollback" ? { ...before, run: undefined } : undefined;
  const terms = status?.rollout && isStopped(status.rollout) ? before : ofRollback;
  const held = withDesiredState(summary, { type: "held", attempt: nextAttempt(summary), assignment, terms });
  return withPreview(held, previewAskedOf(summary));
}
