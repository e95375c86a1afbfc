/** Takes a cluster's releases to those of a revision, in order. The caller holds their locks. */
import { describeProfile, profileKey } from "../../api/identity.ts";
import { isRelease, type ReleaseSummary } from "../../api/resources/cluster-summary.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import type { Release, Revision, WantedRelease } from "../../revision/revision.ts";
import type { Attempt } from "../attempt.ts";
import type { ApplyContext } from "../context.ts";
import type { Problem } from "../errors.ts";
import { outdatedValueIn } from "../generated.ts";
import { entryKey, type Inventory, pendingIn, type RemovalCandidate, union, without } from "../inventory.ts";
import { settleBetween } from "../ownership/ownership.ts";
import { notifyOwner } from "../ownership/transfer.ts";
import { definitionsOf } from "./definitions.ts";
import { Objection, problemOf } from "./errors.ts";
import { claim, deleteEach, installOrUpgrade, runTests, uninstall } from "./execute.ts";
import { guardFor, objectionIn, readMembers } from "./guard.ts";
import type { Guard, Helmsman } from "./helm.ts";
import { inputsOf, recordLabels, rivalIn, tierIn } from "./labels.ts";
import { droppedBy, manifestKey, manifestsOf, placeInNamespace } from "./objects.ts";
import { checkReleases } from "./options.ts";
import { obstacleIn, planRelease, type ReleaseAction } from "./plan.ts";
import { describeRelease, type History, markFailed, readHistory } from "./records.ts";
import { remainsOf } from "./remains.ts";
import { render } from "./rendering.ts";
import { deployedSummary, isAbout, releaseEntry, unfinishedSummary } from "./summaries.ts";

export type ReleaseStep =
  | {
      readonly release: Release;
      readonly history: History;
      /** `yield` leaves it to another profile, because this one's next revision drops it. */
      readonly action: ReleaseAction | { readonly type: "yield" };
    }
  | { readonly release: Release; readonly problem: Problem };

/** It writes nothing. */
export async function planReleases(context: ApplyContext, revision: Revision): Promise<ReleaseStep[]> {
  const { releases = [] } = revision;
  checkReleases(releases);
  return context.target.client.concurrency.map(releases, (release) => stepFor(context, revision, release));
}

/** What is known beforehand to stand in a step's way. */
export function obstacleTo(step: ReleaseStep): Problem | undefined {
  if ("problem" in step) return step.problem;
  const condition = step.action.type === "yield" ? undefined : obstacleIn(step.action, step.release);
  return condition && { ...condition, feature: "Helm" };
}

/** The release, or one of its objects, belongs to another. */
export function isInConflict(step: ReleaseStep): boolean {
  return obstacleTo(step)?.reason === "OwnershipConflict";
}

function isLost(step: ReleaseStep): boolean {
  return "action" in step && step.action.type === "conflict";
}

/** Notes what the steps may create, and whose conflicts they have run into, for the next report. */
export function noteIntent(attempt: Attempt, steps: readonly ReleaseStep[], willRun: boolean): void {
  const entries = (some: readonly ReleaseStep[]): Inventory => some.map(({ release }) => releaseEntry(release));
  const intended = willRun ? steps.filter(({ release }) => release.action === "Install") : [];
  // An entry names the chart that is deployed, so an existing one stays until the upgrade has succeeded.
  const inventory = [...attempt.inventory, ...without(entries(intended), attempt.inventory)];
  const isListed = ({ releaseNamespace: namespace, releaseName: name }: ReleaseSummary): boolean =>
    steps.some(({ release }) => release.namespace === namespace && release.name === name);
  attempt.note({
    inventory: without(inventory, entries(steps.filter(isLost))),
    releases: [
      ...attempt.releases.filter((summary) => summary.status === "Managing" && !isListed(summary)),
      ...steps.map((step) => unfinishedSummary(step.release, summaryOf(attempt, step.release), obstacleTo(step))),
    ],
  });
}

export interface Released {
  readonly problems: readonly Problem[];
  /** Whether Helm was started, and so may have changed the cluster. */
  readonly ranHelm: boolean;
}

