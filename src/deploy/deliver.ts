/**
 * Puts a revision's objects and releases into a cluster. Objects go first, since they often hold a chart's namespace
 * or Secrets, but no feature's failure stops another: any of them may be bringing the CRD that the first one lacks.
 */
import { isRelease } from "../api/cluster-summary.ts";
import type { Condition } from "../api/conditions.ts";
import { groupVersionKindOf } from "../api/object.ts";
import type { Revision, RevisionObject } from "../revision/revision.ts";
import { type Applied, applySteps } from "./apply.ts";
import { applyReleases, isInConflict, noteIntent, obstacleTo } from "./helm/releases.ts";
import { releaseEntry } from "./helm/summaries.ts";
import { type Inventory, pendingIn, union, without } from "./inventory.ts";
import { holding, type ApplyContext } from "./pass.ts";
import type { ObjectPlan } from "./plan.ts";
import type { Problem } from "./refusal.ts";
import { planObjects, planRevision, type RevisionPlan } from "./revision-plan.ts";

export interface Delivered extends Applied {
  /** The objects that the revision wants. */
  readonly wanted: Inventory;
}

/** `announce` gives the verdict to show meanwhile, told whether something is already known to stand in the way. */
export function deliver(
  context: ApplyContext,
  revision: Revision,
  announce: (isObstructed: boolean) => Condition,
): Promise<Delivered> {
  const { attempt, target } = context;
  const { objects, releases = [], features } = revision;
  return holding(context, releases.map(releaseEntry), async () => {
    const { plan, first } = await holding(context, contested(context, objects), async () => {
      const planned = await planRevision(context, revision);
      target.checkpoint();
      notePlan(context, planned, !planned.isBlocked);
      if (planned.isBlocked) return { plan: planned };
      // Recorded first: if we die after this, a listed object that was never created costs one 404 at prune time,
      // while an unlisted one would run on for ever.
      // The first such write always changes the stage, so it is a compare-and-swap against a stamp that holds us back.
      const isObstructed = refusalsIn(planned).length > 0 || planned.releases.some(obstacleTo);
      const inventory = union(union(planned.found, attempt.inventory), planned.wanted);
      await attempt.report({ condition: announce(isObstructed), features, inventory, stage: "Started" });
      return { plan: planned, first: await applyObjects(context, revision, planned) };
    });
    if (!first) return { wanted: [], uids: new Set<string>(), problems: [...refusalsIn(plan), ...lostReleases(plan)] };

    const { problems, ranHelm } = await applyReleases(context, revision, plan.releases, continuesOnError(context));
    const hasOtherFeature = objects.some(({ feature }) => feature !== objects[0]?.feature);
    const isWorthRepeating = first.problems.length > 0 && (ranHelm || hasOtherFeature);
    const last = isWorthRepeating ? await reapply(context, revision, announce(true)) : first;
    return { ...last, problems: [...last.problems, ...problems] };
  });
}

/** Applies the objects once more within a pass. It reports only if more of them can now be created. */
function reapply(context: ApplyContext, revision: Revision, condition: Condition): Promise<Delivered> {
  const { attempt, target } = context;
  return holding(context, contested(context, revision.objects), async () => {
    const plan = await planObjects(context, revision);
    target.checkpoint();
    const inventory = union(attempt.inventory, plan.wanted);
    if (inventory.length > attempt.inventory.length) await attempt.report({ condition, inventory });
    return applyObjects(context, revision, plan);
  });
}

/** What other profiles have taken from a revision that was applied. It writes nothing to the cluster. */
export function findLosses(context: ApplyContext, revision: Revision): Promise<Problem[]> {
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
 * The passes of other clusters may be waiting for a Local object, and must not wait for this cluster too. So it is
 * locked only while it is looked at once more and applied.
 */
async function applyObjects(
  context: ApplyContext,
  revision: Revision,
  { steps, wanted }: ObjectPlan,
): Promise<Delivered> {
  const objects = steps.flatMap(({ action, object }) => (action === "apply" && object.local ? [object] : []));
  const local = await holding(context, namesOf(objects), async () => {
    const refused = steps.filter(({ action, object }) => action === "refuse" && object.local);
    const plan = await planObjects(context, revision, objects);
    return applySteps(context, [...plan.steps, ...refused], continuesOnError(context));
  });
  const remote = steps.filter(({ object }) => !object.local);
  return { wanted, ...(await applySteps(context, remote, continuesOnError(context), local)) };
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
