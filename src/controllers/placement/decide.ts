/** What to do about one profile on one cluster. Every function is pure. */
import type { Condition } from "../../api/conditions.ts";
import { desiredStateOf, isInherited, observedConditionOf, orderOf } from "../../api/desired-state.ts";
import type { Failure } from "../../api/failure.ts";
import { type ClusterId, clusterKey } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { isTerminating, type KubeObject } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ProfileStatus } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { sameJson } from "../../kube/equal.ts";
import { contentSpecOf } from "../../revision/profile-version.ts";
import { type Directive, directiveFor, STARTING } from "../../rollout/directive.ts";
import { isStopped, type Member } from "../../rollout/member.ts";
import { topologyOf, waveOf } from "../../rollout/policy.ts";
import { guardsWithdrawals, isDryRun, isGoverned, mayWithdraw, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { AWAITING_APPROVAL, pauseOf, PROFILE_PAUSED } from "../../status/cluster-status.ts";
import type { Proposal } from "./assigner.ts";
import { carries, following, updateOn } from "./cluster-summary.ts";
import { seemsRestored } from "./restore.ts";
import type { PlacementResult } from "./scope.ts";

export interface Observed {
  readonly snapshot: ProfileSnapshot;
  readonly status: ProfileStatus | undefined;
  readonly cluster: Cluster | undefined;
  readonly summary: ClusterSummary | undefined;
}

export type Placement =
  /** A refused profile changes nothing, but must not hold up the deletion of a namespace or a CRD. */
  | { readonly type: "refuse"; readonly failure: Failure; readonly cleanUp?: "cluster" | "summary" }
  | { readonly type: "report"; readonly result: PlacementResult }
  | { readonly type: "withdraw" }
  | { readonly type: "awaitCluster" }
  | { readonly type: "place"; readonly cluster: Cluster };

export function decidePlacement(observed: Observed, matched: boolean, hasRecords: boolean): Placement {
  const { snapshot, cluster, summary } = observed;
  const isGone = !cluster || cluster.terminating;
  if (snapshot.content.type === "refused") {
    const cleanUp = isGone && hasRecords ? "cluster" : summary && isTerminating(summary) ? "summary" : undefined;
    return { type: "refuse", failure: snapshot.content.failure, cleanUp };
  }
  if (!matched) {
    // Until a probe has given the cluster's address, letting go might orphan what the profile put there.
    const unprobed = summary && isRestored(observed) && !isAbandoned(summary, snapshot.profile) && cluster?.obstacle;
    return unprobed ? { type: "report", result: { condition: unprobed, position: "leaving" } } : { type: "withdraw" };
  }
  if (isGone) return { type: "awaitCluster" };
  if (snapshot.paused && !hasRecords)
    return { type: "report", result: { condition: PROFILE_PAUSED, position: "away" } };
  return { type: "place", cluster };
}

export function isRestored({ snapshot, cluster, summary }: Observed): boolean {
  return cluster?.terminating === false && summary !== undefined && seemsRestored(summary, cluster, snapshot.profile);
}

export function isAbandoned(...objects: readonly KubeObject[]): boolean {
  return objects.some(({ metadata }) => metadata.annotations?.[annotations.abandon] === "true");
}

export interface ObservedUpdate extends Observed {
  readonly cluster: Cluster;
  /** Undefined if the cluster is out of reach, or no revision could be made for it. */
  readonly proposal: Proposal | undefined;
  /** Whether the proposal is empty. It is looked up only where `mayEmpty` says that it matters. */
  readonly isEmpty: boolean;
  /** Whether its differences from what Sveltos deployed have been approved. */
  readonly isAdopted: boolean;
  readonly now: number;
  readonly readmitMs: number;
}

export type UpdateDecision =
  /** The cluster is paused or out of reach. */
  | { readonly type: "standAside"; readonly condition: Condition }
  | { readonly type: "fail"; readonly isPaused: boolean }
  | { readonly type: "keepSpec" }
  | { readonly type: "pause"; readonly condition: Condition; readonly proposal: Proposal }
  | { readonly type: "adopt"; readonly summary: ClusterSummary; readonly proposal: Proposal }
  | {
      readonly type: "follow";
      readonly directive: Directive;
      readonly position: Member["position"];
      readonly isWithdrawal?: boolean;
    };

export function decideUpdate(observed: ObservedUpdate): UpdateDecision {
  const { snapshot, status, cluster, summary, proposal } = observed;
  const pause = pauseOf(cluster, summary ? following(summary, snapshot.profile) : snapshot.profile);
  if (cluster.obstacle) return { type: "standAside", condition: pause ?? cluster.obstacle };
  if (!proposal) {
    // Going back needs nothing of the content that is broken.
    const directive = directiveOf(observed, "broken");
    const goesBack = !pause && directive.type === "start" && directive.content !== "current";
    return goesBack
      ? { type: "follow", directive, position: "broken" }
      : { type: "fail", isPaused: pause !== undefined };
  }
  if (snapshot.paused && !hasSpec(observed, proposal)) return { type: "keepSpec" };
  if (pause) return { type: "pause", condition: pause, proposal };
  if (summary && isInherited(summary) && !observed.isAdopted) return { type: "adopt", summary, proposal };

  const position = runs(observed, summary, proposal) ? "current" : "behind";
  const isWithdrawal = observed.isEmpty;
  const isHeld = summary !== undefined && isWithdrawal && !mayWithdraw(snapshot, status, summary);
  const directive: Directive = isHeld
    ? { type: "wait", condition: AWAITING_APPROVAL }
    : directiveOf(observed, position);
  return { type: "follow", directive, position, isWithdrawal };
}

/** Whether the summary has been told to run the proposal. */
export function runs(
  { snapshot, status }: Pick<Observed, "snapshot" | "status">,
  summary: ClusterSummary | undefined,
  proposal: Proposal,
): boolean {
  const keepsDeadlines = snapshot.policy !== undefined || isStopped(status?.rollout ?? { id: "" });
  return summary !== undefined && carries(summary, proposal, keepsDeadlines);
}

/** An empty revision takes as much from a cluster as leaving it does. */
export function mayEmpty(observed: Observed, proposal: Proposal): boolean {
  const { status, summary } = observed;
  const isHalted = status?.rollout?.id === proposal.assignment.rollout && isStopped(status.rollout);
  const hasContent = summary?.status?.inventory?.some(({ pending }) => !pending) ?? false;
  return hasContent && !isHalted && !runs(observed, summary, proposal);
}

function directiveOf(observed: ObservedUpdate, position: Member["position"]): Directive {
  const { snapshot, status, cluster, summary, now, readmitMs } = observed;
  const { content, policy } = snapshot;
  const record = status?.rollout;
  const isBegun = record?.phase !== undefined && (content.type !== "resolved" || record.id === content.digest);
  if (isGoverned(snapshot, status) && isBegun) {
    const member = {
      position,
      wave: waveOf(policy, cluster.labels),
      update: summary && updateOn(cluster.uid, summary),
    };
    return directiveFor(member, { record, policy, now, retryDelayMs: readmitMs });
  }
  if (position === "current") return { type: "stay" };
  return isGoverned(snapshot, status)
    ? { type: "wait", condition: STARTING }
    : { type: "start", content: "current", purpose: "update" };
}

/** A paused profile passes on no spec, but a summary that already has it goes on following its sources. */
function hasSpec({ snapshot: { id }, summary }: Observed, { spec }: Proposal): boolean {
  if (!summary || !desiredStateOf(summary).assignment) return false;
  return sameJson(contentSpecOf(id, summary.spec.clusterProfileSpec ?? {}), contentSpecOf(id, spec));
}

/** What follows from the caches alone for a cluster that no longer matches. */
export function decideWithdrawal({
  snapshot,
  cluster,
  summary,
}: Observed): "forget" | "leaveBehind" | "release" | "order" {
  if (!cluster || cluster.terminating) return "forget";
  if (!summary) return "order";
  if ((desiredStateOf(summary).assignment?.clusterUid ?? cluster.uid) !== cluster.uid) return "leaveBehind";
  const reason = observedConditionOf(summary)?.reason;
  const isGivenUp = (cluster.paused || reason === "WithdrawalBlocked") && isAbandoned(summary, snapshot.profile);
  return orderOf(summary) && (reason === "Withdrawn" || isGivenUp) ? "release" : "order";
}

/** What the rollout's reconcilers are to know of the cluster. `since` is when what is new about it came to be. */
export function memberOf(
  { snapshot, status, cluster, summary }: Observed,
  id: ClusterId,
  { position, sources, wants, ...result }: PlacementResult,
  { before, since, isNew }: { readonly before?: Member; readonly since: number; readonly isNew: boolean },
): Member {
  const labels = cluster?.labels ?? {};
  const awaitsOrder = position === "leaving" && summary !== undefined && !orderOf(summary) && !isDryRun(snapshot);
  const isWithdrawal =
    result.isWithdrawal || (awaitsOrder && cluster?.terminating === false && guardsWithdrawals(snapshot, status));
  return {
    cluster: clusterKey(id),
    wave: waveOf(snapshot.policy, labels),
    topology: topologyOf(snapshot.policy, labels),
    update: summary && updateOn(cluster?.uid, summary),
    withdrawal: isWithdrawal
      ? { since: before?.withdrawal?.since ?? since, isRoutine: before?.withdrawal?.isRoutine || result.isRoutine }
      : undefined,
    joinedAt: before ? before.joinedAt : isNew ? since : undefined,
    position,
    sources,
    wants,
  };
}
