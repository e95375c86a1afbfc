/** Takes a cluster to a revision: check, record, apply, check again, prune. */
import { type Condition, isFailure, type Reason } from "../api/conditions.ts";
import { stageOf } from "../api/desired-state.ts";
import { shortDigest } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { annotations } from "../api/labels.ts";
import { groupVersionKindOf } from "../api/object.ts";
import { type FeatureID, isRelease } from "../api/resources/cluster-summary.ts";
import type { Release, Revision, RevisionObject } from "../revision/revision.ts";
import { type Applied, applySteps } from "./apply.ts";
import type { Attempt } from "./attempt.ts";
import { type ApplyContext, type ApplyResult, holding, summarize } from "./context.ts";
import { expired, isOverdue, untilDeadline } from "./deadline.ts";
import { planRemovals, type Pruning } from "./deletion/decide.ts";
import { confirmAndPrune } from "./deletion/prune.ts";
import type { Problem } from "./errors.ts";
import { runChecks } from "./health/checks.ts";
import type { Hold } from "./health/hold.ts";
import { clearEarlierJobs } from "./health/jobs.ts";
import { firstUnready, firstUnreadyRelease, whileHelmWaits } from "./health/workloads.ts";
import { describeRelease } from "./helm/records.ts";
import {
  applyReleases,
  isInConflict,
  noteIntent,
  obstacleTo,
  type Released,
  type ReleaseStep,
} from "./helm/releases.ts";
import { releaseEntry } from "./helm/summaries.ts";
import { entriesOf, type Inventory, pendingIn, union, without } from "./inventory.ts";
import {
  type ObjectPlan,
  observe,
  planObjects,
  planRevision,
  pruningFor,
  type RevisionPlan,
  type Step,
} from "./plan.ts";
import { isRetriggered, markUnchanged } from "./skipping.ts";
import {
  consecutiveFailures,
  currentConditionOf,
  featuresOf,
  isExhausted,
  type Report,
  waitsForWorkloads,
} from "./summary-status.ts";
import { targetFor } from "./target.ts";

/** Failures that are the content's doing. A conflict or an outage does not use up `maxConsecutiveFailures`. */
const COUNTED: readonly Reason[] = ["ApplyFailed", "UnknownKind", "PruneFailed", "HelmFailed"];

export async function deploy(context: ApplyContext, revision: Revision): Promise<ApplyResult> {
  const { attempt } = context;
  const { features } = revision;
  const stage = stageOf(attempt.summary);
  const earlier = await clearEarlierJobs(context);
  if (earlier) return { features, ...waiting("CheckFailed", earlier) };
  // Once everything has been applied, the cluster is no longer in the state that these ask about.
  if (stage === undefined || stage === "Started") {
    const hold = await runChecks(context, "preDeployChecks", revision, features, revision);
    if (hold) return { features, ...waiting("CheckFailed", hold) };
    // Entries with `helmChartAction: Uninstall` are carried out before pruning.
    const isUninstall = revision.releases?.every(({ action }) => action === "Uninstall");
    const stale = isUninstall ? attempt.inventory.filter(isRelease) : [];
    const gate = await checkBeforeDeleting(context, { mode: "prune", stale, wanted: [], revision }, ["Helm"]);
    if (gate) return { features, ...waiting("CheckFailed", gate) };
  }

  const applied = await recordAndApply(context, revision);
  if (applied.problems.length > 0) return { features, ...setback(attempt, applied.problems) };
  attempt.reach("Applied");

  const unhealthy = await examine(context, revision);
  if (unhealthy) return { features, failures: 0, applied: true, ...unhealthy };
  return { applied: true, ...(await finish(context, revision, applied.wanted, applied.uids)) };
}

/** Goes on from a revision that has been applied. */
export async function resumeDeployment(context: ApplyContext, revision: Revision): Promise<ApplyResult> {
  const { attempt, target } = context;
  const unhealthy = await examine(context, revision);
  if (unhealthy) return unhealthy;

  const wanted = entriesOf(attempt.inventory, revision.objects);
  // An object that goes by two kinds has the same name under both.
  const staleNames = new Set(without(attempt.inventory, wanted).map(({ name }) => name));
  const namesakes = revision.objects.filter(({ manifest }) => staleNames.has(manifest.metadata.name));
  const spared = new Set<string>();
  for (const observation of await observe(target, namesakes)) {
    if ("failure" in observation) return setback(attempt, [observation.failure]);
    if (observation.live) spared.add(observation.live.metadata.uid);
  }
  return finish(context, revision, wanted, spared);
}

