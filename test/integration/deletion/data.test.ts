import { expect, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { configMap, customKind, namespace, volumeClaim } from "../../support/manifests.ts";
import { privateServer } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "../deploy/oslo.ts";

const ENABLED = { "fleetwright.io/prune": "enabled" };

const deleted = (cluster) =>
  cluster.proxy
    .writes({ verb: "delete" })
    .map(({ name }) => name)
    .filter((name) => !name.startsWith("sh.helm.release"))
    .sort();

/** Gives the profile these objects, as manifests or in a chart. */
async function deployer(fleet, route: string) {
  const { release } = await serveAnyChart(fleet);
  return (objects, options?) =>
    route === "manifests"
      ? fleet.deploy("web", objects, {}, options)
      : fleet.applyProfile("web", { helmCharts: [release("web", objects)] }, options);
}

const ways = ["manifests", "a chart"].flatMap((route) => [
  [route, "an edit drops them"],
  [route, "the profile is deleted"],
]);

test.each(ways)("data in %s stays when %s, and what is empty goes, as a dry run says", async (route, way) => {
  const { fleet, oslo } = await startOslo();
  const deploy = await deployer(fleet, route);
  const [used, unused] = ["used", "unused"].map((name) => `${uniqueName(name)}.example.com`);
  const [older, occupied, empty] = ["older", "occupied", "empty"].map((name) => uniqueName(name));
  const stays = fleet.configMap("stays");
  await oslo.createNamespace();
  const helmKeys = { "meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": fleet.target };
  await oslo.apply({
    ...namespace(older),
    metadata: { name: older, annotations: helmKeys, labels: { "app.kubernetes.io/managed-by": "Helm" } },
  });
  await deploy([
    stays,
    ...[older, occupied, empty].map((name) => namespace(name)),
    configMap("inside", {}, empty),
    customKind(used, "Widget"),
    customKind(unused, "Widget"),
    volumeClaim("data", fleet.target),
    volumeClaim("scratch", fleet.target, ENABLED),
  ]);
  await fleet.ready("web");
  await oslo.apply(configMap("foreign", {}, occupied));
  await expect
    .poll(() => oslo.apply({ apiVersion: `${used}/v1`, kind: "Widget", metadata: { name: "mine" } }))
    .toBeDefined();
  // No controller runs here to take the finalizer off a claim that is unused.
  await oslo.patch("PersistentVolumeClaim", "scratch", { metadata: { finalizers: null } });
  const doomed = [
    empty,
    "inside",
    "scratch",
    `widgets.${unused}`,
    ...(way.includes("deleted") ? ["stays"] : []),
  ].sort();

  await fleet.editProfile("web", { spec: { syncMode: "DryRun" } });
  await fleet.reason("web", "Previewed");
  if (way.includes("deleted"))
    await fleet.editProfile("web", { spec: { clusterSelector: { matchLabels: { none: "such" } } } });
  else await deploy([stays]);
  const reported = async (action) => {
    const { resourceReports = [], helmResourceReports = [] } =
      (await fleet.admin.list("ClusterReport"))[0]?.status ?? {};
    const named = [...resourceReports, ...helmResourceReports].filter((each) => action(each));
    return named.map(({ resource }): string => resource.name).sort();
  };
  const kept = ["data", occupied, older, `widgets.${used}`].sort();
  await expect.poll(() => reported(({ action }) => action === "Delete")).toEqual(doomed);
  expect(await reported(({ message }) => message?.startsWith("kept"))).toEqual(kept);

  await fleet.editProfile("web", { spec: { syncMode: "Continuous" } });
  await (way.includes("deleted") ? fleet.deleteProfile("web") : fleet.ready("web"));
  await fleet.settled();

  expect(deleted(oslo)).toEqual(doomed);
  const { annotations } = (await oslo.get("PersistentVolumeClaim", "data")).metadata;
  expect(Object.keys(annotations).filter((key) => /\/owner-|release-name/.test(key))).toEqual([]);
  const named = (texts, verb) =>
    texts.flatMap((text) => new RegExp(`^${verb} \\w+ (?:\\S+/)?(\\S+):`).exec(text)?.[1] ?? []).sort();
  const logged = fleet.logs.at("info").map(({ msg }) => msg);
  expect(named(logged, "deleted")).toEqual(doomed);
  expect(named(logged, "kept")).toEqual(kept);
  await expect
    .poll(async () =>
      named(
        (await fleet.events()).map(({ message }) => message),
        "kept",
      ),
    )
    .toEqual(kept);
});

test("what Kubernetes puts in a Namespace does not keep it, and neither do the dependents of what goes", async () => {
  const server = await privateServer();
  await server.startControllerManager([
    "serviceaccount-controller",
    "root-ca-certificate-publisher-controller",
    "deployment-controller",
    "endpoints-controller",
    "endpointslice-controller",
    "namespace-controller",
  ]);
  const fleet = await startFleet();
  const oslo = await fleet.addCluster("oslo", {}, { server });
  const [labels, metadata] = [{ app: "web" }, { name: "web", namespace: fleet.target }];
  const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: "web" }] } };
  await fleet.deploy("web", [
    namespace(fleet.target),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 0, selector: { matchLabels: labels }, template },
    },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports: [{ port: 80 }] } },
  ]);
  for (const kind of ["ReplicaSet", "Endpoints", "ServiceAccount", "ConfigMap"])
    await expect.poll(() => oslo.names(kind)).toHaveLength(1);

  await fleet.deleteProfile("web");

  await oslo.gone("Namespace", fleet.target);
});

