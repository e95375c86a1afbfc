/** Fresh control planes for one measurement: many registered clusters over a few real API servers. */
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { namespaces, type Secret, secrets } from "../../src/api/resources/builtin.ts";
import { type SveltosCluster, sveltosClusters } from "../../src/api/resources/sveltos-cluster.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import { type Installation, installFleetwright } from "../../src/sandbox/install.ts";
import { Sandbox } from "../../src/sandbox/sandbox.ts";
import type { Settings } from "./case.ts";
import { Relay } from "./relay.ts";
import { Tally } from "./tally.ts";

export const fleetNamespace = "fleet";
export const fleetLabels = { fleet: "bench" };

export interface BenchCluster {
  readonly name: string;
  readonly server: ApiServer;
  /** Where it is reached, if not at its server's own address. */
  readonly address?: string;
}

export interface Testbed {
  readonly settings: Settings;
  readonly directory: string;
  readonly management: ApiServer;
  readonly installation: Installation;
  readonly workloads: readonly ApiServer[];
  /** Clusters on one server share whatever is deployed there. */
  readonly clusters: readonly BenchCluster[];
}

export interface Layout {
  /** How many clusters to register, if not as many as the size says. */
  readonly registered?: number;
  /** Adds to or replaces our CRDs, before any cluster is registered. */
  readonly prepare?: (management: ApiServer) => Promise<unknown>;
  /** Puts something in front of one cluster. */
  readonly addressOf?: (index: number, server: ApiServer) => Promise<string | undefined>;
}

/** For this long after a CRD is established, the API server delays each create of its kind by two seconds. */
const newCrdPenaltyMs = 5000;
/** Beside the connections. */
const spareDescriptors = 500;

export async function withTestbed<R>(
  settings: Settings,
  work: (bed: Testbed) => Promise<R>,
  { registered = settings.size.clusters, prepare, addressOf }: Layout = {},
): Promise<R> {
  const { clusters: size, delay } = settings.size;
  await expectDescriptors(registered * (delay ? 2 : 1) + spareDescriptors);
  const sandbox = await Sandbox.start();
  const network = new Relay(delay);
  try {
    const management = await sandbox.startApiServer("management");
    const installation = await installFleetwright(management);
    await prepare?.(management);
    // The rest is set up while the penalty runs out.
    const penalty = sleep(newCrdPenaltyMs);
    await management.client.create(namespaces, { metadata: { name: fleetNamespace } });
    const workloads = await Promise.all(
      Array.from({ length: Math.min(settings.servers, size) }, (_, at) => sandbox.startApiServer(`workload-${at}`)),
    );
    const distant = delay ? await Promise.all(workloads.map((server) => network.before(server))) : [];
    const clusters: BenchCluster[] = [];
    for (let index = 0; index < registered; index++) {
      const cluster = clusterAt(index, workloads);
      const address = (await addressOf?.(index, cluster.server)) ?? distant[index % workloads.length];
      clusters.push({ ...cluster, address });
    }
    const bed = { directory: sandbox.directory, settings, management, installation, workloads, clusters };
    const limit = pLimit(32);
    await limit.map(clusters, (cluster) => addKubeconfig(bed, cluster));
    await penalty;
    await limit.map(clusters, (cluster) => addCluster(bed, cluster));
    return await work(bed);
  } finally {
    network.close();
    await sandbox.stop();
  }
}

export function clusterAt(index: number, workloads: readonly ApiServer[]): BenchCluster {
  return { name: `cluster-${String(index).padStart(5, "0")}`, server: workloads[index % workloads.length]! };
}

export function addKubeconfig(bed: Testbed, { name, server, address }: BenchCluster): Promise<Secret> {
  return bed.management.client.create(secrets, {
    metadata: { namespace: fleetNamespace, name: `${name}-sveltos-kubeconfig` },
    data: { kubeconfig: Buffer.from(server.kubeconfig({ server: address })).toString("base64") },
  });
}

export function addCluster({ management }: Testbed, { name }: BenchCluster): Promise<SveltosCluster> {
  const metadata = { namespace: fleetNamespace, name, labels: fleetLabels };
  return management.client.create(sveltosClusters, { metadata, spec: {} });
}

export async function untilProbed(bed: Testbed, count = bed.clusters.length): Promise<void> {
  const ready = await Tally.start(bed.management, sveltosClusters, ({ status }) => status?.ready === true);
  await ready.reach(count).finally(() => ready.stop());
}

async function expectDescriptors(needed: number): Promise<void> {
  const allowed = Number(/^Max open files\s+(\d+)/m.exec(await readFile("/proc/self/limits", "utf8"))?.[1]);
  if (allowed < needed) throw new Error(`this fleet needs ${needed} open files, and ulimit -n allows ${allowed}`);
}