/** The conflict to report if another profile has taken part of a revision that was applied. */
export async function concede(context: ApplyContext, revision: Revision): Promise<ApplyResult | undefined> {
  const losses = await findLosses(context, revision);
  return losses.length > 0 ? setback(context.attempt, losses) : undefined;
}

/** Asks again whether the revision is healthy, and changes nothing. */
export async function verify(context: ApplyContext, revision: Revision): Promise<ApplyResult> {
  const { features } = revision;
  const unhealthy = await examine(context, revision);
  context.attempt.reach("Applied");
  return { features, ...(unhealthy ?? { condition: provisioned(context.attempt) }) };
}

function recordAndApply(context: ApplyContext, revision: Revision): Promise<Delivered> {
  const { attempt, target } = context;
  const checkpoint = (): void => {
    target.checkpoint();
    if (!isOverdue(attempt.summary, target.clock.now())) return;
    const { reason, message } = expired(currentConditionOf(attempt.summary));
    throw new ReconcileError(reason, message);
  };
  // A retry goes on showing the failure that caused it.
  const announce = (isObstructed: boolean): Condition => {
    const observed = currentConditionOf(attempt.summary);
    return observed && (COUNTED.includes(observed.reason) || isObstructed) ? observed : applying(attempt);
  };
  return inTime({ ...context, target: { ...target, checkpoint } }, (timed) => deliver(timed, revision, announce));
}

/** Ends any Helm that `work` is running when the deadline passes. */
function inTime<R>(context: ApplyContext, work: (context: ApplyContext) => Promise<R>): Promise<R> {
  const { attempt, target } = context;
  return untilDeadline(attempt.summary, target.clock, target.signal, (signal) =>
    work({ ...context, target: { ...target, signal } }),
  );
}

/** Undefined if the revision is healthy. */
async function examine(context: ApplyContext, revision: Revision): Promise<ApplyResult | undefined> {
  const failed = await runChecks(context, "validateHealths", revision, revision.features, revision);
  if (failed) return waiting("CheckFailed", failed);
  if (!waitsForWorkloads(context.attempt.summary)) return undefined;
  const { objects, releases = [] } = revision;
  const local = objects.filter((object) => object.local);
  const unready =
    (local[0] && (await firstUnready(await targetFor(context, local[0]), local))) ??
    (await firstUnready(
      context.target,
      objects.filter((object) => !object.local),
    )) ??
    (await firstUnreadyRelease(context.target, releases));
  return unready ? waiting("AwaitingHealth", unready) : undefined;
}

async function finish(
  context: ApplyContext,
  revision: Revision,
  wantedObjects: Inventory,
  spared: ReadonlySet<string>,
): Promise<ApplyResult> {
  const { attempt } = context;
  const pruning = pruningFor(attempt.inventory, revision, wantedObjects, spared);
  // A feature whose last reference has gone leaves the cluster as a whole profile would.
  const leaving = featuresOf(attempt.summary).filter((each) => !revision.features.includes(each));
  const features = [...revision.features, ...leaving];
  const before = await checkBeforeDeleting(context, pruning, leaving);
  if (before) return { features, ...waiting("CheckFailed", before) };

  const problems = await inTime(context, (timed) => confirmAndPrune(timed, pruning));
  if (problems.length > 0) return { features, ...setback(attempt, problems) };
  const after = await runChecks(
    context,
    "postDeleteChecks",
    attempt.summary.spec.clusterProfileSpec,
    leaving,
    revision,
  );
  if (after) return { features, ...waiting("CheckFailed", after) };
  return { condition: provisioned(attempt), features: revision.features, failures: 0 };
}

/** What only moves to another owner is no removal, and is not held up. */
async function checkBeforeDeleting(
  context: ApplyContext,
  pruning: Pruning,
  features: readonly FeatureID[],
): Promise<Hold | undefined> {
  const stale = pruning.stale.filter(({ featureID }) => features.includes(featureID));
  const gated = [...new Set(stale.map(({ featureID }) => featureID))];
  const hold = await runChecks(
    context,
    "preDeleteChecks",
    context.attempt.summary.spec.clusterProfileSpec,
    gated,
    pruning.revision,
  );
  const removals = hold ? await planRemovals(context, { ...pruning, stale }) : [];
  return removals.some(({ fate }) => fate === "delete" || fate === "fail") ? hold : undefined;
}

