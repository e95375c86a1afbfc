/** What has to happen before an object can move to another API version, or a CRD can drop one. */
import { createHash } from "node:crypto";
import type { V1APIResourceList } from "@kubernetes/client-node";
import { ReconcileError } from "../../api/failure.ts";
import type { Fields } from "../../api/json.ts";
import { apiVersionOf, keyOf, type ManagedFieldsEntry, type Manifest, type ResourceType } from "../../api/object.ts";
import { type CustomResourceDefinition, customResourceDefinitions } from "../../api/resources/builtin.ts";
import { sameJson } from "../../kube/equal.ts";
import { ApiError, isInvalid } from "../../kube/errors.ts";
import { groupVersionPath } from "../../kube/paths.ts";
import { sleep } from "../../runtime/clock.ts";
import { despiteRaces } from "../errors.ts";
import { DEFINITION_WAITS_MS } from "../provisions.ts";
import type { Target } from "../target.ts";
import { fieldsOf, pathsOf } from "./field-sets.ts";

/** The server converts an object to the version of each of its managers, where it may not fit the schema. */
export function blamesVersion(error: unknown): boolean {
  return (
    error instanceof ApiError &&
    /field not declared in schema|failed to (convert|prune)|invalid group\/version/.test(error.message) &&
    !error.message.includes("failed to create typed patch object")
  );
}

/** Records the managers of the versions that are `isOld` under `apiVersion`. Undefined if there are none. */
export function movedToVersion(
  entries: readonly ManagedFieldsEntry[],
  apiVersion: string,
  isOld = (version: string): boolean => version !== apiVersion,
): ManagedFieldsEntry[] | undefined {
  if (!entries.some((entry) => isOld(entry.apiVersion ?? apiVersion))) return undefined;
  // A manager has an entry for each version that it has updated in, and the server would keep only the last.
  const moved = new Map<string, ManagedFieldsEntry>();
  for (const entry of entries) {
    const version = isOld(entry.apiVersion ?? apiVersion) ? apiVersion : entry.apiVersion;
    const key = JSON.stringify([entry.manager, entry.operation, entry.subresource, version]);
    const fieldsV1 = fieldsOf([...pathsOf(moved.get(key)), ...pathsOf(entry)]);
    moved.set(key, { ...entry, apiVersion: version, fieldsV1 });
  }
  return [...moved.values()];
}

/** Whether all that is wrong with a CRD is that objects may still be stored in a version that it drops. */
export function dropsStoredVersion(type: ResourceType, error: unknown): boolean {
  if (type.group !== customResourceDefinitions.group || !(error instanceof ApiError) || !isInvalid(error)) return false;
  return error.causes.length > 0 && error.causes.every(({ field }) => field?.startsWith("status.storedVersions"));
}

/** Other API servers of the cluster learn of a new storage version from their own watches, which we cannot see. */
const SETTLE_MS = 2000;

/**
 * Has every instance stored in the manifest's storage version, so that the CRD can drop the others. Each step leaves a
 * CRD that works, and the last one is what allows the drop, so an interrupted call can be made again.
 */
