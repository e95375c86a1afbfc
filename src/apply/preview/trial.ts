/** Asks the API server what applying one object would do. Every request that could write carries `dryRun=All`. */
import type { KubeObject, Manifest } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import { customResourceDefinitions } from "../../api/resources/builtin.ts";
import { ApiError } from "../../kube/errors.ts";
import { secretValuesOf } from "../../revision/revision.ts";
import { lacksNamespace, requireReplaceable } from "../apply.ts";
import { refusalOf, withLocalHint } from "../errors.ts";
import { ownershipKeys } from "../ownership/metadata.ts";
import { definitionOf, providesNamespace } from "../provisions.ts";
import type { Target } from "../target.ts";
import { withoutCededFields } from "../update/ceded.ts";
import { tryUpdate, type Update } from "../update/trials.ts";
import { dropsStoredVersion } from "../update/versions.ts";
import type { ObjectChange } from "./change.ts";
import { diffObjects } from "./diff.ts";

export interface Trial extends Update {
  readonly subject: string;
  readonly secrecy: Secrecy;
  /** Whether an object that cannot be updated is deleted and created again. */
  readonly replaces?: boolean;
  readonly createsNamespace?: boolean;
  /** Everything that the same deployment applies. */
  readonly company: readonly Manifest[];
}

export type DryRunResult = Pick<ObjectChange, "action" | "message" | "diff">;

const MAX_REREADS = 3;

export async function tryApply(target: Target, trial: Trial): Promise<DryRunResult> {
  try {
    return await compare(target, trial, MAX_REREADS);
  } catch (error) {
    const { secrecy, manifest } = trial;
    const refusal = refusalOf(
      error,
      "ApplyFailed",
      trial.subject,
      secrecy === "all" ? secretValuesOf(manifest) : secrecy,
    );
    return { action: "Error", message: withLocalHint(refusal, error, { local: target.isLocal }).message };
  }
}

/** For an object that the server cannot judge yet, because `missing` comes with the same deployment. */
export function unchecked(manifest: Manifest, secrecy: Secrecy, missing: "namespace" | "CRD"): DryRunResult {
  const message = `not checked by the server, since its ${missing} is yet to be created`;
  return { action: "Create", message, diff: diffObjects(undefined, manifest, secrecy) };
}

async function compare(target: Target, trial: Trial, rereads: number): Promise<DryRunResult> {
  const { type, manifest } = trial;
  const live = await target.client.find(type, manifest.metadata);
  let result: KubeObject;
  try {
    result = await tryUpdate(target.client, trial, live);
  } catch (error) {
    return recover(target, trial, live, error);
  }
  // Somebody else's write between the two requests would pass for ours.
  if (rereads > 0 && (result.metadata.resourceVersion || undefined) !== live?.metadata.resourceVersion) {
    return compare(target, trial, rereads - 1);
  }
  // The server would pick an address or a port afresh each time, and the report would never stand still.
  if (!live) return { action: "Create", diff: diffObjects(undefined, manifest, trial.secrecy) };
  const diff = diffObjects(live, result, secrecyBeside(target, trial, live));
  return diff ? { action: "Update", diff } : { action: "No Action" };
}

async function recover(
  target: Target,
  trial: Trial,
  live: KubeObject | undefined,
  error: unknown,
): Promise<DryRunResult> {
  const { type, manifest, company, secrecy } = trial;
  if (!(error instanceof ApiError)) throw error;
  if (lacksNamespace(error) && (trial.createsNamespace || providesNamespace(company, manifest.metadata.namespace))) {
    return unchecked(manifest, secrecy, "namespace");
  }
  const diff = (): string => diffObjects(live, manifest, secrecyBeside(target, trial, live));
  if (dropsStoredVersion(type, error))
    return { action: "Update", message: "its objects are first stored again, in a version that stays", diff: diff() };
  if (!lacksNamespace(error) && (await isRedefined(target, trial))) {
    const message = "not checked by the server, since its CRD changes too";
    return { action: live ? "Update" : "Create", message, diff: diff() };
  }
  if (!trial.replaces || !live) throw error;
  await requireReplaceable(target, { type, manifest, live }, error);
  return { action: "Update", message: "cannot be changed in place, so it is deleted and created again", diff: diff() };
}

async function isRedefined({ client }: Target, { company, type, fieldManager }: Trial): Promise<boolean> {
  const definition = definitionOf(company, type);
  if (!definition) return false;
  const live = await client.find(customResourceDefinitions, definition.metadata);
  const manifest = withoutCededFields(definition, live, fieldManager);
  try {
    const result = await tryUpdate(client, { type: customResourceDefinitions, manifest, fieldManager }, live);
    return result.metadata.generation !== live?.metadata.generation;
  } catch (error) {
    if (dropsStoredVersion(customResourceDefinitions, error)) return true;
    throw error;
  }
}

/** What is there now may have come from a Secret, even if what replaces it does not. */
function secrecyBeside({ showsSecrets }: Target, { secrecy }: Trial, live: KubeObject | undefined): Secrecy {
  const { annotations, labels } = live?.metadata ?? {};
  const source = annotations?.[ownershipKeys.referenceKind] ?? labels?.[ownershipKeys.referenceKind];
  return source === "Secret" && !showsSecrets ? "all" : secrecy;
}
