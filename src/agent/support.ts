/** A newer controller may ask for what this agent has never heard of. It says so, and never deploys without it. */
import { z } from "zod";
import { ReconcileError } from "../api/failure.ts";
import { isMapping } from "../api/json.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import { check } from "../api/spec/checks.ts";
import { helmOptions } from "../api/spec/helm.ts";
import { patch } from "../api/spec/patches.ts";
import { agentOptions, REFERENCES } from "../pull/views.ts";
import type { Revision, RevisionObject, WantedRelease } from "../revision/revision.ts";

type Fields<T> = Record<keyof T, z.ZodType>;

const known = z.unknown();

const object = z.object({
  feature: known,
  manifest: known,
  source: known,
  location: known,
  sensitive: known,
  secrets: known,
  tier: known,
  local: known,
  force: known,
  skipNamespaceCreation: known,
  subresources: known,
} satisfies Fields<RevisionObject>);

const release = z.object({
  namespace: known,
  name: known,
  chart: known,
  values: known,
  sensitive: known,
  secrets: known,
  action: z.enum(["Install", "Uninstall"]),
  options: helmOptions,
  patches: z.array(patch.extend({ location: known })),
} satisfies Fields<WantedRelease>);

const revision = z.object({
  features: known,
  tier: known,
  generated: known,
  unconfirmed: known,
  objects: z.array(object),
  releases: z.array(release),
  jobs: known,
  preDeployChecks: z.array(check),
  validateHealths: z.array(check),
} satisfies Fields<Revision>);

const spec = agentOptions.extend(Object.fromEntries(REFERENCES.map((key) => [key, known])));

const checked = new WeakSet<Revision>();

export function refuseUnknownIn(given: Revision, version: string): void {
  if (!checked.has(given)) refuse(unknownIn(revision, given, "revision"), version);
  checked.add(given);
}

export function refuseUnknownOptions({ spec: { clusterProfileSpec } }: ClusterSummary, version: string): void {
  refuse(unknownIn(spec, clusterProfileSpec, "spec"), version);
}

function refuse([first]: Iterable<string>, version: string): void {
  if (!first) return;
  const message = `the cluster's agent, version ${version}, does not know ${first}; give it the controller's image`;
  throw new ReconcileError("UnsupportedField", message);
}

/** A new field that is only there for its default asks for nothing. */
function* unknownIn(schema: z.core.$ZodType, value: unknown, path: string): Generator<string> {
  if (!value) return;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    yield* unknownIn(schema.unwrap(), value, path);
  if (schema instanceof z.ZodEnum && !schema.safeParse(value).success) yield `${path}: ${JSON.stringify(value)}`;
  if (schema instanceof z.ZodArray && Array.isArray(value))
    for (const [index, item] of value.entries()) yield* unknownIn(schema.element, item, `${path}[${index}]`);
  if (!(schema instanceof z.ZodObject && isMapping(value))) return;
  for (const [key, field] of Object.entries(value)) {
    if (Object.hasOwn(schema.shape, key)) yield* unknownIn(schema.shape[key], field, `${path}.${key}`);
    else if (field) yield `${path}.${key}`;
  }
}
