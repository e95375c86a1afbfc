/** Brings the ClusterSummary of a matched cluster to the revision that it should run, as far as the rollout allows. */
import { type Condition, isReady } from "../../api/conditions.ts";
import { desiredStateOf, nextAttempt, observedConditionOf, withNotes } from "../../api/desired-state.ts";
import { ReconcileError } from "../../api/failure.ts";
import { profileKey } from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { contentSpecOf } from "../../revision/profile-version.ts";
import { hasManualWave } from "../../rollout/approval.ts";
import { type Start, STARTING } from "../../rollout/directive.ts";
import { requestOf } from "../../rollout/slots.ts";
import { isDryRun, isGoverned } from "../../rollout/snapshot.ts";
import { deploymentOf, PROFILE_PAUSED, PROVISIONING } from "../../status/cluster-status.ts";
import type { Proposal } from "./assigner.ts";
import { carries, recalled, renewed, started, termsFor, updateOn } from "./cluster-summary.ts";
import { decideUpdate, mayEmpty, type ObservedUpdate, runs, type UpdateDecision } from "./decide.ts";
import { adopt, dryRun, endDryRun } from "./previews.ts";
import { keep, type PlacementResult, type Placing } from "./scope.ts";

type Step = Pick<PlacementResult, "summary" | "condition" | "wants">;

export async function place(scope: Placing, existing: ClusterSummary | undefined): Promise<PlacementResult> {
  const { snapshot, cluster, assigner, reader } = scope;
  if (isDryRun(snapshot)) return dryRun(scope, existing);
  const summary = existing && (await endDryRun(scope, existing));
  let proposal: Proposal | undefined;
  let failure: unknown;
  try {
    proposal = cluster.obstacle ? undefined : await assigner.propose(snapshot, cluster, summary, reader);
  } catch (error) {
    failure = error;
  }
  return update(scope, summary, { proposal, failure, isAdopted: false });
}

interface Rendered extends Pick<ObservedUpdate, "proposal" | "isAdopted"> {
  /** Why there is no proposal. */
  readonly failure?: unknown;
}

async function update(
  scope: Placing,
  summary: ClusterSummary | undefined,
  rendered: Rendered,
): Promise<PlacementResult> {
  const { snapshot, status, cluster, pair, records, assigner, clock, readmitMs } = scope;
  const { proposal, isAdopted } = rendered;
  const observed = { snapshot, status, cluster, summary };
  const isEmpty = proposal !== undefined && mayEmpty(observed, proposal) && (await assigner.isEmpty(proposal));
  const decision = decideUpdate({ ...observed, proposal, isEmpty, isAdopted, now: clock.now(), readmitMs });
  const sources = proposal?.ownSources;

  switch (decision.type) {
    case "standAside":
      return { ...(await standAside(scope, summary)), condition: decision.condition };
    case "fail":
      await (decision.isPaused ? standAside(scope, summary) : keep(scope, summary));
      // Sveltos's tools look for a failure nowhere else.
      if (!summary)
        await records.create(snapshot.profile, pair, { spec: contentSpecOf(snapshot.id, snapshot.profile.spec ?? {}) });
      throw rendered.failure;
    case "keepSpec":
      return { summary: await keep(scope, summary), condition: PROFILE_PAUSED, position: "away" };
    case "pause": {
      // With no revision, so that it shows the suspension and deploys nothing.
      const paused = summary ?? (await records.create(snapshot.profile, pair, decision.proposal));
      const ready = carries(paused, decision.proposal, true) ? observedConditionOf(paused) : undefined;
      return { ...(await standAside(scope, paused)), condition: ready && isReady(ready) ? ready : decision.condition };
    }
    case "adopt": {
      const result = await adopt(scope, decision.summary, decision.proposal);
      return "condition" in result ? { ...result, sources } : update(scope, result, { proposal, isAdopted: true });
    }
    case "follow":
      return { ...(await follow(scope, summary, decision, proposal)), sources };
  }
}

async function follow(
  scope: Placing,
  summary: ClusterSummary | undefined,
  { directive, position, isWithdrawal }: Extract<UpdateDecision, { type: "follow" }>,
  proposal: Proposal | undefined,
): Promise<PlacementResult> {
  if (position === "behind") scope.onOutdated();
  switch (directive.type) {
    case "stay": {
      // It has been rendered anew, and so has something to store, if it was reported missing.
      if (proposal) await scope.assigner.store(proposal);
      const kept = await keep(scope, summary, (current) =>
        proposal && runs(scope, current, proposal) ? renewed(current, proposal) : current,
      );
      return { summary: kept, condition: conditionOf(kept), position, until: directive.until };
    }
    case "wait":
      return { ...(await wait(scope, summary, directive.condition)), position, isWithdrawal, until: directive.until };
    case "start": {
      const step = await start(scope, summary, directive, proposal);
      if (!proposal) return { ...step, position };
      const hasIt = runs(scope, step.summary, proposal);
      return { ...step, position: hasIt ? "current" : "behind", isWithdrawal: isWithdrawal && !hasIt };
    }
  }
}

