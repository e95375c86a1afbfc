/** The sources and profiles that cases deploy, and the check that they arrived. */
import { dump } from "js-yaml";
import { annotations } from "../../src/api/labels.ts";
import { apiVersionOf, groupVersionKindOf, type KubeObject, type Manifest } from "../../src/api/object.ts";
import { configMaps } from "../../src/api/resources/builtin.ts";
import { clusterProfiles, type Profile } from "../../src/api/resources/profile.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { configMap, NO_WAIT } from "../support/manifests.ts";
import { fleetLabels, fleetNamespace, type Testbed } from "./testbed.ts";

export const clusterName = "{{ .Cluster.metadata.name }}";
const fieldManager = "bench";
const keyBytes = 100_000;
/** A ConfigMap holds 1 MiB. */
const sourceBytes = 1_040_000;

/** Lists the objects that a cluster must have. */
export type Wanted = (cluster: string) => readonly Manifest[];

export function plainPayload(name = "settings", version = 1): Manifest {
  return configMap(name, { version: String(version) }, "default");
}

export function plainPayloads(count: number): Manifest[] {
  return Array.from({ length: count }, (_, index) => plainPayload(`settings-${index}`));
}

/** Clusters on one server share an object unless it bears their name. */
export function ownPayload(cluster: string, version = 1): Manifest {
  return configMap(cluster, { cluster, version: String(version) }, "default");
}

export function yamlOf(manifest: Manifest): string {
  return `---\n${dump(manifest, { lineWidth: -1, noRefs: true })}`;
}

/** Creates or replaces as many ConfigMaps as the objects need, and returns the part of a spec that deploys them. */
export function putSource(...args: Parameters<typeof sourceEdit>): Promise<{ policyRefs: object[] }> {
  return sourceEdit(...args)();
}

/** Like `putSource`, but writes only when the result is called, so that no clock includes making the YAML. */
export function sourceEdit(
  { management }: Testbed,
  name: string,
  objects: readonly Manifest[],
  { isTemplate = false } = {},
): () => Promise<{ policyRefs: object[] }> {
  const keys = batches(objects.map(yamlOf), keyBytes).map((documents) => documents.join(""));
  const marks = isTemplate ? { [annotations.template]: "true" } : undefined;
  const sources = batches(keys, sourceBytes).map((texts, index) => {
    const data = Object.fromEntries(texts.map((text, at) => [`${String(at).padStart(2, "0")}.yaml`, text]));
    const source = configMap(`${name}-${index}`, data, fleetNamespace);
    return { ...source, metadata: { ...source.metadata, annotations: marks } };
  });
  return async () => {
    await Promise.all(sources.map((source) => management.client.apply(configMaps, source, { fieldManager })));
    return {
      policyRefs: sources.map(({ kind, metadata }) => ({ kind, namespace: fleetNamespace, name: metadata.name })),
    };
  };
}

function batches(texts: readonly string[], limit: number): string[][] {
  const all: string[][] = [];
  let room = 0;
  for (const text of texts) {
    if (text.length > room) {
      all.push([]);
      room = limit;
    }
    all.at(-1)!.push(text);
    room -= text.length;
  }
  return all;
}

/** Gives each cluster an object of its own, since clusters that shared one would repair it against each other. */
export async function watchedSpec(bed: Testbed, version = 1): Promise<object> {
  const content = await putSource(bed, "source", [ownPayload(clusterName, version)], { isTemplate: true });
  return { syncMode: "ContinuousWithDriftDetection", ...content };
}

/** No Pod runs here. Sveltos waits for workloads only when told to, and the annotation asks the same of us. */
export function putProfile({ management }: Testbed, name: string, spec: object): Promise<Profile> {
  const metadata = { name, annotations: NO_WAIT };
  const manifest = { apiVersion: apiVersionOf(clusterProfiles), kind: clusterProfiles.kind, metadata, spec };
  return management.client.apply(clusterProfiles, manifest, { fieldManager });
}

/** Each selects the whole fleet. */
export function putProfiles(bed: Testbed, specs: readonly object[]): Promise<Profile[]> {
  const clusterSelector = { matchLabels: fleetLabels };
  return Promise.all(specs.map((spec, index) => putProfile(bed, `bench-${index}`, { clusterSelector, ...spec })));
}

/**
 * Throws unless every cluster has its objects, last written no later than the resourceVersion `reportedAt`.
 * All servers share one etcd, so the versions of the hub and of the clusters can be compared.
 */
export async function expectDelivered(
  { workloads, clusters }: Pick<Testbed, "workloads" | "clusters">,
  wanted: Wanted,
  reportedAt = Number.POSITIVE_INFINITY,
): Promise<void> {
  const pathOf = ({ metadata }: Manifest | KubeObject): string => `${metadata.namespace ?? ""}/${metadata.name}`;
  for (const server of workloads) {
    const discovery = new Discovery(server.client);
    const kinds = new Map<string, Map<string, KubeObject>>();
    for (const { name } of clusters.filter((cluster) => cluster.server === server)) {
      for (const manifest of wanted(name)) {
        if (!kinds.has(manifest.kind)) {
          const { items } = await server.client.list((await discovery.resolve(groupVersionKindOf(manifest)))!);
          kinds.set(manifest.kind, new Map(items.map((item) => [pathOf(item), item])));
        }
        const live = kinds.get(manifest.kind)!.get(pathOf(manifest));
        const subject = `${manifest.kind} ${pathOf(manifest)} of ${name}`;
        if (!contains(live, manifest)) throw new Error(`${subject} is ${live ? "not as wanted" : "missing"}`);
        if (Number(live!.metadata.resourceVersion) > reportedAt) {
          throw new Error(`${subject} was written after the last summary said Provisioned`);
        }
      }
    }
  }
}

function contains(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return wanted === undefined || live === wanted;
  if (typeof live !== "object" || live === null) return false;
  return Object.entries(wanted).every(([key, value]) => contains((live as Record<string, unknown>)[key], value));
}
