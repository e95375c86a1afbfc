/** Carries out the steps of a plan. */
import pRetry from "p-retry";
import type { Condition } from "../api/conditions.ts";
import { ReconcileError } from "../api/failure.ts";
import type { KubeObject } from "../api/object.ts";
import { namespaces } from "../api/resources/builtin.ts";
import { ApiError, isConflict, isInvalid, isNotFound } from "../kube/errors.ts";
import { secretsOf } from "../revision/revision.ts";
import { sleep } from "../runtime/clock.ts";
import { failureOf } from "../runtime/failure.ts";
import type { ApplyContext } from "./context.ts";
import { objectionToReplacing } from "./deletion/decide.ts";
import { isFromAdmission, type Problem, RACES, refusalOf, withLocalHint } from "./errors.ts";
import { FIELD_MANAGER, ownershipKeys, tierOf } from "./ownership/metadata.ts";
import { takeOver } from "./ownership/transfer.ts";
import { type Apply, awaitingDeletion, keepingExcluded, type Step, subjectOf, unknownKind } from "./plan.ts";
import { DEFINITION_WAITS_MS } from "./provisions.ts";
import { inStages } from "./stages.ts";
import { type Target, targetFor } from "./target.ts";
import { inheritFields, updating } from "./update/update.ts";

export interface Applied {
  readonly uids: ReadonlySet<string>;
  readonly problems: readonly Problem[];
}

/** A problem stops only the rest of its own feature, and a conflict that the plan let through stops nothing. */
export async function applySteps(
  context: ApplyContext,
  steps: readonly Step[],
  continueOnError: boolean,
  before?: Applied,
): Promise<Applied> {
  const uids = new Set(before?.uids);
  const problems = [...(before?.problems ?? [])];
  for (const { stage, items } of inStages(steps, ({ object }) => object.manifest)) {
    for (const step of items) {
      const { feature } = step.object;
      // A webhook that is already registered may be what refuses the rest, and then its update is the cure.
      const mayCure = stage === "extensions" && step.action === "apply" && step.live !== undefined;
      const stops = (each: Problem): boolean =>
        each.feature === feature && each.reason !== "OwnershipConflict" && !(mayCure && each.isFromAdmission);
      if (problems.some(stops) && !continueOnError) continue;
      context.target.checkpoint();
      const result = step.action === "refuse" ? step.condition : await applyStep(context, step);
      if ("metadata" in result) uids.add(result.metadata.uid);
      else problems.push({ ...result, feature });
    }
  }
  return { uids, problems };
}

async function applyStep(context: ApplyContext, step: Apply): Promise<KubeObject | Problem> {
  const target = await targetFor(context, step.object);
  const { type, manifest, live, entry, ownership } = step;
  try {
    const update = { type, manifest, fieldManager: FIELD_MANAGER };
    // Until its version is served, the object cannot be reached in it.
    if (live && step.awaitsDefinition) await onceServed(target, step, () => target.client.get(type, entry));
    if (live && ownership?.type === "take") {
      // Taking it removes the annotations by which the Helm client that left it is known.
      if (!ownership.from) await inheritFields(target, update, live);
      await takeOver(context, { type, live, entry }, { tier: tierOf(manifest) }, ownership.from);
    }
    return await updating(target, update, live, () => send(target, step)).catch((error: unknown) =>
      recover(target, step, error),
    );
  } catch (error) {
    if (error instanceof ReconcileError && ["OwnershipConflict", "ApplyFailed"].includes(error.reason))
      return failureOf(error);
    if (!isNotFound(error) || lacksNamespace(error)) {
      const refusal = refusalOf(error, "ApplyFailed", subjectOf(step.object), secretsOf(step.object));
      return {
        ...withLocalHint(refusal, error, step.object),
        ...(isFromAdmission(error) && { isFromAdmission: true }),
      };
    }
    target.discovery.forget(step.type);
    return unknownKind(step.object);
  }
}

