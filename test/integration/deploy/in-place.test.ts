import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { kubectl } from "../../support/kubectl.ts";
import { customKind } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { deployment, detecting, digested } from "../drift/stage.ts";
import { startOslo } from "./oslo.ts";

const noWait = { annotations: { "fleetwright.io/wait": "false" } };
const WEBHOOKS = "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration";

/** `deploy` puts the objects into the profile `web`, as manifests or in a chart, and waits until they are applied. */
async function startWith(route, spec = {}) {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  const put = (objects, more = {}) =>
    route === "manifests"
      ? fleet.deploy("web", objects, { ...spec, ...more }, noWait)
      : fleet.applyProfile("web", { ...spec, ...more, helmCharts: [release("web", objects)] }, noWait);
  const deploy = async (objects) => {
    await put(objects);
    await fleet.settled();
    await fleet.ready("web");
  };
  const run = (args, object?) => kubectl(oslo.server, ["-n", fleet.target, ...args], JSON.stringify(object));
  await oslo.createNamespace();
  return { fleet, oslo, put, deploy, run };
}

const routes = ["manifests", "a chart"];
const containerIn = async (oslo) => (await oslo.get("Deployment", "web")).spec.template.spec.containers[0];

test("a field that kubectl or a former Helm client wrote can be dropped, and one added by hand stays", async () => {
  const { fleet, oslo, deploy, run } = await startWith("manifests");
  const data = { keep: "1", drop: "1" };
  const names = ["applied", "created", "helm", "server-side"];
  await run(["apply", "-f", "-"], fleet.configMap("applied", { ...data, old: "1" }));
  await run(["apply", "--server-side", "-f", "-"], fleet.configMap("server-side", { ...data, old: "1" }));
  await run(["create", "-f", "-"], fleet.configMap("created", data));
  const annotations = { "meta.helm.sh/release-name": "gone", "meta.helm.sh/release-namespace": fleet.target };
  const released = { ...fleet.configMap("helm", data), metadata: { name: "helm", annotations } };
  await run(["create", "--field-manager=terraform-provider-helm", "-f", "-"], released);
  await run(["patch", "configmap", ...names, "-p", '{"data":{"hand":"1"}}']);

  await deploy(names.map((name) => fleet.configMap(name, data)));
  await deploy(names.map((name) => fleet.configMap(name, { keep: "1" })));

  const maps = await oslo.list("ConfigMap");
  expect(maps.map((each) => each.data)).toEqual(names.map(() => ({ keep: "1", hand: "1" })));
  expect(JSON.stringify(maps)).not.toContain("last-applied-configuration");
});

test("a manifest that only amends what kubectl applied leaves the rest of it", async () => {
  const { fleet, oslo, deploy, run } = await startWith("manifests");
  const whole = deployment(fleet.target);
  await run(["apply", "-f", "-"], whole);

  await deploy([{ ...whole, spec: { replicas: 3 } }]);

  expect((await oslo.get("Deployment", "web")).spec).toMatchObject({ ...whole.spec, replicas: 3 });
});

test("a chart drops a field from a release that another Helm client wrote", async () => {
  const { fleet, oslo, deploy } = await startWith("a chart");
  await deploy([deployment(fleet.target, { env: [{ name: "DEBUG", value: "1" }] })]);
  const [entry] = (await oslo.get("Deployment", "web")).metadata.managedFields;
  const managedFields = [{ ...entry, manager: "terraform-provider-helm", operation: "Update" }];
  await oslo.patch("Deployment", "web", { metadata: { managedFields } });

  await deploy([deployment(fleet.target)]);

  expect((await containerIn(oslo)).env).toBeUndefined();
});

