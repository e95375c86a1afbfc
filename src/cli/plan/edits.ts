/** Has the management cluster say, by dry runs, what each given object would be once applied. */
import pLimit from "p-limit";
import {
  apiVersionOf,
  describeObject,
  groupVersionKindOf,
  type KubeObject,
  type Manifest,
  type ResourceType,
} from "../../api/object.ts";
import { configMaps, secrets } from "../../api/resources/builtin.ts";
import { clusterPromotions } from "../../api/resources/cluster-promotion.ts";
import { clusterSets, sets } from "../../api/resources/cluster-set.ts";
import { eventSources, eventTriggers } from "../../api/resources/event-trigger.ts";
import { clusterProfiles, profiles } from "../../api/resources/profile.ts";
import { rolloutPolicies } from "../../api/resources/rollout-policy.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { refusalOf } from "../../apply/errors.ts";
import { diffObjects } from "../../apply/preview/diff.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import { ApiError, isNotFound, isUnauthorized } from "../../kube/errors.ts";
import { Requester } from "../../kube/http/requester.ts";
import { objectPath, withQuery } from "../../kube/paths.ts";
import { CliError, isUnserved } from "../common/errors.ts";
import type { Given } from "./files.ts";
import { patchFor, withoutStringData } from "./merge.ts";

export interface Edit {
  readonly type: ResourceType;
  readonly before: KubeObject | undefined;
  readonly after: KubeObject;
  readonly action: "created" | "configured" | "unchanged" | "deleted";
}

export interface Edits {
  readonly edits: readonly Edit[];
  /** The objects whose kind a plan cannot take into account. */
  readonly leftOut: readonly string[];
}

interface Typed extends Given {
  readonly type: ResourceType;
  readonly subject: string;
}

const TYPES: readonly ResourceType[] = [
  clusterProfiles,
  profiles,
  clusterPromotions,
  eventTriggers,
  eventSources,
  configMaps,
  secrets,
  sveltosClusters,
  rolloutPolicies,
  clusterSets,
  sets,
];
const PARALLEL_TRIALS = 8;

/** `namespace` is for objects that name none. */
export async function tryEdits(
  client: KubeClient,
  given: readonly Given[],
  namespace: string,
  signal: AbortSignal,
): Promise<Edits> {
  const wanted = new Map<string, Typed>();
  const leftOut: string[] = [];
  for (const each of given) {
    const typed = identify(each, namespace);
    const twin = typed && wanted.get(typed.subject);
    if (!typed) leftOut.push(describeObject(each.manifest.kind, each.manifest.metadata));
    else if (!twin) wanted.set(typed.subject, typed);
    else if (!sameJson(twin.manifest, typed.manifest)) {
      throw new CliError(`${typed.subject} is given twice, and differently: ${twin.origin} and ${typed.origin}`);
    }
  }
  const newNamespaces = given.filter(({ manifest }) => manifest.kind === "Namespace").map(clusterNameOf);
  const requester = new Requester(client.endpoint, {});
  const tryOne = async ({ type, manifest, origin, subject }: Typed): Promise<Edit> => {
    const before = await client.find(type, manifest.metadata);
    try {
      if (!before)
        return { type, before, after: await tryCreate(client, type, manifest, newNamespaces), action: "created" };
      const path = withQuery(objectPath(type, manifest.metadata), { dryRun: "All", fieldValidation: "Strict" });
      const patch = { contentType: "application/merge-patch+json", body: patchFor(before, manifest) };
      const after = await requester.json<KubeObject>({ method: "PATCH", path, ...patch }, { signal });
      return { type, before, after, action: diffObjects(before, after, []) ? "configured" : "unchanged" };
    } catch (error) {
      if (!(error instanceof ApiError) || isUnauthorized(error) || isUnserved(error)) throw error;
      throw new CliError(explainRefusal(error, `${origin}: ${subject}`, type === secrets));
    }
  };
  const limit = pLimit(PARALLEL_TRIALS);
  try {
    return { edits: await limit.map([...wanted.values()], tryOne), leftOut };
  } finally {
    limit.clearQueue();
    requester.close();
  }
}

/** A patch that cannot be decoded is refused with the whole object in quotes, and only then the cause. */
function explainRefusal(error: ApiError, subject: string, isSecret: boolean): string {
  const quoting = error.causes.find(({ field }) => field === "patch")?.message;
  const cause = quoting?.replace(/^.*?(?<!\\)": /s, "");
  const unknown = (cause ?? error.message).match(/unknown field "[^"]*"/g);
  if (unknown) return `${subject}: ${unknown.join(", ")}`;
  return cause && !isSecret
    ? `${subject}: ${cause}`
    : refusalOf(error, "InvalidSpec", subject, isSecret ? "all" : []).message;
}

function clusterNameOf({ manifest }: Given): string {
  return manifest.metadata.name;
}

function identify({ manifest, origin }: Given, fallback: string): Typed | undefined {
  const { group, version, kind } = groupVersionKindOf(manifest);
  const isAlike = (each: ResourceType): boolean =>
    each.kind.toLowerCase() === kind.toLowerCase() &&
    (each.group === group || (each.group !== "" && /sveltos|fleetwright|^$/.test(group)));
  const type = TYPES.find(isAlike);
  if (!type) return undefined;
  // Left out, a slip in one of our own types would pass for "no change".
  if (type.group !== group || type.version !== version || type.kind !== kind) {
    const right = `${type.kind} in ${apiVersionOf(type)}`;
    throw new CliError(`${origin}: ${kind} in ${manifest.apiVersion} is not served; did you mean ${right}?`);
  }
  const namespace = type.namespaced ? (manifest.metadata.namespace ?? fallback) : undefined;
  const { status: _status, ...body } = type === secrets ? withoutStringData(manifest) : manifest;
  const metadata = { ...manifest.metadata, namespace };
  return { type, origin, manifest: { ...body, metadata }, subject: describeObject(kind, metadata) };
}

/** An object whose namespace comes with the same files is tried in `default`, under a name that is free there. */
async function tryCreate(
  client: KubeClient,
  type: ResourceType,
  manifest: Manifest,
  newNamespaces: readonly string[],
): Promise<KubeObject> {
  const options = { dryRun: true, fieldValidation: "Strict" } as const;
  const { namespace = "", name } = manifest.metadata;
  try {
    return await client.create(type, manifest, options);
  } catch (error) {
    if (!isNotFound(error) || !newNamespaces.includes(namespace)) throw error;
    const metadata = { ...manifest.metadata, namespace: "default", name: "", generateName: `${name}-` };
    const created = await client.create(type, { ...manifest, metadata }, options);
    const { generateName: _prefix, ...kept } = { generateName: "", ...created.metadata };
    return { ...created, metadata: { ...kept, namespace, name } };
  }
}
