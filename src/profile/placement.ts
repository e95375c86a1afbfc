/** Brings the records of a matched cluster in line with the plan, and says where that cluster stands. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { isReady, type Condition } from "../api/conditions.ts";
import { ownerReferenceTo, type Pair } from "../api/identity.ts";
import { isTerminating } from "../api/object.ts";
import { observedConditionOf, isInherited, desiredStateOf } from "../api/stamp.ts";
import { configurationEntryOf } from "../configuration/mirror.ts";
import { sameJson } from "../kube/equal.ts";
import { contentSpecOf } from "../revision/rollout.ts";
import { type Directive, directiveFor, STARTING } from "../rollout/directive.ts";
import { isStopped, type Member } from "../rollout/member.ts";
import { waveOf } from "../rollout/policy.ts";
import type { Proposal } from "./assigner.ts";
import { hasResult } from "./ledger.ts";
import { type PlacementResult, PROVISIONING } from "./outcome.ts";
import { pauseOf, PROFILE_PAUSED } from "./pause.ts";
import { isDryRun, isGoverned, mayWithdraw } from "./plan.ts";
import { dryRun, endDryRun, adopt } from "./previews.ts";
import { carries, held, recalled, renewed, updateOn } from "./stamping.ts";
import { keep, type Placement, start, wait } from "./steps.ts";
import { following } from "./summary.ts";
import { AWAITING_APPROVAL } from "./withdrawal.ts";

export async function place(placement: Placement): Promise<PlacementResult> {
  const { snapshot, pair, cluster, records, assigner, reader } = placement;
  if (snapshot.paused && !records.has(pair)) return { condition: PROFILE_PAUSED, position: "away" };
  const prepared = await prepare(placement);
  if (prepared && isTerminating(prepared)) {
    const message = "its ClusterSummary was deleted, and is held by another finalizer";
    return { condition: { reason: "AwaitingDeletion", message }, position: "away" };
  }
  if (isDryRun(snapshot)) return dryRun(placement, prepared);
  const summary = prepared && (await endDryRun(placement, prepared));

  const pause = pauseOf(cluster, summary ? following(summary, snapshot.profile) : snapshot.profile);
  if (cluster.obstacle) return { ...(await standAside(placement, summary)), condition: pause ?? cluster.obstacle };
  let proposal: Proposal;
  try {
    proposal = await assigner.propose(snapshot, cluster, summary, reader);
  } catch (error) {
    // Going back needs nothing of the content that is broken.
    const directive = directiveOf(placement, summary, "broken");
    if (!pause && directive.type === "start" && directive.content !== "current") {
      return { ...(await start(placement, summary, directive)), position: "broken" };
    }
    await (pause ? standAside(placement, summary) : keep(placement, summary));
    throw error;
  }

  if (snapshot.paused && !hasSpec(summary, pair, proposal)) {
    return { summary: await keep(placement, summary), condition: PROFILE_PAUSED, position: "away" };
  }
  if (!pause) {
    const ours = summary && isInherited(summary) ? await adopt(placement, summary, proposal) : summary;
    const outcome = ours && "condition" in ours ? ours : await follow(placement, ours, proposal);
    return { ...outcome, sources: proposal.ownSources };
  }

  // Unstamped, so that it shows the suspension and deploys nothing.
  const paused = summary ?? (await records.create(snapshot.profile, pair, proposal));
  const observed = carries(paused, proposal, true) ? observedConditionOf(paused) : undefined;
  return { ...(await standAside(placement, paused)), condition: observed && isReady(observed) ? observed : pause };
}

/** Rule 1's chain, the repair of a summary that someone else deleted, and the end of any order to withdraw. */
async function prepare({ snapshot: { profile }, pair, records }: Placement): Promise<ClusterSummary | undefined> {
  let summary = records.find(pair);
  if (summary && isTerminating(summary)) {
    await records.evacuate(profile, pair, summary);
    summary = records.find(pair);
    if (summary) return summary;
  }
  if (summary && desiredStateOf(summary).order) {
    summary = await records.summaries.update(summary, (current) =>
      desiredStateOf(current).order ? held(current) : current,
    );
  }
  // A summary is mirrored once it has come to rest, which saves a write for each deployment.
  const reported = summary && hasResult(summary) ? configurationEntryOf(summary) : undefined;
  const entry = await records.configurations.join(pair, ownerReferenceTo(profile), reported);
  const isLost = entry.assignment && !(summary && desiredStateOf(summary).assignment);
  return isLost ? records.restore(profile, pair, entry) : summary;
}

