import { expect, test } from "vitest";
import { cli } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { applyPolicy, writesAfterRestart } from "../../support/fleet/rollouts.ts";
import { deployment } from "../../support/manifests.ts";
import { startWebhook } from "../../support/receiver.ts";

async function setAvailable(cluster, available) {
  const { generation } = (await cluster.appears("Deployment", "web")).metadata;
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: available, availableReplicas: available };
  await cluster.setStatus("Deployment", "web", { observedGeneration: generation, ...counts });
}

const healthOf = ({ status }) => status?.conditions?.find(({ type }) => type === "Healthy");
const health = async (fleet, reason) =>
  healthOf(await fleet.until("web", reason, (profile) => healthOf(profile)?.reason === reason));
const imageOn = async (cluster) => (await cluster.find("Deployment", "web")).spec.template.spec.containers[0].image;

test.each([
  ["push", false],
  ["pull", true],
])("in %s mode, a workload that breaks after its rollout shows, and sends one message each way", async (_, pull) => {
  const controller = { timings: { notifyDelayMs: 1000 } };
  const fleet = await startFleet({ clusters: { lima: {}, oslo: {} }, pull, controller });
  const clusters = [fleet.cluster("lima"), fleet.cluster("oslo")];
  const run = (...args) => cli(args, { kubeconfig: fleet.management.server.kubeconfigPath });
  const { notification, taken, events } = await startWebhook(fleet);
  await applyPolicy(fleet, { notifications: [notification] });
  await fleet.settled();
  await fleet.deploy("web", deployment("web", fleet.target));
  await Promise.all(clusters.map((cluster) => setAvailable(cluster, 1)));
  expect(await health(fleet, "Healthy")).toMatchObject({ status: "True", message: "2 of 2 clusters healthy" });
  await expect.poll(events).toEqual(["RolloutComplete"]);

  await Promise.all(clusters.map((cluster) => setAvailable(cluster, 0)));

  await fleet.until("web", "both degraded", ({ status }) => status.health.degraded === 2);
  expect(healthOf(await fleet.summary("web", "oslo"))).toMatchObject({ status: "False", reason: "Degraded" });
  expect((await run("status")).stdout).toMatch(/degraded/i);
  expect(await run("wait", "web", "--timeout=1s")).toMatchObject({ stderr: expect.stringMatching(/degraded/i) });
  await expect.poll(events).toEqual(["RolloutComplete", "Degraded"]);
  expect(taken[1].body.text).toContain(`Deployment ${fleet.target}/web is not ready`);
  expect(await writesAfterRestart(fleet)).toEqual([]);

  await Promise.all(clusters.map((cluster) => setAvailable(cluster, 1)));

  expect((await run("wait", "web")).code).toBe(0);
  await expect.poll(events).toEqual(["RolloutComplete", "Degraded", "Recovered"]);
  expect(await writesAfterRestart(fleet)).toEqual([]);
});

test("a chart's workload is followed too, and a cluster that cannot be seen is Unknown", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const { release } = await serveAnyChart(fleet);
  await fleet.applyProfile("web", { helmCharts: [release("web", [deployment("web")])] });
  await setAvailable(oslo, 1);
  await health(fleet, "Healthy");

  await oslo.delete("Deployment", "web");
  expect((await health(fleet, "Degraded")).message).toContain(`Deployment ${fleet.target}/web`);

  oslo.proxy.goDown();
  expect(await health(fleet, "NotVisible")).toMatchObject({ status: "Unknown" });
});

test("a Pod that restarts within the delay causes no write", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: { timings: { healthDelayMs: 15_000 } } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", deployment("web", fleet.target));
  await setAvailable(oslo, 1);
  await health(fleet, "Healthy");
  await expect.poll(async () => (await fleet.summary("web", "oslo")).status.workloads?.total).toBe(1);
  await fleet.settled();
  fleet.forget();
  const reads = () => oslo.proxy.requests(({ path }) => path.includes("/deployments")).length;

  for (const available of [0, 1]) {
    const before = reads();
    await setAvailable(oslo, available);
    await expect.poll(reads).toBeGreaterThan(before);
  }

  await fleet.settled();
  expect(fleet.writes()).toEqual([]);
});

test("a canary that degrades during its soak does not pass it, and soaks again once it has recovered", async () => {
  const fleet = await startFleet({ clusters: { canary: { ring: "canary" }, oslo: {} } });
  const [canary, oslo] = [fleet.cluster("canary"), fleet.cluster("oslo")];
  await fleet.deploy("web", deployment("web", fleet.target));
  await Promise.all([canary, oslo].map((cluster) => setAvailable(cluster, 1)));
  await fleet.ready("web");
  const waves = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } }, soak: "3s" }];
  await applyPolicy(fleet, { waves });
  await fleet.settled();
  await fleet.putSource("web", deployment("web", fleet.target, "web:2"));
  await expect.poll(() => imageOn(canary)).toBe("web:2");
  await setAvailable(canary, 1);
  const { status } = await fleet.until("web", "a soak", ({ status }) => status.rollout?.soakUntil !== undefined);

  await setAvailable(canary, 0);

  await health(fleet, "Degraded");
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(status.rollout.soakUntil) + 500);
  await fleet.settled();
  expect(await imageOn(oslo)).toBe("web:1");

  await setAvailable(canary, 1);
  const again = await fleet.until(
    "web",
    "a new soak",
    (now) => now.status.rollout?.soakUntil > status.rollout.soakUntil,
  );
  await expect.poll(() => imageOn(oslo)).toBe("web:2");
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(again.status.rollout.soakUntil));
});
