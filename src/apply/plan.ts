/**
 * The one plan of a revision: what the cluster has, and what to do about each object.
 * A deployment carries it out, and a dry run reports it. Nothing here writes.
 */
import pLimit from "p-limit";
import type { Condition } from "../api/conditions.ts";
import { isInherited, type Order, previewAskedOf, stageOf } from "../api/desired-state.ts";
import type { Failure } from "../api/failure.ts";
import { describeCluster, type Pair } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import {
  describeObject,
  groupVersionKindOf,
  isTerminating,
  type KubeObject,
  type Manifest,
  type ResourceType,
} from "../api/object.ts";
import type { FeatureID, InventoryEntry } from "../api/resources/cluster-summary.ts";
import type { DriftExclusion } from "../api/spec/patches.ts";
import { DEFAULT_TIER } from "../api/spec/references.ts";
import { sameJson } from "../kube/equal.ts";
import type { Revision, RevisionObject } from "../revision/revision.ts";
import type { ApplyContext } from "./context.ts";
import { planRemovals, type Pruning, type Removal } from "./deletion/decide.ts";
import { refusalOf, withLocalHint } from "./errors.ts";
import { excludedPaths, withLiveValues } from "./exclusions.ts";
import { outdatedValueIn } from "./generated.ts";
import { ownerIn, recordLabels, rivalIn } from "./helm/labels.ts";
import { isInConflict, planReleases, type ReleaseStep } from "./helm/releases.ts";
import { releaseEntry } from "./helm/summaries.ts";
import { type Inventory, isDefinition, namespaceFor, without } from "./inventory.ts";
import { wantedReleases } from "./ownership/claims.ts";
import {
  FIELD_MANAGER,
  isOwnedByProfile,
  ownershipKeys,
  rivalFor,
  withCreatedAnnotation,
  withOwnership,
  withOwnershipOf,
} from "./ownership/metadata.ts";
import { type Claim, mayHold } from "./ownership/neighbours.ts";
import { Owners, type Ownership, ownershipOf } from "./ownership/ownership.ts";
import { survey } from "./ownership/survey.ts";
import { typeDefinedIn } from "./provisions.ts";
import { inStages } from "./stages.ts";
import { type Target, targetFor } from "./target.ts";
import { withoutCededFields } from "./update/ceded.ts";

/** Its steps are in the order in which they are applied. `targetFor(context, step.object)` is the cluster of each. */
export interface RevisionPlan extends ObjectPlan {
  readonly releases: readonly ReleaseStep[];
  /** What the profile has in the cluster from before this summary, and so has to be listed. */
  readonly found: Inventory;
}

export async function planRevision(context: ApplyContext, revision: Revision): Promise<RevisionPlan> {
  const releases = await planReleases(context, revision);
  const objects = await planObjects(context, revision);
  const isOutranked =
    releases.some(isInConflict) && !context.attempt.summary.spec.clusterProfileSpec?.continueOnConflict;
  if (isOutranked || objects.isBlocked) {
    const steps = objects.isBlocked ? objects.steps : [];
    return { steps, wanted: [], lost: objects.lost, isBlocked: true, releases, found: [] };
  }
  return { ...objects, releases, found: await findEarlierContent(context, objects, releases) };
}

/** The part of the plan that is about objects. */
export async function planObjects(
  context: ApplyContext,
  revision: Revision,
  objects = revision.objects,
): Promise<ObjectPlan> {
  const { target, attempt } = context;
  const { summary, desired } = attempt;
  const preview = previewAskedOf(summary);
  const { syncMode, continueOnConflict } = summary.spec.clusterProfileSpec ?? {};
  const excludes = syncMode === "ContinuousWithDriftDetection" || syncMode === "DryRun";
  const ordered = [objects.filter(({ local }) => local), objects.filter(({ local }) => !local)]
    .flatMap((some) => inStages(some, ({ manifest }) => manifest))
    .flatMap(({ items }) => items);
  const observed = await observe(target, ordered, excludes ? target.exclusions : undefined);
  const observations = await withOwners(context, revision, observed);
  return planDeployment(target.pair, observations, {
    tier: revision.tier,
    continueOnConflict,
    holders: await holdersOf(context, observations),
    rollout: (typeof preview === "object" ? preview : desired.assignment)?.rollout,
    isRepair: !preview && stageOf(summary) === "Healthy",
  });
}

