import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { customKind, volumeClaim } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "../deploy/oslo.ts";
import { detecting } from "../drift/stage.ts";

async function start() {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  const options = { annotations: { "fleetwright.io/wait": "false" } };
  const deploy = async (helmCharts, spec = {}) =>
    fleet.ready(await fleet.applyProfile("web", { helmCharts, ...spec }, options));
  return { fleet, oslo, release, deploy };
}

test("the items of a List in a chart are patched, repaired and pruned like any object", async () => {
  const { fleet, oslo, release, deploy } = await start();
  const list = (...names) => ({ apiVersion: "v1", kind: "List", items: names.map((name) => fleet.configMap(name)) });
  const spec = { ...detecting, extraLabels: { team: "web" } };
  await deploy([release("web", [list("a", "b"), fleet.configMap("c")])], spec);

  await oslo.delete("ConfigMap", "a");
  expect((await oslo.appears("ConfigMap", "a")).metadata.labels.team).toBe("web");

  await deploy([release("web", [list("a")])], spec);
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
});

test("a release whose record names a removed API can be previewed, upgraded and uninstalled", async () => {
  const { fleet, oslo, release, deploy } = await start();
  const group = `${uniqueName("removed")}.example.com`;
  const object = (kind, version, name, spec = {}) => ({
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name },
    spec,
  });
  await oslo.apply(customKind(group, "Widget", ["v1", "v1beta1"]));
  await oslo.apply(customKind(group, "Gadget", ["v1beta1"]));
  const old = (name) => [object("Widget", "v1beta1", name, { dropped: 1 }), object("Gadget", "v1beta1", name)];
  await deploy([release("up", [...old("kept"), ...old("pruned")]), release("out", old("uninstalled"))]);
  const { uid } = (await oslo.get(`${group}/v1/Widget`, "kept")).metadata;
  await oslo.apply(customKind(group, "Widget", ["v1"]));
  await oslo.delete("CustomResourceDefinition", `gadgets.${group}`);
  await eventually(() => expect(oslo.client.getJson(`/apis/${group}/v1beta1`)).rejects.toThrow());
  const next = [release("up", [object("Widget", "v1", "kept", { size: 2 })])];

  fleet.forget();
  await deploy(next, { syncMode: "DryRun" });
  expect(JSON.stringify((await fleet.admin.list("ClusterReport"))[0].status)).toContain("size: 2");
  expect(oslo.proxy.writes({ dryRun: false })).toEqual([]);
  await deploy(next);

  const widgets = await oslo.list(`${group}/v1/Widget`);
  expect(widgets.map(({ metadata, spec }) => [metadata.uid, spec])).toEqual([[uid, { size: 2 }]]);
});

test("the objects of a release whose records are gone are removed, except data and what is not the release's", async () => {
  const { fleet, oslo, release, deploy } = await start();
  const role = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: uniqueName("lost") },
  };
  const loseRecords = async () => {
    for (const name of await oslo.names("Secret")) await oslo.delete("Secret", name);
  };
  const objects = [role, volumeClaim("data"), fleet.configMap("kept")];
  await deploy([release("web", [...objects, fleet.configMap("dropped")])]);
  const { labels, annotations, uid } = (await oslo.get("ConfigMap", "kept")).metadata;
  await oslo.apply({ ...fleet.configMap("copy"), metadata: { name: "copy", labels, annotations } });

  await loseRecords();
  await deploy([release("web", objects)]);
  expect(await oslo.names("ConfigMap")).toEqual(["copy", "kept"]);
  expect((await oslo.get("ConfigMap", "kept")).metadata.uid).toBe(uid);

  await loseRecords();
  await fleet.deleteProfile("web");
  expect(await oslo.has("ClusterRole", role.metadata.name)).toBe(false);
  expect(await oslo.names("ConfigMap")).toEqual(["copy"]);
  expect((await oslo.get("PersistentVolumeClaim", "data")).metadata.deletionTimestamp).toBeUndefined();
});
