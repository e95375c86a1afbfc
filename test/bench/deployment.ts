/** From nothing to deployed: new ClusterProfiles, on clusters that are registered and ready. */
import type { KubeObject } from "../../src/api/object.ts";
import { type ConfigMap, configMaps, secrets } from "../../src/api/resources/builtin.ts";
import { clusterConfigurations } from "../../src/api/resources/cluster-configuration.ts";
import { clusterSummaries } from "../../src/api/resources/cluster-summary.ts";
import { clusterProfiles } from "../../src/api/resources/profile.ts";
import type { Measurement } from "./case.ts";
import { createProfiles } from "./content.ts";
import { usageOf } from "./process.ts";
import { countRequests, since, writesIn } from "./requests.ts";
import { isReadyProfile, withProvisioned, withTally } from "./tally.ts";
import { type Testbed, untilProbed, untilQuiet } from "./testbed.ts";

export interface Goal {
  /** Summaries that must be provisioned. By default, those of every profile on every cluster. */
  readonly total?: number;
  /** With a limit, running out of time is a result and not an error. */
  readonly limitSeconds?: number;
  /** Runs just before the clock starts. */
  readonly onStart?: () => void;
}

/** The one clock for every controller. It relies on nothing that the Sveltos API does not define. */
export function timeDeployment(bed: Testbed, pid: number, specs: readonly object[], goal: Goal = {}): Promise<Timed> {
  const { total = specs.length * bed.clusters.length, limitSeconds, onStart } = goal;
  return withProvisioned(bed.management, async (provisioned) => {
    const before = { management: await untilQuiet(bed), workloads: await countRequests(bed.workloads) };
    const usageBefore = await usageOf(pid);
    onStart?.();
    const startedAt = performance.now();

    await createProfiles(bed, specs);
    await (limitSeconds ? provisioned.within(limitSeconds, total) : provisioned.reach(total));

    const seconds = (performance.now() - startedAt) / 1000;
    const unfinished = provisioned.count < total ? { done: provisioned.count, total } : undefined;
    const read = async (): Promise<Measurement> => {
      const { cpuSeconds, peakRssBytes } = await usageOf(pid);
      return {
        seconds,
        unfinished,
        cpuSeconds: cpuSeconds - usageBefore.cpuSeconds,
        peakRssBytes,
        management: since(before.management, await countRequests([bed.management])),
        workloads: since(before.workloads, await countRequests(bed.workloads)),
      };
    };
    return { startedAt, read };
  });
}

export interface Timed {
  readonly startedAt: number;
  /** The time, with the requests and CPU up to this call. */
  readonly read: () => Promise<Measurement>;
}

/** For our controller. Requests and CPU are counted until the writing stops, which may be after the clock has. */
export async function measureDeployment(bed: Testbed, pid: number, ...specs: object[]): Promise<Measurement> {
  await untilProbed(bed);
  return withTally(bed.management, clusterProfiles, isReadyProfile, async (ready) => {
    const [{ startedAt, read, atStop }, readyAt] = await Promise.all([
      timeDeployment(bed, pid, specs).then(async (timed) => ({
        ...timed,
        atStop: await countRequests([bed.management]),
      })),
      ready.reach(specs.length).then(() => performance.now()),
    ]);
    const lateWrites = writesIn(since(atStop, await untilQuiet(bed)));
    return { ...(await read()), readySeconds: (readyAt - startedAt) / 1000, lateWrites };
  });
}

/** A time means nothing unless the work was done. Returns the largest object that the work left, as JSON. */
export async function verifyRecords(bed: Testbed, profiles = 1): Promise<Measurement["largestObject"]> {
  const { management, installation, clusters } = bed;
  let largest = { kind: "", bytes: 0 };
  const trim = <T extends KubeObject>(object: T): T => {
    const bytes = Buffer.byteLength(JSON.stringify(object));
    if (bytes > largest.bytes) largest = { kind: object.kind, bytes };
    return object;
  };
  const summaries = (await management.client.list(clusterSummaries, { trim })).items.length;
  const configurations = (await management.client.list(clusterConfigurations, { trim })).items.length;
  if (summaries !== clusters.length * profiles || configurations !== clusters.length) {
    throw new Error(`${clusters.length} clusters have ${summaries} summaries and ${configurations} configurations`);
  }
  await management.client.list(clusterProfiles, { trim });
  await management.client.list(secrets, { namespace: installation.namespace, trim });
  return largest;
}

/** The named ConfigMaps of the first server. Throws unless every server that has a cluster has them all. */
export async function sharedObjects({ workloads, clusters }: Testbed, names: readonly string[]): Promise<ConfigMap[]> {
  const found = workloads
    .slice(0, clusters.length)
    .map(({ client }) => Promise.all(names.map((name) => client.get(configMaps, { namespace: "default", name }))));
  return (await Promise.all(found))[0]!;
}

/** For each cluster, the ConfigMap that bears its name, also in its data. Throws if one is missing. */
export async function ownObjects({ workloads, clusters }: Testbed): Promise<ConfigMap[]> {
  const lists = await Promise.all(workloads.map(({ client }) => client.list(configMaps, { namespace: "default" })));
  return clusters.map(({ name, server }) => {
    const found = lists[workloads.indexOf(server)]!.items.find(({ metadata }) => metadata.name === name);
    if (found?.data?.cluster !== name) throw new Error(`${name} lacks its own ConfigMap`);
    return found;
  });
}
