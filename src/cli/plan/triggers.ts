/** The profiles and copies that EventTriggers would have after the given files, as further edits. */
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { causeIndexes, causeKey, causeLabels, causeOf } from "../../api/cause.ts";
import { messageOf } from "../../api/failure.ts";
import { describeCluster } from "../../api/identity.ts";
import { parseJson } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import { findingName } from "../../api/names.ts";
import { apiVersionOf, isTerminating, keyOf, type KubeObject, type ResourceType } from "../../api/object.ts";
import { type ConfigMap, configMaps, secrets } from "../../api/resources/builtin.ts";
import { eventReports, type EventSourceSpec, eventSources, eventTriggers } from "../../api/resources/event-trigger.ts";
import { clusterProfiles, type Profile } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { type Answer, type Match, runQuery } from "../../cluster/queries.ts";
import { eventsOf } from "../../controllers/event-trigger/events.ts";
import {
  copyBody,
  type Generating,
  Generation,
  refuseUnsupported,
  sourceNameFor,
} from "../../controllers/event-trigger/generate.ts";
import { Existing, profileWith } from "../../controllers/event-trigger/generated.ts";
import { sourceSelectionOf } from "../../controllers/event-trigger/reconciler.ts";
import { sameJson } from "../../kube/equal.ts";
import type { Parts } from "../../manager/parts.ts";
import { subscribingReader } from "../../revision/references.ts";
import { CliError } from "../common/errors.ts";
import type { Edit, Edits } from "./edits.ts";
import { mentions } from "./reach.ts";

type World = Parts & Edits & { readonly offline: boolean };

type Trigger = Generating["trigger"];

export async function triggeredEdits(world: World): Promise<Edit[]> {
  const { client, edits, namespace } = world;
  const namesOf = (isMeant: (edit: Edit) => boolean): string[] =>
    edits.filter(isMeant).map(({ after }) => after.metadata.name);
  const given = namesOf(({ type }) => type === eventTriggers);
  const sources = namesOf(({ type }) => type === eventSources);
  const templates = namesOf(({ before, after }) =>
    [before, after].some((each) => each?.metadata.annotations?.[annotations.instantiate] !== undefined),
  );
  if (given.length + sources.length + templates.length === 0) return [];
  const concerned = (await client.list(eventTriggers)).items.filter(
    ({ metadata, spec }) =>
      given.includes(metadata.name) || mentions({ name: spec?.eventSourceName }, sources) || mentions(spec, templates),
  );
  const result: Edit[] = [];
  for (const trigger of concerned.filter((each): each is Trigger => each.spec !== undefined && !isTerminating(each))) {
    const selection = { namespace, labelSelector: causeLabels.trigger };
    const isOwn = (each: KubeObject): boolean => causeOf(each)?.trigger === trigger.metadata.name;
    const profiles = world.profiles.list().filter(isOwn);
    // A pipeline may not list Secrets, and most triggers have none.
    const hasSecrets =
      trigger.spec.secretGenerator ||
      profiles.some(({ spec }) => JSON.stringify(spec ?? {}).includes('"kind":"Secret"'));
    const copies = [
      ...(await client.list(configMaps, selection)).items,
      ...(hasSecrets ? (await client.list(secrets, selection)).items : []),
    ];
    const made = [...profiles, ...copies.filter(isOwn)];
    result.push(...(await editsFor(world, trigger, made)));
  }
  return result;
}

async function editsFor(world: World, trigger: Trigger, made: readonly KubeObject[]): Promise<Edit[]> {
  const { name } = trigger.metadata;
  const selection = sourceSelectionOf(trigger, world);
  const forCluster = async (cluster: Cluster): Promise<Edit[]> => {
    const existing = new Existing(made.filter((each) => causeIndexes.cause(each).includes(causeKey(name, cluster))));
    return generate(world, trigger, cluster, existing).catch((error: unknown) => {
      throw new CliError(`EventTrigger ${name}, for ${describeCluster(cluster)}: ${messageOf(error)}`, {
        cause: error,
      });
    });
  };
  const selected = world.clusters.list().filter((cluster) => selection.includes(cluster, cluster));
  const wanted = (await pLimit(16).map(selected, forCluster)).flat();
  const kept = new Set(wanted.flatMap(({ before }) => before?.metadata.uid ?? []));
  const dropped = made.filter(
    (each) =>
      each.kind === "ClusterProfile" && !kept.has(each.metadata.uid) && !isTerminating(each) && !selection.doubt,
  );
  const deletionTimestamp = new Date().toISOString();
  return [
    ...wanted.filter(({ action }) => action !== "unchanged"),
    ...dropped.map(
      (before): Edit => ({
        type: clusterProfiles,
        before,
        after: withMetadata(before, { deletionTimestamp }),
        action: "deleted",
      }),
    ),
  ];
}

