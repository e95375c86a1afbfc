/** The floor: the writes that bring a profile to every cluster, from a loop that reads and decides nothing. */
import pLimit from "p-limit";
import { conditionsFor } from "../../src/api/conditions.ts";
import { digestOf } from "../../src/api/digest.ts";
import { pairOf } from "../../src/api/identity.ts";
import { labels } from "../../src/api/labels.ts";
import type { DraftMeta, KubeObject } from "../../src/api/object.ts";
import { type ConfigMap, configMaps, type Secret, secrets } from "../../src/api/resources/builtin.ts";
import { type ClusterConfiguration, clusterConfigurations } from "../../src/api/resources/cluster-configuration.ts";
import { clusterSummaries, type ClusterSummary } from "../../src/api/resources/cluster-summary.ts";
import { KubeClient } from "../../src/kube/client.ts";
import { parseKubeconfig } from "../../src/kube/kubeconfig.ts";
import { withEntry } from "../../src/status/configuration-entry.ts";
import type { Measurement } from "./case.ts";
import { usageOf } from "./process.ts";
import { countRequests, since } from "./requests.ts";
import { withProvisioned } from "./tally.ts";
import type { Testbed } from "./testbed.ts";

/** What the controller left for one cluster. The floor writes copies, so that its objects are just as large. */
export interface Sample {
  readonly configuration: ClusterConfiguration;
  /** One for each profile. */
  readonly summaries: readonly ClusterSummary[];
  readonly delivered: readonly ConfigMap[];
  /** Where each cluster has a revision of its own. */
  readonly revision?: Secret;
}

/** The delivered object names whichever cluster applied it last. Left as it is, the floor's applies would be no-ops. */
const clusterNames = /cluster-\d{5}/g;

export async function measureFloor(bed: Testbed, sample: Sample, concurrency: number): Promise<Measurement> {
  const limit = pLimit(concurrency);
  const management = await connect(bed.management.kubeconfig({ token: bed.installation.token }));
  const clusters = await limit.map(bed.clusters, async ({ name, server }) => ({
    client: await connect(server.kubeconfig()),
    copy: copyFor(name, sample),
  }));
  try {
    // The server sets up storage for a custom kind on first use, which the controller's start also pays for.
    await Promise.all([management.list(clusterConfigurations), management.list(clusterSummaries)]);
    const loop = (): Promise<unknown> => limit.map(clusters, ({ client, copy }) => write(management, client, copy));
    // The watch that times a controller costs the server something, so the floor bears it too.
    return await withProvisioned(bed.management, () => measureLoop(bed, loop));
  } finally {
    for (const client of [management, ...clusters.map(({ client }) => client)]) client.close();
  }
}

/** CPU includes that of the programs that the loop runs. */
export async function measureLoop(bed: Testbed, loop: () => Promise<unknown>): Promise<Measurement> {
  const before = await Promise.all([countRequests([bed.management]), countRequests(bed.workloads)]);
  const usageBefore = await usageOf(process.pid);
  const startedAt = performance.now();

  await loop();

  const seconds = (performance.now() - startedAt) / 1000;
  return {
    seconds,
    cpuSeconds: (await usageOf(process.pid)).cpuSeconds - usageBefore.cpuSeconds,
    management: since(before[0], await countRequests([bed.management])),
    workloads: since(before[1], await countRequests(bed.workloads)),
  };
}

function copyFor(cluster: string, sample: Sample): Sample {
  const json = JSON.stringify(sample).replaceAll(clusterNames, cluster);
  const digest = sample.revision?.metadata.labels?.[labels.digest];
  return JSON.parse(digest ? json.replaceAll(digest, digestOf(cluster)) : json) as Sample;
}

async function write(management: KubeClient, workload: KubeClient, sample: Sample): Promise<void> {
  const { configuration, summaries, delivered, revision } = sample;
  if (revision) await management.create(secrets, { ...revision, metadata: draftOf(revision) });
  const owned = await management.create(clusterConfigurations, { metadata: draftOf(configuration) });
  const entries = summaries.reduce((status, summary) => withEntry(status, pairOf(summary)!.profile, {}), owned.status);
  const entered = await management.updateStatus(clusterConfigurations, { ...owned, status: entries });
  for (const [index, summary] of summaries.entries()) {
    const placed = await management.create(clusterSummaries, { metadata: draftOf(summary), spec: summary.spec });
    const condition = { reason: "Provisioning", message: "applying" } as const;
    const intent = { ...summary.status, conditions: conditionsFor(condition, 1, undefined, new Date().toISOString()) };
    const begun = await management.updateStatus(clusterSummaries, { ...placed, status: intent });
    const object = delivered[index]!;
    await workload.apply(configMaps, { ...object, metadata: draftOf(object) }, { fieldManager: "floor" });
    await management.updateStatus(clusterSummaries, { ...begun, status: summary.status });
  }
  await management.updateStatus(clusterConfigurations, { ...entered, status: configuration.status });
}

/** The first cluster's records, with the summaries in the order of the configuration's entries. */
export async function sampleRecords(bed: Testbed): Promise<Pick<Sample, "configuration" | "summaries">> {
  const { client } = bed.management;
  const labelSelector = `projectsveltos.io/cluster-name=${bed.clusters[0]!.name}`;
  const configuration = (await client.list(clusterConfigurations, { labelSelector })).items[0]!;
  const { items } = await client.list(clusterSummaries, { labelSelector });
  const summaries = configuration.status!.clusterProfileResources!.map(
    ({ clusterProfileName }) => items.find((summary) => pairOf(summary)?.profile.name === clusterProfileName)!,
  );
  return { configuration, summaries };
}

/** Connected before the clock starts, as the controller is by its probes. */
async function connect(kubeconfig: string): Promise<KubeClient> {
  const client = new KubeClient(await parseKubeconfig(kubeconfig, { trusted: false }));
  await client.version();
  return client;
}

function draftOf({ metadata }: KubeObject): DraftMeta {
  const { namespace, name, annotations, ownerReferences, finalizers } = metadata;
  return { namespace, name, labels: metadata.labels, annotations, ownerReferences, finalizers };
}
