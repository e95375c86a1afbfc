/**
 * Where one cluster stands with one profile. The controller knows, but its status names only the first 50 clusters of
 * each cause, and a summary says nothing of an update that has not started. The rest is worked out here.
 */
import { type Condition, isFailure, isReady, type Reason } from "../../api/conditions.ts";
import { type DesiredState, desiredStateOf, observedConditionOf, previewOf } from "../../api/desired-state.ts";
import { type ClusterId, profileIdOf } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { FailureGroup, Profile } from "../../api/resources/profile.ts";
import type { RolloutRecord } from "../../api/resources/rollout-status.ts";
import { isStopped } from "../../rollout/member.ts";
import { waveOf } from "../../rollout/policy.ts";
import { pauseOf, PREVIEWING, PROVISIONING, WITHDRAWING } from "../../status/cluster-status.ts";
import { UNPLACED } from "../../status/cluster-status-cache.ts";
import type { FleetView } from "./view.ts";

export interface ClusterCondition extends Condition {
  /** It is the likeliest of several causes whose lists of clusters are cut short. */
  readonly isInferred?: boolean;
}

const UNASSIGNED: DesiredState = { attempt: 0 };

/** Undefined if the profile has nothing to do with the cluster. */
export function clusterConditionOf(view: FleetView, profile: Profile, id: ClusterId): ClusterCondition | undefined {
  const { failures = [], waiting = [], rollout } = profile.status ?? {};
  const summary = view.summary({ profile: profileIdOf(profile), cluster: id });
  const isMatched = view.isMatched(profile, id);
  const groups = [...failures, ...waiting];
  const named = groups.find(({ clusters }) => clusters.includes(keyOf(id)));
  if (!summary && !isMatched && !(named && isMatched === undefined)) return undefined;

  const observed =
    summary && (desiredStateOf(summary).preview ? (previewOf(summary) ?? PREVIEWING) : observedConditionOf(summary));
  // A large group shares one cluster's message, so the summary's own is better.
  if (named) return observed?.reason === named.reason ? observed : conditionOf(named);

  const { assignment, preview, order, awaits, held } = summary ? desiredStateOf(summary) : UNASSIGNED;
  const unnamed = groups.filter(({ count, clusters }) => count > clusters.length);
  if (order) return observed ?? WITHDRAWING;
  if (isMatched === false)
    return likeliest(unnamed, ["AwaitingApproval", "AwaitingDependents"]) ?? (preview && observed) ?? WITHDRAWING;

  const isPinned = summary?.spec.clusterProfileSpec?.syncMode === "OneTime" && assignment !== undefined;
  const isCurrent = preview !== undefined || isPinned || (!held && assignment && assignment.rollout === rollout?.id);
  const cluster = view.cluster(id);
  const pause = cluster && pauseOf(cluster, summary ?? profile);
  if (pause && !(isCurrent && isReady(observed))) return pause;
  if (cluster?.obstacle && !pause) return cluster.obstacle;
  if (awaits) return { reason: "AwaitingDependency", message: awaits };
  if (isCurrent) return adoptionOf(unnamed, summary) ?? observed ?? PROVISIONING;
  if (assignment && !held && !isReady(observed)) return observed ?? PROVISIONING;

  const gate = gateOf(rollout, waveOf(view.policyOf(profile)?.rules, cluster?.labels ?? {}));
  const unrendered = unnamed.filter((group) => isFailure(conditionOf(group))).map(({ reason }) => reason);
  return likeliest(unnamed, [gate, "AwaitingApproval", ...unrendered]) ?? (assignment ? behind(observed) : UNPLACED);
}

/** What holds back a cluster of this wave that has yet to start. */
function gateOf(rollout: RolloutRecord | undefined, wave: number): Reason {
  if (rollout && isStopped(rollout)) return "AwaitingRollout";
  return wave > (rollout?.wave ?? 0) || rollout?.soakUntil ? "AwaitingWave" : "AwaitingSlot";
}

/** The preview is answered, but it is the profile that says whether its differences block a takeover. */
function adoptionOf(
  unnamed: readonly FailureGroup[],
  summary: ClusterSummary | undefined,
): ClusterCondition | undefined {
  const group = unnamed.find(({ reason }) => reason === "AdoptionBlocked");
  return group && summary && previewOf(summary)?.changes ? conditionOf(group) : undefined;
}

function behind(observed: Condition | undefined): Condition {
  return {
    reason: "AwaitingRevision",
    message: `it has an earlier rollout, where it is ${observed?.reason ?? "held"}`,
  };
}

function likeliest(groups: readonly FailureGroup[], reasons: readonly string[]): ClusterCondition | undefined {
  const [group, rival] = reasons.flatMap((reason) => groups.filter((each) => each.reason === reason));
  return group && { ...conditionOf(group), ...(rival && { isInferred: true }) };
}

function conditionOf({ reason, message }: FailureGroup): Condition {
  return { reason: reason as Reason, message };
}