export async function applyReleases(
  context: ApplyContext,
  revision: Revision,
  steps: readonly ReleaseStep[],
  continueOnError: boolean,
): Promise<Released> {
  const { attempt, target } = context;
  const problems: Problem[] = [];
  let ranHelm = false;
  for (const planned of steps) {
    const { release } = planned;
    target.checkpoint();
    // The Helm before this one may have taken minutes.
    const step: ReleaseStep = ranHelm ? await stepFor(context, revision, release) : planned;
    const action: string = "action" in step && !obstacleTo(step) ? step.action.type : "none";
    ranHelm ||= !["none", "adopt", "yield"].includes(action);
    const problem = await carryOut(context, revision, step).catch((error: unknown) => problemOf(error, release));
    noteResult(attempt, release, problem, action === "yield");
    if (problem) problems.push(problem);
    const isTolerated =
      problem?.reason === "OwnershipConflict" && attempt.summary.spec.clusterProfileSpec?.continueOnConflict;
    if (problem && !continueOnError && !isTolerated) break;
  }
  return { problems, ranHelm };
}

async function stepFor(context: ApplyContext, revision: Revision, release: Release): Promise<ReleaseStep> {
  const { client, pair, clock } = context.target;
  const { tier = DEFAULT_TIER } = revision;
  try {
    const history = await readHistory(client, release);
    const { status = "uninstalled", labels = {} } = history.latest ?? {};
    const rival = release.action === "Install" && status !== "uninstalled" ? rivalIn(labels, pair.profile) : undefined;
    const settled =
      rival && (await settleBetween(context, releaseEntry(release), tier, { profile: rival, tier: tierIn(labels) }));
    if (settled === "yield") return { release, history, action: { type: "yield" } };
    const step = {
      release,
      history,
      action: planRelease(pair, release, history, clock.now(), tier, settled === "take"),
    };
    const outdated =
      release.action === "Install" &&
      step.action.type === "upgrade" &&
      (await outdatedValueIn(context, revision, release));
    if (outdated) throw new Objection({ ...outdated, message: `${describeRelease(release)}: ${outdated.message}` });
    const isAtRest = release.action === "Install" && ["none", "adopt"].includes(step.action.type);
    return isAtRest ? { ...step, ...(await reviewPending(context, revision, release, history)) } : step;
  } catch (error) {
    return { release, problem: problemOf(error, release) };
  }
}

/** An object that was taken from the release is a conflict for as long as that lasts. Then an upgrade brings it back. */
async function reviewPending(
  context: ApplyContext,
  revision: Revision,
  release: WantedRelease,
  { latest }: History,
): Promise<{ readonly action: ReleaseAction } | undefined> {
  const pending = pendingIn(context.attempt.inventory).filter((entry) => !isRelease(entry));
  if (pending.length === 0) return undefined;
  const keys = new Set(pending.map(entryKey));
  const members = await placeInNamespace(context.target, await manifestsOf(release, latest), release);
  const inCluster = await readMembers(
    context,
    revision,
    release,
    members.filter((manifest) => keys.has(manifestKey(manifest))),
  );
  const objection = objectionIn(inCluster);
  if (objection) throw new Objection(objection);
  const isOwed = inCluster.some(({ live, ownership }) => !live || ownership.type === "take");
  return isOwed ? { action: { type: "upgrade" } } : undefined;
}

async function carryOut(context: ApplyContext, revision: Revision, step: ReleaseStep): Promise<Problem | undefined> {
  if ("problem" in step || obstacleTo(step)) return obstacleTo(step);
  const { attempt, target } = context;
  const { release, history, action } = step;
  const { tier = DEFAULT_TIER } = revision;
  const guard = guardFor(context, release, { revision });
  if (action.type === "yield") return undefined;
  if (action.type === "recover" && history.latest) {
    await markFailed(target.client, history.latest);
    return carryOut(context, revision, await stepFor(context, revision, release));
  }
  const remains = await remainsOf(context, release, history);
  if (release.action === "Uninstall") {
    const isThere = action.type === "uninstall" || remains.length > 0;
    return isThere ? uninstallUnlessWanted(context, { release, history, remains }, guard) : undefined;
  }

  const rival = history.latest?.status !== "uninstalled" && rivalIn(history.latest?.labels ?? {}, target.pair.profile);
  if (rival) await notifyOwner(context, rival, releaseEntry(release));
  if (action.type === "reinstall") {
    await attempt.confirm();
    // Kept history would count as failures again.
    await uninstall(context, { ...release, options: undefined }, history, guard);
  }
  if (action.type === "install" && (mayLeaveObjects(release, history) || remains.length > 0)) {
    await attempt.confirm();
    await deleteLeftovers(context, { release, history, remains }, guard);
  }
  if (action.type === "adopt") await claim(target, history, inputsOf(release), tier);
  if (action.type === "test") await runTests(context, release, history, guard);
  if (action.type === "install") await installOrUpgrade(context, "install", release, history, guard, tier);
  if (action.type === "reinstall") await installOrUpgrade(context, "install", release, { heads: [] }, guard, tier);
  if (action.type === "upgrade") {
    await claim(target, history, undefined, tier);
    await installOrUpgrade(context, "upgrade", release, history, guard, tier);
  }
  return undefined;
}

