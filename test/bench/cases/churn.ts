/** A fleet of constant size that never stops changing. Whatever grows meanwhile is a leak. */
import { setTimeout as sleep } from "node:timers/promises";
import { labels as ownLabels } from "../../../src/api/labels.ts";
import type { KubeObject, ObjectName, ResourceType } from "../../../src/api/object.ts";
import { configMaps, secrets } from "../../../src/api/resources/builtin.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import type { ApiServer } from "../../../src/sandbox/api-server.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import type { Case } from "../case.ts";
import { expectDelivered, ownPayload, type Wanted, watchedSpec } from "../content.ts";
import type { Controller } from "../controller-process.ts";
import { complete, newProfiles, withOurs } from "../deployment.ts";
import type { FigureName, Figures } from "../figures.ts";
import { socketsOf } from "../process.ts";
import { describeRun } from "../report.ts";
import { countWatches } from "../requests.ts";
import { ownLabel as label, spreadOf } from "../results.ts";
import {
  addCluster,
  addKubeconfig,
  type BenchCluster,
  clusterAt,
  fleetLabels,
  fleetNamespace,
  type Testbed,
} from "../testbed.ts";

const stepMs = 1000;
const stepsPerRound = 5;
const roundsPerEdit = 2;
/** The first part is the warm-up. */
const parts = ["warm-up", "start", "middle", "end"];

export const churn: Case = {
  name: "churn",
  description: "memory, sockets and watches while clusters join, leave and are relabelled, and the content is edited",
  sizes: { clusters: [30] },
  notes: [
    `With drift detection. Every ${(stepsPerRound * stepMs) / 1000} s a cluster with a new name joins, the oldest`,
    `leaves, and one is labelled out of the selection and back. Every ${(roundsPerEdit * stepsPerRound * stepMs) / 1000} s an edit reaches them all.`,
    "Figures are medians over each quarter of the run; the first is a warm-up. Watches include the servers' own.",
  ],

  async run(settings) {
    if (settings.size.clusters < 2) throw new Error("churn needs at least two clusters");
    const readings = await withOurs(settings, keepChanging);
    const length = readings.length / parts.length;
    for (const [index, step] of [...parts.entries()].slice(1)) {
      settings.record({ label, step, figures: medians(readings.slice(index * length, (index + 1) * length)) });
    }
  },
};

async function keepChanging(bed: Testbed, controller: Required<Controller>): Promise<Figures[]> {
  let version = 1;
  const wanted: Wanted = (cluster) => [ownPayload(cluster, version)];
  await complete(bed, controller, newProfiles(bed, [await watchedSpec(bed)], wanted));
  const rounds = parts.length * Math.ceil((bed.settings.minutes * 60_000) / (stepMs * stepsPerRound * parts.length));
  const members = [...bed.clusters];
  const readings: Figures[] = [];
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    const before = controller.usage();
    const newcomer = clusterAt(bed.clusters.length + round, bed.workloads);
    const oldest = members.shift()!;
    const relabelled = members[members.length >> 1]!;
    members.push(newcomer);
    const steps = [
      () => addKubeconfig(bed, newcomer).then(() => addCluster(bed, newcomer)),
      () => leave(bed, oldest),
      () => relabel(bed, relabelled, { fleet: "other" }),
      () => relabel(bed, relabelled, fleetLabels),
      async () => round % roundsPerEdit === 0 && watchedSpec(bed, ++version),
    ];
    for (const step of steps) await Promise.all([step(), sleep(stepMs)]);
    // A real cluster would take its objects with it.
    await remove(oldest.server, configMaps, { namespace: "default", name: oldest.name });

    const { cpuSeconds, residentBytes } = controller.usage();
    const figures = {
      residentBytes,
      cores: ((cpuSeconds - before.cpuSeconds) * 1000) / (performance.now() - startedAt),
      heapBytes: await controller.metric("nodejs_heap_size_used_bytes"),
      sockets: await socketsOf(controller.pid),
      watches: await countWatches([bed.management, ...bed.workloads]),
      storedSecrets: await countStored(bed),
    };
    readings.push(figures);
    if (round % 12 === 0)
      bed.settings.progress(describeRun({ label, step: `round ${round + 1} of ${rounds}`, figures }));
  }
  // Flat figures mean nothing unless the controller kept working.
  await poll(() => expectDelivered({ ...bed, clusters: members }, wanted));
  return readings;
}

async function leave({ management }: Testbed, { name }: BenchCluster): Promise<void> {
  await remove(management, sveltosClusters, { namespace: fleetNamespace, name });
  await remove(management, secrets, { namespace: fleetNamespace, name: `${name}-sveltos-kubeconfig` });
}

async function remove<T extends KubeObject>(
  { client }: ApiServer,
  type: ResourceType<T>,
  name: ObjectName,
): Promise<void> {
  const object = await client.find(type, name);
  if (object) await client.delete(type, { ...name, uid: object.metadata.uid });
}

function relabel({ management }: Testbed, { name }: BenchCluster, labels: object): Promise<unknown> {
  return management.client.mergePatch(sveltosClusters, { namespace: fleetNamespace, name }, { metadata: { labels } });
}

/** The controller caches the metadata of each, and they pile up until its second scan for unused ones. */
async function countStored({ management, installation: { namespace } }: Testbed): Promise<number> {
  const selection = { namespace, labelSelector: ownLabels.digest, metadataOnly: true };
  return (await management.client.list(secrets, selection)).items.length;
}

function medians(readings: readonly Figures[]): Figures {
  const names = Object.keys(readings[0]!) as FigureName[];
  return Object.fromEntries(names.map((name) => [name, spreadOf(readings.map((each) => each[name]!)).median]));
}