test.each(routes)("a port or probe replaced by hand is put back, and other edits stay, for %s", async (route) => {
  const { fleet, oslo, deploy } = await startWith(route, detecting);
  const ports = [
    { name: "http", port: 80 },
    { name: "https", port: 443 },
  ];
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { namespace: fleet.target, name: "web" },
    spec: { ports },
  };
  await deploy([service, deployment(fleet.target, { livenessProbe: { httpGet: { port: 80 } } })]);

  const edited = [
    { name: "extra", port: 9 },
    { name: "http", port: 8080 },
    { name: "https", port: 8443 },
  ];
  await oslo.patch("Service", "web", { spec: { ports: edited } });
  const livenessProbe = { tcpSocket: { port: 80 }, timeoutSeconds: 7 };
  await oslo.patch("Deployment", "web", {
    spec: { template: { spec: { containers: [{ name: "web", image: "web:1", livenessProbe }] } } },
  });

  const portsNow = async () => (await oslo.get("Service", "web")).spec.ports.map(({ port }) => port);
  await expect.poll(async () => new Set(await portsNow())).toEqual(new Set([9, 80, 443]));
  await expect
    .poll(async () => (await containerIn(oslo)).livenessProbe)
    .toMatchObject({ httpGet: { port: 80 }, timeoutSeconds: 7 });
  expect(oslo.proxy.requests({ verb: "delete" })).toEqual([]);
});

test("a manifest that is wrong in itself takes nothing from the object", async () => {
  const { fleet, oslo, put, deploy } = await startWith("manifests");
  const web = deployment(fleet.target);
  await deploy([web]);
  const before = await oslo.get("Deployment", "web");

  await put([{ ...web, spec: { ...web.spec, replicas: -1, strategy: { type: "Recreate" } } }]);

  expect((await fleet.reason("web", "ApplyFailed")).message).toContain("spec.replicas");
  expect(await oslo.get("Deployment", "web")).toEqual(before);
});

test("a dry run shows the fields that a takeover and a new strategy would remove, and writes nothing", async () => {
  const { fleet, oslo, put, run } = await startWith("manifests");
  const web = deployment(fleet.target);
  await run(["apply", "-f", "-"], deployment(fleet.target, { args: ["--debug"] }));
  await run(["apply", "-f", "-"], fleet.configMap("settings", { keep: "1", old: "1" }));
  const recreated = { ...web, spec: { ...web.spec, strategy: { type: "Recreate" } } };

  await put([recreated, fleet.configMap("settings", { keep: "1" })], { syncMode: "DryRun" });
  await fleet.reason("web", "Previewed");

  const report = JSON.stringify((await fleet.admin.list("ClusterReport"))[0].status);
  for (const line of [/\\n\+ +type: Recreate/, /\\n- +rollingUpdate:/, /\\n- +- --debug/, /\\n- +old:/])
    expect(report).toMatch(line);
  expect(oslo.proxy.writes({ dryRun: false })).toEqual([]);
});

function widgets(group, versions) {
  const definition = customKind(group, "Widget", versions);
  const text = { type: "string" };
  for (const version of definition.spec.versions) {
    const properties = { a: text, b: text, ...(version.name === "v1" && { mode: { ...text, default: "deny" } }) };
    version.schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } };
  }
  return definition;
}

test("objects follow their CRD to a new version, and outlive the version that they were stored in", async () => {
  const { fleet, oslo, deploy } = await startWith("manifests");
  const group = `${uniqueName("versions")}.example.com`;
  const widget = (name, version, spec) => ({
    apiVersion: `${group}/${version}`,
    kind: "Widget",
    metadata: { namespace: fleet.target, name },
    spec,
  });
  const specs = async () => (await oslo.list(`${group}/v1/Widget`)).map(({ spec }) => spec);
  const both = { a: "1", b: "1" };
  await deploy([widgets(group, ["v1beta1"]), widget("early", "v1beta1", both), widget("late", "v1beta1", both)]);
  await oslo.apply(widget("theirs", "v1beta1", both));

  await deploy([widgets(group, ["v1beta1", "v1"]), widget("early", "v1", { a: "2" }), widget("late", "v1beta1", both)]);
  expect(await specs()).toMatchObject([{ a: "2" }, both, both]);
  await deploy([widgets(group, ["v1"]), widget("early", "v1", { a: "2" }), widget("late", "v1", { a: "3" })]);

  expect((await oslo.get("CustomResourceDefinition", `widgets.${group}`)).status.storedVersions).toEqual(["v1"]);
  await expect.poll(specs).toEqual([{ a: "2" }, { a: "3" }, both].map((spec) => ({ ...spec, mode: "deny" })));
  expect(oslo.proxy.requests({ verb: "delete" })).toEqual([]);
});

