/** Finds and undoes the drift of one object. The caller holds its lock. */
import { ReconcileError } from "../../api/failure.ts";
import { isTerminating, type KubeObject, type Manifest } from "../../api/object.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import { applySteps } from "../../apply/apply.ts";
import { excludedPaths, withLiveValues } from "../../apply/exclusions.ts";
import { HELM_MANAGER, withHelmOwnership } from "../../apply/helm/objects.ts";
import { describeEntry } from "../../apply/inventory.ts";
import { FIELD_MANAGER, withCreatedAnnotation, withOwnership } from "../../apply/ownership/metadata.ts";
import { awaitingDeletion, keepingExcluded } from "../../apply/plan.ts";
import { expires, withoutCededFields } from "../../apply/update/ceded.ts";
import { mayBeCleared } from "../../apply/update/trials.ts";
import { updating } from "../../apply/update/update.ts";
import { hasOwnership, isTaken, type ManagedObject } from "../shared/managed-objects.ts";
import type { Inspected } from "../shared/watch-loop.ts";
import type { ObjectWatch } from "../shared/watch-set.ts";
import { lastWriter, type Suspicion, suspect, wouldChange } from "./compare.ts";

export interface Drift {
  /** Completes "it was …". */
  readonly cause: string;
  readonly repair: () => Promise<void>;
}

/** Undefined if there is none. The repair may throw a 409 if the object changes meanwhile. */
export async function driftOf(
  inspected: Inspected,
  managed: ManagedObject,
  watch: ObjectWatch,
): Promise<Drift | undefined> {
  const { target, type, entry, object, release } = managed;
  const live = await target.client.find(type, entry);
  if ((!live || isTerminating(live)) && expires(object.manifest)) return undefined;
  if (!live) {
    const nextOwner = release ? undefined : await inspected.context.neighbours.nextOwnerOf(entry);
    if (nextOwner && nextOwner.tier < (inspected.revision.tier ?? DEFAULT_TIER)) return undefined;
    return { cause: "deleted", repair: () => put(inspected, managed, toSend(inspected, managed)) };
  }
  if (isTerminating(live)) {
    if (isTaken(managed, live)) return undefined;
    // Only once it is gone can it be created again.
    throw new ReconcileError("DriftNotRepaired", awaitingDeletion(describeEntry(entry), live).message);
  }

  const fieldManager = release ? HELM_MANAGER : FIELD_MANAGER;
  const suspicion = suspicionOf(managed, live);
  if (suspicion && !isTaken(managed, live)) {
    const manifest = toSend(inspected, managed, live);
    inspected.checkpoint();
    const trial = await target.client.apply(type, manifest, { fieldManager, dryRun: true }).catch((error: unknown) => {
      // It has drifted all the same, and the repair may yet clear the way, or with `force` replace the object.
      if (!mayBeCleared(error)) throw error;
    });
    if (!trial || wouldChange(live, trial)) {
      const manager = suspicion.managers.join(", ") || lastWriter(live, fieldManager);
      const cause = manager ? `changed by field manager ${manager}` : "changed";
      return { cause, repair: () => put(inspected, managed, manifest, live) };
    }
  }
  watch.saw(live);
  return undefined;
}

/** Whether `driftOf` would find nothing, and need no request to be sure. */
export function isPlainlyIntact(managed: ManagedObject, live: KubeObject): boolean {
  return !isTerminating(live) && !suspicionOf(managed, live);
}

function suspicionOf(managed: ManagedObject, live: KubeObject): Suspicion | undefined {
  const fieldManager = managed.release ? HELM_MANAGER : FIELD_MANAGER;
  const stated = withoutCededFields(managed.object.manifest, live, fieldManager);
  const wanted = withLiveValues(stated, live, excludedFrom(managed));
  return suspect(wanted, live, fieldManager) ?? (hasOwnership(managed, live) ? undefined : { managers: [] });
}

function toSend({ revision }: Inspected, managed: ManagedObject, live?: KubeObject): Manifest {
  const { target, type, entry, object, release } = managed;
  const marked = release ? object.manifest : withOwnership(object, type, target.pair, revision.tier);
  const whole = withoutCededFields(marked, live, release ? HELM_MANAGER : FIELD_MANAGER);
  const grafted = live ? keepingExcluded(whole, live, excludedFrom(managed)) : whole;
  const kept = withCreatedAnnotation(release ? withHelmOwnership(grafted, release) : grafted, live);
  return { ...kept, metadata: { ...kept.metadata, namespace: entry.namespace } };
}

function excludedFrom({
  target: { exclusions = [] },
  object: { manifest },
  entry: { namespace },
}: ManagedObject): string[] {
  return excludedPaths(exclusions, { ...manifest, metadata: { ...manifest.metadata, namespace } });
}

async function put(
  { context, checkpoint }: Inspected,
  managed: ManagedObject,
  manifest: Manifest,
  live?: KubeObject,
): Promise<void> {
  const { target, type, entry, object, release } = managed;
  const excluded = excludedFrom(managed);
  checkpoint();
  if (release) {
    // An excluded value that has changed since it was copied must not be put back.
    const resourceVersion = excluded.length > 0 ? live?.metadata.resourceVersion : undefined;
    const metadata = { ...manifest.metadata, resourceVersion };
    await updating({ ...target, checkpoint }, { type, manifest, fieldManager: HELM_MANAGER }, live, () =>
      target.client.apply(type, { ...manifest, metadata }, { fieldManager: HELM_MANAGER, metadataOnly: true }),
    );
    return;
  }
  const history = { object, type, live, excluded, awaitsDefinition: false };
  const step = { ...history, action: "apply", manifest, entry } as const;
  const [problem] = (await applySteps({ ...context, target: { ...context.target, checkpoint } }, [step], false))
    .problems;
  if (problem) throw new ReconcileError("ApplyFailed", problem.message);
}
