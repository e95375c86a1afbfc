/** What following workloads costs: the same fleet with and without it. */
import { setTimeout as sleep } from "node:timers/promises";
import { clusterProfiles, type ProfileStatus } from "../../../src/api/resources/profile.ts";
import { NO_WAIT } from "../../support/manifests.ts";
import type { Case } from "../case.ts";
import { clusterName, putSource } from "../content.ts";
import { withOurs } from "../deployment.ts";
import { countWatches, metered, untilQuiet } from "../requests.ts";
import { ownLabel as label } from "../results.ts";
import { Tally } from "../tally.ts";
import { fleetLabels, type Testbed } from "../testbed.ts";
import { deployment, deployments, observeUpdates, setAvailable } from "../workloads.ts";

const idleSeconds = 30;

export const health: Case = {
  name: "health",
  description: "the cost of following every cluster's workloads, and the time until a broken one shows",
  sizes: { clusters: [1000] },
  notes: [
    "Each cluster has its own Deployment and its own watch. The baseline is a profile that does not wait for it.",
    `Idle figures cover ${idleSeconds} s. One Deployment then breaks; 15 s of that time is damping.`,
  ],

  async run(settings) {
    const { clusters } = settings.size;
    for (const isFollowed of [false, true])
      await withOurs(settings, async (bed, controller) => {
        const source = await putSource(bed, "source", [deployment(clusterName, 1)], { isTemplate: true });
        const metadata = { name: "web", annotations: isFollowed ? undefined : NO_WAIT };
        const spec = { clusterSelector: { matchLabels: fleetLabels }, ...source };
        await observeUpdates(bed.workloads, { count: clusters, isGated: true }, () =>
          bed.management.client.create(clusterProfiles, { metadata, spec }),
        );
        await until(bed, (status) => (isFollowed ? status.health?.healthy : status.clusters?.ready) === clusters);
        await untilQuiet(bed);

        const requests = await metered(bed);
        const before = controller.usage();
        await sleep(idleSeconds * 1000);
        const { cpuSeconds, residentBytes, peakBytes } = controller.usage();
        const figures = { cpuSeconds: cpuSeconds - before.cpuSeconds, residentBytes, peakBytes, ...(await requests()) };
        const watches = await countWatches(bed.workloads, 'resource="deployments"');
        const step = isFollowed ? "idle, followed" : "idle, not followed";
        settings.record({ label, step, figures: { ...figures, watches } });
        if (!isFollowed) return;

        const { name, server } = bed.clusters[0]!;
        const [breaking, startedAt] = [await metered(bed), performance.now()];
        await setAvailable(server, await server.client.get(deployments, { namespace: "default", name }), 0);
        await until(bed, (status) => status.health?.degraded === 1);
        const seconds = (performance.now() - startedAt) / 1000;
        settings.record({ label, step: "one degraded", figures: { seconds, ...(await breaking()) } });
      });
  },
};

async function until({ management }: Testbed, holds: (status: ProfileStatus) => boolean): Promise<void> {
  const tally = await Tally.start(management, clusterProfiles, ({ status = {} }) => holds(status));
  await tally.reach(1).finally(() => tally.stop());
}
