/** Ends a pair whose cluster or profile has gone. Nothing is removed from the workload cluster. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import type { Condition } from "../api/conditions.ts";
import type { Pair } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { isTerminating, type KubeObject } from "../api/object.ts";
import { observedConditionOf, nextAttempt, desiredStateOf, withDesiredState } from "../api/stamp.ts";
import type { Clusters } from "../cluster/clusters.ts";
import { WITHDRAWING } from "./outcome.ts";
import { isDryRun, type ProfileSnapshot } from "./plan.ts";
import type { Records } from "./records.ts";
import type { ApiReader } from "./witness.ts";

export interface Parting {
  readonly snapshot: ProfileSnapshot;
  readonly pair: Pair;
  readonly records: Records;
  readonly clusters: Clusters;
  readonly apiReader: ApiReader;
}

/** For a cluster that seems to be gone or going. Undefined once its records have been dropped. */
export async function forgetCluster(parting: Parting): Promise<Condition | undefined> {
  const live = await parting.clusters.fetch(parting.pair.cluster);
  return live && !live.terminating ? WITHDRAWING : leaveBehind(parting);
}

/** What the profile put in the management cluster for this cluster would otherwise stay there for good. */
export async function leaveBehind({ snapshot, pair, records, apiReader }: Parting): Promise<Condition | undefined> {
  const summary = records.find(pair);
  const isKept = isDryRun(snapshot) || snapshot.profile.spec?.stopMatchingBehavior === "LeavePolicies";
  if (
    summary &&
    !isKept &&
    owesLocal(summary) &&
    !isAbandoned(summary, snapshot.profile) &&
    !(await apiReader.isUninstalling())
  ) {
    const ordered = await records.summaries.update(summary, (current) => {
      const { order, assignment } = desiredStateOf(current);
      return order === "WithdrawLocal"
        ? undefined
        : withDesiredState(current, { attempt: nextAttempt(current), assignment, order: "WithdrawLocal" });
    });
    return observedConditionOf(ordered) ?? WITHDRAWING;
  }
  const assignment = summary?.status?.inventory && desiredStateOf(summary).assignment;
  if (assignment) await records.departures.add(pair.cluster, assignment.endpoint);
  await records.release(pair);
  return undefined;
}

function owesLocal(summary: ClusterSummary): boolean {
  const isDone = desiredStateOf(summary).order !== undefined && observedConditionOf(summary)?.reason === "Withdrawn";
  return !isDone && (summary.status?.inventory?.some(({ local }) => local) ?? false);
}

/**
 * For a pair whose profile is gone without our having finalized it. Nobody ordered a withdrawal, so the content
 * stays. So does a summary that is not being deleted: its profile may be on its way back from a backup.
 */
export async function releaseOrphan({ pair, records, apiReader }: Omit<Parting, "snapshot">): Promise<void> {
  const summary = records.find(pair);
  if (summary && isTerminating(summary) && !(await apiReader.profile(pair.profile))) await records.release(pair);
}

export function isAbandoned(...objects: readonly KubeObject[]): boolean {
  return objects.some(({ metadata }) => metadata.annotations?.[annotations.abandon] === "true");
}
