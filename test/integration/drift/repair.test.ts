import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { startStage } from "../helm/stage.ts";
import { deployment, detecting, digested, eventsOf } from "./stage.ts";

const colourIn = (cluster, name, colour) =>
  eventually(async () => expect((await cluster.find("ConfigMap", name))?.data?.colour).toBe(colour));

test("edits and deletions are undone, and nothing else causes a write, not even a restart", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const ignored = fleet.configMap("ignored", { colour: "red" });
  const resources = { limits: { cpu: "1000m", memory: "1024Mi" } };
  await fleet.deploy(
    "web",
    [
      fleet.configMap("settings", { colour: "red" }),
      { ...ignored, metadata: { ...ignored.metadata, annotations: { "projectsveltos.io/driftDetectionIgnore": "" } } },
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { namespace: fleet.target, name: "login" },
        stringData: { pin: "1" },
      },
      deployment(
        fleet.target,
        { resources, ports: [{ containerPort: 80 }] },
        { hostNetwork: false, nodeSelector: { a: "b" } },
      ),
    ],
    { ...detecting, driftExclusions: [{ paths: ["/spec/replicas"], target: { kind: "Deployment" } }] },
  );
  await fleet.ready("web");
  await fleet.settled();

  fleet.forget();
  await oslo.setStatus("Deployment", "web", { replicas: 1 });
  await digested(fleet, oslo, await oslo.get("Deployment", "web"));
  expect(oslo.proxy.requests({ resource: "deployments", verb: "get" })).toEqual([]);
  await oslo.patch("ConfigMap", "ignored", { data: { colour: "blue" } });
  await oslo.patch("ConfigMap", "settings", { data: { extra: "kept" } });
  await digested(fleet, oslo, await oslo.patch("Deployment", "web", { spec: { replicas: 5, minReadySeconds: 3 } }));
  expect(fleet.writes()).toEqual([]);

  await oslo.patch("ConfigMap", "settings", { data: { colour: "blue" }, metadata: { labels: null } });
  await colourIn(oslo, "settings", "red");
  await oslo.patch("Secret", "login", { stringData: { pin: "2" } });
  await eventually(async () => expect((await oslo.get("Secret", "login")).data).toEqual({ pin: btoa("1") }));
  await oslo.patch("Deployment", "web", { spec: { template: { spec: { nodeSelector: { c: "d" } } } } });
  await eventually(async () =>
    expect((await oslo.get("Deployment", "web")).spec.template.spec.nodeSelector).toEqual({ a: "b" }),
  );
  expect((await oslo.get("Deployment", "web")).spec).toMatchObject({ replicas: 5, minReadySeconds: 3 });
  expect((await oslo.get("ConfigMap", "settings")).data.extra).toBe("kept");
  await oslo.delete("ConfigMap", "settings");
  await colourIn(oslo, "settings", "red");
  await fleet.settled();
  expect(oslo.proxy.writes({ dryRun: false })).toHaveLength(4);
  expect(await eventsOf(fleet, "DriftRepaired")).toContain(
    `ConfigMap ${fleet.target}/settings was deleted, and is put back`,
  );

  await fleet.stop();
  fleet.forget();
  await fleet.start();
  await fleet.settled();
  expect(oslo.proxy.requests({ resource: "deployments", verb: "get" })).not.toEqual([]);
  expect(fleet.writes()).toEqual([]);
  await colourIn(oslo, "ignored", "blue");
});

test("drift from while the controller was down, a watch was broken or the cluster was paused is repaired afterwards", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const names = ["down", "gap", "paused", "taken"];
  await fleet.deploy(
    "web",
    names.map((name) => fleet.configMap(name, { colour: "red" })),
    detecting,
  );
  await fleet.ready("web");
  const edit = (name, metadata = {}) => oslo.patch("ConfigMap", name, { metadata, data: { colour: "blue" } });

  await fleet.stop();
  await edit("down");
  await edit("taken", { annotations: { "projectsveltos.io/owner-name": "another" } });
  // As for a tenant, who may watch its own namespace only.
  oslo.proxy.fail({ resource: "configmaps", namespace: "" }, 403);
  await fleet.start();
  await colourIn(oslo, "down", "red");
  await oslo.proxy.watching({ resource: "configmaps", namespace: fleet.target });
  await fleet.settled();

  oslo.proxy.dropEvents({ resource: "configmaps" });
  await edit("gap");
  oslo.proxy.expireWatches();
  await colourIn(oslo, "gap", "red");

  await oslo.edit({ spec: { paused: true } });
  await eventually(() => expect(oslo.proxy.watches()).toEqual([]));
  await edit("paused");
  await fleet.settled();
  await colourIn(oslo, "paused", "blue");
  await oslo.edit({ spec: { paused: false } });
  await colourIn(oslo, "paused", "red");
  await fleet.settled();
  await colourIn(oslo, "taken", "blue");
});