export async function migrateStorage(target: Target, manifest: Manifest, fieldManager: string): Promise<void> {
  const { client, clock, signal, checkpoint } = target;
  const { spec } = manifest as unknown as CustomResourceDefinition;
  const { group, names, scope, versions } = spec;
  const live = await client.get(customResourceDefinitions, manifest.metadata);
  const leaving = live.spec.versions.filter(({ name }) => !versions.some((each) => each.name === name));
  const both = [...versions, ...leaving.map((version) => ({ ...version, storage: false }))];
  const storage = versions.find((each) => each.storage)?.name ?? "";
  const version = (both.find((each) => each.served && each.storage) ?? both.find((each) => each.served))?.name;
  const type = { group, version: version ?? "", ...names, namespaced: scope === "Namespaced" };
  if (!version) throw cannotMigrate(type, "it serves no version");

  const isConverted = live.spec.conversion?.strategy === "Webhook" || spec.conversion?.strategy === "Webhook";
  if (!isConverted)
    await refuseLosses(
      target,
      type,
      live,
      versions.find((each) => each.storage),
    );

  checkpoint();
  // Stored objects still need the conversion that the cluster has, even if the manifest drops that too.
  const conversion = live.spec.conversion?.strategy === "Webhook" ? live.spec.conversion : spec.conversion;
  const interim = { ...manifest, spec: { ...spec, versions: both, conversion } };
  const applied = await client.apply(customResourceDefinitions, interim, { fieldManager, metadataOnly: true });
  await untilStoredAs(target, type, storage);
  await sleep(clock, SETTLE_MS, signal);

  const isOld = (apiVersion: string): boolean => leaving.some(({ name }) => apiVersion === `${group}/${name}`);
  await client.concurrency.map((await client.list(type, { metadataOnly: true })).items, ({ metadata }) =>
    despiteRaces(async () => {
      const current = await client.find(type, metadata, { metadataOnly: true });
      if (!current) return;
      const { resourceVersion, managedFields: entries = [] } = current.metadata;
      checkpoint();
      // The server stores an object again even for a patch that changes nothing, if its encoding has changed.
      const managedFields = movedToVersion(entries, apiVersionOf(type), isOld);
      await client.mergePatch(type, metadata, { metadata: { resourceVersion, managedFields } });
    }),
  );

  await despiteRaces(async () => {
    const current = await client.get(customResourceDefinitions, manifest.metadata);
    if (current.metadata.generation !== applied.metadata.generation) throw cannotMigrate(type, "it changed meanwhile");
    checkpoint();
    const status = { ...current.status, storedVersions: [storage] };
    await client.updateStatus(customResourceDefinitions, { ...current, status });
  });
}

/** Without a conversion webhook, storing an object again prunes every field that the new schema lacks. */
async function refuseLosses(
  { client }: Target,
  type: ResourceType,
  live: CustomResourceDefinition,
  storage: Version | undefined,
): Promise<void> {
  for (const old of live.spec.versions.filter(({ name, served }) => served && name !== storage?.name)) {
    for (const object of (await client.list({ ...type, version: old.name })).items) {
      const body = { ...object, apiVersion: undefined, kind: undefined, metadata: undefined };
      const lost = prunedFrom(body, old.schema?.openAPIV3Schema, storage?.schema?.openAPIV3Schema);
      const why = `${storage?.name} has no field ${lost?.join(".")}, which ${keyOf(object.metadata)} sets`;
      if (lost) throw cannotMigrate(type, why);
    }
  }
}

type Version = CustomResourceDefinition["spec"]["versions"][number];
type Schema = NonNullable<Version["schema"]>["openAPIV3Schema"];

/** The path of a field that `next` does not keep. One that only has its default in `old` holds nobody's data. */
function prunedFrom(value: unknown, old: Schema, next: Schema): string[] | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  const memberOf = (schema: Schema, key: string): Schema =>
    (Array.isArray(value) ? schema?.items : (schema?.properties?.[key] ?? schema?.additionalProperties)) as Schema;
  const keepsUnknown = ["preserve-unknown-fields", "embedded-resource"].some(
    (extension) => (next as Fields | undefined)?.[`x-kubernetes-${extension}`],
  );
  for (const [key, member] of Object.entries(value)) {
    const [before, after] = [memberOf(old, key), memberOf(next, key)];
    if (member === undefined || sameJson(member, (before as Fields | undefined)?.default)) continue;
    const rest = after ? prunedFrom(member, before, after) : keepsUnknown ? undefined : [];
    if (rest) return [key, ...rest];
  }
  return undefined;
}

async function untilStoredAs({ client, clock, signal }: Target, type: ResourceType, version: string): Promise<void> {
  const digest = createHash("sha256").update(`${type.group}/${version}/${type.kind}`).digest();
  const hash = digest.subarray(0, 8).toString("base64");
  for (const waitMs of DEFINITION_WAITS_MS) {
    const list = await client.getJson<V1APIResourceList>(groupVersionPath(type)).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
    });
    if (list?.resources?.some((each) => each.name === type.plural && each.storageVersionHash === hash)) return;
    await sleep(clock, waitMs, signal);
  }
  throw cannotMigrate(type, `the cluster does not store ${version} yet`);
}

function cannotMigrate({ plural, group }: ResourceType, why: string): ReconcileError {
  const subject = `CustomResourceDefinition ${plural}.${group}`;
  return new ReconcileError("ApplyFailed", `${subject} drops a version in which objects may be stored, and ${why}`);
}