test("a CRD keeps a version whose objects have a field that the remaining one would prune", async () => {
  const { fleet, oslo, put, deploy } = await startWith("manifests");
  const group = `${uniqueName("losses")}.example.com`;
  const kind = `${group}/v1/Widget`;
  const metadata = { namespace: fleet.target, name: "theirs" };
  await deploy([widgets(group, ["v1"])]);
  await oslo.apply({ apiVersion: `${group}/v1`, kind: "Widget", metadata, spec: { a: "1", mode: "allow" } });

  await put([widgets(group, ["v1beta1"])]);
  await expect
    .poll(async () => JSON.stringify((await fleet.admin.get("ClusterProfile", "web")).status))
    .toContain(`v1beta1 has no field spec.mode, which ${fleet.target}/theirs sets`);
  expect(await oslo.list(kind)).toMatchObject([{ spec: { a: "1", mode: "allow" } }]);

  await oslo.apply({ apiVersion: `${group}/v1`, kind: "Widget", metadata, spec: { a: "1" } });
  await fleet.ready("web");
  expect((await oslo.list(`${group}/v1beta1/Widget`)).map(({ spec }) => spec)).toEqual([{ a: "1" }]);
});

function webhook(name, namespace, caBundle?) {
  const hook = {
    name: "guard.example.com",
    clientConfig: { service: { namespace, name: "absent" }, caBundle },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    rules: [{ apiGroups: ["apps"], apiVersions: ["v1"], resources: ["deployments"], operations: ["CREATE", "UPDATE"] }],
  };
  return {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name },
    webhooks: [hook],
  };
}

test.each(routes)(
  "an injected CA bundle, aggregated rules and an expired Job are left alone, for %s",
  async (route) => {
    const { fleet, oslo, deploy } = await startWith(route, detecting);
    const name = uniqueName("ceded");
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { name } }] };
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name } };
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "app", image: "app:1" }] } };
    const job = (name, spec) => ({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { namespace: fleet.target, name },
      spec: { ...spec, template },
    });
    const objects = [
      { ...role, aggregationRule, rules: [] },
      webhook(name, fleet.target, "Cg=="),
      webhook(`${name}-text`, fleet.target, btoa("placeholder")),
      job("expiring", { ttlSecondsAfterFinished: 0 }),
      job("lasting", {}),
    ];
    await deploy(objects);
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    const bundle = btoa("-----BEGIN CERTIFICATE-----");
    const hooks = [name, `${name}-text`];
    const state = async () => [
      (await oslo.get("ClusterRole", name)).rules,
      ...(await Promise.all(
        hooks.map(async (each) => (await oslo.get(WEBHOOKS, each)).webhooks[0].clientConfig.caBundle),
      )),
    ];

    await oslo.apply({ ...role, rules }, "clusterrole-aggregation-controller");
    for (const each of hooks)
      await digested(fleet, oslo, await oslo.patch(WEBHOOKS, each, webhook(each, fleet.target, bundle)));
    await oslo.delete("Job", "expiring");
    await oslo.delete("Job", "lasting");
    await oslo.appears("Job", "lasting");
    await fleet.settled();
    expect(await oslo.names("Job")).toEqual(["lasting"]);
    expect(await state()).toEqual([rules, bundle, bundle]);

    await deploy([...objects, fleet.configMap("unrelated")]);
    expect(await state()).toEqual([rules, bundle, bundle]);
  },
);

test("a webhook is registered after its workload, and one that blocks the rest can still be corrected", async () => {
  const { fleet, oslo, put, deploy } = await startWith("manifests");
  const hook = webhook(uniqueName("guard"), fleet.target);
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: fleet.target, name: "web" } };
  await deploy([hook, deployment(fleet.target), fleet.configMap("settings"), account]);
  const written = oslo.proxy.writes().map(({ resource }) => resource);
  expect(written).toEqual(["serviceaccounts", "configmaps", "deployments", "validatingwebhookconfigurations"]);
  await eventually(() =>
    expect(oslo.patch("Deployment", "web", { spec: { paused: false } })).rejects.toThrow("calling webhook"),
  );

  await put([
    { ...hook, webhooks: [{ ...hook.webhooks[0], failurePolicy: "Ignore" }] },
    deployment(fleet.target, { image: "web:2" }),
  ]);

  await expect.poll(async () => (await containerIn(oslo)).image).toBe("web:2");
});
