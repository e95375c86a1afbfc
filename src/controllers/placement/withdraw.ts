/** Takes a profile off a cluster that no longer matches, and ends a pair whose cluster or profile has gone. */
import { type Condition, isFailure } from "../../api/conditions.ts";
import { desiredStateOf, isInherited, observedConditionOf, orderOf } from "../../api/desired-state.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { isNamespaceTerminating, isNotFound } from "../../kube/errors.ts";
import { isDryRun, mayWithdraw } from "../../rollout/snapshot.ts";
import { AWAITING_APPROVAL, pauseOf, PROFILE_PAUSED, WITHDRAWING } from "../../status/cluster-status.ts";
import { following, ordered, withContent } from "./cluster-summary.ts";
import { decideWithdrawal, isAbandoned } from "./decide.ts";
import { previewWithdrawal } from "./previews.ts";
import type { PlacementScope } from "./scope.ts";

/** See `PendingWithdrawal`. */
export async function isRoutine({ snapshot, pair, clusters, prerequisites }: PlacementScope): Promise<boolean> {
  const cluster = clusters.get(pair.cluster);
  const isDown = cluster?.obstacle !== undefined && isFailure(cluster.obstacle);
  return (isDown && snapshot.selection?.isStandby?.(cluster) === true) || prerequisites.followsDependent(pair);
}

const UNINSTALLING: Condition = {
  reason: "Uninstalling",
  message: "one of Fleetwright's CRDs is being deleted or is gone, so nothing is removed from any cluster",
};

/** Undefined once nothing is left of the pair. A live read that disagrees with the snapshot has queued another reconcile. */
export async function withdrawFrom(scope: PlacementScope): Promise<Condition | undefined> {
  const { snapshot, status, pair, records, clusters, prerequisites, apiReader } = scope;
  if (!records.has(pair)) return undefined;
  const cluster = clusters.get(pair.cluster);
  let summary = records.find(pair);
  const decision = decideWithdrawal({ snapshot, status, cluster, summary });
  if (decision !== "order") return { forget: forgetCluster, leaveBehind, release }[decision](scope);

  const isOrdered = orderOf(summary) !== undefined;
  const isDeletion = isTerminating(snapshot.profile) || (summary !== undefined && isTerminating(summary));
  // Only deletions are worth the look while an order stands or none can be given: they would hold up the CRD.
  if ((isDeletion || !(isOrdered || snapshot.paused)) && (await apiReader.isUninstalling())) {
    return isDeletion ? release(scope) : UNINSTALLING;
  }
  if (snapshot.paused && !isOrdered) return PROFILE_PAUSED;

  if (!summary || !desiredStateOf(summary).assignment) {
    const entry = await records.enter(snapshot.profile, pair);
    if (entry.assignment) summary = await records.restore(snapshot.profile, pair, entry);
    else if (!summary || !(summary.status?.inventory || isInherited(summary))) return release(scope);
  }
  const objection = await previewWithdrawal(scope, summary);
  if (objection) return isAbandoned(summary, snapshot.profile) ? release(scope) : objection;
  if (!isOrdered) {
    if (snapshot.selection?.doubt) return snapshot.selection.doubt;
    if (!mayWithdraw(snapshot, status, summary)) return AWAITING_APPROVAL;
    const needed = prerequisites.stillNeeded(pair);
    if (needed) return isAbandoned(summary, snapshot.profile) ? release(scope) : needed;
    if (!(await isUnwanted(scope))) return WITHDRAWING;
  }

  const order = snapshot.profile.spec?.stopMatchingBehavior ?? "WithdrawPolicies";
  const leaving = await records.summaries.update(summary, (current) => {
    // No rollout will reach it any more, and a check that can never pass has to be correctable.
    const { preDeleteChecks, postDeleteChecks } = snapshot.profile.spec ?? {};
    const spec = { ...current.spec.clusterProfileSpec, preDeleteChecks, postDeleteChecks };
    return following(withContent(ordered(current, order), spec), snapshot.profile);
  });
  return (cluster && pauseOf(cluster, leaving)) ?? observedConditionOf(leaving) ?? WITHDRAWING;
}