test("a Namespace that cannot be looked into stays, and does not hold up the withdrawal", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.ready(await fleet.deploy("web", namespace(fleet.target)));
  oslo.proxy.fail({ verb: "list", resource: "secrets" }, 403);

  await fleet.deleteProfile("web");

  expect(deleted(oslo)).toEqual([]);
  expect(fleet.logs.text()).toContain("it may hold secrets (HTTP 403), which could not be listed");
});

test("the annotation on a profile asks for its data to go, but not for what another profile has there", async () => {
  const { fleet, oslo } = await startOslo();
  const [older, shared] = ["older", "shared"].map((name) => uniqueName(name));
  await oslo.apply(configMap("foreign", {}, older));
  const objects = [namespace(older), namespace(shared), namespace("kube-system"), volumeClaim("data", fleet.target)];
  await fleet.ready(await fleet.deploy("web", objects, {}, { annotations: ENABLED }));
  await fleet.ready(await fleet.deploy("other", configMap("theirs", {}, shared)));
  await oslo.patch("PersistentVolumeClaim", "data", { metadata: { finalizers: null } });

  await fleet.deleteProfile("web");

  expect(deleted(oslo)).toEqual(["data", older]);
});

test("force replaces a claim only if that is asked for", async () => {
  const { fleet, oslo } = await startOslo();
  const deploy = async (storageClassName, annotations?) => {
    const claim = volumeClaim("data", fleet.target, annotations);
    const source = await fleet.putSource("web", { ...claim, spec: { ...claim.spec, storageClassName } });
    await fleet.applyProfile("web", { policyRefs: [{ ...source, force: true }] });
  };
  await deploy("slow");
  await fleet.ready("web");
  await oslo.patch("PersistentVolumeClaim", "data", { metadata: { finalizers: null } });

  await deploy("fast");
  expect((await fleet.reason("web", "ApplyFailed")).message).toMatch(
    /would delete data.*fleetwright.io\/prune=enabled/,
  );
  expect(deleted(oslo)).toEqual([]);

  await deploy("fast", ENABLED);
  await fleet.ready("web");
  expect((await oslo.get("PersistentVolumeClaim", "data")).spec.storageClassName).toBe("fast");
});

test("an atomic install that fails takes away what it created, but no claim and nothing that it took over", async () => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  await fleet.ready(await fleet.deploy("web", fleet.configMap("moved")));
  const objects = [fleet.configMap("moved"), fleet.configMap("new"), volumeClaim("data"), fleet.configMap("Not_Valid")];

  await fleet.applyProfile("web", {
    maxConsecutiveFailures: 1,
    helmCharts: [release("web", objects, { options: { atomic: true } })],
  });
  await fleet.reason("web", "RetriesExhausted");

  expect(deleted(oslo)).toEqual(["new"]);
  await fleet.applyProfile("web", { helmCharts: [release("web", objects.slice(0, -1))] });
  await fleet.ready("web");
  expect(deleted(oslo)).toEqual(["new"]);
});

test.each([
  ["Helm", "chart"],
  ["Resources", "reference"],
])("a preDeleteCheck for %s holds up the removal of the last %s", async (featureID) => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  const evaluateCEL = [{ name: "unused", rule: "resource.metadata.name != 'user'" }];
  const preDeleteChecks = [
    { name: "unused", featureID, version: "v1", kind: "ConfigMap", namespace: fleet.target, evaluateCEL },
  ];
  const content = {
    helmCharts: [release("web", [fleet.configMap("helm")])],
    policyRefs: [await fleet.putSource("web", fleet.configMap("resources"))],
  };
  await fleet.ready(await fleet.applyProfile("web", { ...content, preDeleteChecks }));
  await oslo.apply(fleet.configMap("user"));

  await fleet.editProfile("web", { spec: featureID === "Helm" ? { helmCharts: [] } : { policyRefs: [] } });

  expect((await fleet.reason("web", "CheckFailed")).message).toContain('preDeleteChecks "unused"');
  expect(deleted(oslo)).toEqual([]);
  await oslo.delete("ConfigMap", "user");
  await fleet.ready("web");
  expect(deleted(oslo)).toEqual([featureID.toLowerCase()]);
});