async function withOwners(
  context: ApplyContext,
  revision: Revision,
  observations: readonly Observation[],
): Promise<Observation[]> {
  const remote = new Owners(context.target);
  const results: Observation[] = [];
  for (const seen of observations) {
    if ("failure" in seen) {
      results.push(seen);
      continue;
    }
    const { object, live } = seen;
    const owners = object.local ? new Owners(await targetFor(context, object)) : remote;
    const want = { entry: inventoryEntryOf(seen), live, subject: subjectOf(object) };
    try {
      const ownership = await ownershipOf(context, revision, owners, want);
      const isApplied = live && ownership.type !== "refuse" && ownership.type !== "yield";
      const outdated = isApplied ? await outdatedValueIn(context, revision, object) : undefined;
      const condition = outdated && { ...outdated, message: `${want.subject}: ${outdated.message}` };
      results.push({ ...seen, ownership: condition ? { type: "refuse", condition } : ownership });
    } catch (error) {
      results.push({ object, failure: refusalOf(error, "ApplyFailed", want.subject) });
    }
  }
  return results;
}

/** A new summary has no inventory, but its cluster may have been registered before. */
async function findEarlierContent(
  { attempt, target, neighbours }: ApplyContext,
  { steps }: ObjectPlan,
  releases: readonly ReleaseStep[],
): Promise<Inventory> {
  const { summary, inventory } = attempt;
  if (inventory.some(({ pending }) => !pending) || stageOf(summary) || isInherited(summary)) return [];
  const { profile } = target.pair;
  const unlisted = (entry: InventoryEntry): boolean => !neighbours.isListedBy(entry, () => true);
  const earlier = {
    objects: steps.flatMap((step) => {
      if (step.action !== "apply" || step.entry.local || !step.live || !isOwnedByProfile(step.live, profile)) return [];
      return (unlisted(step.entry) && step.live.metadata.annotations?.[ownershipKeys.cluster]) || [];
    }),
    releases: releases.flatMap((step) => {
      const labels = ("history" in step && step.history.latest?.labels) || {};
      const isOurs = ownerIn(labels) && !rivalIn(labels, profile) && unlisted(releaseEntry(step.release));
      return (isOurs && labels[recordLabels.ownerCluster]) || [];
    }),
  };
  const hasBeenHere =
    earlier.objects.length + earlier.releases.length > 0 || hasAnnotation(summary, annotations.returned);
  return hasBeenHere ? survey(target, earlier) : [];
}

/** What an order to withdraw does with each inventory entry. `last` is the revision that the summary last had. */
export function planWithdrawal(context: ApplyContext, order: Order, last?: Revision): Promise<Removal[]> {
  return planRemovals(context, withdrawalOf(context.attempt.inventory, order, last));
}

export function pruningFor(
  inventory: Inventory,
  revision: Revision,
  wantedObjects: Inventory,
  spared: ReadonlySet<string>,
): Pruning {
  const wanted = [...wantedObjects, ...wantedReleases(revision).map(releaseEntry)];
  return { mode: "prune", stale: without(inventory, wanted), wanted, spared, revision };
}

export function withdrawalOf(inventory: Inventory, order: Order, last?: Revision): Pruning {
  const stale = order === "WithdrawLocal" ? inventory.filter(({ local }) => local) : inventory;
  return { mode: order === "LeavePolicies" ? "leave" : "withdraw", stale, wanted: [], last };
}

async function holdersOf(
  { target, neighbours }: ApplyContext,
  observations: readonly Observation[],
): Promise<Map<RevisionObject, Claim>> {
  const holders = new Map<RevisionObject, Claim>();
  for (const seen of observations) {
    if ("failure" in seen || !seen.object.local || !seen.live || rivalFor(seen.live, target.pair.profile)) continue;
    const claim = await neighbours.siblingClaim(
      inventoryEntryOf(seen),
      seen.live.metadata.annotations?.[ownershipKeys.cluster],
    );
    if (claim) holders.set(seen.object, claim);
  }
  return holders;
}

const PARALLEL_READS = 8;

