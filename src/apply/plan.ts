/**
 * The one plan of a revision: what the cluster has, and what to do about each object.
 * A deployment carries it out, and a dry run reports it. Nothing here writes.
 */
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
import { whenLoopHasRoom } from "../runtime/event-loop.ts";
import type { ApplyContext } from "./context.ts";
import { planRemovals, type Pruning, type Removal } from "./deletion/decide.ts";
import { refusalOf, withLocalHint } from "./errors.ts";
import { excludedPaths, withLiveValues } from "./exclusions.ts";
import { outdatedValueIn } from "./generated.ts";
import { ownerIn, recordLabels, rivalIn } from "./helm/labels.ts";
import { isInConflict, planReleases, type ReleaseStep } from "./helm/releases.ts";
import { releaseEntry } from "./helm/summaries.ts";
import { type Inventory, namespaceFor, without } from "./inventory.ts";
import { type Lookup, readEach } from "./live-objects.ts";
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
import { definitionsAmong, typeDefinedIn } from "./provisions.ts";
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
  const options = {
    tier: revision.tier,
    continueOnConflict,
    holders: await holdersOf(context, observations),
    rollout: (typeof preview === "object" ? preview : desired.assignment)?.rollout,
    isRepair: !preview && stageOf(summary) === "Healthy",
  };
  // It hashes every manifest.
  return whenLoopHasRoom(() => planDeployment(target.pair, observations, options));
}

async function withOwners(
  context: ApplyContext,
  revision: Revision,
  observations: readonly Observation[],
): Promise<Observation[]> {
  const remote = new Owners(context.target);
  const firstLocal = observations.find(({ object }) => object.local);
  const local = firstLocal ? new Owners(await targetFor(context, firstLocal.object)) : remote;
  return context.target.client.concurrency.map(observations, async (seen): Promise<Observation> => {
    if ("failure" in seen) return seen;
    const { object, live } = seen;
    const want = { entry: inventoryEntryOf(seen), live, subject: subjectOf(object) };
    try {
      const ownership = await ownershipOf(context, revision, object.local ? local : remote, want);
      const isApplied = live && ownership.type !== "refuse" && ownership.type !== "yield";
      const outdated = isApplied ? await outdatedValueIn(context, revision, object) : undefined;
      const condition = outdated && { ...outdated, message: `${want.subject}: ${outdated.message}` };
      return { ...seen, ownership: condition ? { type: "refuse", condition } : ownership };
    } catch (error) {
      return { object, failure: refusalOf(error, "ApplyFailed", want.subject) };
    }
  });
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

/** So few are read whole at once, which spares them the second read that `markUnchanged` might need. */
const MAX_READ_WHOLE = 2;

export async function observe(
  target: Target,
  objects: readonly RevisionObject[],
  exclusions: readonly DriftExclusion[] = [],
): Promise<Observation[]> {
  const observations = new Map<RevisionObject, Observation>();
  for (const some of [objects.filter(({ local }) => local), objects.filter(({ local }) => !local)]) {
    if (!some[0]) continue;
    for (const seen of await observeIn(await targetFor({ target }, some[0]), some, exclusions))
      observations.set(seen.object, seen);
  }
  return objects.flatMap((object) => observations.get(object) ?? []);
}

export function unknownKind(object: RevisionObject): Failure {
  const { apiVersion, kind } = object.manifest;
  const message = `${subjectOf(object)}: the cluster does not serve ${kind} in ${apiVersion}; check the spelling or install its CRD`;
  return { reason: "UnknownKind", message };
}

/** For objects of one cluster. The results are in no order. */
async function observeIn(
  target: Target,
  objects: readonly RevisionObject[],
  exclusions: readonly DriftExclusion[],
): Promise<Observation[]> {
  const { client, discovery } = target;
  const failed = (object: RevisionObject, error: unknown): Observation => ({
    object,
    failure: withLocalHint(refusalOf(error, "ApplyFailed", subjectOf(object)), error, object),
  });
  const kindOf = ({ manifest }: RevisionObject): string => `${manifest.apiVersion}/${manifest.kind}`;
  const definitions = definitionsAmong(objects.map(({ manifest }) => manifest));
  // Discovery does not remember that a kind is missing, so it is asked once for each kind and not for each object.
  const kinds = new Map<
    string,
    { type?: ResourceType; readable?: ResourceType; isServed?: boolean; error?: unknown }
  >();
  await client.concurrency.map([...new Map(objects.map((each) => [kindOf(each), each]))], async ([key, object]) => {
    const gvk = groupVersionKindOf(object.manifest);
    try {
      const served = await discovery.resolve(gvk);
      const type = served ?? typeDefinedIn(definitions, gvk);
      // The revision may only be adding a version, in which case the object can exist under another.
      const readable = served ?? (type && (await discovery.resolveAnyVersion(gvk)));
      kinds.set(key, { type, readable, isServed: served !== undefined });
    } catch (error) {
      kinds.set(key, { error });
    }
  });

  const settled: Observation[] = [];
  const lookups: (Lookup & { readonly seen: LiveObject })[] = [];
  for (const object of objects) {
    const { manifest, local } = object;
    const { type, readable, isServed, error } = kinds.get(kindOf(object)) ?? {};
    const namespace = type && namespaceFor(type, manifest);
    if (!type) settled.push(error ? failed(object, error) : { object, failure: unknownKind(object) });
    else if (!mayHold(target.pair, { local, namespace }))
      settled.push({ object, failure: outOfBounds(object, target) });
    else {
      const excluded = excludedPaths(exclusions, { ...manifest, metadata: { ...manifest.metadata, namespace } });
      const isWhole = excluded.length > 0 || objects.length <= MAX_READ_WHOLE;
      const seen = { object, type, live: undefined, awaitsDefinition: !isServed, excluded, isWhole };
      if (readable) lookups.push({ type: readable, namespace, name: manifest.metadata.name, isWhole, seen });
      else settled.push(seen);
    }
  }
  const read = await readEach(
    client,
    lookups,
    ({ seen }, live): Observation => ({ ...seen, live }),
    ({ seen }, error) => failed(seen.object, error),
  );
  return [...settled, ...read];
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
  /** Whether `live` is the whole object. */
  readonly isWhole?: boolean;
  /** Who has it. By default it is absent or ours. */
  readonly ownership?: Ownership;
}

export type Observation = LiveObject | { readonly object: RevisionObject; readonly failure: Failure };

export interface Apply extends LiveObject {
  readonly action: "apply";
  /** As it is sent: marked, and with the live values of excluded fields. */
  readonly manifest: Manifest;
  readonly entry: InventoryEntry;
  /** Sending it would change nothing. Only `markUnchanged` says so. */
  readonly isUnchanged?: boolean;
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
  if (paths.length === 0) return manifest;
  const kept = withOwnershipOf(manifest, withLiveValues(manifest, live, paths));
  const { metadata } = kept;
  if (!metadata.annotations?.[ownershipKeys.hash] || sameJson(kept, manifest)) return kept;
  // Once the exclusion is gone, nothing else would tell that the object has to be applied again.
  const marked = { ...metadata.annotations, [ownershipKeys.liveValues]: "true" };
  return { ...kept, metadata: { ...metadata, annotations: marked } };
}

export function subjectOf({ manifest, location }: RevisionObject): string {
  return `${describeObject(manifest.kind, manifest.metadata)} (${location})`;
}
