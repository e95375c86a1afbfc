/** Counts requests from the API servers' own metrics, so that measuring puts nothing in their way. */
import { once } from "node:events";
import { get } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import type { Figures } from "./figures.ts";
import type { Testbed } from "./testbed.ts";

interface Traffic {
  readonly reads: number;
  readonly writes: number;
  /** Of request bodies. */
  readonly bytes: number;
}

/** An API server's requests to itself, ours for its metrics, and periodic probes. A watch is counted only when it ends. */
const notCounted =
  /resource="(leases|endpoints|endpointslices|ipaddresses|servicecidrs)"|"\/(metrics|version)"|"WATCH"/;
const isWrite = /verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"/;
/** On the hub, these are the sources that the benchmark edits. */
const isSource = /resource="configmaps"/;
/** An API server also keeps reading its own Service. */
const isOwnRead = /resource="services".*verb="(GET|LIST)"/;

/** Starts counting. The function returned tells what has been sent since. Dry runs count as writes. */
export async function metered({ management, workloads }: Testbed): Promise<() => Promise<Figures>> {
  const read = (): Promise<[Traffic, Traffic]> => Promise.all([hubTraffic(management), trafficOf(workloads)]);
  const [hubBefore, workloadBefore] = await read();
  return async () => {
    const [hub, workload] = await read();
    return {
      hubReads: hub.reads - hubBefore.reads,
      hubWrites: hub.writes - hubBefore.writes,
      hubBytes: hub.bytes - hubBefore.bytes,
      workloadReads: workload.reads - workloadBefore.reads,
      workloadWrites: workload.writes - workloadBefore.writes,
    };
  };
}

/** Waits for a second without a write to the management server. */
export async function untilQuiet({ management }: Testbed): Promise<void> {
  const deadline = AbortSignal.timeout(300_000);
  for (let earlier = await hubTraffic(management); !deadline.aborted; ) {
    await sleep(1000);
    const later = await hubTraffic(management);
    if (later.writes === earlier.writes) return;
    earlier = later;
  }
  throw new Error("the management server was still being written to after five minutes");
}

/** Open watches, including the servers' own. `scope` is matched against the labels of the gauge. */
export async function countWatches(servers: readonly ApiServer[], scope = ""): Promise<number> {
  const isCounted = (line: string): boolean => line.includes('verb="WATCH"') && line.includes(scope);
  return sum(await metricsOf(servers), "apiserver_longrunning_requests", isCounted);
}

/** By the server's own account. */
export async function serverUsage(server: ApiServer): Promise<{ cpuSeconds: number; residentBytes: number }> {
  const lines = await metricsOf([server]);
  const valueOf = (metric: string): number =>
    Number(lines.find((line) => line.startsWith(`${metric} `))?.split(" ")[1]);
  return { cpuSeconds: valueOf("process_cpu_seconds_total"), residentBytes: valueOf("process_resident_memory_bytes") };
}

function hubTraffic(management: ApiServer): Promise<Traffic> {
  return trafficOf([management], isSource);
}

async function trafficOf(servers: readonly ApiServer[], ignoredWrites?: RegExp): Promise<Traffic> {
  const lines = (await metricsOf(servers)).filter((line) => !notCounted.test(line));
  const isKept = (line: string): boolean => !ignoredWrites?.test(line);
  return {
    reads: sum(lines, "apiserver_request_total", (line) => !isWrite.test(line) && !isOwnRead.test(line)),
    writes: sum(lines, "apiserver_request_total", (line) => isWrite.test(line) && isKept(line)),
    bytes: sum(lines, "apiserver_request_body_size_bytes_sum", isKept),
  };
}

function sum(lines: readonly string[], metric: string, isCounted: (line: string) => boolean): number {
  return lines
    .filter((line) => line.startsWith(`${metric}{`) && isCounted(line))
    .reduce((total, line) => total + Number(line.slice(line.lastIndexOf(" "))), 0);
}

async function metricsOf(servers: readonly ApiServer[]): Promise<string[]> {
  const pages = servers.map(async ({ url, ca, token }) => {
    const request = get(`${url}/metrics`, { ca, headers: { authorization: `Bearer ${token}` }, agent: false });
    const [response] = await once(request, "response");
    if (response.statusCode !== 200) throw new Error(`${url}/metrics answers HTTP ${response.statusCode}`);
    return text(response);
  });
  return (await Promise.all(pages)).flatMap((page) => page.match(/^(apiserver|process)_(?!\w+_bucket).*/gm) ?? []);
}
