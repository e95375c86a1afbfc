/** Carries out the steps of a plan. */
import pRetry from "p-retry";
import type { Condition } from "../api/conditions.ts";
import { ReconcileError } from "../api/failure.ts";
import type { KubeObject } from "../api/object.ts";
import { namespaces } from "../api/resources/builtin.ts";
import { ApiError, isConflict, isInvalid, isNotFound } from "../kube/errors.ts";
import { secretsOf } from "../revision/revision.ts";
import { sleep } from "../runtime/clock.ts";
import { whenLoopHasRoom } from "../runtime/event-loop.ts";
import { failureOf } from "../runtime/failure.ts";
import type { ApplyContext } from "./context.ts";
import { objectionToReplacing } from "./deletion/decide.ts";
import { isFromAdmission, type Problem, QUOTA_RACES, RACES, refusalOf, withLocalHint } from "./errors.ts";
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

/** What the steps of one call would otherwise each find out, or do, for themselves. They all go to one cluster. */
interface Shared {
  /** The creation of each Namespace that was found missing. */
  readonly namespaces: Map<string, Promise<unknown>>;
  /** The kinds that have been waited for in vain. */
  readonly unserved: Set<string>;
}

/**
 * The steps of a stage run side by side, and all of them run. A problem keeps the later stages of its own feature from
 * starting, and a conflict that the plan let through stops nothing. Problems are in the order of the steps.
 */
export async function applySteps(
  context: ApplyContext,
  steps: readonly Step[],
  continueOnError: boolean,
  before?: Applied,
): Promise<Applied> {
  const uids = new Set(before?.uids);
  const problems = [...(before?.problems ?? [])];
  const shared: Shared = { namespaces: new Map(), unserved: new Set() };
  const { client } = await targetFor(context, steps.find(({ action }) => action === "apply")?.object ?? {});
  const carryOut = async (step: Step): Promise<Problem | undefined> => {
    if (step.action === "refuse") return { ...step.condition, feature: step.feature };
    if (!step.isUnchanged) context.target.checkpoint();
    const result = (step.isUnchanged && step.live) || (await applyStep(context, step, shared));
    if (!("metadata" in result)) return { ...result, feature: step.object.feature };
    uids.add(result.metadata.uid);
    return undefined;
  };

  for (const { stage, items } of inStages(steps, ({ object }) => object.manifest)) {
    const stopping = continueOnError ? [] : problems.filter(({ reason }) => reason !== "OwnershipConflict");
    const stopped = new Set(stopping.map(({ feature }) => feature));
    const incurable = new Set(stopping.filter((each) => !each.isFromAdmission).map(({ feature }) => feature));
    // A webhook that is already registered may be what refuses the rest, and then its update is the cure.
    const mayCure = (step: Step): boolean => stage === "extensions" && step.action === "apply" && Boolean(step.live);
    const due = items.filter((step) => !(mayCure(step) ? incurable : stopped).has(step.object.feature));
    for (const problem of await client.concurrency.map(due, carryOut)) if (problem) problems.push(problem);
  }
  return { uids, problems };
}

async function applyStep(context: ApplyContext, step: Apply, shared: Shared): Promise<KubeObject | Problem> {
  const target = await targetFor(context, step.object);
  const { type, manifest, live, entry, ownership } = step;
  try {
    const update = { type, manifest, fieldManager: FIELD_MANAGER };
    // Until its version is served, the object cannot be reached in it.
    if (live && step.awaitsDefinition) await onceServed(target, step, shared, () => target.client.get(type, entry));
    if (live && ownership?.type === "take") {
      // Taking it removes the annotations by which the Helm client that left it is known.
      if (!ownership.from) await inheritFields(target, update, live);
      await takeOver(context, { type, live, entry }, { tier: tierOf(manifest) }, ownership.from);
    }
    return await updating(target, update, live, () => send(target, step, shared)).catch((error: unknown) =>
      recover(target, step, shared, error),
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

async function recover(target: Target, step: Apply, shared: Shared, error: unknown): Promise<KubeObject | Condition> {
  const { object, live, type, manifest } = step;
  const isConfined = target.isLocal && target.pair.profile.kind === "Profile";
  if (lacksNamespace(error) && !object.skipNamespaceCreation && !isConfined) {
    const name = manifest.metadata.namespace ?? "";
    const metadata = { name, annotations: { [ownershipKeys.created]: "true" } };
    const creation =
      shared.namespaces.get(name) ?? target.client.create(namespaces, { metadata }).catch(unless(isConflict));
    shared.namespaces.set(name, creation);
    await creation;
    return send(target, step, shared);
  }
  if (!object.force || !live) throw error;
  await requireReplaceable(target, { type, manifest, live }, error);
  target.checkpoint();
  const held = await target.client.delete(type, { ...manifest.metadata, uid: live.metadata.uid });
  target.audit.deleted(step.entry, "force replaces it, since it cannot be changed in place");
  return held ? awaitingDeletion(subjectOf(object), held) : send(target, step, shared);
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

async function send(target: Target, step: Apply, shared: Shared): Promise<KubeObject> {
  const { type, manifest, object } = step;
  const options = { fieldManager: FIELD_MANAGER, metadataOnly: true };
  const applied = await onceServed(target, step, shared, () =>
    pRetry(() => applyOnLiveValues(target, step), QUOTA_RACES),
  );
  for (const subresource of object.subresources ?? []) {
    // The annotation covers a whole source, and not every kind in it has that subresource.
    await target.client.apply(type, manifest, { ...options, subresource }).catch(unless(isNotFound));
  }
  return applied;
}

/** The resourceVersion keeps a live value that has changed since it was copied from being put back. */
function applyOnLiveValues({ client }: Target, { type, manifest, live, excluded = [] }: Apply): Promise<KubeObject> {
  const options = { fieldManager: FIELD_MANAGER, metadataOnly: true };
  if (!live || excluded.length === 0) return whenLoopHasRoom(() => client.apply(type, manifest, options));
  return pRetry(async (attempt) => {
    const current = attempt === 1 ? live : await client.find(type, manifest.metadata);
    if (!current) return client.apply(type, manifest, options);
    const kept = keepingExcluded(manifest, current, excluded);
    const metadata = { ...kept.metadata, resourceVersion: current.metadata.resourceVersion };
    return client.apply(type, { ...kept, metadata }, options);
  }, RACES);
}

async function onceServed<R>(
  target: Target,
  { awaitsDefinition, manifest }: Apply,
  { unserved }: Shared,
  request: () => Promise<R>,
): Promise<R> {
  const kind = `${manifest.apiVersion}/${manifest.kind}`;
  if (!awaitsDefinition || unserved.has(kind)) return request();
  for (const waitMs of DEFINITION_WAITS_MS) {
    try {
      return await request();
    } catch (error) {
      if (!isNotFound(error) || lacksNamespace(error)) throw error;
    }
    await sleep(target.clock, waitMs);
    target.checkpoint();
  }
  unserved.add(kind);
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
