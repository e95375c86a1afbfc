/** Takes a cluster to a revision: check, record, apply, check again, prune. */
import { type FeatureID, isRelease } from "../api/cluster-summary.ts";
import type { Reason, Verdict } from "../api/conditions.ts";
import { shortDigest } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { annotations } from "../api/labels.ts";
import { stageOf } from "../api/stamp.ts";
import type { Revision } from "../revision/revision.ts";
import type { Attempt } from "./attempt.ts";
import { expired, isOverdue, untilDeadline } from "./deadline.ts";
import { deliver, type Delivered, findLosses } from "./deliver.ts";
import { runChecks } from "./health/checks.ts";
import type { Hold } from "./health/hold.ts";
import { firstUnready } from "./health/workloads.ts";
import { firstUnreadyRelease } from "./helm/readiness.ts";
import { entriesOf, type Inventory, without } from "./inventory.ts";
import { observe } from "./observe.ts";
import { type Outcome, type Pass, summarize } from "./pass.ts";
import { confirmAndPrune } from "./prune.ts";
import type { Problem } from "./refusal.ts";
import { planRemovals, type Pruning } from "./removal.ts";
import { pruningFor } from "./revision-plan.ts";
import { consecutiveFailures, featuresOf, type Report, standingAnswer } from "./status.ts";
import { targetFor } from "./target.ts";
import { isExhausted } from "./work.ts";

/** Failures that are the content's doing. A conflict or an outage does not use up `maxConsecutiveFailures`. */
const COUNTED: readonly Reason[] = ["ApplyFailed", "UnknownKind", "PruneFailed", "HelmFailed"];

export async function deploy(pass: Pass, revision: Revision): Promise<Outcome> {
  const { attempt } = pass;
  const { features } = revision;
  const stage = stageOf(attempt.summary);
  // Once everything has been applied, the cluster is no longer in the state that these ask about.
  if (stage === undefined || stage === "Started") {
    const hold = await runChecks(pass, "preDeployChecks", revision, features);
    if (hold) return { features, ...waiting("CheckFailed", hold) };
    // Entries with `helmChartAction: Uninstall` are carried out before pruning.
    const isUninstall = revision.releases?.every(({ action }) => action === "Uninstall");
    const stale = isUninstall ? attempt.inventory.filter(isRelease) : [];
    const gate = await checkBeforeDeleting(pass, { mode: "prune", stale, wanted: [], revision }, ["Helm"]);
    if (gate) return { features, ...waiting("CheckFailed", gate) };
  }

  const applied = await recordAndApply(pass, revision);
  if (applied.problems.length > 0) return { features, ...setback(attempt, applied.problems) };
  attempt.reach("Applied");

  const unhealthy = await examine(pass, revision);
  if (unhealthy) return { features, failures: 0, applied: true, ...unhealthy };
  return { applied: true, ...(await finish(pass, revision, applied.wanted, applied.uids)) };
}

/** Goes on from a revision that has been applied. */
export async function resume(pass: Pass, revision: Revision): Promise<Outcome> {
  const { attempt, target } = pass;
  const unhealthy = await examine(pass, revision);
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
  return finish(pass, revision, wanted, spared);
}

/** The conflict to report if another profile has taken part of a revision that was applied. */
export async function concede(pass: Pass, revision: Revision): Promise<Outcome | undefined> {
  const losses = await findLosses(pass, revision);
  return losses.length > 0 ? setback(pass.attempt, losses) : undefined;
}

/** Asks again whether the revision is healthy, and changes nothing. */
export async function verify(pass: Pass, revision: Revision): Promise<Outcome> {
  const { features } = revision;
  const unhealthy = await examine(pass, revision);
  pass.attempt.reach("Applied");
  return { features, ...(unhealthy ?? { verdict: provisioned(pass.attempt) }) };
}

function recordAndApply(pass: Pass, revision: Revision): Promise<Delivered> {
  const { attempt, target } = pass;
  const checkpoint = (): void => {
    target.checkpoint();
    if (!isOverdue(attempt.summary, target.clock.now())) return;
    const { reason, message } = expired(standingAnswer(attempt.summary));
    throw new ReconcileError(reason, message);
  };
  // A retry goes on showing the failure that caused it.
  const announce = (isObstructed: boolean): Verdict => {
    const answer = standingAnswer(attempt.summary);
    return answer && (COUNTED.includes(answer.reason) || isObstructed) ? answer : applying(attempt);
  };
  return inTime({ ...pass, target: { ...target, checkpoint } }, (timed) => deliver(timed, revision, announce));
}

