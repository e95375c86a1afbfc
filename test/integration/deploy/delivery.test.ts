import { expect, test } from "vitest";
import { configMap, customKind } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "./oslo.ts";

test("a deployed object carries Sveltos's ownership metadata and field manager", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("a", { colour: "red" }));
  await fleet.ready("web");

  const { metadata } = await oslo.get("ConfigMap", "a");
  expect(metadata.labels).toEqual({ "projectsveltos.io/reason": "Resources" });
  expect(metadata.annotations).toMatchObject({
    "projectsveltos.io/owner-kind": "ClusterProfile",
    "projectsveltos.io/owner-name": "web",
    "projectsveltos.io/reference-kind": "ConfigMap",
    "projectsveltos.io/reference-namespace": fleet.namespace,
    "projectsveltos.io/reference-name": "web",
    "projectsveltos.io/hash": expect.stringMatching(/^sha256:/),
  });
  expect(metadata.managedFields).toMatchObject([{ manager: "application/apply-patch", operation: "Apply" }]);
});

test.each(["ConfigMap", "Secret"])("an edit to a %s source reaches the cluster", async (kind) => {
  const { fleet, oslo } = await startOslo();
  const source = await fleet.putSource("web", fleet.configMap("a", { colour: "red", size: "1" }), { kind });
  await fleet.applyProfile("web", { policyRefs: [source] });
  await fleet.ready("web");

  await fleet.putSource("web", fleet.configMap("a", { colour: "blue" }), { kind });

  await expect.poll(async () => (await oslo.get("ConfigMap", "a")).data).toEqual({ colour: "blue" });
});

test("an optional source may be missing, and without a namespace is looked for in the cluster's", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.applyProfile("web", { policyRefs: [{ kind: "ConfigMap", name: "late", optional: true }] });
  await fleet.ready("web");

  await fleet.putSource("late", fleet.configMap("a"));

  await expect.poll(() => oslo.names("ConfigMap")).toEqual(["a"]);
});

test("with skipNamespaceCreation, deployment waits for someone else to create the namespace", async () => {
  const { fleet, oslo } = await startOslo();
  const source = await fleet.putSource("web", fleet.configMap("a"));
  await fleet.applyProfile("web", { policyRefs: [{ ...source, skipNamespaceCreation: true }] });

  expect((await fleet.reason("web", "ApplyFailed")).message).toContain(`namespaces "${fleet.target}" not found`);
  await oslo.createNamespace();
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
});

test("files are read however people save them", async () => {
  const { fleet, oslo } = await startOslo();
  const json = (name) => JSON.stringify(fleet.configMap(name));
  const yaml = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n  namespace: ${fleet.target}\n`;
  const serverSet = '  uid: 0b1c\n  resourceVersion: "7"\n  creationTimestamp: "2020-01-01T00:00:00Z"\n';
  await fleet.deploy("web", {
    "windows.yaml": `\uFEFF${yaml("a")}---\n# nothing\n---\n${yaml("b")}`.replaceAll("\n", "\r\n"),
    "stream.json": `${json("c")}\n${json("d")}`,
    "list.json": `{"apiVersion":"v1","kind":"List","items":[${json("e")}]}`,
    "exported.yaml": `${yaml("f")}${serverSet}  managedFields:\n  - manager: kubectl\n`,
    "empty.yaml": "",
  });
  await fleet.ready("web");

  expect(await oslo.names("ConfigMap")).toEqual(["a", "b", "c", "d", "e", "f"]);
});

test("Namespaces and CRDs go first, so a CRD can come with its instances in any order", async () => {
  const { fleet, oslo } = await startOslo();
  const group = `${uniqueName("order")}.example.com`;
  await fleet.deploy("web", [
    { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w", namespace: fleet.target } },
    configMap("a", {}, fleet.target),
    customKind(group, "Widget"),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: fleet.target } },
  ]);
  await fleet.ready("web");

  const order = new Set(oslo.proxy.writes().map(({ resource }) => resource));
  expect([...order]).toEqual(["namespaces", "customresourcedefinitions", "configmaps", "widgets"]);
  expect(await oslo.names(`${group}/v1/Widget`)).toEqual(["w"]);
  expect(fleet.logs.at("warn")).toEqual([]);
});

