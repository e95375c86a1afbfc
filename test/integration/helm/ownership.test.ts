import { expect, test } from "vitest";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { eventually } from "../../support/eventually.ts";
import { startStage } from "./stage.ts";

test("an existing release is adopted untouched, and no restart, new option or lost summary starts Helm", async () => {
  const { fleet, oslo, server, helm, entry, data, history, helmRequests } = await startStage();
  await helm("install", "web", "./web.tgz", "--create-namespace", "--set=colour=red,size=1");

  await fleet.applyProfile("web", { helmCharts: [entry({ values: "colour: red" })] });
  await fleet.ready("web");
  await fleet.restart();
  await fleet.applyProfile("web", { helmCharts: [entry({ values: "colour: red", options: { wait: true } })] });
  await fleet.ready("web");
  const before = await fleet.summary("web", "oslo");
  await fleet.admin.delete(clusterSummaries, before.metadata.name);
  await eventually(async () => {
    const { metadata, status } = await fleet.summary("web", "oslo");
    expect(metadata.uid).not.toBe(before.metadata.uid);
    expect(status.inventory).toEqual(before.status.inventory);
  });
  await fleet.settled();

  expect(helmRequests()).toEqual([]);
  expect(await history()).toEqual(["1 deployed"]);
  expect((await fleet.configuration("oslo")).status.clusterProfileResources[0].Features).toMatchObject([
    { featureID: "Helm", charts: [{ repoURL: server.url, releaseName: "web", chartVersion: "1.0.0" }] },
  ]);

  await fleet.applyProfile("web", { helmCharts: [entry()], stopMatchingBehavior: "LeavePolicies" });
  await fleet.ready("web");
  await fleet.deleteProfile("web");
  expect((await data()).colour).toBe("grey");
  expect(JSON.stringify((await oslo.list("Secret")).map(({ metadata }) => metadata.labels))).not.toContain("owner-");
});

test("a release stays with its owner across a restart, and passes to the profile that waits for it", async () => {
  const { fleet, entry, data, history } = await startStage();
  await fleet.applyProfile("first", { helmCharts: [entry(), entry({ releaseName: "extra" })] });
  await fleet.ready("first");
  await fleet.restart();

  await fleet.applyProfile("second", { helmCharts: [entry({ values: "colour: blue" })] });
  await fleet.applyProfile("third", { helmCharts: [entry({ releaseName: "extra" })] });
  expect((await fleet.reason("second", "OwnershipConflict")).message).toContain("belongs to ClusterProfile first");
  expect((await fleet.summary("second", "oslo")).status.helmReleaseSummaries).toMatchObject([{ status: "Conflict" }]);
  await fleet.reason("third", "OwnershipConflict");
  await fleet.deleteProfile("third");
  expect(await data("extra")).toBeDefined();

  await fleet.applyProfile("first", { helmCharts: [] });
  await fleet.ready("first");
  await fleet.ready("second");
  expect([await data("extra"), (await data()).colour]).toEqual([undefined, "blue"]);
  expect(await history()).toEqual(["1 superseded", "2 deployed"]);

  await fleet.applyProfile("second", { helmCharts: [entry({ helmChartAction: "Uninstall" })] });
  await fleet.ready("second");
  expect([await data(), (await fleet.summary("second", "oslo")).status.inventory]).toEqual([undefined, undefined]);
});