function waiting(reason: Reason, hold: Hold): ApplyResult {
  return { condition: { reason: hold.isPending ? "AwaitingJob" : reason, message: hold.message }, hold };
}

function applying(attempt: Attempt): Condition {
  return { reason: "Provisioning", message: `applying ${nameOf(attempt)}` };
}

function provisioned(attempt: Attempt): Condition {
  return { reason: "Provisioned", message: `the cluster runs ${nameOf(attempt)}` };
}

function nameOf({ desired }: Attempt): string {
  return `revision ${shortDigest(desired.assignment?.revision ?? "")}`;
}

function setback({ summary }: Attempt, problems: readonly Problem[]): Report {
  const condition = summarize(problems);
  const named = problems.flatMap(({ feature }) => feature ?? []);
  const culprits = named.length === problems.length ? named : undefined;
  const isOurDoing = problems.some(({ reason, isTransient }) => COUNTED.includes(reason) && !isTransient);
  if (!COUNTED.includes(condition.reason) || !isOurDoing) return { condition, culprits, applied: false };
  const failures = consecutiveFailures(summary) + 1;
  if (!isExhausted(summary, failures)) return { condition, culprits, failures, applied: true };
  const remedy = `change the content, or give the ClusterSummary a new ${annotations.retrigger} annotation`;
  const message = `gave up after ${failures} ${failures === 1 ? "failure" : "failures"} (${remedy}): ${condition.message}`;
  return { condition: { reason: "RetriesExhausted", message }, culprits, failures, applied: true };
}

export interface Delivered extends Applied {
  /** The objects that the revision wants. */
  readonly wanted: Inventory;
}

/**
 * Objects go first, since they often hold a chart's namespace or Secrets, but no feature's failure stops another: any
 * of them may be bringing the CRD that the first one lacks. `announce` gives the condition to show meanwhile, told
 * whether something is already known to stand in the way.
 */
function deliver(
  context: ApplyContext,
  revision: Revision,
  announce: (isObstructed: boolean) => Condition,
): Promise<Delivered> {
  const { attempt, target } = context;
  const { objects, releases = [], features } = revision;
  const skips = !isRetriggered(attempt.summary);
  return holding(context, releases.map(releaseEntry), async () => {
    // The plan itself is not kept, since Helm may wait for minutes.
    const { first, releaseSteps } = await holdingObjects(context, objects, async () => {
      const planned = await planRevision(context, revision);
      target.checkpoint();
      notePlan(context, planned, !planned.isBlocked);
      if (planned.isBlocked) {
        const problems = [...refusalsIn(planned), ...lostReleases(planned)];
        return { first: { wanted: [], uids: new Set<string>(), problems } };
      }
      // Recorded first: if we die after this, a listed object that was never created costs one 404 at prune time,
      // while an unlisted one would run on for ever.
      // The first such write always changes the stage, so it is a compare-and-swap against a desired state that holds us back.
      const isObstructed = refusalsIn(planned).length > 0 || planned.releases.some(obstacleTo);
      const inventory = union(union(planned.found, attempt.inventory), planned.wanted);
      await attempt.report({ condition: announce(isObstructed), features, inventory, stage: "Started" });
      return { releaseSteps: planned.releases, first: await applyObjects(context, revision, planned, skips) };
    });
    if (!releaseSteps) return first;

    const { problems, ranHelm } = await runHelm(context, revision, releaseSteps);
    const hasOtherFeature = objects.some(({ feature }) => feature !== objects[0]?.feature);
    const isWorthRepeating = first.problems.length > 0 && (ranHelm || hasOtherFeature);
    const last = isWorthRepeating ? await reapply(context, revision, announce(true), skips) : first;
    return { ...last, problems: [...last.problems, ...problems] };
  });
}

async function runHelm(context: ApplyContext, revision: Revision, steps: readonly ReleaseStep[]): Promise<Released> {
  const { attempt, target } = context;
  const awaited = new Map<string, string>();
  const onHold = async (release: Release, hold: Hold): Promise<void> => {
    awaited.set(describeRelease(release), hold.message);
    const condition = { reason: "AwaitingRelease", message: `${describeRelease(release)}: ${hold.message}` } as const;
    // A retry goes on showing the failure that caused it.
    const shown = currentConditionOf(attempt.summary);
    if (!shown || !isFailure(shown)) await attempt.report({ condition });
  };
  const released = await whileHelmWaits(target, revision.releases ?? [], onHold, () =>
    applyReleases(context, revision, steps, continuesOnError(context)),
  );
  const explained = (problem: Problem): Problem => {
    const cause = [...awaited].find(([release]) => problem.message.startsWith(`${release}:`))?.[1];
    return cause ? { ...problem, message: `${problem.message}; ${cause}` } : problem;
  };
  return { ...released, problems: released.problems.map(explained) };
}

