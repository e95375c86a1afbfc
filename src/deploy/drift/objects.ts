/** Finds and undoes the drift of one object. The caller holds its lock. */
import { ReconcileError } from "../../api/failure.ts";
import { isTerminating, type KubeObject, type Manifest } from "../../api/object.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import { isInvalid } from "../../kube/errors.ts";
import { applySteps } from "../apply.ts";
import { excludedPaths, withLiveValues } from "../exclusions.ts";
import { HELM_MANAGER, withHelmMarks } from "../helm/objects.ts";
import { FIELD_MANAGER, marked, withCreationMark } from "../marks.ts";
import { keepingExcluded } from "../plan.ts";
import { type Charge, isMarked, isTaken } from "./charges.ts";
import { lastWriter, suspect, wouldChange } from "./compare.ts";
import type { Post } from "./lookout.ts";
import type { Round } from "./patrol.ts";

export interface Drift {
  /** Completes "it was …". */
  readonly cause: string;
  readonly repair: () => Promise<void>;
}

/** Undefined if there is none. The repair may throw a 409 if the object changes meanwhile. */
export async function driftOf(round: Round, charge: Charge, post: Post): Promise<Drift | undefined> {
  const { target, type, entry, object, release } = charge;
  const live = await target.client.find(type, entry);
  if (!live) {
    const heir = release ? undefined : await round.pass.neighbours.heirOf(entry);
    if (heir && heir.tier < (round.revision.tier ?? DEFAULT_TIER)) return undefined;
    return { cause: "deleted", repair: () => put(round, charge, toSend(round, charge)) };
  }
  // Its end will be reported too, and only then can it be created again.
  if (isTerminating(live)) return undefined;

  const fieldManager = release ? HELM_MANAGER : FIELD_MANAGER;
  const unmarked = { managers: [] };
  const wanted = withLiveValues(object.manifest, live, excludedFrom(charge));
  const suspicion = suspect(wanted, live, fieldManager) ?? (isMarked(charge, live) ? undefined : unmarked);
  if (suspicion && !isTaken(charge, live)) {
    const manifest = toSend(round, charge, live);
    round.checkpoint();
    const trial = await target.client.apply(type, manifest, { fieldManager, dryRun: true }).catch((error: unknown) => {
      // A field that cannot be changed back has drifted all the same, and `force` may yet replace the object.
      if (!isInvalid(error)) throw error;
    });
    if (!trial || wouldChange(live, trial)) {
      const manager = suspicion.managers.join(", ") || lastWriter(live, fieldManager);
      const cause = manager ? `changed by field manager ${manager}` : "changed";
      return { cause, repair: () => put(round, charge, manifest, live) };
    }
  }
  post.saw(live);
  return undefined;
}

function toSend({ revision }: Round, charge: Charge, live?: KubeObject): Manifest {
  const { target, type, entry, object, release } = charge;
  const whole = release ? object.manifest : marked(object, type, target.pair, revision.tier);
  const grafted = live ? keepingExcluded(whole, live, excludedFrom(charge)) : whole;
  const kept = withCreationMark(release ? withHelmMarks(grafted, release) : grafted, live);
  return { ...kept, metadata: { ...kept.metadata, namespace: entry.namespace } };
}

function excludedFrom({ target: { exclusions = [] }, object: { manifest }, entry: { namespace } }: Charge): string[] {
  return excludedPaths(exclusions, { ...manifest, metadata: { ...manifest.metadata, namespace } });
}

async function put({ pass, checkpoint }: Round, charge: Charge, manifest: Manifest, live?: KubeObject): Promise<void> {
  const { target, type, entry, object, release } = charge;
  const excluded = excludedFrom(charge);
  checkpoint();
  if (release) {
    // An excluded value that has changed since it was copied must not be put back.
    const resourceVersion = excluded.length > 0 ? live?.metadata.resourceVersion : undefined;
    const metadata = { ...manifest.metadata, resourceVersion };
    await target.client.apply(type, { ...manifest, metadata }, { fieldManager: HELM_MANAGER, metadataOnly: true });
    return;
  }
  const sighting = { object, type, live, excluded, awaitsDefinition: false };
  const step = { ...sighting, action: "apply", manifest, entry } as const;
  const [problem] = (await applySteps({ ...pass, target: { ...pass.target, checkpoint } }, [step], false)).problems;
  if (problem) throw new ReconcileError("ApplyFailed", problem.message);
}
