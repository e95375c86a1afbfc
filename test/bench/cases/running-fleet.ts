/** A fleet that is already deployed: what one more cluster costs, and what a restart does. */
import { setTimeout as sleep } from "node:timers/promises";
import { apiVersionOf } from "../../../src/api/object.ts";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import type { Case } from "../case.ts";
import { plainPayload, putProfile, putSource, type Wanted } from "../content.ts";
import { withController } from "../controller-process.ts";
import { complete, newProfiles } from "../deployment.ts";
import type { Figures } from "../figures.ts";
import { socketsOf } from "../process.ts";
import { metered, untilQuiet } from "../requests.ts";
import { ownLabel } from "../results.ts";
import { Tally } from "../tally.ts";
import {
  addCluster,
  addKubeconfig,
  clusterAt,
  fleetNamespace,
  type Testbed,
  untilProbed,
  withTestbed,
} from "../testbed.ts";

const idleSeconds = 5;
const wanted: Wanted = () => [plainPayload()];

export const runningFleet: Case = {
  name: "running-fleet",
  description: "one cluster joins a deployed fleet, and then the controller restarts",
  sizes: { clusters: [10, 1000] },
  notes: [
    "A join is timed from creating the SveltosCluster, which is one of its writes, to the last write to the profile.",
    `A restart's requests are counted until ${idleSeconds} s after every cluster is connected again.`,
    "At a second restart, a profile for one cluster is created as the process starts, and timed until it is delivered.",
    "There is no Lease to wait for.",
  ],

  run: (settings) =>
    withTestbed(settings, async (bed) => {
      await withController(bed, async (controller) => {
        await untilProbed(bed);
        await complete(bed, controller, newProfiles(bed, [await putSource(bed, "source", [plainPayload()])], wanted));
        const newcomer = clusterAt(bed.clusters.length, bed.workloads);
        await addKubeconfig(bed, newcomer);
        const make = (): Promise<unknown> => addCluster(bed, newcomer);
        settings.record(await complete(bed, controller, { step: "join", make, summaries: 1, wanted }));
      });
      settings.record({ label: ownLabel, step: "restart", figures: await restartRequests(bed) });
      settings.record({ label: ownLabel, step: "first change", figures: { seconds: await restartReaction(bed) } });
    }),
};

async function restartRequests(bed: Testbed): Promise<Figures> {
  const requests = await metered(bed);
  return withController(bed, async ({ pid }) => {
    await poll(
      async () => {
        if ((await socketsOf(pid)) <= bed.clusters.length) throw new Error("some clusters are not connected");
      },
      { timeoutMs: 300_000 },
    );
    await sleep(idleSeconds * 1000);
    await untilQuiet(bed);
    return requests();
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
  const spec = { clusterRefs: [cluster], ...(await putSource(bed, "change", [payload])) };
  const delivered = await Tally.start(server, configMaps, ({ metadata }) => metadata.name === payload.metadata.name);
  const change = async (): Promise<number> => {
    const startedAt = performance.now();
    await putProfile(bed, "change", spec);
    await delivered.reach(1);
    return (performance.now() - startedAt) / 1000;
  };
  return withController(bed, change, { awaitReady: false }).finally(() => delivered.stop());
}
