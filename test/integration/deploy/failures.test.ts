import { expect, test } from "vitest";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { customKind, deployment } from "../../support/manifests.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { startOslo } from "./oslo.ts";

test("a failure lets its stage finish and stops the later ones, unless continueOnError is set", async () => {
  const { fleet, oslo } = await startOslo();
  const slow = oslo.proxy.hang({ verb: "patch", name: "a" });
  await fleet.deploy("web", [
    deployment("late", fleet.target),
    ...["a", "b"].map((name) => fleet.configMap(name, { "not a key": "" })),
    fleet.configMap("c"),
  ]);
  await expect.poll(() => oslo.names("ConfigMap")).toEqual(["c"]);
  slow.release();
  expect((await fleet.reason("web", "ApplyFailed")).message).toMatch(/ConfigMap \S+\/a .*; ConfigMap \S+\/b /);
  expect(await oslo.names("Deployment")).toEqual([]);

  await fleet.editProfile("web", { spec: { continueOnError: true } });

  await expect.poll(() => oslo.names("Deployment")).toEqual(["late"]);
  await fleet.reason("web", "ApplyFailed");
});

test("retries stop at maxConsecutiveFailures, and start afresh on a retrigger or a cleared hash", async () => {
  const { fleet, oslo } = await startOslo();
  const fault = oslo.proxy.fail({ verb: "patch", name: "a" }, 422);
  await fleet.deploy("web", fleet.configMap("a"), { maxConsecutiveFailures: 2 });
  await fleet.reason("web", "RetriesExhausted");
  await fleet.settled();
  expect(fault.hits).toHaveLength(2);

  const { name } = (await fleet.summary("web", "oslo")).metadata;
  await fleet.admin.patch(clusterSummaries, name, {
    metadata: { annotations: { "projectsveltos.io/retrigger": "1" } },
  });
  await fault.hit(4);
  await fleet.settled();
  await fleet.reason("web", "RetriesExhausted");
  expect(fault.hits).toHaveLength(4);

  fault.release();
  const patch = JSON.stringify([{ op: "remove", path: "/status/featureSummaries/0/hash" }]);
  await fleet.kubectl([
    "patch",
    "clustersummary",
    name,
    "-n",
    fleet.namespace,
    "--subresource=status",
    "--type=json",
    "-p",
    patch,
  ]);
  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
});

test("a 500 counts towards maxConsecutiveFailures only where the object is to blame", async () => {
  const { fleet, oslo } = await startOslo();
  const outage = oslo.proxy.fail({ verb: "patch", name: "a" }, 500, { times: 2 });
  await fleet.deploy("web", fleet.configMap("a"), { maxConsecutiveFailures: 1 });
  await fleet.ready("web");
  expect(outage.hits).toHaveLength(2);

  await fleet.putSource("web", { ...fleet.configMap("a"), dta: {} });
  expect((await fleet.reason("web", "RetriesExhausted")).message).toContain("field not declared in schema");
});

test("broken YAML, a missing source and a Secret of the wrong type are named, and nothing is deleted", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
  const source = `ConfigMap ${fleet.namespace}/web`;

  await fleet.putSource("web", { "app.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: a: b\n" });
  expect((await fleet.reason("web", "ManifestInvalid")).message).toContain(`${source}, key "app.yaml", line 3`);

  await fleet.admin.delete("ConfigMap", "web");
  expect((await fleet.reason("web", "SourceNotFound")).message).toContain(source);

  const opaque = await fleet.putSource("web", fleet.configMap("b"), { kind: "Secret", type: "Opaque" });
  await fleet.applyProfile("web", { policyRefs: [{ ...opaque, optional: true }] });
  expect((await fleet.reason("web", "SourceInvalid")).message).toContain("addons.projectsveltos.io/cluster-profile");

  await fleet.settled();
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
});

test("a kind that one cluster lacks is named, costs it nothing, and does not hold up the others", async () => {
  const { fleet, oslo } = await startOslo({ clusters: { oslo: {}, lima: {} } });
  const lima = fleet.cluster("lima");
  const group = `${uniqueName("late")}.example.com`;
  await lima.apply(customKind(group, "Widget"));
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");

  await fleet.putSource("web", {
    apiVersion: `${group}/v1`,
    kind: "Widget",
    metadata: { name: "w", namespace: fleet.target },
  });
  expect((await fleet.reason("web", "UnknownKind")).message).toMatch(
    /oslo.*Widget .*\/w.*key "manifests.yaml", line 2/,
  );
  await lima.gone("ConfigMap", "a");
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);

  await oslo.apply(customKind(group, "Widget"));
  await fleet.ready("web");
});

test("an object too large to store is named and not retried, and nothing is deleted", async () => {
  const { fleet, oslo } = await startOslo();
  const group = `${uniqueName("big")}.example.com`;
  await oslo.apply(customKind(group, "Widget"));
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");

  // Aliases make an object larger than any source can be.
  const head = `apiVersion: ${group}/v1\nkind: Widget\nmetadata: {name: w, namespace: ${fleet.target}}\n`;
  await fleet.putSource("web", `${head}spec: {a: &big ${"x".repeat(900_000)}, b: *big}\n`);

  expect((await fleet.reason("web", "TooLarge")).message).toMatch(/key "manifests.yaml", line \d/);
  await fleet.settled();
  expect(oslo.proxy.writes({ name: "w" }).length).toBeLessThanOrEqual(1);
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
});

test("what a Secret holds never reaches logs, status or Events", async () => {
  const { fleet } = await startOslo();
  const secret = (fields) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "s", namespace: fleet.target },
    ...fields,
  });
  const cases = [
    ["ApplyFailed", "ConfigMap", secret({ stringData: { password: ["hunter2"] } })],
    [
      "ApplyFailed",
      "Secret",
      { ...fleet.configMap("a"), metadata: { name: "a", namespace: fleet.target, labels: { a: "hunter2 !" } } },
    ],
    ["ManifestInvalid", "Secret", "kind: Secret\npassword: hunter2: [\n"],
    ["ManifestInvalid", "Secret", "kind: Secret\npassword: *hunter2\n"],
    ["ManifestInvalid", "Secret", "kind: Secret\npassword: !hunter2 x\n"],
  ];
  const shown = [];
  for (const [index, [reason, kind, content]] of cases.entries()) {
    const name = `case-${index}`;
    await fleet.applyProfile(name, { policyRefs: [await fleet.putSource(name, content, { kind })] });
    shown.push(await fleet.reason(name, reason), await fleet.profile(name));
  }
  shown.push(await fleet.summaries(), await fleet.configuration("oslo"));
  await fleet.stop();
  const events = await fleet.events();

  expect(events.map(({ reason }) => reason)).toContain("ApplyFailed");
  expect(JSON.stringify([shown, events, fleet.logs.lines])).not.toContain("hunter2");
});