test("a cluster that a rollout holds back is repaired to its old revision", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const clusters = [fleet.cluster("oslo"), fleet.cluster("lima")];
  const rule = "resource.data.colour == 'red'";
  const check = {
    name: "red",
    featureID: "Resources",
    group: "",
    version: "v1",
    kind: "ConfigMap",
    namespace: fleet.target,
  };
  const spec = { ...detecting, maxUpdate: 1, validateHealths: [{ ...check, evaluateCEL: [{ name: "red", rule }] }] };
  await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }), spec);
  await fleet.ready("web");
  await fleet.putSource("web", fleet.configMap("settings", { colour: "green" }));
  const colours = () =>
    Promise.all(clusters.map(async (each) => (await each.find("ConfigMap", "settings"))?.data.colour));
  await eventually(async () => expect(await colours()).toContain("green"));
  await fleet.settled();
  const before = await colours();
  expect(before).toContain("red");

  await Promise.all(clusters.map((cluster) => cluster.delete("ConfigMap", "settings")));

  await eventually(async () => expect(await colours()).toEqual(before));
});

test("contested drift is reported with the other field manager's name, and the report is cleared when it ends", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: { timings: { retryMaxMs: 2000 } } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }), detecting);
  await fleet.ready("web");
  const contested = async () => (await fleet.summary("web", "oslo")).status.contested;

  await eventually(async () => {
    await oslo.apply(fleet.configMap("settings", { colour: "blue" }), "painter");
    expect(await contested()).toMatch(/ConfigMap .*settings keeps being changed by field manager painter/);
  });

  await colourIn(oslo, "settings", "red");
  await eventually(async () => expect(await contested()).toBeUndefined());
  expect((await eventsOf(fleet, "DriftContested")).join()).toContain("painter");
});

test("a profile that comes back under the same name does not inherit the report of contested drift", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: { timings: { retryMaxMs: 600_000 } } });
  const deploy = async () =>
    fleet.ready(await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }), detecting));
  const contested = async () => (await fleet.summary("web", "oslo")).status.contested;
  await deploy();
  await eventually(async () => {
    await fleet.cluster("oslo").apply(fleet.configMap("settings", { colour: "blue" }), "painter");
    expect(await contested()).toBeDefined();
  });

  await fleet.deleteProfile("web");
  await fleet.settled();
  await deploy();
  await fleet.settled();

  expect(await contested()).toBeUndefined();
});

test("a release's objects are repaired without a new version, and an upgrade or uninstall by hand is undone", async () => {
  const { fleet, oslo, entry, helm, history } = await startStage();
  await fleet.applyProfile("web", { ...detecting, helmCharts: [entry()] });
  await fleet.ready("web");
  const { labels, annotations } = (await oslo.get("ConfigMap", "web")).metadata;

  await oslo.patch("ConfigMap", "web", { data: { colour: "blue" } });
  await colourIn(oslo, "web", "grey");
  await oslo.delete("ConfigMap", "web");
  await colourIn(oslo, "web", "grey");
  const { metadata } = await oslo.get("ConfigMap", "web");
  expect(metadata).toMatchObject({ labels, annotations, managedFields: [{ manager: "helm" }] });
  expect(await history()).toEqual(["1 deployed"]);

  await helm("upgrade", "web", "web.tgz", "--set=colour=pink");
  await colourIn(oslo, "web", "grey");
  await fleet.settled();
  expect(await history()).toEqual(["2 superseded", "3 deployed"]);

  await helm("uninstall", "web");
  await colourIn(oslo, "web", "grey");
  await fleet.settled();
  await fleet.ready("web");
  expect(await history()).toEqual(["1 deployed"]);
});
