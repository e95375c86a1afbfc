import { expect, test } from "vitest";
import { Admin } from "../../support/admin.ts";
import { eventually } from "../../support/eventually.ts";
import { type Fleet, startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, versions } from "../../support/fleet/rollouts.ts";
import { customKind } from "../../support/manifests.ts";

const TEMPLATE = { annotations: { "projectsveltos.io/template": "ok" } };
const text = (fleet: Fleet, version: string, name = "settings") =>
  `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}, namespace: ${fleet.target}}, data: {version: "${version}"}}`;
const template = (fleet: Fleet, version: string) => fleet.putSource("web", text(fleet, version), TEMPLATE);

test("a change to what a template reads redeploys that cluster alone, and nothing else redeploys any", async () => {
  const fleet = await startFleet({ clusters: { oslo: { tier: "a" }, lima: { tier: "b" } } });
  const facts = (name, value) =>
    fleet.admin.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { value } });
  await Promise.all([facts("oslo", "1"), facts("lima", "2")]);
  const resource = { apiVersion: "v1", kind: "ConfigMap", name: "{{ .Cluster.metadata.name }}" };
  const source = await template(fleet, "{{ .Cluster.metadata.labels.tier }}{{ (getResource `facts`).data.value }}");
  await fleet.applyProfile("web", { policyRefs: [source], templateResourceRefs: [{ identifier: "facts", resource }] });
  await fleet.ready("web");
  expect(await versions(fleet, ["oslo", "lima"])).toEqual(["a1", "b2"]);

  await fleet.settled();
  fleet.forget();
  await fleet.cluster("oslo").relabel({ unread: "x" });
  await fleet.admin.patch("ConfigMap", "oslo", { data: { unread: "x" } });
  await fleet.settled();
  expect(fleet.writes()).toEqual([]);

  await fleet.cluster("oslo").relabel({ tier: "c" });
  await facts("oslo", "3");
  await eventually(async () => expect(await versions(fleet, ["oslo", "lima"])).toEqual(["c3", "b2"]));
  await fleet.cluster("oslo").relabel({ tier: null });
  expect((await fleet.reason("web", "TemplateInvalid")).message).toMatch(
    /1 of 2 .*key "manifests.yaml", line 1, column \d+.*tier/,
  );
  expect(await versions(fleet, ["oslo", "lima"])).toEqual(["c3", "b2"]);
  expect(fleet.cluster("lima").proxy.writes()).toEqual([]);
});

test("a generated password survives a restart, a repair and an edit to another key", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const password = text(fleet, "{{ randAlphaNum 24 }}");
  await fleet.applyProfile("web", { policyRefs: [await fleet.putSource("web", { password }, TEMPLATE)] });
  await fleet.ready("web");
  const passwords = await versions(fleet, ["oslo", "lima"]);
  expect(new Set(passwords).size).toBe(2);

  await fleet.restart();
  await fleet.cluster("oslo").delete("ConfigMap", "settings");
  await fleet.editProfile("web", { metadata: { annotations: { "projectsveltos.io/retrigger": "1" } } });
  await fleet.cluster("oslo").appears("ConfigMap", "settings");
  await fleet.putSource("web", { password, other: text(fleet, "1", "other") }, TEMPLATE);
  await Promise.all(["oslo", "lima"].map((name) => fleet.cluster(name).appears("ConfigMap", "other")));
  await fleet.settled();

  expect(await versions(fleet, ["oslo", "lima"])).toEqual(passwords);
});

test("a bad templated change, which gives every cluster its own revision, halts at the canary", async () => {
  const fleet = await startFleet({ clusters: { canary: { ring: "canary" }, lima: {}, oslo: {} } });
  const validateHealths = checkThat(fleet, "resource.data.version.startsWith('good')");
  await fleet.applyProfile("web", {
    policyRefs: [await template(fleet, "good-{{ .Cluster.metadata.name }}")],
    validateHealths,
  });
  await fleet.ready("web");
  const waves = [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } } }];
  await applyPolicy(fleet, { waves, progressDeadline: "1s" });

  await template(fleet, "bad-{{ .Cluster.metadata.name }}");

  expect((await fleet.reason("web", "RolloutHalted")).message).toContain("canary failed");
  await fleet.settled();
  expect(await versions(fleet, ["lima", "oslo"])).toEqual(["good-lima", "good-oslo"]);
});

test("a Lua source builds manifests from its resources, and one that returns none deletes nothing", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const lua = { annotations: { "projectsveltos.io/lua": "ok" } };
  const script = `function evaluate() return {resources = string.format([[${text(fleet, "%s")}]], resources.self.metadata.name)} end`;
  const templateResourceRefs = [{ identifier: "self", resource: { apiVersion: "v1", kind: "ConfigMap", name: "web" } }];
  await fleet.applyProfile("web", { policyRefs: [await fleet.putSource("web", script, lua)], templateResourceRefs });
  await fleet.ready("web");

  await fleet.putSource("web", "function evaluate() return {} end", lua);

  expect((await fleet.reason("web", "TemplateInvalid")).message).toContain("field resources is a string");
  expect(await versions(fleet, ["oslo"])).toEqual(["web"]);
});

test("a template reads the infrastructure object of a Cluster API cluster", async () => {
  const fleet = await startFleet();
  const proxy = await fleet.startProxy();
  const group = "infrastructure.cluster.x-k8s.io";
  const kinds = [customKind("cluster.x-k8s.io", "Cluster", ["v1beta2"]), customKind(group, "Site", ["v1beta7"])];
  for (const kind of kinds) await fleet.admin.apply(kind);
  try {
    const apiVersion = "cluster.x-k8s.io/v1beta2";
    const metadata = { name: "oslo", labels: fleet.labels };
    await fleet.admin.apply({ apiVersion: `${group}/v1beta7`, kind: "Site", metadata, spec: { region: "north" } });
    await fleet.admin.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "oslo-kubeconfig" },
      stringData: { value: proxy.kubeconfig() },
    });
    await fleet.admin.apply({
      apiVersion,
      kind: "Cluster",
      metadata,
      spec: { infrastructureRef: { apiGroup: group, kind: "Site", name: "oslo" } },
    });
    await fleet.admin.setStatus(`${apiVersion}/Cluster`, "oslo", { initialization: { controlPlaneInitialized: true } });
    await fleet.applyProfile("web", {
      policyRefs: [await template(fleet, "{{ .InfrastructureProvider.spec.region }}")],
    });

    const settings = await new Admin(proxy.server.client, fleet.target).appears("ConfigMap", "settings");

    expect(settings.data.version).toBe("north");
  } finally {
    for (const { metadata } of kinds) await fleet.admin.delete("CustomResourceDefinition", metadata.name);
    for (const { metadata } of kinds) await fleet.admin.gone("CustomResourceDefinition", metadata.name);
  }
});
