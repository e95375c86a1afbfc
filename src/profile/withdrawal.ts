/** Takes a profile off a cluster. Each step that cannot be undone is first confirmed against the API server. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { isFailure, type Condition } from "../api/conditions.ts";
import { ownerReferenceTo } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { isTerminating } from "../api/object.ts";
import type { ProfileStatus } from "../api/profile.ts";
import { observedConditionOf, isInherited, nextAttempt, desiredStateOf, withDesiredState } from "../api/stamp.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { WITHDRAWING } from "./outcome.ts";
import { forgetCluster, isAbandoned, leaveBehind, type Parting } from "./parting.ts";
import { pauseOf, PROFILE_PAUSED } from "./pause.ts";
import { mayWithdraw, type ProfileSnapshot } from "./plan.ts";
import type { ProfileSnapshots } from "./plans.ts";
import type { Prerequisites } from "./prerequisites.ts";
import { previewWithdrawal } from "./previews.ts";
import { following, withContent } from "./summary.ts";

export interface Withdrawal extends Parting {
  readonly status: ProfileStatus | undefined;
  readonly snapshots: ProfileSnapshots;
  readonly prerequisites: Prerequisites;
}

/** See `PendingWithdrawal`. */
export async function isRoutine({ snapshot, pair, clusters, prerequisites }: Withdrawal): Promise<boolean> {
  const cluster = clusters.get(pair.cluster);
  const isDown = cluster?.obstacle !== undefined && isFailure(cluster.obstacle);
  return (isDown && snapshot.selection?.isStandby?.(cluster) === true) || prerequisites.followsDependent(pair);
}

export const AWAITING_APPROVAL: Condition = {
  reason: "AwaitingApproval",
  message: "the limit on withdrawals has yet to allow it",
};
const UNINSTALLING: Condition = {
  reason: "Uninstalling",
  message: "one of Fleetwright's CRDs is being deleted or is gone, so nothing is removed from any cluster",
};

/** Undefined once nothing is left of the pair. A live read that disagrees with the plan has queued another pass. */
export async function withdrawFrom(withdrawal: Withdrawal): Promise<Condition | undefined> {
  const { snapshot, status, pair, records, clusters, prerequisites, apiReader } = withdrawal;
  if (!records.has(pair)) return undefined;
  const cluster = clusters.get(pair.cluster);
  if (!cluster || cluster.terminating) return forgetCluster(withdrawal);

  let summary = records.find(pair);
  const deployedTo = summary && desiredStateOf(summary).assignment?.clusterUid;
  if (deployedTo !== undefined && deployedTo !== cluster.uid) return leaveBehind(withdrawal);
  if (summary && isOver(summary, snapshot, cluster)) return release(withdrawal);
  const isOrdered = summary !== undefined && desiredStateOf(summary).order !== undefined;
  const isDeletion = isTerminating(snapshot.profile) || (summary !== undefined && isTerminating(summary));
  // Only deletions are worth the look while an order stands or none can be given: they would hold up the CRD.
  if ((isDeletion || !(isOrdered || snapshot.paused)) && (await apiReader.isUninstalling())) {
    return isDeletion ? release(withdrawal) : UNINSTALLING;
  }
  if (snapshot.paused && !isOrdered) return PROFILE_PAUSED;

  if (!summary || !desiredStateOf(summary).assignment) {
    const entry = await records.configurations.join(pair, ownerReferenceTo(snapshot.profile));
    if (entry.assignment) summary = await records.restore(snapshot.profile, pair, entry);
    else if (!summary || !(summary.status?.inventory || isInherited(summary))) return release(withdrawal);
  }
  const objection = await previewWithdrawal(withdrawal, summary);
  if (objection) return isAbandoned(summary, snapshot.profile) ? release(withdrawal) : objection;
  if (!isOrdered) {
    if (snapshot.selection?.doubt) return snapshot.selection.doubt;
    if (!mayWithdraw(snapshot, status, summary)) return AWAITING_APPROVAL;
    const needed = prerequisites.stillNeeded(pair);
    if (needed) return isAbandoned(summary, snapshot.profile) ? release(withdrawal) : needed;
    if (!(await isUnwanted(withdrawal))) return WITHDRAWING;
  }

  const order = snapshot.profile.spec?.stopMatchingBehavior ?? "WithdrawPolicies";
  const ordered = await records.summaries.update(summary, (current) => {
    const desired = desiredStateOf(current);
    const attempt = desired.order === order ? desired.attempt : nextAttempt(current);
    const withOrder = withDesiredState(current, {
      attempt,
      assignment: desired.assignment,
      terms: desired.terms,
      order,
    });
    // No rollout will reach it any more, and a check that can never pass has to be correctable.
    const { preDeleteChecks, postDeleteChecks } = snapshot.profile.spec ?? {};
    const spec = { ...current.spec.clusterProfileSpec, preDeleteChecks, postDeleteChecks };
    return following(withContent(withOrder, spec), snapshot.profile);
  });
  return pauseOf(cluster, ordered) ?? observedConditionOf(ordered) ?? WITHDRAWING;
}

function isOver(summary: ClusterSummary, { profile }: ProfileSnapshot, cluster: Cluster): boolean {
  const { order } = desiredStateOf(summary);
  if (order && observedConditionOf(summary)?.reason === "Withdrawn") return true;
  const isStuck = cluster.paused || observedConditionOf(summary)?.reason === "WithdrawalBlocked";
  return order !== undefined && isStuck && isAbandoned(summary, profile);
}

/** A policy, a set or a dependent that the live lists turn up leads to a new plan, which then has the say. */
async function isUnwanted({ snapshot, pair, snapshots, clusters, apiReader }: Withdrawal): Promise<boolean> {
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

async function release({ records, pair }: Withdrawal): Promise<undefined> {
  await records.release(pair);
  return undefined;
}