export async function observe(
  target: Target,
  objects: readonly RevisionObject[],
  exclusions: readonly DriftExclusion[] = [],
): Promise<Observation[]> {
  const definitions = objects.filter(({ manifest }) => isDefinition(groupVersionKindOf(manifest)));
  const limit = pLimit(PARALLEL_READS);
  try {
    return await limit.map(objects, (object) => observeOne(target, object, definitions, exclusions));
  } finally {
    limit.clearQueue();
  }
}

export function unknownKind(object: RevisionObject): Failure {
  const { apiVersion, kind } = object.manifest;
  const message = `${subjectOf(object)}: the cluster does not serve ${kind} in ${apiVersion}; check the spelling or install its CRD`;
  return { reason: "UnknownKind", message };
}

async function observeOne(
  target: Target,
  object: RevisionObject,
  definitions: readonly RevisionObject[],
  exclusions: readonly DriftExclusion[],
): Promise<Observation> {
  const { manifest, local } = object;
  const gvk = groupVersionKindOf(manifest);
  const { client, discovery } = await targetFor({ target }, object);
  try {
    const served = await discovery.resolve(gvk);
    const nearby = definitions.flatMap((each) => (each.local === local ? [each.manifest] : []));
    const type = served ?? typeDefinedIn(nearby, gvk);
    if (!type) return { object, failure: unknownKind(object) };
    const namespace = namespaceFor(type, manifest);
    if (!mayHold(target.pair, { local, namespace })) return { object, failure: outOfBounds(object, target) };
    const metadata = { ...manifest.metadata, namespace };
    const excluded = excludedPaths(exclusions, { ...manifest, metadata });
    // The revision may only be adding a version, in which case the object can exist under another.
    const readable = served ?? (await discovery.resolveAnyVersion(gvk));
    const live = readable && (await client.find(readable, metadata, { metadataOnly: excluded.length === 0 }));
    return { object, type, live, awaitsDefinition: !served, excluded };
  } catch (error) {
    return { object, failure: withLocalHint(refusalOf(error, "ApplyFailed", subjectOf(object)), error, object) };
  }
}

function outOfBounds(object: RevisionObject, { pair }: Target): Failure {
  const rule = `a Profile's Local objects must be namespaced, and name its own namespace "${pair.profile.namespace}"`;
  return { reason: "InvalidSpec", message: `${subjectOf(object)}: ${rule}` };
}

export interface LiveObject {
  readonly object: RevisionObject;
  readonly type: ResourceType;
  readonly live: KubeObject | undefined;
  /** Its type is not served yet, and an earlier object of the revision defines it. */
  readonly awaitsDefinition: boolean;
  /** The paths that keep their live values. With any, `live` is the whole object and not just its metadata. */
  readonly excluded?: readonly string[];
  /** Who has it. By default it is absent or ours. */
  readonly ownership?: Ownership;
}

export type Observation = LiveObject | { readonly object: RevisionObject; readonly failure: Failure };

export interface Apply extends LiveObject {
  readonly action: "apply";
  /** As it is sent: marked, and with the live values of excluded fields. */
  readonly manifest: Manifest;
  readonly entry: InventoryEntry;
}

export interface Refuse {
  readonly action: "refuse";
  readonly feature: FeatureID;
  readonly object: RevisionObject;
  readonly condition: Condition;
}

export type Step = Apply | Refuse;

export interface ObjectPlan {
  readonly steps: readonly Step[];
  /** What the steps may create. */
  readonly wanted: Inventory;
  /** What belongs to another. */
  readonly lost: Inventory;
  /** Whether a refusal keeps everything from being applied. Only the refusals that do so are then listed. */
  readonly isBlocked: boolean;
}

export interface PlanOptions {
  readonly tier?: number;
  readonly continueOnConflict?: boolean;
  /** For each Local object that another cluster of this profile holds, that cluster's claim. */
  readonly holders?: ReadonlyMap<RevisionObject, Claim>;
  readonly rollout?: string;
  /** Whether the cluster has already run this revision in good health. */
  readonly isRepair?: boolean;
}