/** A policy, a set or a dependent that the live lists turn up leads to a new snapshot, which then has the say. */
async function isUnwanted({ snapshot, pair, snapshots, clusters, apiReader }: PlacementScope): Promise<boolean> {
  const [profile, cluster] = await Promise.all([
    apiReader.profile(pair.profile),
    clusters.fetch(pair.cluster),
    apiReader.refreshPolicies(),
    snapshot.selection?.usesSets ? apiReader.refreshSets(pair.profile) : undefined,
    isTerminating(snapshot.profile) ? undefined : apiReader.refreshPeers(pair.profile),
  ]);
  if ((await snapshots.latest(snapshot.id)) !== snapshot) return false;
  const isAsPlanned =
    profile?.metadata.uid === snapshot.profile.metadata.uid &&
    profile.metadata.generation === snapshot.profile.metadata.generation &&
    !hasAnnotation(profile, annotations.profilePaused);
  return isAsPlanned && cluster?.terminating === false && snapshot.selection?.includes(pair.cluster, cluster) === false;
}

async function release({ records, pair }: PlacementScope): Promise<undefined> {
  await records.release(pair);
  return undefined;
}

/** For a cluster that seems to be gone or going. Undefined once its records have been dropped. */
export async function forgetCluster(scope: PlacementScope): Promise<Condition | undefined> {
  const live = await scope.clusters.fetch(scope.pair.cluster);
  return live && !live.terminating ? WITHDRAWING : leaveBehind(scope);
}

/** What the profile put in the management cluster for this cluster would otherwise stay there for good. */
async function leaveBehind({ snapshot, pair, records, apiReader }: PlacementScope): Promise<Condition | undefined> {
  const summary = records.find(pair);
  const isKept = isDryRun(snapshot) || snapshot.profile.spec?.stopMatchingBehavior === "LeavePolicies";
  if (
    summary &&
    !isKept &&
    owesLocal(summary) &&
    !isAbandoned(summary, snapshot.profile) &&
    !(await apiReader.isUninstalling())
  ) {
    const leaving = await records.summaries.update(summary, (current) =>
      orderOf(current) === "WithdrawLocal" ? undefined : ordered(current, "WithdrawLocal"),
    );
    return observedConditionOf(leaving) ?? WITHDRAWING;
  }
  const assignment = summary?.status?.inventory && desiredStateOf(summary).assignment;
  if (assignment) await records.departures.add(pair.cluster, assignment.endpoint);
  await records.release(pair);
  return undefined;
}

function owesLocal(summary: ClusterSummary): boolean {
  const isDone = orderOf(summary) !== undefined && observedConditionOf(summary)?.reason === "Withdrawn";
  return !isDone && (summary.status?.inventory?.some(({ local }) => local) ?? false);
}

/**
 * For a pair whose profile is gone without our having finalized it. Nobody ordered a scope, so the content
 * stays. So does a summary that is not being deleted: its profile may be on its way back from a backup.
 */
export async function releaseOrphan({
  pair,
  records,
  apiReader,
}: Pick<PlacementScope, "pair" | "records" | "apiReader">): Promise<void> {
  const summary = records.find(pair);
  if (summary && isTerminating(summary) && !(await apiReader.profile(pair.profile))) await records.release(pair);
}

/** A cluster in `clusterRefs` gets its configuration at once, if its namespace can take one. */
export async function awaitCluster(scope: PlacementScope): Promise<Condition> {
  const { snapshot, pair, records } = scope;
  const leaving = records.find(pair) && (await forgetCluster(scope));
  if (leaving) return leaving;
  try {
    if (!snapshot.paused) await records.enter(snapshot.profile, pair);
  } catch (error) {
    if (!isNotFound(error) && !isNamespaceTerminating(error)) throw error;
  }
  return { reason: "ClusterNotReady", message: "the cluster is named in clusterRefs, but is not registered" };
}
