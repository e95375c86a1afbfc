import { expect, test } from "vitest";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { startFleet } from "../../support/fleet.ts";
import { release, versions } from "../../support/fleet/rollouts.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";
import { detecting } from "../drift/stage.ts";
import { startStage } from "../helm/stage.ts";

test("cut off and restarted, an agent puts back objects and releases, and reports once it is back", async () => {
  const { fleet, oslo, entry, helm, data } = await startStage({ oslo: {} }, { pull: true });
  await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }), { ...detecting, helmCharts: [entry()] });
  await fleet.ready("web");
  await fleet.settled();

  await oslo.agent.kill();
  oslo.agent.proxy.goDown();
  await oslo.delete("ConfigMap", "settings");
  await helm("uninstall", "web");
  await oslo.agent.start();

  await expect.poll(() => data("settings")).toEqual({ colour: "red" });
  await expect.poll(() => data("web")).toEqual({ version: "1.0.0", colour: "grey" });
  await expect.poll(() => helm("status", "web")).toContain("STATUS: deployed");
  await oslo.patch("ConfigMap", "web", { data: { colour: "green" } });
  await expect.poll(() => data("web")).toMatchObject({ colour: "grey" });

  await fleet.putSource("web", fleet.configMap("settings", { colour: "blue" }));
  oslo.agent.proxy.comeBack();
  await expect.poll(() => data("settings")).toEqual({ colour: "blue" });
  await fleet.settled();
  await fleet.ready("web");
});

test("an agent that is cut off before it can start an update keeps the cluster on the revision that it runs", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, pull: true });
  const oslo = fleet.cluster("oslo");
  await fleet.applyProfile("web", { ...detecting, policyRefs: [await release(fleet, "1")] });
  await fleet.ready("web");
  await fleet.settled();
  const download = oslo.agent.proxy.hang({ resource: "secrets" });
  await release(fleet, "2");
  await download.hit();

  oslo.agent.proxy.goDown();
  await oslo.patch("ConfigMap", "settings", { data: { version: "edited" } });

  await expect.poll(() => versions(fleet, ["oslo"])).toEqual(["1"]);
  oslo.agent.proxy.heal();
  await expect.poll(() => versions(fleet, ["oslo"])).toEqual(["2"]);
});

test("nothing is deleted because it is absent on the hub", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, pull: true });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("settings"), detecting);
  await fleet.ready("web");
  await fleet.stop();

  await fleet.editProfile("web", { metadata: { finalizers: null } });
  await fleet.deleteProfile("web");
  const { name } = (await fleet.summary("web", "oslo"))!.metadata;
  await fleet.admin.patch(clusterSummaries, name, { metadata: { finalizers: null } });
  await fleet.admin.delete(clusterSummaries, name);
  await fleet.admin.delete("ClusterConfiguration", (await fleet.configuration("oslo"))!.metadata.name);
  await fleet.start();
  await expect.poll(async () => (await oslo.agent.home.names("Secret")).join()).not.toContain("summary-");
  await oslo.deregister();
  await expect.poll(() => oslo.agent.record()).toBeUndefined();
  await expect.poll(() => oslo.agent.running?.isOnline).toBe(false);

  expect(oslo.proxy.writes({ verb: "delete" })).toEqual([]);
  expect(await oslo.names("ConfigMap")).toEqual(["settings"]);
});

test("heartbeats write only Leases, and a silent agent is unreachable, takes no slot and catches up", async () => {
  const clock = new JumpingClock();
  const fleet = await startFleet({ clusters: { a: {}, b: {} }, pull: true, controller: { clock } });
  const [a, b] = [fleet.cluster("a"), fleet.cluster("b")];
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], maxUpdate: 1 });
  await fleet.ready("web");
  await fleet.settled();
  fleet.forget();
  const beats = () => a.agent.proxy.requests({ resource: "leases", code: 200 }).length;
  await expect.poll(() => (clock.jump(2000), beats())).toBeGreaterThan(3);
  expect(fleet.writes()).toEqual([]);

  await a.agent.kill();
  clock.jump(6 * 60_000);

  await expect
    .poll(async () => (await a.registration()).status)
    .toMatchObject({
      connectionStatus: "Down",
      failureMessage: expect.stringMatching(/^its agent has been silent for over 5 minutes; it last reported at 20/),
      agentLastReportTime: expect.any(String),
    });
  await b.probed();
  await release(fleet, "2");
  await expect.poll(() => versions(fleet, ["a", "b"])).toEqual(["1", "2"]);
  await fleet.settled();
  expect((await fleet.reason("web", "ClusterUnreachable")).message).toContain("silent for over 5 minutes");
  expect((await fleet.profile("web")).status?.slots).toBeUndefined();

  await a.agent.start();
  await fleet.ready("web");
  expect(await versions(fleet, ["a", "b"])).toEqual(["2", "2"]);
  expect((await a.registration()).status?.agentLastReportTime).toBeUndefined();
});