/** Ends any Helm that `work` is running when the deadline passes. */
function inTime<R>(pass: Pass, work: (pass: Pass) => Promise<R>): Promise<R> {
  const { attempt, target } = pass;
  return untilDeadline(attempt.summary, target.clock, target.signal, (signal) =>
    work({ ...pass, target: { ...target, signal } }),
  );
}

/** Undefined if the revision is healthy. */
async function examine(pass: Pass, revision: Revision): Promise<Outcome | undefined> {
  const failed = await runChecks(pass, "validateHealths", revision, revision.features);
  if (failed) return waiting("CheckFailed", failed);
  if (!pass.attempt.stamp.terms?.waitForWorkloads) return undefined;
  const { objects, releases = [] } = revision;
  const local = objects.filter((object) => object.local);
  const unready =
    (local[0] && (await firstUnready(await targetFor(pass, local[0]), local))) ??
    (await firstUnready(
      pass.target,
      objects.filter((object) => !object.local),
    )) ??
    (await firstUnreadyRelease(pass.target, releases));
  return unready ? waiting("AwaitingHealth", unready) : undefined;
}

async function finish(
  pass: Pass,
  revision: Revision,
  wantedObjects: Inventory,
  spared: ReadonlySet<string>,
): Promise<Outcome> {
  const { attempt } = pass;
  const pruning = pruningFor(attempt.inventory, revision, wantedObjects, spared);
  // A feature whose last reference has gone leaves the cluster as a whole profile would.
  const leaving = featuresOf(attempt.summary).filter((each) => !revision.features.includes(each));
  const features = [...revision.features, ...leaving];
  const before = await checkBeforeDeleting(pass, pruning, leaving);
  if (before) return { features, ...waiting("CheckFailed", before) };

  const problems = await inTime(pass, (timed) => confirmAndPrune(timed, pruning));
  if (problems.length > 0) return { features, ...setback(attempt, problems) };
  const after = await runChecks(pass, "postDeleteChecks", attempt.summary.spec.clusterProfileSpec, leaving);
  if (after) return { features, ...waiting("CheckFailed", after) };
  return { verdict: provisioned(attempt), features: revision.features, failures: 0 };
}

/** What only moves to another owner is no removal, and is not held up. */
async function checkBeforeDeleting(
  pass: Pass,
  pruning: Pruning,
  features: readonly FeatureID[],
): Promise<Hold | undefined> {
  const stale = pruning.stale.filter(({ featureID }) => features.includes(featureID));
  const gated = [...new Set(stale.map(({ featureID }) => featureID))];
  const hold = await runChecks(pass, "preDeleteChecks", pass.attempt.summary.spec.clusterProfileSpec, gated);
  const removals = hold ? await planRemovals(pass, { ...pruning, stale }) : [];
  return removals.some(({ fate }) => fate === "delete" || fate === "fail") ? hold : undefined;
}

function waiting(reason: Reason, hold: Hold): Outcome {
  return { verdict: { reason, message: hold.message }, hold };
}

function applying(attempt: Attempt): Verdict {
  return { reason: "Provisioning", message: `applying ${nameOf(attempt)}` };
}

function provisioned(attempt: Attempt): Verdict {
  return { reason: "Provisioned", message: `the cluster runs ${nameOf(attempt)}` };
}

function nameOf({ stamp }: Attempt): string {
  return `revision ${shortDigest(stamp.assignment?.revision ?? "")}`;
}

function setback({ summary }: Attempt, problems: readonly Problem[]): Report {
  const verdict = summarize(problems);
  const named = problems.flatMap(({ feature }) => feature ?? []);
  const culprits = named.length === problems.length ? named : undefined;
  const isOurDoing = problems.some(({ reason, isTransient }) => COUNTED.includes(reason) && !isTransient);
  if (!COUNTED.includes(verdict.reason) || !isOurDoing) return { verdict, culprits, applied: false };
  const failures = consecutiveFailures(summary) + 1;
  if (!isExhausted(summary, failures)) return { verdict, culprits, failures, applied: true };
  const remedy = `change the content, or give the ClusterSummary a new ${annotations.retrigger} annotation`;
  const message = `gave up after ${failures} ${failures === 1 ? "failure" : "failures"} (${remedy}): ${verdict.message}`;
  return { verdict: { reason: "RetriesExhausted", message }, culprits, failures, applied: true };
}