interface Found<R extends Release> {
  readonly release: R;
  readonly history: History;
  /** Its objects, if its records are gone. */
  readonly remains: readonly RemovalCandidate[];
}

async function uninstallUnlessWanted(
  context: ApplyContext,
  { release, history, remains }: Found<Release>,
  guard: Guard,
): Promise<Problem | undefined> {
  await context.attempt.confirm();
  const objection = await objectionToUninstalling(context, release);
  if (objection) return objection;
  await (history.latest ? uninstall(context, release, history, guard) : deleteEach(context.target, remains, guard));
  return undefined;
}

/** For an entry with `helmChartAction: Uninstall`, whose release need not be this profile's. */
export async function objectionToUninstalling(
  { claims, target }: ApplyContext,
  release: Release,
): Promise<Problem | undefined> {
  const nextOwner = await claims.nextOwnerOf(releaseEntry(release));
  // The profile's other registration of this cluster is only waiting for its turn to do the same.
  if (!nextOwner || profileKey(nextOwner.pair.profile) === profileKey(target.pair.profile)) return undefined;
  const message = `${describeRelease(release)} is wanted by ${describeProfile(nextOwner.pair.profile)}; take it out of one of the profiles`;
  return { reason: "OwnershipConflict", message, feature: "Helm" };
}

function noteResult(attempt: Attempt, release: Release, problem: Problem | undefined, isYielded: boolean): void {
  if (isYielded)
    return attempt.note({ inventory: union(attempt.inventory, [{ ...releaseEntry(release), pending: true }]) });
  const isDeployed = !problem && release.action === "Install";
  const summary = isDeployed
    ? deployedSummary(release)
    : unfinishedSummary(release, summaryOf(attempt, release), problem);
  const entries = [releaseEntry(release)];
  attempt.note({
    releases: attempt.releases.map((each) => (isAbout(each, release) ? summary : each)),
    ...(!problem && { inventory: (isDeployed ? union : without)(attempt.inventory, entries) }),
  });
}

function summaryOf(attempt: Attempt, release: Release): ReleaseSummary | undefined {
  return attempt.releases.find((summary) => isAbout(summary, release));
}

/** An install that replaces a failed one forgets its manifest, so Helm never deletes what only that one had. */
export function mayLeaveObjects(release: WantedRelease, { latest }: History): boolean {
  return latest?.status === "failed" && latest.labels[recordLabels.inputs] !== inputsOf(release);
}

/**
 * Call it before the install, while the failed record is still the latest, so that an interrupted call is made again.
 * Uninstalling instead would also delete what is still wanted, and run the broken chart's hooks.
 */
async function deleteLeftovers(
  helmsman: Helmsman,
  { release, history, remains }: Found<WantedRelease>,
  guard: Guard,
): Promise<void> {
  const { target } = helmsman;
  const { objects } = await render(helmsman, { operation: "install", release, history, company: [] });
  const wanted = [...(await definitionsOf(helmsman, release)), ...objects];
  const keys = new Set((await placeInNamespace(target, wanted, release)).map(manifestKey));
  const unwanted = remains.filter((entry) => !keys.has(entryKey(entry)));
  await deleteEach(target, [...(await droppedBy(target, release, history.latest, wanted)), ...unwanted], guard);
}