export function planDeployment(
  pair: Pair,
  observations: readonly Observation[],
  options: PlanOptions = {},
): ObjectPlan {
  const decided = observations.map((observation) => ({ observation, step: stepFor(pair, observation, options) }));
  const steps = decided.flatMap(({ step }) => step ?? []);
  const entries = (isAmong: (step: Step | undefined) => boolean): Inventory =>
    decided.flatMap(({ observation, step }) => ("type" in observation && isAmong(step) ? [listed(observation)] : []));
  const lost = entries((step) => isRefusedAs(step, "OwnershipConflict"));
  // Two profiles that each took half of what they share would both be stuck for good.
  const blocking = steps.filter(
    (step) =>
      isRefusedAs(step, "InvalidSpec") ||
      isRefusedAs(step, "RevisionOutdated") ||
      (!options.continueOnConflict && isRefusedAs(step, "OwnershipConflict")),
  );
  if (blocking.length > 0) return { steps: blocking, wanted: [], lost, isBlocked: true };
  return { steps, wanted: entries((step) => step?.action !== "refuse"), lost, isBlocked: false };
}

export function awaitingDeletion(subject: string, { metadata: { finalizers = [] } }: KubeObject): Condition {
  const cause = finalizers.length > 0 ? `, held by finalizer ${finalizers.join(", ")}` : "";
  return { reason: "AwaitingDeletion", message: `${subject} is still being deleted${cause}` };
}

function inventoryEntryOf({ object, type }: LiveObject): InventoryEntry {
  const { group, version, kind } = type;
  const { name } = object.manifest.metadata;
  const namespace = namespaceFor(type, object.manifest);
  return { featureID: object.feature, group, version, kind, namespace, name, ...(object.local && { local: true }) };
}

function listed(liveObject: LiveObject): InventoryEntry {
  const { ownership } = liveObject;
  return {
    ...inventoryEntryOf(liveObject),
    ...(ownership?.type === "yield" && ownership.isPending && { pending: true }),
  };
}

function isRefusedAs(step: Step | undefined, reason: Condition["reason"]): boolean {
  return step?.action === "refuse" && step.condition.reason === reason;
}

/** Undefined for an object that is left as its owner, or another cluster of the profile, wrote it. */
function stepFor(pair: Pair, observation: Observation, options: PlanOptions): Step | undefined {
  const { object } = observation;
  const refuse = (condition: Condition): Step => ({ action: "refuse", feature: object.feature, object, condition });
  const conflict = (why: string): Step =>
    refuse({ reason: "OwnershipConflict", message: `${subjectOf(object)} ${why}` });
  if ("failure" in observation) return refuse(observation.failure);
  const { type, live, excluded = [], ownership } = observation;
  const { tier = DEFAULT_TIER } = options;
  if (ownership?.type === "refuse") return refuse(ownership.condition);
  if (ownership?.type === "yield") return undefined;
  // An apply would succeed, and then the object would vanish from under a Ready condition.
  if (live && isTerminating(live)) return refuse(awaitingDeletion(subjectOf(object), live));

  const holder = options.holders?.get(object);
  const isShared = holder !== undefined && sameJson(holder.object?.manifest, object.manifest);
  if (holder && !isShared) {
    // In the middle of a rollout, the cluster that was updated last has the say.
    if (holder.rollout === options.rollout) {
      const other = describeCluster(holder.pair.cluster);
      return conflict(`is rendered differently for ${other}; put the cluster's name into the object's name`);
    }
    if (options.isRepair) return undefined;
  }
  // Under the holder's ownership metadata, the apply changes nothing that the holder would change back.
  const wanted = isShared
    ? withOwnership(holder.object ?? object, type, holder.pair, holder.tier)
    : withOwnership(object, type, pair, tier);
  const stated = withoutCededFields(wanted, live, FIELD_MANAGER);
  const manifest = withCreatedAnnotation(live ? keepingExcluded(stated, live, excluded) : stated, live);
  return { ...observation, action: "apply", manifest, entry: inventoryEntryOf(observation) };
}

/** No exclusion covers our ownership metadata. */
export function keepingExcluded(manifest: Manifest, live: KubeObject, paths: readonly string[]): Manifest {
  return paths.length === 0 ? manifest : withOwnershipOf(manifest, withLiveValues(manifest, live, paths));
}

export function subjectOf({ manifest, location }: RevisionObject): string {
  return `${describeObject(manifest.kind, manifest.metadata)} (${location})`;
}
