import { expect, test } from "vitest";
import { chart, startStage } from "./stage.ts";

test("killing the controller in the middle of an upgrade loses nothing", async () => {
  const { fleet, oslo, entry, history } = await startStage();
  await fleet.applyProfile("web", { helmCharts: [entry()] });
  await fleet.ready("web");
  const { uid } = (await oslo.get("ConfigMap", "web")).metadata;

  const applying = oslo.proxy.hang({ verb: "patch", resource: "configmaps", dryRun: false }, { times: 1 });
  await fleet.applyProfile("web", { helmCharts: [entry({ chartVersion: "2.0.0" })] });
  await applying.hit();
  await fleet.kill();
  expect(await history()).toEqual(["1 deployed", "2 pending-upgrade"]);

  await fleet.start();
  await fleet.ready("web");
  expect(await oslo.get("ConfigMap", "web")).toMatchObject({ metadata: { uid }, data: { version: "2.0.0" } });
  expect(await history()).toEqual(["2 failed", "3 deployed"]);
});

test("failures keep the last good record and any dropped release, blame Helm alone, and quote no Secret", async () => {
  const { fleet, entry, data, history } = await startStage();
  const deploy = (spec) => fleet.deploy("web", fleet.configMap("plain"), spec);
  await deploy({ helmCharts: [entry(), entry({ releaseName: "dropped" })] });
  await fleet.ready("web");

  const secret = await fleet.putSource("values", { "values.yaml": "colour: [hunter2]" }, { kind: "Secret" });
  const helmCharts = [entry({ valuesFrom: [secret] }), entry({ releaseName: "next" })];
  await deploy({ helmCharts, maxConsecutiveFailures: 3, continueOnError: true });
  const { message } = await fleet.reason("web", "RetriesExhausted");

  expect(message).toMatch(/helm upgrade failed: .*\.data\.colour/);
  expect(await history()).toEqual(["1 deployed", "4 failed"]);
  expect([await data("dropped"), await data("next")]).toEqual([await data(), await data()]);
  const { status } = await fleet.summary("web", "oslo");
  expect(Object.fromEntries(status.featureSummaries.map((each) => [each.featureID, each.status]))).toEqual({
    Resources: "Provisioning",
    Helm: "FailedNonRetriable",
  });
  expect(JSON.stringify([status, await fleet.events(), fleet.logs.text(1000)])).not.toContain("hunter2");
});

test("a release that has never been deployed is cleared after repeated failures, and installs once it can", async () => {
  const { fleet, oslo, entry, history } = await startStage();
  const refusal = oslo.proxy.fail({ verb: "patch", resource: "configmaps" }, 422, { times: 2 });
  const options = { installOptions: { recoverAfterConsecutiveFailures: 2 } };

  await fleet.applyProfile("web", { helmCharts: [entry({ options })] });
  await fleet.ready("web");

  expect(refusal.hits).toHaveLength(2);
  expect(await history()).toEqual(["1 deployed"]);
});

test("an outage uses up no try, and a mended install deletes what only the failed one had", async () => {
  const { fleet, oslo, server, entry, history } = await startStage();
  const map = (name, annotations) => JSON.stringify({ ...fleet.configMap(name), metadata: { name, annotations } });
  const files = {
    "templates/dropped.yaml": map("dropped"),
    "templates/kept.yaml": map("kept", { "helm.sh/resource-policy": "keep" }),
    "templates/invalid.yaml": JSON.stringify({ apiVersion: "v1", kind: "Service", metadata: { name: "no-ports" } }),
  };
  server.addChart(chart("0.1.0", files));
  const deploy = (chartVersion) =>
    fleet.applyProfile("web", { helmCharts: [entry({ chartVersion })], maxConsecutiveFailures: 1 });
  await deploy("0.1.0");
  await fleet.reason("web", "RetriesExhausted");
  expect(await oslo.names("ConfigMap")).toEqual(["dropped", "kept", "web"]);
  const { uid } = (await oslo.get("ConfigMap", "web")).metadata;

  oslo.proxy.fail(
    { verb: "patch", name: "web", dryRun: false },
    { code: 500, message: "etcdserver: request timed out" },
    { times: 1 },
  );
  await deploy("1.0.0");
  await fleet.ready("web");

  expect(await oslo.names("ConfigMap")).toEqual(["kept", "web"]);
  expect((await oslo.get("ConfigMap", "web")).metadata.uid).toBe(uid);
  expect(await history()).toEqual(["2 failed", "3 deployed"]);
});
