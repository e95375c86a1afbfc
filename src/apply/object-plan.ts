/** Decides what to do about each object, from what was observed. */
import type { Condition } from "../api/conditions.ts";
import type { Failure } from "../api/failure.ts";
import { describeCluster, type Pair } from "../api/identity.ts";
import { describeObject, isTerminating, type KubeObject, type Manifest, type ResourceType } from "../api/object.ts";
import type { FeatureID, InventoryEntry } from "../api/resources/cluster-summary.ts";
import { DEFAULT_TIER } from "../api/spec/references.ts";
import { sameJson } from "../kube/equal.ts";
import type { RevisionObject } from "../revision/revision.ts";
import { withLiveValues } from "./exclusions.ts";
import { type Inventory, namespaceFor } from "./inventory.ts";
import { withCreatedAnnotation, withOwnership, withOwnershipOf } from "./ownership/metadata.ts";
import type { Claim } from "./ownership/neighbours.ts";
import type { Ownership } from "./ownership/ownership.ts";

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

export function inventoryEntryOf({ object, type }: LiveObject): InventoryEntry {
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
  // Under the holder's marks, the apply changes nothing that the holder would change back.
  const wanted = isShared
    ? withOwnership(holder.object ?? object, type, holder.pair, holder.tier)
    : withOwnership(object, type, pair, tier);
  const manifest = withCreatedAnnotation(live ? keepingExcluded(wanted, live, excluded) : wanted, live);
  return { ...observation, action: "apply", manifest, entry: inventoryEntryOf(observation) };
}

/** No exclusion covers our marks. */
export function keepingExcluded(manifest: Manifest, live: KubeObject, paths: readonly string[]): Manifest {
  return paths.length === 0 ? manifest : withOwnershipOf(manifest, withLiveValues(manifest, live, paths));
}

export function subjectOf({ manifest, location }: RevisionObject): string {
  return `${describeObject(manifest.kind, manifest.metadata)} (${location})`;
}
