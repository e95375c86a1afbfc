import { expect, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";

test("the probe records readiness and version, and writes only when they change", async () => {
  const controller = { timings: { probe: { healthyIntervalMs: 30, downIntervalMs: 30 } } };
  const fleet = await startFleet({ clusters: { oslo: {} }, controller });
  const oslo = fleet.cluster("oslo");
  const version = await oslo.client.version();
  expect((await oslo.registration()).status).toMatchObject({ ready: true, connectionStatus: "Healthy", version });
  fleet.forget();
  await expect.poll(() => oslo.proxy.requests({ path: "/version" }).length).toBeGreaterThan(3);
  expect(fleet.writes()).toEqual([]);

  const fault = oslo.proxy.fail({ path: "/version" }, 503);
  const down = await oslo.probed("Down");
  expect(down.status).toMatchObject({ version, failureMessage: expect.stringContaining("503") });
  fleet.forget();
  await fault.hit(fault.hits.length + 3);
  expect(fleet.writes()).toEqual([]);

  fault.release();
  expect((await oslo.probed()).status.failureMessage).toBeUndefined();
});

test("a cluster that is down stays selected, keeps its content and catches up", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");

  oslo.proxy.goDown();
  await fleet.putSource("web", fleet.configMap("b"));
  await oslo.probed("Down");
  await expect
    .poll(async () => (await fleet.profile("web")).status.clusters)
    .toMatchObject({ matched: 2, ready: 1, unreachable: 1 });
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);

  oslo.proxy.comeBack();
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["b"]);
});

test("a cluster re-created under the same name is deployed afresh", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("a"), { syncMode: "OneTime" });
  await fleet.ready("web");

  await fleet.stop();
  await oslo.deregister();
  await oslo.delete("ConfigMap", "a");
  await fleet.addCluster("oslo");
  await fleet.start();

  await expect.poll(() => oslo.names("ConfigMap")).toEqual(["a"]);
});

test("more hanging clusters than there are workers do not hold up a healthy one", async () => {
  const forever = 600_000;
  const fleet = await startFleet({
    controller: { timings: { requestTimeoutMs: forever, probe: { timeoutMs: forever } } },
  });
  const proxy = await fleet.startProxy();
  const deploys = proxy.hang(({ path }) => path !== "/version" && !path.endsWith("/kube-system"));
  const names = Array.from({ length: 40 }, (_, index) => `hung-${index}`);
  const hung = await Promise.all(names.map((name) => fleet.addCluster(name, {}, { proxy })));
  await fleet.deploy("web", fleet.configMap("a"));
  await deploys.hit(40);
  const probes = proxy.hang({ path: "/version" });
  await Promise.all(hung.map((cluster) => cluster.edit({ spec: { consecutiveFailureThreshold: 5 } })));
  await probes.hit(40);

  const oslo = await fleet.addCluster("oslo");

  await expect.poll(() => oslo.names("ConfigMap")).toEqual(["a"]);
});

test("only as many connections stay open as fit in memory, and the other clusters are still served", async () => {
  // Room for one.
  const controller = { memoryLimitBytes: 1_000_000, timings: { probe: { healthyIntervalMs: 600_000 } } };
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} }, controller });
  const clusters = [fleet.cluster("oslo"), fleet.cluster("lima")];
  const open = () => clusters.filter(({ proxy }) => proxy.openConnections > 0);
  await expect.poll(() => open().length).toBe(1);
  const [kept] = open();
  const handshakes = kept.proxy.connections;

  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
  for (const cluster of clusters) expect(await cluster.names("ConfigMap")).toEqual(["a"]);
  await expect.poll(() => open().length).toBe(1);
  expect([kept.proxy.openConnections, kept.proxy.connections]).toEqual([1, handshakes]);
});
