/** A fleet of constant size that never stops changing. Whatever grows meanwhile is a leak. */
import { setTimeout as sleep } from "node:timers/promises";
import { labels as ownLabels } from "../../../src/api/labels.ts";
import type { KubeObject, ObjectName, ResourceType } from "../../../src/api/object.ts";
import { configMaps, secrets } from "../../../src/api/resources/builtin.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import type { ApiServer } from "../../../src/sandbox/api-server.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import { loopback, reservePort } from "../../../src/sandbox/ports.ts";
import type { Case } from "../case.ts";
import { watchedSpec } from "../content.ts";
import { withController } from "../controller-process.ts";
import { measureDeployment, ownObjects } from "../deployment.ts";
import { socketsOf, usageOf } from "../process.ts";
import { inMegabytes } from "../report.ts";
import { countWatches } from "../requests.ts";
import {
  addCluster,
  addKubeconfig,
  type BenchCluster,
  clusterAt,
  fleetLabels,
  fleetNamespace,
  type Testbed,
  withTestbed,
} from "../testbed.ts";

type Reading = Readonly<Record<"rss" | "heap" | "sockets" | "watches" | "stored" | "cores", number>>;

const stepMs = 1000;
const stepsPerRound = 5;
const roundsPerEdit = 2;
/** The first part is the warm-up. */
const parts = ["warm-up", "start", "middle", "end"];

export const churn: Case = {
  name: "churn",
  description: "memory, sockets and watches while clusters join, leave and are relabelled, and the content is edited",
  sizes: [30],
  columns: ["Part", "RSS", "Heap", "Sockets", "Watches", "Stored revisions", "Cores"],
  notes: ({ servers, minutes }) => [
    `${minutes} minutes with drift detection, on ${servers} real API servers. Every ${(stepsPerRound * stepMs) / 1000} s a cluster with a new name joins, the oldest`,
    `leaves, and one is labelled out of the selection and back. Every ${(roundsPerEdit * stepsPerRound * stepMs) / 1000} s an edit reaches them all.`,
    "Figures are medians over each quarter of the run; the first is a warm-up. Watches include the servers' own.",
  ],

  async run(clusters, settings) {
    if (clusters < 2) throw new Error("churn needs at least two clusters");
    const port = await reservePort();
    const diagnostics = `${loopback}:${port.number}`;
    try {
      const readings = await withTestbed(clusters, settings, (bed) =>
        withController(bed, (pid) => keepChanging(bed, pid, diagnostics), { diagnostics }),
      );
      const length = readings.length / parts.length;
      const rows = parts.map((part, index) => [part, ...medians(readings.slice(index * length, (index + 1) * length))]);
      return rows.slice(1);
    } finally {
      port.release();
    }
  },
};

async function keepChanging(bed: Testbed, pid: number, diagnostics: string): Promise<Reading[]> {
  await measureDeployment(bed, pid, await watchedSpec(bed));
  const rounds = parts.length * Math.ceil((bed.settings.minutes * 60_000) / (stepMs * stepsPerRound * parts.length));
  const members = [...bed.clusters];
  const readings: Reading[] = [];
  let version = 0;
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    const before = await usageOf(pid);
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

    const { cpuSeconds, rssBytes: rss } = await usageOf(pid);
    const cores = ((cpuSeconds - before.cpuSeconds) * 1000) / (performance.now() - startedAt);
    const [heap, sockets] = [await heapAt(diagnostics), await socketsOf(pid)];
    const watches = await countWatches([bed.management, ...bed.workloads]);
    readings.push({ rss, heap, sockets, watches, stored: await countStored(bed), cores });
    if (round % 12 === 0)
      bed.settings.progress(`round ${round + 1} of ${rounds}: ${medians(readings.slice(-1)).join(", ")}`);
  }
  // Flat figures mean nothing unless the controller kept working.
  await poll(async () => {
    const stale = (await ownObjects({ ...bed, clusters: members })).find(
      ({ data }) => data?.version !== String(version),
    );
    if (stale) throw new Error(`${stale.metadata.name} lacks the last edit`);
  });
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

async function heapAt(address: string): Promise<number> {
  const page = await (await fetch(`http://${address}/metrics`)).text();
  const bytes = /^nodejs_heap_size_used_bytes (\S+)$/m.exec(page)?.[1];
  if (!bytes) throw new Error("the controller's metrics lack nodejs_heap_size_used_bytes");
  return Number(bytes);
}

function medians(readings: readonly Reading[]): string[] {
  const of = (field: keyof Reading): number =>
    readings.map((each) => each[field]).sort((a, b) => a - b)[readings.length >> 1]!;
  return [
    inMegabytes(of("rss")),
    inMegabytes(of("heap")),
    String(of("sockets")),
    String(of("watches")),
    String(of("stored")),
    of("cores").toFixed(2),
  ];
}
