/** Chooses what one pass does about one profile on one cluster: place it, withdraw it, or wait. */
import { type Condition, isReady } from "../../api/conditions.ts";
import { desiredStateOf, isInherited, nextAttempt, observedConditionOf } from "../../api/desired-state.ts";
import { ReconcileError } from "../../api/failure.ts";
import { ownerReferenceTo, type Pair, profileKey } from "../../api/identity.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ProfileStatus } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNamespaceTerminating, isNotFound } from "../../kube/errors.ts";
import { contentSpecOf } from "../../revision/profile-version.ts";
import type { Reader } from "../../revision/references.ts";
import { type Directive, directiveFor, type Start, STARTING } from "../../rollout/directive.ts";
import { isStopped, type Member } from "../../rollout/member.ts";
import { waveOf } from "../../rollout/policy.ts";
import { requestOf } from "../../rollout/slots.ts";
import { isDryRun, isGoverned, mayWithdraw, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import type { Clock } from "../../runtime/clock.ts";
import { pauseOf, type PlacementResult, PROFILE_PAUSED, PROVISIONING } from "../../status/cluster-status.ts";
import { hasResult } from "../../status/cluster-status-cache.ts";
import { configurationEntryOf } from "../../status/configuration-entry.ts";
import type { Assigner, Proposal } from "./assigner.ts";
import { following, type Records } from "./cluster-summary.ts";
import type { Prerequisites } from "./prerequisites.ts";
import { adopt, dryRun, endDryRun } from "./previews.ts";
import { reattach, seemsRestored } from "./restore.ts";
import type { SlotGate } from "./slot-gate.ts";
import { awaiting, carries, held, lifted, recalled, renewed, started, termsFor, updateOn } from "./transitions.ts";
import { AWAITING_APPROVAL, forgetCluster, isAbandoned, isRoutine, type Withdrawal, withdrawFrom } from "./withdraw.ts";

export type Settlement = Omit<Placement, "cluster"> & Withdrawal;

const ABSENT: Condition = {
  reason: "ClusterNotReady",
  message: "the cluster is named in clusterRefs, but is not registered",
};

/** Undefined once the profile has no more to do with the cluster. */
export async function settle(settlement: Settlement, matched: boolean): Promise<PlacementResult | undefined> {
  const { snapshot, pair, clusters, records } = settlement;
  const cluster = clusters.get(pair.cluster);
  const isGone = !cluster || cluster.terminating;
  if (snapshot.content.type === "refused") {
    await standStill(settlement, isGone);
    return matched || records.has(pair) ? { condition: snapshot.content.failure, position: "broken" } : undefined;
  }
  const summary = records.find(pair);
  if (!isGone && summary && seemsRestored(summary, cluster, snapshot.profile)) {
    // Until a probe has given the cluster's address, letting go might orphan what the profile put there.
    if (!matched && cluster.obstacle && !isAbandoned(summary, snapshot.profile)) {
      return { condition: cluster.obstacle, position: "leaving" };
    }
    await reattach(settlement, summary, cluster);
  }
  if (!matched) {
    const condition = await withdrawFrom(settlement);
    return condition && { condition, position: "leaving", isRoutine: await isRoutine(settlement) };
  }
  return isGone ? awaitCluster(settlement) : place({ ...settlement, cluster });
}

/** A refused profile changes nothing, but must not hold up the deletion of a namespace or a CRD. */
async function standStill(settlement: Settlement, isClusterGone: boolean): Promise<void> {
  const { snapshot, pair, records } = settlement;
  const summary = records.find(pair);
  if (isClusterGone && records.has(pair)) await forgetCluster(settlement);
  else if (summary && isTerminating(summary)) await records.evacuate(snapshot.profile, pair, summary);
}

/** A cluster in `clusterRefs` gets its configuration at once, if its namespace can take one. */
async function awaitCluster(settlement: Settlement): Promise<PlacementResult> {
  const { snapshot, pair, records } = settlement;
  const leaving = records.find(pair) && (await forgetCluster(settlement));
  if (leaving) return { condition: leaving, position: "away" };
  try {
    if (!snapshot.paused) await records.configurations.join(pair, ownerReferenceTo(snapshot.profile));
  } catch (error) {
    if (!isNotFound(error) && !isNamespaceTerminating(error)) throw error;
  }
  return { condition: ABSENT, position: "away" };
}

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

export interface Placement {
  readonly snapshot: ProfileSnapshot;
  /** The profile's status as the pass began. A change in what it allows queues another pass. */
  readonly status: ProfileStatus | undefined;
  readonly pair: Pair;
  readonly cluster: Cluster;
  readonly records: Records;
  readonly assigner: Assigner;
  readonly prerequisites: Prerequisites;
  readonly slotGate: SlotGate;
  readonly clock: Clock;
  /** How long an update that missed its deadline and halted nothing rests before it is admitted again. */
  readonly readmitMs: number;
  readonly reader: Reader;
  /** Called before a new revision is written, which may take a while or fail. */
  readonly onOutdated: () => void;
}

type Step = Pick<PlacementResult, "summary" | "condition" | "wants">;

/** Leaves the cluster at its revision. Where nothing has to admit it, a held revision is deployed again. */
export async function keep(
  { snapshot, status, records }: Pick<Placement, "snapshot" | "status" | "records">,
  summary: ClusterSummary | undefined,
  change: (current: ClusterSummary) => ClusterSummary = isGoverned(snapshot, status) ? (current) => current : lifted,
): Promise<ClusterSummary | undefined> {
  return summary && records.summaries.update(summary, (current) => following(change(current), snapshot.profile));
}

/** An update that is running or has failed says more about the cluster than the wait does. */
export async function wait(placement: Placement, before: ClusterSummary | undefined, why: Condition): Promise<Step> {
  const awaits = why.reason === "AwaitingDependency" ? why.message : undefined;
  const summary = await keep(placement, before, (current) => awaiting(current, awaits));
  const state = summary && updateOn(placement.cluster.uid, summary).state;
  const isEventful = summary !== undefined && !awaits && (state === "busy" || state === "failed");
  return { summary, condition: isEventful ? (observedConditionOf(summary) ?? PROVISIONING) : why };
}

export async function start(
  placement: Placement,
  existing: ClusterSummary | undefined,
  directive: Start,
  current?: Proposal,
): Promise<Step> {
  const { snapshot, status, pair, cluster, records, assigner, prerequisites } = placement;
  const proposal = await contentFor(placement, existing, directive, current);
  const { assignment, spec } = proposal;
  const blank = async (): Promise<ClusterSummary> => existing ?? records.create(snapshot.profile, pair, { spec });

  if (directive.purpose === "update" || directive.purpose === "join") {
    const isFirst = !existing || updateOn(cluster.uid, existing).state === "unassigned";
    const unmet = await prerequisites.unmet(pair, spec.dependsOn ?? [], isFirst);
    if (unmet) return wait(placement, await blank(), unmet);
  }

  await assigner.store(proposal);
  if (isGoverned(snapshot, status)) return startOnceAdmitted(placement, await blank(), directive, proposal);
  const created =
    existing ?? (await records.create(snapshot.profile, pair, { spec, desired: { attempt: 1, assignment } }));
  return running(
    await keep(placement, created, (now) => (carries(now, proposal, false) ? now : started(now, proposal))),
  );
}

async function startOnceAdmitted(
  placement: Placement,
  summary: ClusterSummary,
  directive: Start,
  proposal: Proposal,
): Promise<Step> {
  const { snapshot, status, cluster, slotGate, clock } = placement;
  const update = updateOn(cluster.uid, summary);
  const wants = proposal.assignment.revision;
  const request = requestOf(profileKey(snapshot.id), {
    cluster: cluster.key,
    wave: 0,
    position: "behind",
    update,
    wants,
  });
  const bar = request && slotGate.bar(snapshot, request);
  if (bar) return { ...(await wait(placement, summary, bar)), wants };

  const { policy } = snapshot;
  const record = status?.rollout;
  const terms = policy && record && termsFor(directive, { policy, record, summary, update, now: clock.now() });
  // The slot is for this one attempt. If the summary has moved on, that change has queued another pass.
  const desired = (current: ClusterSummary): ClusterSummary =>
    nextAttempt(current) === request?.attempt ? started(current, proposal, terms) : current;
  return running(await keep(placement, summary, desired));
}

function running(summary: ClusterSummary | undefined): Step {
  return { summary, condition: (summary && observedConditionOf(summary)) ?? PROVISIONING };
}

async function contentFor(
  { snapshot, status, cluster, assigner, reader }: Placement,
  summary: ClusterSummary | undefined,
  { content }: Start,
  current: Proposal | undefined,
): Promise<Proposal> {
  const lastGood = status?.rollout?.lastGood;
  const desired = summary && desiredStateOf(summary);
  const earlier = content === "fallback" ? desired?.terms?.fallback : desired?.assignment;
  if (content === "current" && current) return current;
  if (content === "lastGood" && lastGood) return assigner.proposeStored(lastGood, snapshot, cluster, summary, reader);
  if (summary && earlier) return assigner.proposeAgain(earlier, cluster, summary);
  throw new ReconcileError("InternalError", `there is no ${content} content to start`);
}
