/** What following workloads costs: the same fleet with and without it. */
import { setTimeout as sleep } from "node:timers/promises";
import { clusterProfiles, type ProfileStatus } from "../../../src/api/resources/profile.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import { NO_WAIT } from "../../support/manifests.ts";
import type { Case } from "../case.ts";
import { putSource } from "../content.ts";
import { withOurs } from "../deployment.ts";
import { metered, untilQuiet } from "../requests.ts";
import { ownLabel as label } from "../results.ts";
import { fleetLabels, type Testbed } from "../testbed.ts";
import { Tally } from "../tally.ts";
import { deployment, deployments, setAvailable } from "../workloads.ts";

const idleSeconds = 30;

export const health: Case = {
  name: "health",
  description: "the cost of following every cluster's workloads, and the time until a broken one shows",
  sizes: { clusters: [1000], objects: [5] },
  notes: [
    "Every cluster runs the same Deployments, and has its own watch. The baseline is a profile that does not wait for them.",
    `Idle figures cover ${idleSeconds} s. One Deployment then breaks on every cluster at once; 15 s of that time is damping.`,
  ],

  async run(settings) {
    const { clusters, objects } = settings.size;
    const manifests = Array.from({ length: objects }, (_, index) => deployment(`web-${index}`, 1));
    for (const isFollowed of [false, true])
      await withOurs(settings, async (bed, controller) => {
        const spec = { clusterSelector: { matchLabels: fleetLabels }, ...(await putSource(bed, "source", manifests)) };
        const metadata = { name: "web", annotations: isFollowed ? undefined : NO_WAIT };
        await bed.management.client.create(clusterProfiles, { metadata, spec });
        for (const {
          metadata: { name },
        } of manifests)
          await setEverywhere(bed, name, 1);
        await until(bed, (status) => (isFollowed ? status.health?.healthy : status.clusters?.ready) === clusters);
        await untilQuiet(bed);

        const requests = await metered(bed);
        const before = controller.usage();
        await sleep(idleSeconds * 1000);
        const { cpuSeconds, residentBytes, peakBytes } = controller.usage();
        const figures = { cpuSeconds: cpuSeconds - before.cpuSeconds, residentBytes, peakBytes, ...(await requests()) };
        settings.record({ label, step: isFollowed ? "idle, followed" : "idle, not followed", figures });
        if (!isFollowed) return;

        const [breaking, startedAt] = [await metered(bed), performance.now()];
        await setEverywhere(bed, "web-0", 0);
        await until(bed, (status) => status.health?.degraded === clusters);
        const seconds = (performance.now() - startedAt) / 1000;
        const peak = controller.usage().peakBytes;
        settings.record({ label, step: "all degraded", figures: { seconds, peakBytes: peak, ...(await breaking()) } });
      });
  },
};

async function setEverywhere({ workloads }: Testbed, name: string, available: number): Promise<void> {
  for (const server of workloads) {
    const find = () => server.client.get(deployments, { namespace: "default", name });
    await setAvailable(server, await poll(find), available);
  }
}

async function until({ management }: Testbed, holds: (status: ProfileStatus) => boolean): Promise<void> {
  const tally = await Tally.start(management, clusterProfiles, ({ status = {} }) => holds(status));
  await tally.reach(1).finally(() => tally.stop());
}
