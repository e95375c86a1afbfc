/** Asks the server what an apply would do once the way has been cleared for it. Every request here is a dry run. */
import { text } from "node:stream/consumers";
import type { Fields } from "../../api/json.ts";
import type { KubeObject, ManagedFieldsEntry, ResourceType } from "../../api/object.ts";
import type { KubeClient } from "../../kube/client.ts";
import { ApiError, isInvalid } from "../../kube/errors.ts";
import { objectPath, withQuery } from "../../kube/paths.ts";
import { type FieldPath, isAppliedBy } from "./field-sets.ts";
import { type Inheritor, inherited } from "./inheritance.ts";
import { droppedFields, overlaid, patchBetween, withoutFields } from "./merge.ts";
import { suspectsFor } from "./obstacles.ts";
import { blamesVersion } from "./versions.ts";

export interface Update extends Inheritor {
  readonly type: ResourceType;
}

/** The record of field managers to apply with, if it is not that of `live`, of which the metadata will do. */
export async function planInheritance(
  client: KubeClient,
  update: Update,
  live: KubeObject,
): Promise<ManagedFieldsEntry[] | undefined> {
  const { type, manifest, fieldManager } = update;
  const stated = inherited(live, update, false);
  if (live.metadata.managedFields?.some((entry) => isAppliedBy(entry, fieldManager))) return stated;
  const all = inherited(live, update, true);
  if (!all) return stated;

  // A manifest that is valid only together with what is there amends the object, and does not replace it.
  const whole = await client.get(type, manifest.metadata);
  const replaced = withoutFields(overlaid(whole, manifest), droppedFields(all, manifest, fieldManager));
  const amends =
    isInvalid(await orRefusal(tryObject(client, type, whole, replaced))) &&
    !((await orRefusal(client.apply(type, manifest, { fieldManager, dryRun: true }))) instanceof ApiError);
  return amends ? stated : all;
}

export interface Clearance {
  /** The fields that have to go. */
  readonly obstacles: readonly FieldPath[];
  readonly result: KubeObject;
}

const MAX_TRIALS = 24;

/** The fields without which the server accepts the manifest. Undefined if that is not the trouble. `live` is whole. */
export async function findClearance(
  client: KubeClient,
  { type, manifest, fieldManager }: Update,
  live: KubeObject,
  entries = live.metadata.managedFields ?? [],
): Promise<Clearance | undefined> {
  const applied = withoutFields(overlaid(live, manifest), droppedFields(entries, manifest, fieldManager));
  const recorded = { ...live, metadata: { ...live.metadata, managedFields: entries } };
  let trials = 0;
  const tryWithout = (paths: readonly FieldPath[]): Promise<KubeObject | ApiError> => {
    trials++;
    return orRefusal(tryObject(client, type, live, withoutFields(applied, paths)));
  };
  // A field goes only if that ends a complaint, and none does unless all complaints end.
  const search = async (obstacles: FieldPath[], result: KubeObject | ApiError): Promise<Clearance | undefined> => {
    if (!(result instanceof ApiError)) return { obstacles, result };
    const refused = { live: recorded, manifest, fieldManager, merged: withoutFields(applied, obstacles) };
    const suspects = isInvalid(result) ? result.causes.flatMap((cause) => suspectsFor(refused, cause)) : [];
    for (const suspect of new Map(suspects.map((path) => [JSON.stringify(path), path])).values()) {
      if (trials >= MAX_TRIALS) break;
      const next = await tryWithout([...obstacles, suspect]);
      const isBetter = !(next instanceof ApiError) || (isInvalid(next) && next.causes.length < result.causes.length);
      if (isBetter) return search([...obstacles, suspect], next);
    }
    return undefined;
  };
  return search([], await tryWithout([]));
}

/** The object as `updating` would leave it. `live` is whole. */
export async function tryUpdate(client: KubeClient, update: Update, live: KubeObject | undefined): Promise<KubeObject> {
  const { type, manifest, fieldManager } = update;
  const plain = await orRefusal(client.apply(type, manifest, { fieldManager, dryRun: true }));
  const entries = live && (await planInheritance(client, update, live));
  if (plain instanceof ApiError) {
    const clearance = live && mayBeCleared(plain) && (await findClearance(client, update, live, entries));
    // Without an obstacle or a version to blame, the refusal stands even if the merged object would do.
    if (!clearance || (clearance.obstacles.length === 0 && !entries && !blamesVersion(plain))) throw plain;
    return clearance.result;
  }
  const dropped = entries ? droppedFields(entries, manifest, fieldManager) : [];
  return live && dropped.length > 0 ? tryObject(client, type, live, withoutFields(plain, dropped)) : plain;
}

/** Whether an apply may have failed for what is in the cluster, and not for what is in the manifest. */
export function mayBeCleared(error: unknown): boolean {
  return isInvalid(error) || blamesVersion(error);
}

/** A patch, because an identity that may apply need not be allowed to update. */
async function tryObject(
  client: KubeClient,
  type: ResourceType,
  live: KubeObject,
  wanted: unknown,
): Promise<KubeObject> {
  const patch = patchBetween({ ...live }, wanted as Fields);
  const metadata = { ...(patch.metadata as Fields), managedFields: undefined, resourceVersion: undefined };
  const request = {
    method: "PATCH",
    path: withQuery(objectPath(type, live.metadata), { dryRun: "All" }),
    headers: { accept: "application/json", "content-type": "application/merge-patch+json" },
    body: JSON.stringify({ ...patch, metadata }),
  };
  let answer = { status: 0, body: "" };
  await client.forward(request, {}, async ({ status, body }) => {
    answer = { status, body: await text(body) };
  });
  if (answer.status !== 200) throw ApiError.fromResponse(answer.status, answer.body);
  return JSON.parse(answer.body) as KubeObject;
}

function orRefusal<R>(request: Promise<R>): Promise<R | ApiError> {
  return request.catch((error: unknown) => {
    if (error instanceof ApiError) return error;
    throw error;
  });
}
