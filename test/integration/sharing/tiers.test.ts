import { expect, test } from "vitest";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "../deploy/oslo.ts";
import { startStage } from "../helm/stage.ts";

const OWNER = "projectsveltos.io/owner-name";

test("a lower tier takes an object and a release in place, and gives them back when it leaves", async () => {
  const { fleet, oslo, entry, data, history } = await startStage();
  const content = (colour) => ({
    helmCharts: [entry({ values: `colour: ${colour}`, options: { upgradeOptions: { maxHistory: 10 } } })],
  });
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: fleet.target } };
  const uids = async () => (await oslo.list("ConfigMap")).map(({ metadata }) => metadata.uid);
  await fleet.deploy("base", [fleet.configMap("shared", { base: "1" })], content("red"));
  await fleet.ready("base");
  const before = await uids();

  await fleet.deploy("team", [namespace, fleet.configMap("shared", { team: "1" })], { tier: 50, ...content("blue") });
  await fleet.ready("team");
  const { message } = await fleet.reason("base", "OwnershipConflict");
  expect(message).toMatch(/shared.*belongs to ClusterProfile team.*Helm release.*belongs to ClusterProfile team/);
  await fleet.restart();
  await fleet.settled();
  expect([await data("shared"), (await data()).colour]).toEqual([{ team: "1" }, "blue"]);
  expect((await fleet.summary("base", "oslo")).status.inventory).toBeUndefined();

  await fleet.deleteProfile("team");
  await fleet.ready("base");
  expect([await data("shared"), (await data()).colour]).toEqual([{ base: "1" }, "red"]);
  expect(await uids()).toEqual(before);
  expect(await history()).toEqual(["1 superseded", "2 superseded", "3 deployed"]);
  expect((await oslo.find("Namespace", fleet.target)).metadata.deletionTimestamp).toBeUndefined();
});

test("continueOnConflict deploys the rest, and an owner that raises its tier yields", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("first", fleet.configMap("shared", { by: "first" }));
  await fleet.ready("first");
  const { uid } = (await oslo.find("ConfigMap", "shared")).metadata;

  const content = [fleet.configMap("shared", { by: "second" }), fleet.configMap("own")];
  await fleet.deploy("second", content, { continueOnConflict: true });
  await fleet.reason("second", "OwnershipConflict");
  expect(await oslo.names("ConfigMap")).toEqual(["own", "shared"]);

  await fleet.editProfile("first", { spec: { tier: 200 } });
  await fleet.ready("second");
  expect((await fleet.reason("first", "OwnershipConflict")).message).toContain("ClusterProfile second");
  expect(await oslo.find("ConfigMap", "shared")).toMatchObject({ metadata: { uid }, data: { by: "second" } });
});

test("a dropped object goes to the lowest tier that asks, which removes it even if it never applied it", async () => {
  const { fleet, oslo } = await startOslo();
  const never = { name: "never", featureID: "Resources", version: "v1", kind: "Pod", namespace: uniqueName("none") };
  await fleet.deploy("owner", [fleet.configMap("shared"), fleet.configMap("own")], { tier: 10 });
  await fleet.ready("owner");
  for (const [name, tier] of Object.entries({ far: 90, near: 20 })) {
    await fleet.deploy(name, fleet.configMap("shared"), { tier, preDeployChecks: [never] });
    await fleet.reason(name, "CheckFailed");
  }
  const owner = async () => (await oslo.find("ConfigMap", "shared"))?.metadata.annotations[OWNER];

  await fleet.putSource("owner", fleet.configMap("own"));
  await expect.poll(owner).toBe("near");
  await fleet.deleteProfile("near");
  expect(await owner()).toBe("far");
  await fleet.deleteProfile("far");
  expect(await oslo.names("ConfigMap")).toEqual(["own"]);
});

test("an exempt object and its Namespace outlive the profile", async () => {
  const { fleet, oslo } = await startOslo();
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: fleet.target } };
  await fleet.ready(await fleet.deploy("web", [namespace, fleet.configMap("old"), fleet.configMap("kept")]));

  await oslo.patch("ConfigMap", "kept", { metadata: { annotations: { "fleetwright.io/prune": "disabled" } } });
  await fleet.deleteProfile("web");
  expect(await oslo.names("ConfigMap")).toEqual(["kept"]);
  expect((await oslo.find("ConfigMap", "kept")).metadata.annotations[OWNER]).toBeUndefined();
  expect((await oslo.find("Namespace", fleet.target)).metadata.deletionTimestamp).toBeUndefined();
});

test("an excluded field is created, and then keeps its live value through an apply and a Helm upgrade", async () => {
  const { fleet, oslo, entry, data } = await startStage();
  const deploy = (version) =>
    fleet.deploy("web", fleet.configMap("plain", { colour: "grey", version }), {
      syncMode: "ContinuousWithDriftDetection",
      driftExclusions: [{ paths: ["/data/colour"], target: { kind: "ConfigMap" } }],
      helmCharts: [entry({ chartVersion: version })],
    });
  const both = () => Promise.all([data("plain"), data()]);
  await deploy("1.0.0");
  await fleet.ready("web");
  expect(await both()).toEqual(Array(2).fill({ colour: "grey", version: "1.0.0" }));

  for (const name of ["plain", "web"]) await oslo.patch("ConfigMap", name, { data: { colour: "pink" } });
  await deploy("2.0.0");
  await fleet.settled();
  await fleet.ready("web");
  expect(await both()).toEqual(Array(2).fill({ colour: "pink", version: "2.0.0" }));
});
