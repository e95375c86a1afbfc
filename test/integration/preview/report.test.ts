import { expect, test } from "vitest";
import { desiredStateOf } from "../../../src/api/desired-state.ts";
import { clusterReports } from "../../../src/api/resources/cluster-report.ts";
import { tarball } from "../../support/content-server.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { chart, startStage } from "../helm/stage.ts";

const reportOf = (fleet, cluster = "oslo") => fleet.admin.get(clusterReports, `web--sveltos--${cluster}`);
const entriesOf = ({ status }) =>
  [status.resourceReports, status.kustomizeResourceReports, status.helmResourceReports].flatMap((list) => list ?? []);
const actionsOf = (report) =>
  Object.fromEntries(entriesOf(report).map(({ resource, action }) => [resource.name, action]));
const messageOf = (report, name) => entriesOf(report).find(({ resource }) => resource.name === name).message;
const realWrites = (cluster) =>
  cluster.proxy
    .writes()
    .filter(({ dryRun }) => !dryRun)
    .map(String);

async function contents(cluster) {
  const objects = [...(await cluster.list("ConfigMap")), ...(await cluster.list("Secret"))];
  const deployed = objects.filter(({ metadata }) => metadata.labels?.owner !== "helm");
  return Object.fromEntries(deployed.map(({ metadata, data }) => [metadata.name, JSON.stringify(data)]));
}

function widgetDefinition() {
  const group = `${uniqueName("preview")}.example.com`;
  const schema = { openAPIV3Schema: { type: "object" } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
}

function actionBetween(before, after) {
  if (before === after) return "No Action";
  if (!before) return "Create";
  return after ? "Update" : "Delete";
}

test("a report lists exactly the changes that Continuous then makes, writes nothing and shows no secret", async () => {
  const { fleet, oslo, server, entry } = await startStage();
  const map = (name, value = "1") => fleet.configMap(name, { value });
  const secret = (name, password) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace: fleet.target },
    stringData: { user: "hush-user", password },
  });
  const templates = (...objects) =>
    Object.fromEntries(objects.map((each) => [`templates/${each.metadata.name}.yaml`, JSON.stringify(each)]));
  const putOverlay = (...objects) => {
    const files = Object.fromEntries(objects.map((each) => [`${each.metadata.name}.yaml`, JSON.stringify(each)]));
    const archive = tarball({ ...files, "kustomization.yaml": JSON.stringify({ resources: Object.keys(files) }) });
    const binaryData = { "kustomize.tar.gz": archive.toString("base64") };
    return fleet.admin.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "overlay" }, binaryData });
  };
  server.addChart(chart("3.0.0", templates(map("h-same"), map("h-old"), secret("h-login", "hush-1"))));
  server.addChart(chart("4.0.0", templates(map("h-same"), map("h-new"), secret("h-login", "hush-2"))));
  await putOverlay(map("k-same"), map("k-edit"), map("k-old"));
  await fleet.deploy("web", [map("same"), map("edit"), map("old"), secret("login", "hush-3")], {
    kustomizationRefs: [{ kind: "ConfigMap", name: "overlay" }],
    helmCharts: [entry({ chartVersion: "3.0.0" }), entry({ releaseName: "leaving" })],
  });
  await fleet.ready("web");
  const before = await contents(oslo);

  await fleet.editProfile("web", { spec: { syncMode: "DryRun" } });
  await fleet.reason("web", "Previewed");
  expect(new Set(Object.values(actionsOf(await reportOf(fleet))))).toEqual(new Set(["No Action"]));
  fleet.forget();
  await fleet.putSource("web", [map("same"), map("edit", "2"), map("new"), secret("login", "hush-4")]);
  await putOverlay(map("k-same"), map("k-edit", "2"), map("k-new"));
  await fleet.editProfile("web", {
    spec: {
      helmCharts: [entry({ chartVersion: "4.0.0" }), entry({ releaseName: "coming" })],
      patches: [{ target: { name: "h-new" }, patch: "[{op: add, path: /data/patched, value: sure}]" }],
    },
  });
  await fleet.reason("web", "Previewed");
  await fleet.settled();

  const report = await reportOf(fleet);
  expect(realWrites(oslo)).toEqual([]);
  expect(report.status.releaseReports.map(({ chartName, action }) => `${action} ${chartName}`).sort()).toEqual([
    "Delete leaving",
    "Install coming",
    "Upgrade web",
  ]);
  expect(messageOf(report, "edit")).toContain('-  value: "1"\n+  value: "2"');
  expect(messageOf(report, "h-new")).toContain("+  patched: sure");
  for (const name of ["login", "h-login"]) expect(messageOf(report, name)).toMatch(/\+ {2}password: .*\n {3}user: /);
  const shown = JSON.stringify([report, (await fleet.summary("web", "oslo")).status, await fleet.profile("web")]);
  expect(shown + fleet.logs.text(1000)).not.toMatch(/hush|aHVza/);

  await fleet.editProfile("web", { spec: { syncMode: "Continuous" } });
  await fleet.reason("web", "Provisioned");
  const after = await contents(oslo);
  const names = Object.keys({ ...before, ...after });
  expect(actionsOf(report)).toEqual(Object.fromEntries(names.map((n) => [n, actionBetween(before[n], after[n])])));
  await fleet.admin.gone(clusterReports, report.metadata.name);
  await eventually(async () => expect((await fleet.summary("web", "oslo")).status.preview).toBeUndefined());
});

