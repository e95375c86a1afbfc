import { expect, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";

const controller = { timings: { probe: { healthyIntervalMs: 100 } } };
const COUNT = `function evaluate() return { pass = #resources == 1, message = "found " .. #resources } end`;

function check(fleet, selector = {}, condition = COUNT) {
  const resourceSelectors = [{ group: "", version: "v1", kind: "ConfigMap", namespace: fleet.target, ...selector }];
  return { name: "workers", resourceSelectors, condition };
}

test("nothing is deployed until the readiness checks pass, and they are not asked again", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller, start: false });
  const oslo = fleet.cluster("oslo");
  await oslo.edit({ spec: { readinessChecks: [check(fleet, { name: "worker" })] } });
  await fleet.start();
  await fleet.deploy("web", fleet.configMap("a"));
  await oslo.probed("Down");
  await expect
    .poll(async () => (await fleet.reason("web", "ClusterNotReady")).message)
    .toContain('readinessChecks "workers": found 0');
  expect(await oslo.names("ConfigMap")).toEqual([]);

  await oslo.apply(fleet.configMap("worker"));
  await fleet.ready("web");

  await oslo.delete("ConfigMap", "worker");
  oslo.proxy.forget();
  await expect.poll(() => oslo.proxy.requests(({ path }) => path === "/version").length).toBeGreaterThan(3);
  expect((await oslo.registration()).status).toMatchObject({ ready: true, connectionStatus: "Healthy" });
});

test("a cluster whose liveness check keeps failing is Down, and its profiles are not Ready, until it passes", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");

  await oslo.edit({ spec: { livenessChecks: [check(fleet, { name: "worker" })] } });

  expect((await fleet.reason("web", "ClusterCheckFailed")).message).toContain('livenessChecks "workers": found 0');
  expect((await oslo.registration()).status).toMatchObject({ ready: true, connectionFailures: 3 });
  await oslo.apply(fleet.configMap("worker"));
  await fleet.ready("web");
});

test("each way to select objects counts the right ones, and a broken check says why", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  for (const [name, role] of Object.entries({ a: "worker", b: "worker", c: "control", leaving: "worker" })) {
    const metadata = { name, labels: { role }, finalizers: ["example.com/hold"] };
    await oslo.apply({ ...fleet.configMap(name, { id: name }), metadata });
  }
  await oslo.delete("ConfigMap", "leaving");
  await oslo.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, stringData: { key: "hunter2" } });
  const names = `function evaluate(all) local s = "" for _, r in ipairs(all) do s = s .. r.metadata.name end
    return { pass = false, message = "[" .. s .. "]" } end`;
  const isA = `function evaluate() return { matching = obj.data.id == "a" } end`;
  const cases = [
    [{}, names, "[abc]"],
    [{ selector: { matchLabels: { role: "worker" } } }, names, "[ab]"],
    [{ labelFilters: [{ key: "role", operation: "Different", value: "worker" }] }, names, "[c]"],
    [{ evaluate: isA, evaluateCEL: [{ name: "c", rule: 'resource.data.id == "c"' }] }, names, "[ac]"],
    [{ group: "example.com", kind: "Absent" }, names, "[]"],
    [{}, "function evaluate() return { result = true } end", "field pass is true or false"],
    [{}, "function evaluate() error('oops') end", "oops"],
    [{ kind: "Secret" }, "function evaluate() error(resources[1].data.key) end", "details are withheld"],
  ];

  for (const [selector, condition, expected] of cases) {
    await oslo.edit({ spec: { livenessChecks: [check(fleet, selector, condition)] } });
    await expect.poll(async () => (await oslo.registration()).status.failureMessage).toContain(expected);
  }
});

test("the version label is there before the cluster is ready, and is put right when it is wrong", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller });
  const oslo = fleet.cluster("oslo");
  const [version] = /^v\d+\.\d+\.\d+/.exec(await oslo.client.version());
  const label = "projectsveltos.io/k8s-version";
  const [first] = fleet.proxy.writes({ resource: "sveltosclusters" });
  expect([first.subresource, first.body().metadata.labels[label]]).toEqual(["", version]);

  await oslo.relabel({ [label]: "v1.20.0" });

  await expect.poll(async () => (await oslo.registration()).metadata.labels[label]).toBe(version);
});

test("a version label that comes after the first deployment redeploys no template, and those that name it see it", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller });
  const oslo = fleet.cluster("oslo");
  const label = "projectsveltos.io/k8s-version";
  const version = async () => (await oslo.registration()).metadata.labels[label];
  const printed = async (name) => (await oslo.get("ConfigMap", name)).data.text;
  const deploy = async (name, text) => {
    const annotations = { "projectsveltos.io/template": "true" };
    const source = await fleet.putSource(name, fleet.configMap(name, { text }), { annotations });
    await fleet.applyProfile(name, { policyRefs: [source] });
    await fleet.ready(name);
  };
  // As 0.1.0 left it: probed, deployed to, and without the label.
  fleet.proxy.fail(
    ({ verb, resource, subresource }) => `${verb} ${resource}/${subresource}` === "update sveltosclusters/",
    503,
  );
  await oslo.relabel({ [label]: null });
  await deploy("all", "{{ .Cluster.metadata.labels }} {{ keys .Cluster.metadata | sortAlpha }}");
  await fleet.stop();
  fleet.proxy.heal();
  const { revision } = (await fleet.summary("all", "oslo")).status;
  fleet.forget();

  await fleet.start();
  await expect.poll(version).toMatch(/^v1\./);
  await deploy("one", `{{ index .Cluster.metadata.labels \`${label}\` }}`);

  expect(await printed("one")).toBe(await version());
  expect((await fleet.summary("all", "oslo")).status.revision).toBe(revision);
  expect(oslo.proxy.writes({ resource: "configmaps", name: "all" })).toEqual([]);

  await oslo.edit({ metadata: { annotations: { "fleetwright.io/hide-version-label": null } } });
  await expect.poll(() => printed("all")).toContain(label);
});
