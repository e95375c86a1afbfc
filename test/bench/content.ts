/** The sources and profiles that cases deploy. */
import { annotations } from "../../src/api/labels.ts";
import { apiVersionOf, type Manifest, type StringMap } from "../../src/api/object.ts";
import { configMaps } from "../../src/api/resources/builtin.ts";
import { clusterProfiles, type Profile } from "../../src/api/resources/profile.ts";
import { configMap } from "../support/manifests.ts";
import { fleetLabels, fleetNamespace, type Testbed } from "./testbed.ts";

export function plainPayload(name = "settings"): Manifest {
  return configMap(name, { greeting: "hello" }, "default");
}

/** Creates or replaces a source, and returns the part of a profile's spec that deploys it. */
export async function putSource(
  bed: Testbed,
  name: string,
  payload: Manifest,
  ownershipKeys?: StringMap,
): Promise<object> {
  const source = configMap(name, { "settings.json": JSON.stringify(payload) }, fleetNamespace);
  const metadata = { ...source.metadata, annotations: ownershipKeys };
  await bed.management.client.apply(configMaps, { ...source, metadata }, { fieldManager: "bench" });
  return { policyRefs: [{ kind: "ConfigMap", namespace: fleetNamespace, name }] };
}

/** Gives each cluster an object of its own, since clusters that shared one would repair it against each other. */
export async function watchedSpec(bed: Testbed, version = 0): Promise<object> {
  const cluster = "{{ .Cluster.metadata.name }}";
  const payload = configMap(cluster, { cluster, version: String(version) }, "default");
  const content = await putSource(bed, "source", payload, { [annotations.template]: "true" });
  return { syncMode: "ContinuousWithDriftDetection", ...content };
}

export function createProfile({ management }: Testbed, name: string, spec: object): Promise<Profile> {
  const manifest = { apiVersion: apiVersionOf(clusterProfiles), kind: clusterProfiles.kind, metadata: { name }, spec };
  return management.client.apply(clusterProfiles, manifest, { fieldManager: "bench" });
}

/** Each selects the whole fleet. */
export function createProfiles(bed: Testbed, specs: readonly object[]): Promise<Profile[]> {
  const clusterSelector = { matchLabels: fleetLabels };
  return Promise.all(specs.map((spec, index) => createProfile(bed, `bench-${index}`, { clusterSelector, ...spec })));
}
