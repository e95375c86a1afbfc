import { expect, test } from "vitest";
import { clusterConfigurations } from "../../../src/api/resources/cluster-configuration.ts";
import { readyCondition, startFleet } from "../../support/fleet.ts";

const records = { resource: ["clusterconfigurations", "clustersummaries"] };
const readBacks = { ...records, verb: ["get", "list"], isVersionCheck: false } as const;

test.each(["3 s late", "withheld"])(
  "60 clusters get their records with no read-back when events are %s",
  async (how) => {
    const fleet = await startFleet();
    const clusters = await fleet.addClusters(60);
    await Promise.all(clusters.map((cluster) => cluster.probed()));
    await fleet.settled();
    fleet.forget();
    // The profile's own event has to arrive, or there would be nothing to do.
    if (how === "withheld") fleet.proxy.holdEvents(({ resource }) => resource !== "clusterprofiles");
    else fleet.proxy.delayEvents(3000);

    const { metadata } = await fleet.deploy("web", fleet.configMap("settings"));
    expect((await fleet.ready("web")).status?.clusters).toMatchObject({ matched: 60, ready: 60 });
    fleet.proxy.heal();
    await fleet.settled();

    const configurations = await fleet.admin.list(clusterConfigurations);
    expect(configurations).toHaveLength(60);
    for (const configuration of configurations) {
      expect(configuration.metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]);
      expect(configuration.status?.clusterProfileResources).toMatchObject([{ clusterProfileName: "web" }]);
    }
    expect(fleet.proxy.requests(readBacks).map(String)).toEqual([]);
    const writes = fleet.proxy.writes(records);
    const counts = clusters.map((cluster) => writes.filter(({ name }) => name.endsWith(cluster.name)).length);
    expect(Math.max(...counts)).toBeLessThanOrEqual(6);
  },
);

test("one Conflict costs exactly one live read", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  fleet.forget();
  const conflict = fleet.proxy.fail({ resource: "clusterconfigurations", verb: "update" }, 409, { times: 1 });

  await fleet.deploy("web", fleet.configMap("settings"));
  await fleet.ready("web");
  await fleet.settled();

  const { name } = await conflict.hit();
  expect(fleet.proxy.requests(readBacks).map((read) => read.name)).toEqual([name]);
});

test("a cluster whose writes always fail delays no other, and keeps Ready false until they succeed", async () => {
  const fleet = await startFleet({ clusters: { cairo: {}, lima: {}, oslo: {} }, allowErrorLogs: true });
  const fault = fleet.proxy.fail({ resource: "clusterconfigurations", name: "sveltos--cairo" }, 500);

  await fleet.deploy("web", fleet.configMap("settings"));
  const profile = await fleet.until("web", "two ready and one failed", ({ status }) => {
    return status?.clusters?.ready === 2 && status.clusters.failed === 1;
  });

  expect(readyCondition(profile)).toMatchObject({ status: "False", reason: "APIError" });
  expect(profile.status?.failedClusters).toMatchObject([{ clusterRef: { name: "cairo" } }]);
  for (const name of ["lima", "oslo"]) expect(await fleet.cluster(name).names("ConfigMap")).toEqual(["settings"]);
  fault.release();
  await fleet.ready("web");
});
