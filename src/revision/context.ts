/** The objects of the management cluster that templates and Lua sources can read. */
import type { ObjectReference } from "../api/common.ts";
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { describeObject, type KubeObject } from "../api/object.ts";
import type { TemplateResourceRef } from "../api/spec/references.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { confinementOf, type Scope } from "../source/scope.ts";
import type { Reader } from "./reader.ts";
import { placeOf } from "./references.ts";

/** By the name that templates know it under, the field of a Cluster API Cluster that points to it. */
export const RELATIVES = {
  InfrastructureProvider: "infrastructureRef",
  KubeadmControlPlane: "controlPlaneRef",
} as const;

/** Leaves out what changes with every write, so that printing a whole object does not redeploy it each time. */
export function steady(object: KubeObject): Fields {
  const { resourceVersion: _a, managedFields: _b, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Undefined for an optional object that does not exist. */
export async function readResource(
  ref: TemplateResourceRef,
  scope: Scope,
  reader: Reader,
): Promise<Fields | undefined> {
  const { apiVersion, kind } = ref.resource;
  const place = placeOf(scope, ref.resource);
  const subject = `templateResourceRefs entry ${JSON.stringify(ref.identifier)}`;
  if (!apiVersion || !kind || !place)
    throw new ReconcileError("InvalidSpec", `${subject} needs apiVersion, kind and name`);
  const object = await reader.object(
    { apiVersion, kind, ...place },
    { namespacedOnly: scope.profile.kind === "Profile", ...confinementOf(scope) },
  );
  if (!object) {
    if (ref.optional) return undefined;
    const message = `${subject}: ${describeObject(kind, place)} does not exist; create it or mark it optional`;
    throw new ReconcileError("SourceNotFound", message);
  }
  const fields = steady(object);
  if (ref.watchFields?.length)
    return picked(
      fields,
      [...IDENTITY, ...ref.watchFields].map((path) => path.split(".")),
    );
  const { status: _, ...rest } = fields;
  return ref.ignoreStatusChanges ? rest : fields;
}

const IDENTITY = ["apiVersion", "kind", "metadata.namespace", "metadata.name"];

function picked(fields: Fields, paths: readonly (readonly string[])[]): Fields {
  const entries = Object.entries(fields).flatMap(([key, value]) => {
    const rests = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    if (rests.some((rest) => rest.length === 0)) return [[key, value]];
    return rests.length > 0 && isMapping(value) ? [[key, picked(value, rests)]] : [];
  });
  return Object.fromEntries(entries);
}

/** Null if the cluster names none. Cluster API v1beta2 gives only the group, and leaves the version open. */
export async function readRelative(
  cluster: Cluster,
  field: string,
  scope: Scope,
  reader: Reader,
): Promise<Fields | null> {
  const spec: Fields = cluster.type === "Capi" ? (cluster.object.spec ?? {}) : {};
  const {
    apiGroup,
    apiVersion = `${apiGroup}/`,
    kind,
    name,
  } = (spec[field] ?? {}) as ObjectReference & { apiGroup?: string };
  if (!kind || !name) return null;
  const place = { namespace: cluster.namespace, name };
  const object = await reader.object({ apiVersion, kind, ...place }, { namespacedOnly: true, ...confinementOf(scope) });
  if (object) return steady(object);
  throw new ReconcileError("SourceNotFound", `${describeObject(kind, place)}, the cluster's ${field}, does not exist`);
}
