/** Brings the records of a matched cluster in line with the plan, and says where that cluster stands. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { isReady, type Verdict } from "../api/conditions.ts";
import { ownerReferenceTo, type Pair } from "../api/identity.ts";
import { isTerminating } from "../api/object.ts";
import { answerOf, isInherited, stampOf } from "../api/stamp.ts";
import { mirrorOf } from "../configuration/mirror.ts";
import { sameJson } from "../kube/equal.ts";
import { contentSpecOf } from "../revision/rollout.ts";
import { type Directive, directiveFor, STARTING } from "../rollout/directive.ts";
import { isStopped, type Member } from "../rollout/member.ts";
import { waveOf } from "../rollout/policy.ts";
import type { Proposal } from "./assigner.ts";
import { hasResult } from "./ledger.ts";
import { type Outcome, PROVISIONING } from "./outcome.ts";
import { pauseOf, PROFILE_PAUSED } from "./pause.ts";
import { isDryRun, isGoverned, mayWithdraw } from "./plan.ts";
import { dryRun, endDryRun, takeOver } from "./previews.ts";
import { carries, held, recalled, renewed, updateOn } from "./stamping.ts";
import { keep, type Placement, start, wait } from "./steps.ts";
import { following } from "./summary.ts";
import { AWAITING_APPROVAL } from "./withdrawal.ts";

export async function place(placement: Placement): Promise<Outcome> {
  const { plan, pair, cluster, records, assigner, reader } = placement;
  if (plan.paused && !records.has(pair)) return { verdict: PROFILE_PAUSED, position: "away" };
  const prepared = await prepare(placement);
  if (prepared && isTerminating(prepared)) {
    const message = "its ClusterSummary was deleted, and is held by another finalizer";
    return { verdict: { reason: "AwaitingDeletion", message }, position: "away" };
  }
  if (isDryRun(plan)) return dryRun(placement, prepared);
  const summary = prepared && (await endDryRun(placement, prepared));

  const pause = pauseOf(cluster, summary ? following(summary, plan.profile) : plan.profile);
  if (cluster.obstacle) return { ...(await standAside(placement, summary)), verdict: pause ?? cluster.obstacle };
  let proposal: Proposal;
  try {
    proposal = await assigner.propose(plan, cluster, summary, reader);
  } catch (error) {
    // Going back needs nothing of the content that is broken.
    const directive = directiveOf(placement, summary, "broken");
    if (!pause && directive.type === "start" && directive.content !== "current") {
      return { ...(await start(placement, summary, directive)), position: "broken" };
    }
    await (pause ? standAside(placement, summary) : keep(placement, summary));
    throw error;
  }

  if (plan.paused && !hasSpec(summary, pair, proposal)) {
    return { summary: await keep(placement, summary), verdict: PROFILE_PAUSED, position: "away" };
  }
  if (!pause) {
    const ours = summary && isInherited(summary) ? await takeOver(placement, summary, proposal) : summary;
    const outcome = ours && "verdict" in ours ? ours : await follow(placement, ours, proposal);
    return { ...outcome, sources: proposal.ownSources };
  }

  // Unstamped, so that it shows the suspension and deploys nothing.
  const paused = summary ?? (await records.create(plan.profile, pair, proposal));
  const answer = carries(paused, proposal, true) ? answerOf(paused) : undefined;
  return { ...(await standAside(placement, paused)), verdict: answer && isReady(answer) ? answer : pause };
}

/** Rule 1's chain, the repair of a summary that someone else deleted, and the end of any order to withdraw. */
async function prepare({ plan: { profile }, pair, records }: Placement): Promise<ClusterSummary | undefined> {
  let summary = records.find(pair);
  if (summary && isTerminating(summary)) {
    await records.evacuate(profile, pair, summary);
    summary = records.find(pair);
    if (summary) return summary;
  }
  if (summary && stampOf(summary).order) {
    summary = await records.summaries.update(summary, (current) => (stampOf(current).order ? held(current) : current));
  }
  // A summary is mirrored once it has come to rest, which saves a write for each deployment.
  const mirror = summary && hasResult(summary) ? mirrorOf(summary) : undefined;
  const entry = await records.configurations.join(pair, ownerReferenceTo(profile), mirror);
  const isLost = entry.assignment && !(summary && stampOf(summary).assignment);
  return isLost ? records.restore(profile, pair, entry) : summary;
}

/** For a cluster that is paused or unreachable. One that went away halfway through its update is still waited for. */
async function standAside(placement: Placement, before: ClusterSummary | undefined): Promise<Omit<Outcome, "verdict">> {
  const { plan, status, cluster } = placement;
  const summary = await keep(placement, before, isGoverned(plan, status) ? recalled : undefined);
  const update = summary && updateOn(cluster.uid, summary);
  return { summary, position: update?.state === "busy" && update.terms && !update.hasSucceeded ? "current" : "away" };
}

/** Does what the rollout allows about a cluster that could be deployed to. */
async function follow(placement: Placement, summary: ClusterSummary | undefined, proposal: Proposal): Promise<Outcome> {
  const { plan, status } = placement;
  const keepsDeadlines = plan.policy !== undefined || isStopped(status?.rollout ?? { id: "" });
  const isCurrent = summary !== undefined && carries(summary, proposal, keepsDeadlines);
  const position = isCurrent ? "current" : "behind";
  if (!isCurrent) placement.onOutdated();

  const isWithdrawal = summary !== undefined && !isCurrent && (await wouldEmpty(placement, summary, proposal));
  if (isWithdrawal && !mayWithdraw(plan, status, summary)) {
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
      return { summary: kept, verdict: verdictOf(kept), position, until: directive.until };
    }
    case "wait":
      return { ...(await wait(placement, summary, directive.verdict)), position, isWithdrawal, until: directive.until };
    case "start": {
      const step = await start(placement, summary, directive, proposal);
      const hasIt = step.summary !== undefined && carries(step.summary, proposal, keepsDeadlines);
      return { ...step, position: hasIt ? "current" : "behind", isWithdrawal: isWithdrawal && !hasIt };
    }
  }
}

function verdictOf(summary: ClusterSummary | undefined): Verdict {
  const answer = (summary && answerOf(summary)) ?? PROVISIONING;
  const message = summary?.status?.contested;
  return message && isReady(answer) ? { reason: "DriftContested", message } : answer;
}

function directiveOf(
  placement: Placement,
  summary: ClusterSummary | undefined,
  position: Member["position"],
): Directive {
  const { plan, status, cluster, clock, readmitMs } = placement;
  const { content, policy } = plan;
  const record = status?.rollout;
  const isBegun = record?.phase !== undefined && (content.type !== "resolved" || record.id === content.digest);
  if (isGoverned(plan, status) && isBegun) {
    const member = {
      position,
      wave: waveOf(policy, cluster.labels),
      update: summary && updateOn(cluster.uid, summary),
    };
    return directiveFor(member, { record, policy, now: clock.now(), retryDelayMs: readmitMs });
  }
  if (position === "current") return { type: "stay" };
  return isGoverned(plan, status)
    ? { type: "wait", verdict: STARTING }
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
  if (!summary || !stampOf(summary).assignment) return false;
  return sameJson(contentSpecOf(profile, summary.spec.clusterProfileSpec ?? {}), contentSpecOf(profile, spec));
}
