/** Takes a profile off a cluster. Each step that cannot be undone is first confirmed against the API server. */
import { type Condition, isFailure } from "../../api/conditions.ts";
import {
  desiredStateOf,
  isInherited,
  nextAttempt,
  observedConditionOf,
  withDesiredState,
} from "../../api/desired-state.ts";
import { ownerReferenceTo, type Pair } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { isTerminating, type KubeObject } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ProfileStatus } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { isDryRun, mayWithdraw, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { pauseOf, PROFILE_PAUSED, WITHDRAWING } from "../../status/cluster-status.ts";
import type { ApiReader } from "../profile/api-reader.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import { following, type Records, withContent } from "./cluster-summary.ts";
import type { Prerequisites } from "./prerequisites.ts";
import { previewWithdrawal } from "./previews.ts";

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
