/** A fleet that is already deployed: what one more cluster costs, and what a restart does. */
import { setTimeout as sleep } from "node:timers/promises";
import { apiVersionOf } from "../../../src/api/object.ts";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { clusterProfiles, type Profile } from "../../../src/api/resources/profile.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import type { Case } from "../case.ts";
import { createProfile, plainPayload, putSource } from "../content.ts";
import { withController } from "../controller-process.ts";
import { measureDeployment } from "../deployment.ts";
import { socketsOf } from "../process.ts";
import { byVerb, inSeconds } from "../report.ts";
import { countRequests, since, writesIn } from "../requests.ts";
import { isReadyProfile, withProvisioned, withTally } from "../tally.ts";
import {
  addCluster,
  addKubeconfig,
  clusterAt,
  fleetNamespace,
  type Testbed,
  untilQuiet,
  withTestbed,
} from "../testbed.ts";

const idleSeconds = 5;

export const runningFleet: Case = {
  name: "running-fleet",
  description: "one cluster joins a deployed fleet, and then the controller restarts",
  sizes: [10, 1000],
  columns: [
    "Join, Provisioned",
    "Join, profile Ready",
    "Management requests",
    "Workload requests",
    "Restart, writes",
    "Restart, first change",
  ],
  notes: ({ servers }) => [
    `The clusters share ${servers} real API servers. A join is timed from creating the SveltosCluster. Probes are not counted.`,
    `A restart's writes are counted on every server, until ${idleSeconds} s after every cluster is connected again.`,
    "At a second restart, a profile for one cluster is created as the process starts, and timed until it is delivered.",
    "There is no Lease to wait for. The targets are the same requests at every size, Ready in 1 s, no writes, and 5 s.",
  ],

  run: (clusters, settings) =>
    withTestbed(clusters, settings, async (bed) => {
      settings.progress("deploying, then joining");
      const joined = await withController(bed, async (pid) => {
        await measureDeployment(bed, pid, await putSource(bed, "source", plainPayload()));
        return join(bed);
      });
      settings.progress("restarting");
      return [[...joined, String(await restartWrites(bed)), inSeconds(await restartReaction(bed))]];
    }),
};

async function join(bed: Testbed): Promise<string[]> {
  const total = bed.clusters.length + 1;
  const newcomer = clusterAt(bed.clusters.length, bed.workloads);
  const coversAll = (profile: Profile): boolean => isReadyProfile(profile) && profile.status?.clusters?.ready === total;
  await addKubeconfig(bed, newcomer);
  return withProvisioned(bed.management, (provisioned) =>
    withTally(bed.management, clusterProfiles, coversAll, async (ready) => {
      const before = { management: await untilQuiet(bed), workloads: await countRequests(bed.workloads) };
      const startedAt = performance.now();
      const elapsed = (): string => inSeconds((performance.now() - startedAt) / 1000);
      await addCluster(bed, newcomer);
      const times = await Promise.all([provisioned.reach(total).then(elapsed), ready.reach(1).then(elapsed)]);
      const withOurCreate = { ...before.management, POST: (before.management.POST ?? 0) + 1 };
      const management = since(withOurCreate, await untilQuiet(bed));
      return [...times, byVerb(management), byVerb(since(before.workloads, await countRequests(bed.workloads)))];
    }),
  );
}

async function restartWrites(bed: Testbed): Promise<number> {
  const everywhere = [bed.management, ...bed.workloads];
  const before = await countRequests(everywhere);
  return withController(bed, async (pid) => {
    await poll(
      async () => {
        if ((await socketsOf(pid)) <= bed.clusters.length) throw new Error("some clusters are not connected");
      },
      { timeoutMs: 300_000 },
    );
    await sleep(idleSeconds * 1000);
    await untilQuiet(bed);
    return writesIn(since(before, await countRequests(everywhere)));
  });
}

async function restartReaction(bed: Testbed): Promise<number> {
  // The last in every list, so that it gains nothing from the order in which the fleet is revisited.
  const { name, server } = bed.clusters.at(-1)!;
  const payload = plainPayload("change");
  const cluster = {
    apiVersion: apiVersionOf(sveltosClusters),
    kind: sveltosClusters.kind,
    namespace: fleetNamespace,
    name,
  };
  const spec = { clusterRefs: [cluster], ...(await putSource(bed, "change", payload)) };
  return withTally(
    server,
    configMaps,
    ({ metadata }) => metadata.name === payload.metadata.name,
    (delivered) => {
      const change = async (): Promise<number> => {
        const startedAt = performance.now();
        await createProfile(bed, "change", spec);
        await delivered.reach(1);
        return (performance.now() - startedAt) / 1000;
      };
      return withController(bed, change, { awaitReady: false });
    },
  );
}
