/** A watched fleet: how soon an edit and a deletion are undone, and what the watching costs. */
import { setTimeout as sleep } from "node:timers/promises";
import { type ConfigMap, configMaps } from "../../../src/api/resources/builtin.ts";
import type { KubeClient } from "../../../src/kube/client.ts";
import type { Case } from "../case.ts";
import { expectDelivered, ownPayload, type Wanted, watchedSpec } from "../content.ts";
import { complete, newProfiles, withOurs } from "../deployment.ts";
import { countWatches, metered, untilQuiet } from "../requests.ts";
import { ownLabel as label, spreadOf } from "../results.ts";
import type { Testbed } from "../testbed.ts";

const namespace = "default";
const samples = 20;
const idleSeconds = 30;
const patienceMs = 120_000;
const wanted: Wanted = (cluster) => [ownPayload(cluster)];

export const drift: Case = {
  name: "drift",
  description: "time to repair an edit and a deletion, with every cluster watched",
  sizes: { clusters: [1000] },
  notes: [
    `Each cluster has its own ConfigMap and its own watch. Up to ${samples} are edited, then deleted, one at a time.`,
    "Each change reaches the watch of every cluster on its server, where a real fleet would send one event.",
    `Idle figures cover ${idleSeconds} s. Peak memory includes the first deployment.`,
  ],

  run: (settings) =>
    withOurs(settings, async (bed, controller) => {
      await complete(bed, controller, newProfiles(bed, [await watchedSpec(bed)], wanted));
      await untilWatching(bed);

      const requests = await metered(bed);
      const before = controller.usage();
      await sleep(idleSeconds * 1000);
      const cpuSeconds = controller.usage().cpuSeconds - before.cpuSeconds;
      settings.record({ label, step: "idle", figures: { cpuSeconds, ...(await requests()) } });

      const stride = Math.ceil(bed.clusters.length / samples);
      const chosen = bed.clusters.filter((_, index) => index % stride === 0);
      for (const [step, damage] of Object.entries({ edit, deletion: remove })) {
        const times: number[] = [];
        for (const { name, server } of chosen) times.push(await timeRepair(server.client, name, damage));
        await expectDelivered(bed, wanted);
        const { median: typical, most: longest } = spreadOf(times);
        settings.record({ label, step, figures: { typical, longest, peakBytes: controller.usage().peakBytes } });
      }
    }),
};

async function untilWatching(bed: Testbed): Promise<void> {
  const deadline = AbortSignal.timeout(patienceMs);
  for (;;) {
    const open = await countWatches(bed.workloads, 'resource="configmaps",scope="cluster"');
    if (open >= bed.clusters.length) break;
    if (deadline.aborted) throw new Error(`${open} of ${bed.clusters.length} clusters are watched`);
    await sleep(500);
  }
  await untilQuiet(bed);
}

type Damage = (client: KubeClient, object: ConfigMap) => Promise<unknown>;

const edit: Damage = (client, { metadata }) => client.mergePatch(configMaps, metadata, { data: { cluster: "edited" } });
const remove: Damage = (client, { metadata }) => client.delete(configMaps, metadata);

/** Seconds from sending the damage to hearing of the repair. */
async function timeRepair(client: KubeClient, name: string, damage: Damage): Promise<number> {
  const selection = { namespace, fieldSelector: `metadata.name=${name}` };
  const { items, resourceVersion } = await client.list(configMaps, selection);
  const stop = new AbortController();
  const deadline = setTimeout(() => stop.abort(), patienceMs);
  let repairedAt: number | undefined;
  const watching = client.watch(
    configMaps,
    (event) => {
      if (event.type === "BOOKMARK" || event.type === "DELETED" || event.object.data?.cluster !== name) return;
      repairedAt = performance.now();
      stop.abort();
    },
    { ...selection, resourceVersion, signal: stop.signal },
  );
  const startedAt = performance.now();
  const [cause] = await Promise.all([watching.catch((error: unknown) => error), damage(client, items[0]!)]);
  clearTimeout(deadline);
  if (repairedAt === undefined) throw new Error(`${name} was not repaired`, { cause });
  return (repairedAt - startedAt) / 1000;
}
