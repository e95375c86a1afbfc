import { expect, test } from "vitest";
import { clusterConfigurations } from "../../../src/api/resources/cluster-configuration.ts";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { MAX_STATUS_BYTES } from "../../../src/controllers/placement/listings.ts";
import { CachedClient } from "../../../src/kube/cached-client.ts";
import { readyCondition, startFleet } from "../../support/fleet.ts";

const entriesIn = async (fleet) =>
  Object.fromEntries(
    (await fleet.configuration("oslo")).status.clusterProfileResources.map((each) => [each.clusterProfileName, each]),
  );
const namesIn = ({ Features }) => Features.flatMap(({ resources = [] }) => resources.map(({ name }) => name));

test("an edit writes what changed, and leaves the rest of a cluster's records alone", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const objects = (value) =>
    Array.from({ length: 120 }, (_, index) => fleet.configMap(`many-${index}`, { value: index === 7 ? value : "1" }));
  await fleet.deploy("many", objects("1"));
  await fleet.deploy("other", fleet.configMap("other"));
  await Promise.all([fleet.ready("many"), fleet.ready("other")]);
  await fleet.settled();
  // Times are in seconds, so the test would otherwise have to wait for the next.
  const { status } = await fleet.configuration("oslo");
  const old = "2020-01-01T00:00:00Z";
  const aged = JSON.parse(JSON.stringify(status, (key, value) => (key === "lastAppliedTime" ? old : value)));
  await fleet.admin.setStatus(clusterConfigurations, "sveltos--oslo", aged);
  await fleet.settled();
  fleet.forget();

  await fleet.putSource("many", objects("2"));
  await expect.poll(async () => (await fleet.cluster("oslo").get("ConfigMap", "many-7")).data.value).toBe("2");
  await fleet.settled();

  const resources = Object.values(await entriesIn(fleet)).flatMap(({ Features }) => Features[0].resources);
  expect(resources).toHaveLength(121);
  expect(resources.filter(({ lastAppliedTime }) => lastAppliedTime !== old)).toMatchObject([{ name: "many-7" }]);
  const writes = fleet.proxy.writes({ resource: ["clusterconfigurations", "clustersummaries"] });
  expect(writes).toHaveLength(4);
  expect(JSON.stringify(writes.map((write) => write.body()))).not.toMatch(/many-\d/);
});

test("objects that do not fit are left out of the configuration, still restore a summary, and return once there is room", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("large", fleet.configMap("large"));
  await fleet.ready("large");
  await fleet.settled();
  // As if it had thousands of objects. The entry stands until the profile is next looked at.
  const { large } = await entriesIn(fleet);
  const filler = { ...large, assignment: { ...large.assignment, filler: "x".repeat(MAX_STATUS_BYTES - 2000) } };
  await fleet.admin.setStatus(clusterConfigurations, "sveltos--oslo", { clusterProfileResources: [filler] });
  const names = Array.from({ length: 20 }, (_, index) => `web-${index}`);

  await fleet.deploy(
    "web",
    names.map((name) => fleet.configMap(name)),
  );
  await fleet.ready("web");

  const { web } = await entriesIn(fleet);
  expect(web).toMatchObject({ unlisted: expect.stringMatching(/^v1-/), Features: [{ featureID: "Resources" }] });
  expect(namesIn(web)).toEqual([]);

  const before = await fleet.summary("web", "oslo");
  await fleet.admin.delete(clusterSummaries, before.metadata.name);
  await fleet.settled();
  const after = await fleet.summary("web", "oslo");
  expect(after.metadata.uid).not.toBe(before.metadata.uid);
  const statuses = fleet.proxy.writes({ resource: "clustersummaries" }).map((write) => write.body()?.status);
  expect(statuses.find((status) => status?.inventory && !status.stage)).toEqual({ inventory: before.status.inventory });

  await fleet.deleteProfile("large");
  await expect.poll(async () => namesIn((await entriesIn(fleet)).web)).toEqual(names);
  expect((await entriesIn(fleet)).web.unlisted).toBeUndefined();
  expect(await oslo.names("ConfigMap")).toHaveLength(20);
});

test("a configuration that cannot be written is reported, and holds up neither an edit nor a dependent", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const fault = fleet.proxy.fail({ resource: "clusterconfigurations", verb: ["create", "update", "patch"] }, 500);

  await fleet.deploy("base", fleet.configMap("first"));
  await fleet.deploy("app", fleet.configMap("app"), { dependsOn: ["base"] });
  await oslo.appears("ConfigMap", "app");
  await fleet.putSource("base", fleet.configMap("second"));
  await oslo.gone("ConfigMap", "first");
  await fleet.until("base", "the failure", (profile) => readyCondition(profile)?.reason === "APIError");

  fault.release();
  await fleet.ready("base");
  expect(namesIn((await entriesIn(fleet)).base)).toEqual(["second"]);
});

test("a patch of a status that has changed meanwhile is refused, whether or not it fits", async () => {
  const fleet = await startFleet({ start: false });
  const cache = new CachedClient(fleet.admin.client, clusterConfigurations, { log: fleet.logs.logger });
  const entries = (...names) => ({
    clusterProfileResources: names.map((name) => ({
      clusterProfileName: name,
      assignment: { text: name.repeat(9000) },
    })),
  });
  const created = await cache.create({ metadata: { namespace: fleet.namespace, name: "sveltos--oslo" } });
  const stale = await cache.replace(created, { ...created, status: entries("a", "b", "c") }, "status");
  await fleet.admin.setStatus(clusterConfigurations, "sveltos--oslo", entries("b", "c"));

  for (const status of [entries("b", "c"), entries("a", "b")]) {
    await expect(cache.replace(stale, { ...stale, status }, "status")).rejects.toMatchObject({ code: 409 });
  }
  expect((await fleet.admin.get(clusterConfigurations, "sveltos--oslo")).status).toEqual(entries("b", "c"));
});
