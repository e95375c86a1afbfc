/** Fresh control planes for one measurement: many registered clusters over a few real API servers. */
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { namespaces, type Secret, secrets } from "../../src/api/resources/builtin.ts";
import { type SveltosCluster, sveltosClusters } from "../../src/api/resources/sveltos-cluster.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import { type Installation, installFleetwright } from "../../src/sandbox/install.ts";
import { Sandbox } from "../../src/sandbox/sandbox.ts";
import type { Requests, Settings } from "./case.ts";
import { countRequests, writesIn } from "./requests.ts";
import { withTally } from "./tally.ts";

export const fleetNamespace = "fleet";
export const fleetLabels = { fleet: "bench" };

export interface BenchCluster {
  readonly name: string;
  readonly server: ApiServer;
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
  /** Adds to or replaces our CRDs, before any cluster is registered. */
  readonly prepare?: (management: ApiServer) => Promise<unknown>;
  /** Where a cluster is reached, if not at its server's own address. */
  readonly addressOf?: (index: number, server: ApiServer) => Promise<string | undefined>;
}

/** For this long after a CRD is established, the API server delays each create of its kind by two seconds. */
const newCrdPenaltyMs = 5000;
const quietMs = 1000;
/** Beside one connection for each cluster. */
const spareDescriptors = 500;

export async function withTestbed<R>(
  size: number,
  settings: Settings,
  work: (bed: Testbed) => Promise<R>,
  { prepare, addressOf }: Layout = {},
): Promise<R> {
  await expectDescriptors(size + spareDescriptors);
  const sandbox = await Sandbox.start();
  try {
    const install = async (): Promise<[ApiServer, Installation, Promise<void>]> => {
      const server = await sandbox.startApiServer("management");
      const installed = await installFleetwright(server);
      await prepare?.(server);
      await server.client.create(namespaces, { metadata: { name: fleetNamespace } });
      return [server, installed, sleep(newCrdPenaltyMs)];
    };
    const [[management, installation, penalty], ...workloads] = await Promise.all([
      install(),
      ...Array.from({ length: settings.servers }, (_, index) => sandbox.startApiServer(`workload-${index}`)),
    ]);
    const clusters = Array.from({ length: size }, (_, index) => clusterAt(index, workloads));
    const bed = { directory: sandbox.directory, settings, management, installation, workloads, clusters };
    const limit = pLimit(32);
    await limit.map(clusters, async (each, index) => addKubeconfig(bed, each, await addressOf?.(index, each.server)));
    await penalty;
    await limit.map(clusters, (cluster) => addCluster(bed, cluster));
    return await work(bed);
  } finally {
    await sandbox.stop();
  }
}

export function clusterAt(index: number, workloads: readonly ApiServer[]): BenchCluster {
  return { name: `cluster-${String(index).padStart(5, "0")}`, server: workloads[index % workloads.length]! };
}

export function addKubeconfig(bed: Testbed, { name, server }: BenchCluster, address?: string): Promise<Secret> {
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
  const isReady = ({ status }: SveltosCluster): boolean => status?.ready === true;
  await withTally(bed.management, sveltosClusters, isReady, (ready) => ready.reach(count));
}

async function expectDescriptors(needed: number): Promise<void> {
  const allowed = Number(/^Max open files\s+(\d+)/m.exec(await readFile("/proc/self/limits", "utf8"))?.[1]);
  if (allowed < needed) throw new Error(`this fleet needs ${needed} open files, and ulimit -n allows ${allowed}`);
}

/** Waits for a second without a write to the management server, and returns its totals. */
export async function untilQuiet({ management }: Testbed): Promise<Requests> {
  const deadline = AbortSignal.timeout(300_000);
  for (let earlier = await countRequests([management]); !deadline.aborted; ) {
    await sleep(quietMs);
    const later = await countRequests([management]);
    if (writesIn(later) === writesIn(earlier)) return later;
    earlier = later;
  }
  throw new Error("the management server was still being written to after five minutes");
}
