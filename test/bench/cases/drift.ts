/** A watched fleet: how soon an edit and a deletion are undone, and what the watching costs. */
import { setTimeout as sleep } from "node:timers/promises";
import { type ConfigMap, configMaps } from "../../../src/api/resources/builtin.ts";
import type { KubeClient } from "../../../src/kube/client.ts";
import type { Case } from "../case.ts";
import { watchedSpec } from "../content.ts";
import { withController } from "../controller-process.ts";
import { measureDeployment, ownObjects } from "../deployment.ts";
import { usageOf } from "../process.ts";
import { countRequests, since, writesIn } from "../requests.ts";
import { type Testbed, untilQuiet, withTestbed } from "../testbed.ts";

const namespace = "default";
const samples = 20;
const idleSeconds = 30;
const patienceMs = 120_000;

export const drift: Case = {
  name: "drift",
  description: "time to repair an edit and a deletion, with every cluster watched",
  sizes: [1000],
  columns: [
    "Edit, median",
    "Edit, slowest",
    "Deletion, median",
    "Deletion, slowest",
    "Peak memory",
    "Idle writes",
    "Idle CPU",
  ],
  notes: ({ servers }) => [
    `Each cluster has its own ConfigMap and its own watch. Up to ${samples} are edited, then deleted, one at a time.`,
    `The clusters share ${servers} real API servers, so each change reaches the watch of every cluster on its server, where a real fleet would send one event.`,
    `Idle figures cover ${idleSeconds} s and every server. Peak memory includes the first deployment.`,
    "The targets are 1 s, 500 MB and no writes.",
  ],

  run: (clusters, settings) =>
    withTestbed(clusters, settings, (bed) =>
      withController(bed, async (pid) => {
        settings.progress("deploying");
        await measureDeployment(bed, pid, await watchedSpec(bed));
        await untilWatching(bed);

        settings.progress("idling");
        const everywhere = [bed.management, ...bed.workloads];
        const before = { requests: await countRequests(everywhere), ...(await usageOf(pid)) };
        await sleep(idleSeconds * 1000);
        const idleCpu = (await usageOf(pid)).cpuSeconds - before.cpuSeconds;
        const idleWrites = writesIn(since(before.requests, await countRequests(everywhere)));

        settings.progress("editing and deleting");
        const stride = Math.ceil(clusters / samples);
        const chosen = bed.clusters.filter((_, index) => index % stride === 0);
        const cells: string[] = [];
        for (const damage of [edit, remove]) {
          const times: number[] = [];
          for (const { name, server } of chosen) times.push(await timeRepair(server.client, name, damage));
          times.sort((a, b) => a - b);
          cells.push(...[times[times.length >> 1]!, times.at(-1)!].map((ms) => `${Math.round(ms)} ms`));
        }
        await ownObjects(bed);
        const memory = `${Math.round((await usageOf(pid)).peakRssBytes / 1e6)} MB`;
        return [[...cells, memory, String(idleWrites), `${idleCpu.toFixed(2)} s`]];
      }),
    ),
};

/** The servers' own count of open watches. */
async function untilWatching(bed: Testbed): Promise<void> {
  const gauge = /^apiserver_longrunning_requests\{.*resource="configmaps",scope="cluster".*verb="WATCH".*\} (\d+)$/m;
  const deadline = AbortSignal.timeout(patienceMs);
  for (;;) {
    const pages = await Promise.all(bed.workloads.map((server) => server.kubectl("get", "--raw=/metrics")));
    const open = pages.reduce((sum, page) => sum + Number(gauge.exec(page)?.[1] ?? 0), 0);
    if (open >= bed.clusters.length) break;
    if (deadline.aborted) throw new Error(`${open} of ${bed.clusters.length} clusters are watched`);
    await sleep(500);
  }
  await untilQuiet(bed);
}

type Damage = (client: KubeClient, object: ConfigMap) => Promise<unknown>;

const edit: Damage = (client, { metadata }) => client.mergePatch(configMaps, metadata, { data: { cluster: "edited" } });
const remove: Damage = (client, { metadata }) => client.delete(configMaps, metadata);

/** From sending the damage to hearing of the repair. */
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
  return repairedAt - startedAt;
}