/** A cluster that went away halfway through its update is still waited for. */
async function standAside(
  scope: Placing,
  before: ClusterSummary | undefined,
): Promise<Omit<PlacementResult, "condition">> {
  const { snapshot, status, cluster } = scope;
  const summary = await keep(scope, before, isGoverned(snapshot, status) ? recalled : undefined);
  const last = summary && updateOn(cluster.uid, summary);
  return { summary, position: last?.state === "busy" && last.terms && !last.hasSucceeded ? "current" : "away" };
}

function conditionOf(summary: ClusterSummary | undefined): Condition {
  const observed = (summary && deploymentOf(summary)) ?? PROVISIONING;
  const message = summary?.status?.contested;
  return message && isReady(observed) ? { reason: "DriftContested", message } : observed;
}

/** An update that is running or has failed says more about the cluster than the wait does. */
async function wait(scope: Placing, before: ClusterSummary | undefined, why: Condition): Promise<Step> {
  const awaits = why.reason === "AwaitingDependency" ? why.message : undefined;
  const summary = await keep(scope, before, (current) => withNotes(current, { awaits }));
  const state = summary && updateOn(scope.cluster.uid, summary).state;
  const isEventful = summary !== undefined && !awaits && (state === "busy" || state === "failed");
  return { summary, condition: isEventful ? (observedConditionOf(summary) ?? PROVISIONING) : why };
}

async function start(
  scope: Placing,
  existing: ClusterSummary | undefined,
  directive: Start,
  current?: Proposal,
): Promise<Step> {
  const { snapshot, status, pair, cluster, records, assigner, prerequisites } = scope;
  const proposal = await contentFor(scope, existing, directive, current);
  const { assignment, spec } = proposal;
  const blank = async (): Promise<ClusterSummary> => existing ?? records.create(snapshot.profile, pair, { spec });

  // Until the edit is on record, the approval that stands is for what came before it.
  const recorded = directive.content === "current" && hasManualWave(snapshot.policy) && status?.rollout?.version;
  if (recorded && (await assigner.isEditedSince(recorded, scope.ownSources))) return wait(scope, existing, STARTING);

  if (directive.purpose === "update" || directive.purpose === "join") {
    const isFirst = !existing || updateOn(cluster.uid, existing).state === "unassigned";
    const unmet = await prerequisites.unmet(pair, spec.dependsOn ?? [], isFirst);
    if (unmet) return wait(scope, await blank(), unmet);
  }

  await assigner.store(proposal);
  if (isGoverned(snapshot, status)) return startOnceAdmitted(scope, await blank(), directive, proposal);
  const created =
    existing ??
    (await records.create(snapshot.profile, pair, { spec, desired: { type: "deploy", attempt: 1, assignment } }));
  return running(await keep(scope, created, (now) => (carries(now, proposal, false) ? now : started(now, proposal))));
}

async function startOnceAdmitted(
  scope: Placing,
  summary: ClusterSummary,
  directive: Start,
  proposal: Proposal,
): Promise<Step> {
  const { snapshot, status, cluster, slotGate, clock } = scope;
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
  if (bar) return { ...(await wait(scope, summary, bar)), wants };

  const { policy } = snapshot;
  const record = status?.rollout;
  const terms = policy && record && termsFor(directive, { policy, record, summary, update, now: clock.now() });
  // The slot is for this one attempt. If the summary has moved on, that change has queued another reconcile.
  const desired = (current: ClusterSummary): ClusterSummary =>
    nextAttempt(current) === request?.attempt ? started(current, proposal, terms) : current;
  return running(await keep(scope, summary, desired));
}

function running(summary: ClusterSummary | undefined): Step {
  return { summary, condition: (summary && observedConditionOf(summary)) ?? PROVISIONING };
}

async function contentFor(
  { snapshot, status, cluster, assigner, reader }: Placing,
  summary: ClusterSummary | undefined,
  { content }: Start,
  current: Proposal | undefined,
): Promise<Proposal> {
  const lastGood = status?.rollout?.lastGoodVersion ?? status?.rollout?.lastGood;
  const desired = summary && desiredStateOf(summary);
  const earlier = content === "fallback" ? desired?.terms?.fallback : desired?.assignment;
  if (content === "current" && current) return current;
  if (content === "lastGood" && lastGood) return assigner.proposeStored(lastGood, snapshot, cluster, summary, reader);
  if (summary && earlier) return assigner.proposeAgain(earlier, cluster, summary);
  throw new ReconcileError("InternalError", `there is no ${content} content to start`);
}