async function generate(world: World, trigger: Trigger, cluster: Cluster, existing: Existing): Promise<Edit[]> {
  const now = Date.now();
  refuseUnsupported(trigger.spec);
  const sourceName = await sourceNameFor(trigger, cluster, now);
  const spec = (await world.client.find(eventSources, { name: sourceName }))?.spec;
  if (!spec) throw new Error(`EventSource ${sourceName} does not exist`);
  const scope = {
    trigger,
    cluster,
    sourceName,
    now,
    namespace: world.namespace,
    client: world.client,
    reader: subscribingReader(world, () => {}),
  };
  const found = new Map(existing.objects.map((each) => [`${each.kind}/${each.metadata.name}`, each]));
  const edits: Edit[] = [];
  for (const event of eventsOf(trigger, cluster, spec, await matchesIn(world, cluster, sourceName, spec))) {
    const generated = await new Generation(scope, event, existing.namesFor(event)).run();
    const { metadata, spec: profileSpec } = generated;
    const before = found.get(`ClusterProfile/${metadata.name}`) as Profile | undefined;
    if (!before && world.profiles.get({ kind: "ClusterProfile", name: metadata.name }))
      throw new Error(`ClusterProfile ${metadata.name} exists, and is not this trigger's`);
    edits.push(
      editOf(clusterProfiles, before, before ? profileWith(before, generated) : { metadata, spec: profileSpec }),
    );
    for (const copy of generated.copies) {
      const earlier = found.get(`${copy.kind}/${copy.metadata.name}`) as ConfigMap | undefined;
      edits.push(editOf(copy.kind === "Secret" ? secrets : configMaps, earlier, copyBody(copy, earlier)));
    }
  }
  return edits;
}

function editOf(
  type: ResourceType,
  before: KubeObject | undefined,
  wanted: { readonly metadata: object; readonly spec?: unknown },
): Edit {
  const metadata = { uid: randomUUID(), generation: before ? undefined : 1, ...before?.metadata, ...wanted.metadata };
  const after = { ...before, ...wanted, apiVersion: apiVersionOf(type), kind: type.kind, metadata } as KubeObject;
  return { type, before, after, action: !before ? "created" : sameJson(before, after) ? "unchanged" : "configured" };
}

/** From the cluster itself, or where that cannot be asked, from the report on an EventSource that is not being changed. */
async function matchesIn(
  world: World,
  cluster: Cluster,
  name: string,
  spec: EventSourceSpec,
): Promise<readonly Match[]> {
  const { client, connections, scripts, offline, edits } = world;
  if (!offline && !cluster.hasAgent && !cluster.obstacle)
    return (
      (await runQuery(await connections.open(cluster), scripts, { kind: "EventSource", spec })) as Answer<"EventSource">
    ).matches;
  const isEdited = edits.some(
    ({ type, after, action }) => type === eventSources && after.metadata.name === name && action !== "unchanged",
  );
  const report = isEdited
    ? undefined
    : await client.find(eventReports, { namespace: cluster.namespace, name: findingName(name, cluster) });
  const { matchingResources = [], resources = "" } = report?.spec ?? {};
  const collected = Buffer.from(resources, "base64")
    .toString()
    .split("\n---\n")
    .flatMap((text) => (parseJson(Buffer.from(text)) as KubeObject | undefined) ?? []);
  const objects = new Map(collected.map((each) => [`${each.kind}/${keyOf(each.metadata)}`, { ...each }]));
  const matches = matchingResources.map(({ apiVersion = "", kind = "", namespace, name: own = "" }) => ({
    apiVersion,
    kind,
    namespace,
    name: own,
    resource: objects.get(`${kind}/${keyOf({ namespace, name: own })}`),
  }));
  if (report && !(spec.collectResources && matches.some(({ resource }) => !resource))) return matches;
  throw new Error("the cluster cannot be asked from here, and no EventReport has all that it would answer");
}