async function recover(target: Target, step: Apply, error: unknown): Promise<KubeObject | Condition> {
  const { object, live, type, manifest } = step;
  const isConfined = target.isLocal && target.pair.profile.kind === "Profile";
  if (lacksNamespace(error) && !object.skipNamespaceCreation && !isConfined) {
    await target.client
      .create(namespaces, {
        metadata: { name: manifest.metadata.namespace ?? "", annotations: { [ownershipKeys.created]: "true" } },
      })
      .catch(unless(isConflict));
    return send(target, step);
  }
  if (!object.force || !live) throw error;
  await requireReplaceable(target, { type, manifest, live }, error);
  target.checkpoint();
  const held = await target.client.delete(type, { ...manifest.metadata, uid: live.metadata.uid });
  target.audit.deleted(step.entry, "force replaces it, since it cannot be changed in place");
  return held ? awaitingDeletion(subjectOf(object), held) : send(target, step);
}

/** `force`: given the error of an apply, throws unless a replacement is allowed and would succeed. It writes nothing. */
export async function requireReplaceable(
  target: Target,
  { type, manifest, live }: Pick<Apply, "type" | "manifest"> & { readonly live: KubeObject },
  error: unknown,
): Promise<void> {
  if (!(error instanceof ApiError) || !isInvalid(error)) throw error;
  const objection = await objectionToReplacing(target, type, live, manifest);
  if (objection) {
    const { code, reason, causes } = error;
    throw new ApiError({
      code,
      reason,
      details: { causes },
      message: `force does not replace it, since ${objection}. ${error.message}`,
    });
  }
  // "Invalid" covers an immutable field and a plain mistake alike. A trial create is validated before it finds its
  // name taken, so that answer proves that the replacement will be accepted.
  await target.client.create(type, manifest, { dryRun: true, fieldValidation: "Strict" }).catch((refusal: unknown) => {
    if (!isConflict(refusal)) throw refusal;
  });
}

async function send(target: Target, step: Apply): Promise<KubeObject> {
  const { type, manifest, object } = step;
  const options = { fieldManager: FIELD_MANAGER, metadataOnly: true };
  const applied = await onceServed(target, step, () => applyOnLiveValues(target, step));
  for (const subresource of object.subresources ?? []) {
    // The annotation covers a whole source, and not every kind in it has that subresource.
    await target.client.apply(type, manifest, { ...options, subresource }).catch(unless(isNotFound));
  }
  return applied;
}

/** The resourceVersion keeps a live value that has changed since it was copied from being put back. */
function applyOnLiveValues({ client }: Target, { type, manifest, live, excluded = [] }: Apply): Promise<KubeObject> {
  const options = { fieldManager: FIELD_MANAGER, metadataOnly: true };
  if (!live || excluded.length === 0) return client.apply(type, manifest, options);
  return pRetry(async (attempt) => {
    const current = attempt === 1 ? live : await client.find(type, manifest.metadata);
    if (!current) return client.apply(type, manifest, options);
    const kept = keepingExcluded(manifest, current, excluded);
    const metadata = { ...kept.metadata, resourceVersion: current.metadata.resourceVersion };
    return client.apply(type, { ...kept, metadata }, options);
  }, RACES);
}

async function onceServed<R>(target: Target, { awaitsDefinition }: Apply, request: () => Promise<R>): Promise<R> {
  for (const waitMs of awaitsDefinition ? DEFINITION_WAITS_MS : []) {
    try {
      return await request();
    } catch (error) {
      if (!isNotFound(error) || lacksNamespace(error)) throw error;
    }
    await sleep(target.clock, waitMs);
    target.checkpoint();
  }
  return request();
}

export function lacksNamespace(error: unknown): boolean {
  return error instanceof ApiError && isNotFound(error) && error.details?.kind === "namespaces";
}

function unless(isHarmless: (error: unknown) => boolean): (error: unknown) => void {
  return (error) => {
    if (!isHarmless(error)) throw error;
  };
}