/** Applies the objects once more within a reconcile. It reports only if more of them can now be created. */
function reapply(context: ApplyContext, revision: Revision, condition: Condition, skips: boolean): Promise<Delivered> {
  const { attempt, target } = context;
  return holdingObjects(context, revision.objects, async () => {
    const plan = await planObjects(context, revision);
    target.checkpoint();
    const inventory = union(attempt.inventory, plan.wanted);
    if (inventory.length > attempt.inventory.length) await attempt.report({ condition, inventory });
    return applyObjects(context, revision, plan, skips);
  });
}

/** What other profiles have taken from a revision that was applied. It writes nothing to the cluster. */
function findLosses(context: ApplyContext, revision: Revision): Promise<Problem[]> {
  const { objects, releases = [] } = revision;
  // A rival lists what it wants before it takes it, and holds these locks until it has.
  return holding(context, [...releases.map(releaseEntry), ...contested(context, objects)], async () => {
    const plan = await planRevision(context, revision);
    const losses = [...refusalsIn(plan), ...lostReleases(plan)].filter(({ reason }) => reason === "OwnershipConflict");
    if (losses.length > 0) notePlan(context, plan, false);
    return losses;
  });
}

/**
 * The reconciles of other clusters may be waiting for a Local object, and must not wait for this cluster too. So it is
 * locked only while it is looked at once more and applied.
 */
async function applyObjects(
  context: ApplyContext,
  revision: Revision,
  { steps, wanted }: ObjectPlan,
  skips: boolean,
): Promise<Delivered> {
  const marking = async (some: readonly Step[]): Promise<readonly Step[]> =>
    skips ? markUnchanged(context, some) : some;
  const objects = steps.flatMap(({ action, object }) => (action === "apply" && object.local ? [object] : []));
  const local = await holding(context, namesOf(objects), async () => {
    const refused = steps.filter(({ action, object }) => action === "refuse" && object.local);
    const plan = await planObjects(context, revision, objects);
    const marked = await marking(plan.steps);
    return applySteps(context, [...marked, ...refused], continuesOnError(context));
  });
  const remote = await marking(steps.filter(({ object }) => !object.local));
  return { wanted, ...(await applySteps(context, remote, continuesOnError(context), local)) };
}

function holdingObjects<R>(
  context: ApplyContext,
  objects: readonly RevisionObject[],
  work: () => Promise<R>,
): Promise<R> {
  return context.budget.hold(objects.length, () => {
    // The wait for room may have been long.
    context.target.checkpoint();
    return holding(context, contested(context, objects), work);
  });
}

/** The objects of the workload cluster whose owner a plan looks at. */
function contested({ attempt }: ApplyContext, objects: readonly RevisionObject[]): Parameters<typeof holding>[1] {
  const pending = pendingIn(attempt.inventory).filter((entry) => !isRelease(entry));
  return [...namesOf(objects), ...pending].filter(({ local }) => !local);
}

function namesOf(objects: readonly RevisionObject[]): Parameters<typeof holding>[1] {
  return objects.map(({ manifest, local }) => ({
    ...groupVersionKindOf(manifest),
    name: manifest.metadata.name,
    local,
  }));
}

function notePlan({ attempt }: ApplyContext, { releases, lost }: RevisionPlan, willRun: boolean): void {
  noteIntent(attempt, releases, willRun);
  attempt.note({ inventory: without(attempt.inventory, lost) });
}

function refusalsIn({ steps }: ObjectPlan): Problem[] {
  return steps.flatMap((step) => (step.action === "refuse" ? [{ ...step.condition, feature: step.feature }] : []));
}

function lostReleases({ releases }: RevisionPlan): Problem[] {
  return releases.filter(isInConflict).flatMap((step) => obstacleTo(step) ?? []);
}

function continuesOnError({ attempt }: ApplyContext): boolean {
  return attempt.summary.spec.clusterProfileSpec?.continueOnError ?? false;
}
