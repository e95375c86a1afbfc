/** What a HealthCheck, an EventSource or a Classifier asks of a cluster. The controller or the cluster's agent runs it. */
import { z } from "zod";
import { ReconcileError } from "../api/failure.ts";
import { isMapping } from "../api/json.ts";
import { apiVersionOf, keyOf, type KubeObject, LAST_APPLIED } from "../api/object.ts";
import { redactMessage, secretValuesIn } from "../api/redaction.ts";
import type { ResourceConstraint } from "../api/resources/classifier.ts";
import type { EventSourceSpec } from "../api/resources/event-trigger.ts";
import { type HealthCheckSpec, type ResourceStatus, resourceStatus } from "../api/resources/health-check.ts";
import type { ResourceSelector } from "../api/spec/checks.ts";
import { shorten } from "../api/wording.ts";
import { sameJson } from "../kube/equal.ts";
import { ScriptError, type Scripts } from "../script/scripts.ts";
import type { Connection } from "./connections.ts";
import { selectResources, type Verdicts } from "./resources.ts";

export interface Specs {
  readonly HealthCheck: HealthCheckSpec;
  readonly EventSource: EventSourceSpec;
  readonly Classifier: ResourceConstraint;
}

export type QueryKind = keyof Specs;
export type Query<K extends QueryKind = QueryKind> = {
  [Each in K]: { readonly kind: Each; readonly spec: Specs[Each] };
}[K];

const MAX_MATCHES = 5000;
const MAX_COLLECTED_BYTES = 16 * 2 ** 20;
const MAX_MESSAGE = 500;
/** Sveltos's and our mark on a deployed object. */
const OWNER = "projectsveltos.io/owner-name";

const word = z.string().max(512);

const match = z.object({
  apiVersion: word,
  kind: word,
  namespace: word.optional(),
  name: word,
  /** The profile that deployed it, if one did. */
  owner: word.optional(),
  /** With `collectResources`. */
  resource: z.record(z.string(), z.unknown()).optional(),
  /** It is a Secret, or a script that was given Secrets has written it. */
  isSecret: z.boolean().optional(),
});

export type Match = z.output<typeof match>;

/** An agent's answers are checked against these. */
export const answerSchemas = {
  HealthCheck: z.object({ statuses: z.array(resourceStatus).max(MAX_MATCHES), isUnsettled: z.boolean() }),
  EventSource: z.object({ matches: z.array(match).max(MAX_MATCHES) }),
  Classifier: z.object({ isMatch: z.boolean() }),
};

export type Answer<K extends QueryKind = QueryKind> = z.output<(typeof answerSchemas)[K]>;

export function selectorsOf({ spec }: Query): readonly ResourceSelector[] {
  return spec.resourceSelectors ?? [];
}

/** Any doubt throws, so an answer with no matches means that there are none. */
export async function runQuery(
  connection: Connection,
  scripts: Scripts,
  query: Query,
  verdicts?: Verdicts,
): Promise<Answer> {
  const selectors = selectorsOf(query);
  try {
    if (query.kind === "EventSource" && query.spec.messagingMatchCriteria?.length)
      throw new ReconcileError("UnsupportedField", "messagingMatchCriteria: NATS and CloudEvents are not supported");
    const found = await selectResources(connection, scripts, selectors, verdicts);
    const resources = found.flat();
    const run = (script: string): Promise<unknown> =>
      scripts.lua(script, { globals: { resources }, args: [resources] });
    switch (query.kind) {
      case "HealthCheck":
        return healthFrom(await run(query.spec.evaluateHealth), query.spec, resources);
      case "EventSource": {
        const { aggregatedSelection: script, collectResources } = query.spec;
        const chosen = script ? objectsFrom(await run(script), resources) : resources;
        const untouched = new Set(resources);
        const isSecret = (each: KubeObject): boolean =>
          each.kind === "Secret" || (readsSecrets(selectors) && !untouched.has(each));
        return { matches: matchesOf(chosen, collectResources === true, isSecret) };
      }
      case "Classifier": {
        const { aggregatedClassification: script } = query.spec;
        return { isMatch: script ? verdictFrom(await run(script)) : found.every(({ length }) => length > 0) };
      }
    }
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    const details = readsSecrets(selectors)
      ? "the details are withheld because they may quote a Secret"
      : error.message;
    throw new ReconcileError("CheckFailed", `the script failed: ${details}`);
  }
}

function readsSecrets(selectors: readonly ResourceSelector[]): boolean {
  return selectors.some(({ kind }) => kind === "Secret");
}

function verdictFrom(result: unknown): boolean {
  if (isMapping(result) && typeof result.matching === "boolean") return result.matching;
  throw new ScriptError("evaluate must return a table whose field matching is true or false");
}

/** Lua does not tell an empty list from an empty table. */
function listIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  if (value === undefined || value === null || (isMapping(value) && Object.keys(value).length === 0)) return [];
  throw new ScriptError("resources must be a list");
}

function identityOf({ apiVersion, kind, metadata }: KubeObject): string {
  return `${apiVersion}/${kind}/${keyOf(metadata)}`;
}

function isObject(value: unknown): value is KubeObject {
  const isNamed = isMapping(value) && isMapping(value.metadata) && typeof value.metadata.name === "string";
  return isNamed && typeof value.kind === "string" && typeof value.apiVersion === "string";
}