/** For a cluster that is paused or unreachable. One that went away halfway through its update is still waited for. */
async function standAside(
  placement: Placement,
  before: ClusterSummary | undefined,
): Promise<Omit<PlacementResult, "condition">> {
  const { snapshot, status, cluster } = placement;
  const summary = await keep(placement, before, isGoverned(snapshot, status) ? recalled : undefined);
  const update = summary && updateOn(cluster.uid, summary);
  return { summary, position: update?.state === "busy" && update.terms && !update.hasSucceeded ? "current" : "away" };
}

/** Does what the rollout allows about a cluster that could be deployed to. */
async function follow(
  placement: Placement,
  summary: ClusterSummary | undefined,
  proposal: Proposal,
): Promise<PlacementResult> {
  const { snapshot, status } = placement;
  const keepsDeadlines = snapshot.policy !== undefined || isStopped(status?.rollout ?? { id: "" });
  const isCurrent = summary !== undefined && carries(summary, proposal, keepsDeadlines);
  const position = isCurrent ? "current" : "behind";
  if (!isCurrent) placement.onOutdated();

  const isWithdrawal = summary !== undefined && !isCurrent && (await wouldEmpty(placement, summary, proposal));
  if (isWithdrawal && !mayWithdraw(snapshot, status, summary)) {
    return { ...(await wait(placement, summary, AWAITING_APPROVAL)), position, isWithdrawal };
  }

  const directive = directiveOf(placement, summary, position);
  switch (directive.type) {
    case "stay": {
      // It is rendered anew, and so has something to store, if the deploy half found it missing.
      await placement.assigner.store(proposal);
      const renew = (current: ClusterSummary): ClusterSummary =>
        carries(current, proposal, keepsDeadlines) ? renewed(current, proposal) : current;
      const kept = await keep(placement, summary, renew);
      return { summary: kept, condition: conditionOf(kept), position, until: directive.until };
    }
    case "wait":
      return {
        ...(await wait(placement, summary, directive.condition)),
        position,
        isWithdrawal,
        until: directive.until,
      };
    case "start": {
      const step = await start(placement, summary, directive, proposal);
      const hasIt = step.summary !== undefined && carries(step.summary, proposal, keepsDeadlines);
      return { ...step, position: hasIt ? "current" : "behind", isWithdrawal: isWithdrawal && !hasIt };
    }
  }
}

function conditionOf(summary: ClusterSummary | undefined): Condition {
  const observed = (summary && observedConditionOf(summary)) ?? PROVISIONING;
  const message = summary?.status?.contested;
  return message && isReady(observed) ? { reason: "DriftContested", message } : observed;
}

function directiveOf(
  placement: Placement,
  summary: ClusterSummary | undefined,
  position: Member["position"],
): Directive {
  const { snapshot, status, cluster, clock, readmitMs } = placement;
  const { content, policy } = snapshot;
  const record = status?.rollout;
  const isBegun = record?.phase !== undefined && (content.type !== "resolved" || record.id === content.digest);
  if (isGoverned(snapshot, status) && isBegun) {
    const member = {
      position,
      wave: waveOf(policy, cluster.labels),
      update: summary && updateOn(cluster.uid, summary),
    };
    return directiveFor(member, { record, policy, now: clock.now(), retryDelayMs: readmitMs });
  }
  if (position === "current") return { type: "stay" };
  return isGoverned(snapshot, status)
    ? { type: "wait", condition: STARTING }
    : { type: "start", content: "current", purpose: "update" };
}

/** An empty revision takes as much from a cluster as leaving it does. */
async function wouldEmpty(placement: Placement, summary: ClusterSummary, proposal: Proposal): Promise<boolean> {
  const { status, assigner } = placement;
  const isHalted = status?.rollout?.id === proposal.assignment.rollout && isStopped(status.rollout);
  if (isHalted || !summary.status?.inventory?.some(({ pending }) => !pending)) return false;
  return assigner.isEmpty(proposal);
}

/** A paused profile passes on no spec, but a summary that already has it goes on following its sources. */
function hasSpec(summary: ClusterSummary | undefined, { profile }: Pair, { spec }: Proposal): boolean {
  if (!summary || !desiredStateOf(summary).assignment) return false;
  return sameJson(contentSpecOf(profile, summary.spec.clusterProfileSpec ?? {}), contentSpecOf(profile, spec));
}
