import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { applyPolicy, checkThat } from "../../support/fleet/rollouts.ts";
import { startRegistry } from "../../support/registry.ts";
import { chart, startStage } from "./stage.ts";

test.each(["an HTTP repository", "an OCI registry"])(
  "a chart from %s installs with per-cluster values, upgrades, rolls back and uninstalls, with one download per version",
  async (kind) => {
    const { fleet, server, entry, data, history, helmRequests } = await startStage({ oslo: {}, lima: {} });
    const clusters = [fleet.cluster("oslo"), fleet.cluster("lima")];
    const registry = kind.includes("OCI") ? await startRegistry() : undefined;
    if (registry) await Promise.all(["1.0.0", "2.0.0"].map((version) => registry.pushChart(chart(version))));
    const source = registry && { repositoryURL: registry.url, registryCredentialsConfig: { plainHTTP: true } };
    const deploy = (chartVersion, values = "colour: {{ .Cluster.metadata.name }}", ...others) => {
      const helmCharts = [{ values }, ...others].map((fields) => entry({ ...source, chartVersion, ...fields }));
      return fleet.applyProfile("web", { helmCharts, maxConsecutiveFailures: 1 });
    };
    const everywhere = () => Promise.all(clusters.map((cluster) => data("web", cluster)));
    const at = (version) => clusters.map(({ name }) => ({ version, colour: name }));

    await deploy("1.0.0");
    await fleet.ready("web");
    expect(await everywhere()).toEqual(at("1.0.0"));
    expect(helmRequests()).not.toEqual([]);

    await deploy("2.0.0");
    await fleet.ready("web");
    expect(await everywhere()).toEqual(at("2.0.0"));

    const waves = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }];
    await clusters[0].relabel({ ring: "canary" });
    await applyPolicy(fleet, { waves, onFailure: "Rollback" });
    await fleet.settled();
    await deploy("1.0.0", "colour: new", { releaseName: "broken", values: "colour: [a list]" });
    await fleet.reason("web", "RolledBack");
    expect(await everywhere()).toEqual(at("2.0.0"));
    expect(await history()).toEqual(["3 superseded", "4 deployed"]);
    expect((await fleet.summary("web", "oslo")).status).toMatchObject({
      featureSummaries: [{ featureID: "Helm", status: "Provisioned" }],
      helmReleaseSummaries: [{ releaseName: "web", status: "Managing", chartName: "web", chartVersion: "2.0.0" }],
    });

    await fleet.deleteProfile("web");
    expect(await everywhere()).toEqual([undefined, undefined]);
    expect(await clusters[0].names("Secret")).toEqual([]);
    expect((await registry?.downloads()) ?? server.requests.filter(({ path }) => path.endsWith(".tgz")).length).toBe(2);
  },
);

test("a release and a source converge when each needs the other, and patches and options reach Helm", async () => {
  const { fleet, oslo, server, entry, data } = await startStage();
  const group = `${fleet.target}.example.com`;
  const definition = (kind, plural, description = "first") => {
    const schema = { openAPIV3Schema: { type: "object", description } };
    const versions = [{ name: "v1", served: true, storage: true, schema }];
    const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
    const metadata = { name: `${plural}.${group}` };
    return { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata, spec };
  };
  const instance = (kind) => ({ apiVersion: `${group}/v1`, kind, metadata: { name: "a", namespace: fleet.target } });
  const test = { ...fleet.configMap("tested"), metadata: { name: "tested", annotations: { "helm.sh/hook": "test" } } };
  const files = (description) => ({
    "crds/bolt.yaml": JSON.stringify(definition("Bolt", "bolts", description)),
    "templates/nut.yaml": JSON.stringify(instance("Nut")),
    "templates/test.yaml": JSON.stringify(test),
  });
  server.addChart(chart("3.0.0", files("first")));
  server.addChart(chart("4.0.0", files("second")));
  const patch = (op) => ({ patch: `[{op: ${op}, path: /data/size, value: big}]`, target: { name: "web" } });
  const deploy = (chartVersion, op) => {
    const upgradeOptions = { upgradeCRDs: true, force: true };
    const options = { runTests: true, labels: { team: "a" }, upgradeOptions, uninstallOptions: { keepHistory: true } };
    const spec = { helmCharts: [entry({ chartVersion, options })], patches: [patch(op)] };
    return fleet.deploy("web", [definition("Nut", "nuts"), instance("Bolt")], spec);
  };

  await deploy("3.0.0", "add");
  await fleet.ready("web");
  expect(await data()).toEqual({ version: "3.0.0", colour: "grey", size: "big" });
  expect(await oslo.has("ConfigMap", "tested")).toBe(true);
  expect([await oslo.has(`${group}/v1/Nut`, "a"), await oslo.has(`${group}/v1/Bolt`, "a")]).toEqual([true, true]);

  await deploy("3.0.0", "test");
  await fleet.reason("web", "PatchInvalid");
  expect((await data()).size).toBe("big");

  await deploy("4.0.0", "add");
  await fleet.ready("web");
  const { spec } = await oslo.get("apiextensions.k8s.io/v1/CustomResourceDefinition", `bolts.${group}`);
  expect(spec.versions[0].schema.openAPIV3Schema.description).toBe("second");

  await fleet.deleteProfile("web");
  expect(await data()).toBeUndefined();
  expect((await oslo.list("Secret")).at(-1).metadata.labels).toMatchObject({ status: "uninstalled", team: "a" });
});

test("a release must pass its checks and have ready workloads, and a policy's deadline ends a Helm that waits", async () => {
  const { fleet, oslo, server, entry, history } = await startStage();
  const labels = { app: "web" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: "web" }] } };
  const spec = { selector: { matchLabels: labels }, template };
  const deployment = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec };
  server.addChart(chart("3.0.0", { "templates/web.yaml": JSON.stringify(deployment) }));
  await applyPolicy(fleet, {});
  const validateHealths = [{ ...checkThat(fleet, "has(resource.data.ok)")[0], featureID: "Helm" }];
  await fleet.applyProfile("web", { helmCharts: [entry({ chartVersion: "3.0.0" })], validateHealths });
  const message = async () => (await fleet.summary("web", "oslo"))?.status?.conditions[0].message;

  await fleet.reason("web", "CheckFailed");
  await oslo.patch("ConfigMap", "web", { data: { ok: "yes" } });
  await eventually(async () => expect(await message()).toMatch(/Helm release .*: Deployment .*web is not ready/));
  const counts = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await oslo.setStatus("apps/v1/Deployment", "web", counts);
  await fleet.ready("web");

  await applyPolicy(fleet, { progressDeadline: "3s" });
  await fleet.settled();
  const stuck = entry({ chartVersion: "3.0.0", releaseNamespace: `${fleet.target}-b`, options: { wait: true } });
  await fleet.applyProfile("web", { helmCharts: [stuck] });
  await eventually(async () => expect(await message()).toMatch(/progress deadline/));
  expect(await history()).toEqual(["1 deployed"]);
});