test("the subresources annotation also applies status, to the kinds that have one", async () => {
  const { fleet, oslo } = await startOslo();
  const group = `${uniqueName("status")}.example.com`;
  await oslo.apply(customKind(group, "Widget"));
  const metadata = { name: "w", namespace: fleet.target };
  const content = [
    { apiVersion: `${group}/v1`, kind: "Widget", metadata, status: { lit: true } },
    fleet.configMap("a"),
  ];
  const source = await fleet.putSource("web", content, { annotations: { "projectsveltos.io/subresources": "status" } });
  await fleet.applyProfile("web", { policyRefs: [source] });
  await fleet.ready("web");

  expect((await oslo.get(`${group}/v1/Widget`, "w")).status).toEqual({ lit: true });
});

test("a paused cluster is left alone, and catches up when unpaused", async () => {
  const { fleet, oslo } = await startOslo();
  await oslo.edit({ spec: { paused: true } });
  await fleet.settled();
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.reason("web", "Paused");
  expect(oslo.proxy.writes()).toEqual([]);

  await oslo.edit({ spec: { paused: false } });
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
});

test("an object that another profile owns is a reported conflict, which ends when the owner leaves", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("first", fleet.configMap("a", { by: "first" }));
  await fleet.ready("first");
  fleet.forget();
  await fleet.deploy("second", fleet.configMap("a", { by: "second" }));

  expect((await fleet.reason("second", "OwnershipConflict")).message).toMatch(/belongs to ClusterProfile.*first/);
  await expect.poll(() => oslo.proxy.requests({ verb: "get", name: "a" }).length).toBeGreaterThan(2);
  expect(oslo.proxy.writes()).toEqual([]);

  await fleet.deleteProfile("first");
  await fleet.ready("second");
  expect((await oslo.get("ConfigMap", "a")).data).toEqual({ by: "second" });
});

test("force re-creates an object whose immutable field changed, but never for an invalid manifest or an exempt object", async () => {
  const { fleet, oslo } = await startOslo();
  const put = (data) => fleet.putSource("web", { ...fleet.configMap("a", data), immutable: true });
  const source = await put({ colour: "red" });
  await fleet.applyProfile("web", { policyRefs: [source] });
  await fleet.ready("web");
  await put({ colour: "blue" });
  expect((await fleet.reason("web", "ApplyFailed")).message).toContain("immutable");

  await fleet.applyProfile("web", { policyRefs: [{ ...source, force: true }] });
  await fleet.ready("web");
  const replacement = await oslo.get("ConfigMap", "a");
  expect(replacement.data).toEqual({ colour: "blue" });

  await put({ "not a key": "green" });
  expect((await fleet.reason("web", "ApplyFailed")).message).toContain("not a key");
  expect(await oslo.get("ConfigMap", "a")).toEqual(replacement);

  await oslo.patch("ConfigMap", "a", { metadata: { annotations: { "fleetwright.io/prune": "disabled" } } });
  await put({ colour: "green" });
  await fleet.editProfile("web", { spec: { syncMode: "DryRun" } });
  await fleet.ready("web");
  expect((await fleet.summary("web", "oslo")).status.preview.message).toMatch(/^1 Error.*immutable/s);
});

test("a key that leaves a Secret's stringData leaves the cluster", async () => {
  const { fleet, oslo } = await startOslo();
  const secret = (stringData) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "s", namespace: fleet.target },
    stringData,
  });
  await fleet.deploy("web", secret({ kept: "1", dropped: "2" }));
  await fleet.ready("web");

  await fleet.putSource("web", secret({ kept: "1" }));

  await expect.poll(async () => (await oslo.get("Secret", "s")).data).toEqual({ kept: "MQ==" });
});