/** A trip through Lua loses nulls, and turns empty lists into tables. This gives them back and keeps the script's edits. */
function restored(value: unknown, original: unknown): unknown {
  const isEmpty = (each: unknown): boolean => typeof each === "object" && Object.keys(each ?? {}).length === 0;
  if (isEmpty(value) && isEmpty(original)) return original;
  if (Array.isArray(value) && Array.isArray(original)) return value.map((item, at) => restored(item, original[at]));
  if (!isMapping(value) || !isMapping(original)) return value;
  return Object.fromEntries([
    ...Object.entries(original).filter(([, item]) => item === null),
    ...Object.entries(value).map(([key, item]) => [key, restored(item, original[key])]),
  ]);
}

/** A script may edit objects or make new ones. Those that it has left alone are returned as they were given. */
function objectsFrom(result: unknown, given: readonly KubeObject[]): KubeObject[] {
  if (!isMapping(result) && !(Array.isArray(result) && result.length === 0))
    throw new ScriptError("evaluate must return a table with resources");
  const known = new Map(given.map((object) => [identityOf(object), object]));
  return listIn(isMapping(result) ? result.resources : []).map((each) => {
    if (!isObject(each)) throw new ScriptError("each of resources must be an object with apiVersion, kind and a name");
    const original = known.get(identityOf(each));
    const object = restored(each, original) as KubeObject;
    return original && sameJson(object, original) ? original : object;
  });
}

function matchesOf(
  objects: readonly KubeObject[],
  collects: boolean,
  isSecret: (object: KubeObject) => boolean,
): Match[] {
  const sorted = [...new Map(objects.map((object) => [identityOf(object), object]))].sort(([a], [b]) =>
    a < b ? -1 : 1,
  );
  const matches = sorted.map(([, object]): Match => {
    const { apiVersion, kind, metadata } = object;
    const { namespace, name, annotations } = metadata;
    return {
      apiVersion,
      kind,
      namespace,
      name,
      owner: annotations?.[OWNER]?.slice(0, 253),
      resource: collects ? collected(object) : undefined,
      isSecret: (collects && isSecret(object)) || undefined,
    };
  });
  if (matches.length <= MAX_MATCHES && JSON.stringify(matches).length <= MAX_COLLECTED_BYTES) return matches;
  throw new ReconcileError("TooLarge", `more than ${MAX_MATCHES} objects or 16 MiB match; narrow the selectors`);
}

/** Without what changes at every write, or repeats the whole object. */
function collected(object: KubeObject): Record<string, unknown> {
  const { resourceVersion: _version, annotations, ...metadata } = object.metadata;
  const kept = annotations && {
    annotations: Object.fromEntries(Object.entries(annotations).filter(([key]) => key !== LAST_APPLIED)),
  };
  return { ...object, metadata: { ...metadata, ...kept } };
}

/** Takes both forms that Sveltos documents: a table with `resources` and `status`, or a bare list with `healthStatus`. */
function healthFrom(result: unknown, spec: HealthCheckSpec, given: readonly KubeObject[]): Answer<"HealthCheck"> {
  if (typeof result !== "object" || result === null)
    throw new ScriptError("evaluate must return a table with resources");
  const listed = listIn(isMapping(result) ? result.resources : result);
  const isWhole = listed.length === 0 && isMapping(result) && result.status !== undefined;
  const nameless = spec.resourceSelectors.map((selector) => ({
    ...result,
    resource: { apiVersion: apiVersionOf(selector), kind: selector.kind },
  }));
  const entries = (isWhole ? nameless : listed)
    .map((each): Record<string, unknown> => (isMapping(each) ? each : {}))
    .filter(({ ignore }) => ignore !== true);
  if (entries.length > MAX_MATCHES)
    throw new ReconcileError("TooLarge", `the script judges more than ${MAX_MATCHES} objects`);
  const known = new Map(given.map((object) => [identityOf(object), object]));
  const isSecret = readsSecrets(spec.resourceSelectors);
  const secrets = isSecret
    ? given.flatMap((object) => (object.kind === "Secret" && "data" in object ? secretValuesIn(object.data) : []))
    : [];
  const statuses = entries.map(({ resource, status, healthStatus = status, message }): ResourceStatus => {
    const judged = resourceStatus.shape.healthStatus.safeParse(healthStatus).data;
    if (!judged) throw new ScriptError("each status must be Healthy, Progressing, Degraded or Suspended");
    const { apiVersion, kind, metadata } = (isMapping(resource) ? resource : {}) as Partial<KubeObject>;
    const object =
      isObject(resource) && spec.collectResources && kind !== "Secret" ? known.get(identityOf(resource)) : undefined;
    return {
      objectRef: { apiVersion, kind, namespace: metadata?.namespace, name: metadata?.name },
      healthStatus: judged,
      message:
        typeof message === "string" && message ? shorten(redactMessage(message, secrets), MAX_MESSAGE) : undefined,
      resource: object && Buffer.from(JSON.stringify(collected(object))).toString("base64"),
    };
  });
  return { statuses, isUnsettled: entries.some(({ reEvaluate }) => reEvaluate === true) };
}