test("a preview takes no slot, foresees namespaces and CRDs, and leaving DryRun obeys maxUpdate", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const definition = widgetDefinition();
  const { group } = definition.spec;
  const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "widget", namespace: fleet.target } };
  const stranger = { ...widget, kind: "Gadget", metadata: { name: "gadget" } };
  const content = [definition, widget, fleet.configMap("settings"), stranger];
  await fleet.deploy("web", content, { syncMode: "DryRun", maxUpdate: 1 });

  const { status } = await fleet.until("web", "Previewed", (p) => p.status?.conditions?.[0].reason === "Previewed");
  expect(status.updatingClusters?.clusters ?? []).toEqual([]);
  for (const name of ["oslo", "lima"]) {
    const expected = { [`widgets.${group}`]: "Create", widget: "Create", settings: "Create", gadget: "Error" };
    expect(actionsOf(await reportOf(fleet, name))).toEqual(expected);
    expect(realWrites(fleet.cluster(name))).toEqual([]);
  }

  // The first cluster fails on the unknown kind, and so keeps the only slot.
  await fleet.editProfile("web", { spec: { syncMode: "Continuous" } });
  await fleet.reason("web", "UnknownKind");
  await fleet.settled();
  const summaries = await fleet.summaries("web");
  expect(summaries.filter((summary) => desiredStateOf(summary).assignment)).toHaveLength(1);
  expect(await fleet.admin.names(clusterReports)).toEqual([]);
});

test("a report follows the cluster, rests when nothing changes, and shows what a withdrawal would delete", async () => {
  const controller = { timings: { previewIntervalMs: 100 } };
  const fleet = await startFleet({ clusters: { oslo: { env: "prod" } }, controller });
  const oslo = fleet.cluster("oslo");
  const annotated = (name, annotations, rest = {}) => ({
    ...fleet.configMap(name, { value: "1" }),
    metadata: { name, namespace: fleet.target, annotations },
    ...rest,
  });
  const frozen = (value) =>
    annotated("frozen", { "projectsveltos.io/forceRecreate": "" }, { immutable: true, data: { value } });
  const others = [annotated("plain", {}), annotated("kept", { "fleetwright.io/prune": "disabled" })];
  const shows = (expected) => eventually(async () => expect(actionsOf(await reportOf(fleet))).toEqual(expected));
  await fleet.deploy("rival", fleet.configMap("theirs"));
  await fleet.deploy("web", [...others, frozen("1")], { continueOnConflict: true }, { select: { env: "prod" } });
  await Promise.all([fleet.ready("web"), fleet.ready("rival")]);
  await fleet.editProfile("web", { spec: { syncMode: "DryRun" } });
  await fleet.reason("web", "Previewed");
  fleet.forget();

  await fleet.putSource("web", [...others, frozen("2"), fleet.configMap("theirs")]);
  await oslo.patch("ConfigMap", "plain", { data: { value: "by hand" } });
  await shows({ plain: "Update", kept: "No Action", frozen: "Update", theirs: "Conflict" });
  const report = await reportOf(fleet);
  expect(messageOf(report, "frozen")).toContain("deleted and created again");
  expect(messageOf(report, "theirs")).toContain("ClusterProfile rival");
  const trials = () => oslo.proxy.requests(({ dryRun }) => dryRun).length;
  const seen = trials();
  await eventually(() => expect(trials()).toBeGreaterThan(seen + 12));
  expect((await reportOf(fleet)).metadata.resourceVersion).toBe(report.metadata.resourceVersion);

  await oslo.relabel({ env: null });
  await shows({ plain: "Delete", kept: "No Action", frozen: "Delete" });
  expect(realWrites(oslo)).toEqual([]);
});

test("a first install is previewed with its own CRD and namespace, and new values as such", async () => {
  const { fleet, oslo, server, entry } = await startStage();
  const definition = widgetDefinition();
  const widget = { apiVersion: `${definition.spec.group}/v1`, kind: "Widget", metadata: { name: "widget" } };
  const files = { "crds/widgets.yaml": JSON.stringify(definition), "templates/widget.yaml": JSON.stringify(widget) };
  server.addChart(chart("3.0.0", files));
  const spec = (syncMode, values) => ({ syncMode, helmCharts: [entry({ chartVersion: "3.0.0", values })] });

  await fleet.applyProfile("web", spec("DryRun", "colour: red"));
  await fleet.reason("web", "Previewed");
  const first = await reportOf(fleet);
  expect(first.status.releaseReports).toMatchObject([{ action: "Install" }]);
  expect(actionsOf(first)).toEqual({ [definition.metadata.name]: "Create", widget: "Create", web: "Create" });
  expect(realWrites(oslo)).toEqual([]);

  await fleet.applyProfile("web", spec("Continuous", "colour: red"));
  await fleet.reason("web", "Provisioned");
  await fleet.applyProfile("web", spec("DryRun", "colour: blue"));
  await fleet.reason("web", "Previewed");
  const second = await reportOf(fleet);
  expect(second.status.releaseReports).toMatchObject([{ action: "Update Values" }]);
  expect(actionsOf(second)).toEqual({ widget: "No Action", web: "Update" });
  expect(messageOf(second, "web")).toContain("-  colour: red\n+  colour: blue");
});
