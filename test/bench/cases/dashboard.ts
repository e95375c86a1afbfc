/** How soon the dashboard is usable with a large fleet, and on how much data. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import type { Browser } from "playwright-core";
import { conditionIn, isReady } from "../../../src/api/conditions.ts";
import type { KubeObject, ResourceType } from "../../../src/api/object.ts";
import { configMaps, customResourceDefinitions } from "../../../src/api/resources/builtin.ts";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { clusterProfiles } from "../../../src/api/resources/profile.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { poll } from "../../../src/sandbox/poll.ts";
import { packagePath } from "../../../src/sandbox/shipped.ts";
import { launchChromium } from "../../support/chromium.ts";
import type { Case } from "../case.ts";
import { withController } from "../controller-process.ts";
import type { Figures } from "../figures.ts";
import { withProcess } from "../process.ts";
import { ownLabel } from "../results.ts";
import { clusterAt, fleetLabels, fleetNamespace, type Testbed, withTestbed } from "../testbed.ts";

/** As many as a profile's status lists. */
const LISTED = 1000;

export const dashboard: Case = {
  name: "dashboard",
  description: "time until a screen of the dashboard shows the fleet in Chromium, and the data that it took",
  sizes: { clusters: [10_000], profiles: [3] },
  notes: [
    "Every profile is on every cluster. The controller deploys to one, and what it stored is copied for the rest.",
    "The fleet is at rest. The browser is running, and has nothing cached. It is on the server's machine.",
    "A time runs from the start of navigation to the frame after the totals and rows appear.",
    "Data is all that was received until then: headers, page, script, styles and view.",
  ],

  async run(settings) {
    const { clusters, profiles = 1 } = settings.size;
    const play = async (bed: Testbed): Promise<void> => {
      await deployToOne(bed, profiles);
      settings.progress("copying the stored objects");
      await multiply(bed, clusters);
      const browser = await launchChromium();
      const directory = join(bed.directory, "dashboard");
      const args = [packagePath("dist/cli/main.js"), "ui", "--port=0", `--kubeconfig=${bed.management.kubeconfigPath}`];
      const program = { label: "ui", command: process.execPath, args, env: process.env, stopWith: "SIGKILL" } as const;
      const started = performance.now();
      await withProcess(program, directory, async (ui) => {
        const link = async (): Promise<string> => (await readFile(ui.logPath, "utf8")).match(/http\S+/g)!.at(-1)!;
        await poll(link, { timeoutMs: 600_000 });
        const record = (step: string, figures: Figures): void =>
          settings.record({ label: ownLabel, step, figures: { ...figures, peakBytes: ui.usage().peakBytes } });
        record("server's start", { seconds: (performance.now() - started) / 1000 });
        const total = `${(clusters * profiles).toLocaleString("en")} ready`;
        record("overview", await visit(browser, await link(), "/", total));
        record("matrix", await visit(browser, await link(), "/fleet", total));
        record("matrix, by label", await visit(browser, await link(), "/fleet?labels=fleet%3Dbench", total));
      }).finally(() => browser.close());
    };
    await withTestbed({ ...settings, servers: 1 }, play, { registered: 1 });
  },
};

async function deployToOne(bed: Testbed, count: number): Promise<void> {
  const { client } = bed.management;
  for (let index = 0; index < count; index++) {
    const name = `profile-${index}`;
    const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name } };
    const metadata = { namespace: fleetNamespace, name };
    await client.create(configMaps, { metadata, data: { "object.json": JSON.stringify(object) } });
    await client.create(clusterProfiles, {
      metadata: { name },
      spec: { clusterSelector: { matchLabels: fleetLabels }, policyRefs: [{ kind: "ConfigMap", ...metadata }] },
    });
  }
  await withController(bed, () =>
    poll(async () => {
      const { items } = await client.list(clusterProfiles);
      if (!items.every(({ status }) => status?.clusters?.ready === 1 && isReady(conditionIn(status.conditions))))
        throw new Error("not every profile is Ready");
    }),
  );
}

async function multiply({ management: { client }, workloads }: Testbed, count: number): Promise<void> {
  const names = Array.from({ length: count }, (_, index) => clusterAt(index, workloads).name);
  const [first = "", ...others] = names;
  for (const type of [sveltosClusters, clusterSummaries] as ResourceType[]) {
    const { items } = await client.list(type);
    // With no status subresource and no schema, a copy is one cheap write.
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: type.version, served: true, storage: true, schema }];
    await client.mergePatch(
      customResourceDefinitions,
      { name: `${type.plural}.${type.group}` },
      { spec: { versions } },
    );
    const copy = ({ metadata: { namespace, name, labels, annotations }, ...rest }: KubeObject, to: string) =>
      JSON.parse(JSON.stringify({ ...rest, metadata: { namespace, name, labels, annotations } }).replaceAll(first, to));
    await poll(async () => {
      if (!("status" in (await client.create(type, copy(items[0]!, "trial"), { dryRun: true }))))
        throw new Error(`${type.plural} still have a status subresource`);
    });
    for (const item of items)
      await pLimit(32).map(others, async (to) => {
        await client.create(type, copy(item, to));
      });
  }
  for (const profile of (await client.list(clusterProfiles)).items) {
    const { clusters, matchingClusters: [listed] = [] } = profile.status!;
    const status = {
      ...profile.status,
      clusters: { ...clusters!, matched: count, ready: count },
      matchingClusters: names.slice(0, LISTED).map((name) => ({ ...listed, name })),
    };
    await client.updateStatus(clusterProfiles, { ...profile, status });
  }
}

async function visit(browser: Browser, link: string, path: string, total: string): Promise<Figures> {
  const page = await browser.newPage();
  const network = await page.context().newCDPSession(page);
  // A stream never finishes, so its parts are counted as they come.
  const received = new Map<string, number>();
  const add = (id: string, bytes: number): void => void received.set(id, (received.get(id) ?? 0) + bytes);
  network.on("Network.responseReceived", ({ requestId, response }) => add(requestId, response.encodedDataLength));
  network.on("Network.dataReceived", ({ requestId, dataLength }) => add(requestId, dataLength));
  await network.send("Network.enable");
  // The page keeps the time itself, so that no polling from outside is in it.
  await page.addInitScript(`window.usable = new Promise((resolve) => {
    new MutationObserver(() => {
      if (document.querySelector("tbody tr") && document.body.textContent.includes(${JSON.stringify(total)}))
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document, { childList: true, subtree: true });
  })`);
  await page.goto(link.replace("/#", `${path}#`));
  const ms = await page.evaluate<number>("Promise.race([usable, new Promise((end) => setTimeout(end, 60000, -1))])");
  if (ms < 0) throw new Error(`${path} never showed "${total}": ${await page.innerText("body")}`);
  await page.close();
  return { seconds: ms / 1000, receivedBytes: [...received.values()].reduce((sum, bytes) => sum + bytes, 0) };
}
