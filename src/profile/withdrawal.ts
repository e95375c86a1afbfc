/** Takes a profile off a cluster. Each step that cannot be undone is first confirmed against the API server. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { isFailure, type Verdict } from "../api/conditions.ts";
import { ownerReferenceTo } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { isTerminating } from "../api/object.ts";
import type { ProfileStatus } from "../api/profile.ts";
import { answerOf, isInherited, nextAttempt, stampOf, withStamp } from "../api/stamp.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { WITHDRAWING } from "./outcome.ts";
import { forgetCluster, isAbandoned, leaveBehind, type Parting } from "./parting.ts";
import { pauseOf, PROFILE_PAUSED } from "./pause.ts";
import { mayWithdraw, type Plan } from "./plan.ts";
import type { Plans } from "./plans.ts";
import type { Prerequisites } from "./prerequisites.ts";
import { previewWithdrawal } from "./previews.ts";
import { following, withContent } from "./summary.ts";

export interface Withdrawal extends Parting {
  readonly status: ProfileStatus | undefined;
  readonly plans: Plans;
  readonly prerequisites: Prerequisites;
}

/** See `PendingWithdrawal`. */
export async function isRoutine({ plan, pair, clusters, prerequisites }: Withdrawal): Promise<boolean> {
  const cluster = clusters.get(pair.cluster);
  const isDown = cluster?.obstacle !== undefined && isFailure(cluster.obstacle);
  return (isDown && plan.selection?.isStandby?.(cluster) === true) || prerequisites.followsDependent(pair);
}

export const AWAITING_APPROVAL: Verdict = {
  reason: "AwaitingApproval",
  message: "the limit on withdrawals has yet to allow it",
};
const UNINSTALLING: Verdict = {
  reason: "Uninstalling",
  message: "one of Fleetwright's CRDs is being deleted or is gone, so nothing is removed from any cluster",
};

/** Undefined once nothing is left of the pair. A live read that disagrees with the plan has queued another pass. */
export async function withdraw(withdrawal: Withdrawal): Promise<Verdict | undefined> {
  const { plan, status, pair, records, clusters, prerequisites, witness } = withdrawal;
  if (!records.has(pair)) return undefined;
  const cluster = clusters.get(pair.cluster);
  if (!cluster || cluster.terminating) return forgetCluster(withdrawal);

  let summary = records.find(pair);
  const deployedTo = summary && stampOf(summary).assignment?.clusterUid;
  if (deployedTo !== undefined && deployedTo !== cluster.uid) return leaveBehind(withdrawal);
  if (summary && isOver(summary, plan, cluster)) return release(withdrawal);
  const isOrdered = summary !== undefined && stampOf(summary).order !== undefined;
  const isDeletion = isTerminating(plan.profile) || (summary !== undefined && isTerminating(summary));
  // Only deletions are worth the look while an order stands or none can be given: they would hold up the CRD.
  if ((isDeletion || !(isOrdered || plan.paused)) && (await witness.isUninstalling())) {
    return isDeletion ? release(withdrawal) : UNINSTALLING;
  }
  if (plan.paused && !isOrdered) return PROFILE_PAUSED;

  if (!summary || !stampOf(summary).assignment) {
    const entry = await records.configurations.join(pair, ownerReferenceTo(plan.profile));
    if (entry.assignment) summary = await records.restore(plan.profile, pair, entry);
    else if (!summary || !(summary.status?.inventory || isInherited(summary))) return release(withdrawal);
  }
  const objection = await previewWithdrawal(withdrawal, summary);
  if (objection) return isAbandoned(summary, plan.profile) ? release(withdrawal) : objection;
  if (!isOrdered) {
    if (plan.selection?.doubt) return plan.selection.doubt;
    if (!mayWithdraw(plan, status, summary)) return AWAITING_APPROVAL;
    const needed = prerequisites.stillNeeded(pair);
    if (needed) return isAbandoned(summary, plan.profile) ? release(withdrawal) : needed;
    if (!(await isUnwanted(withdrawal))) return WITHDRAWING;
  }

  const order = plan.profile.spec?.stopMatchingBehavior ?? "WithdrawPolicies";
  const ordered = await records.summaries.update(summary, (current) => {
    const stamp = stampOf(current);
    const attempt = stamp.order === order ? stamp.attempt : nextAttempt(current);
    const restamped = withStamp(current, { attempt, assignment: stamp.assignment, terms: stamp.terms, order });
    // No rollout will reach it any more, and a check that can never pass has to be correctable.
    const { preDeleteChecks, postDeleteChecks } = plan.profile.spec ?? {};
    const spec = { ...current.spec.clusterProfileSpec, preDeleteChecks, postDeleteChecks };
    return following(withContent(restamped, spec), plan.profile);
  });
  return pauseOf(cluster, ordered) ?? answerOf(ordered) ?? WITHDRAWING;
}

function isOver(summary: ClusterSummary, { profile }: Plan, cluster: Cluster): boolean {
  const { order } = stampOf(summary);
  if (order && answerOf(summary)?.reason === "Withdrawn") return true;
  const isStuck = cluster.paused || answerOf(summary)?.reason === "WithdrawalBlocked";
  return order !== undefined && isStuck && isAbandoned(summary, profile);
}

/** A policy, a set or a dependent that the live lists turn up leads to a new plan, which then has the say. */
async function isUnwanted({ plan, pair, plans, clusters, witness }: Withdrawal): Promise<boolean> {
  const [profile, cluster] = await Promise.all([
    witness.profile(pair.profile),
    clusters.fetch(pair.cluster),
    witness.refreshPolicies(),
    plan.selection?.usesSets ? witness.refreshSets(pair.profile) : undefined,
    isTerminating(plan.profile) ? undefined : witness.refreshPeers(pair.profile),
  ]);
  if ((await plans.latest(plan.id)) !== plan) return false;
  const isAsPlanned =
    profile?.metadata.uid === plan.profile.metadata.uid &&
    profile.metadata.generation === plan.profile.metadata.generation &&
    !hasAnnotation(profile, annotations.profilePaused);
  return isAsPlanned && cluster?.terminating === false && plan.selection?.includes(pair.cluster, cluster) === false;
}

async function release({ records, pair }: Withdrawal): Promise<undefined> {
  await records.release(pair);
  return undefined;
}
