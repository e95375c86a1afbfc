import { expect, test } from "vitest";
import { isReady } from "../../../src/api/conditions.ts";
import { observedConditionOf } from "../../../src/api/desired-state.ts";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { matches } from "../../support/proxy/exchange.ts";

test("profiles share a cluster's configuration, and the last to leave deletes it", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  await Promise.all(["a", "b"].map((name) => fleet.deploy(name, fleet.configMap(name))));
  await Promise.all([fleet.ready("a"), fleet.ready("b")]);
  expect((await fleet.configuration("oslo"))?.metadata.ownerReferences).toHaveLength(2);

  await fleet.deleteProfile("a");
  expect(await fleet.configuration("oslo")).toMatchObject({
    metadata: { name: "sveltos--oslo", ownerReferences: [{ name: "b" }] },
    status: { clusterProfileResources: [{ clusterProfileName: "b" }] },
  });
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["b"]);

  await fleet.deleteProfile("b");
  expect(await fleet.configuration("oslo")).toBeUndefined();
});

test("summaries have Sveltos's names, with a hash only for one that is taken", async () => {
  const fleet = await startFleet({ clusters: { c: {}, "b-sveltos-c": {} } });
  const nameFor = async (profile: string, name: string) => {
    await fleet.applyProfile(profile, { clusterRefs: [{ kind: "SveltosCluster", namespace: fleet.namespace, name }] });
    await fleet.ready(profile);
    return (await fleet.summary(profile, name))?.metadata.name;
  };

  expect(await nameFor("a", "b-sveltos-c")).toBe("a-sveltos-b-sveltos-c");
  expect(await nameFor("a-sveltos-b", "c")).toMatch(/^a-sveltos-b-sveltos-c-[0-9a-f]{10}$/);
});

test("names too long for a label deploy and withdraw like any other", async () => {
  const [profile, cluster] = ["p".repeat(70), "c".repeat(70)];
  const fleet = await startFleet({ clusters: { [cluster]: {} } });
  await fleet.deploy(profile, fleet.configMap("settings"));
  await fleet.ready(profile);
  expect((await fleet.summary(profile, cluster))?.metadata.name).toBe(`${profile}-sveltos-${cluster}`);

  await fleet.deleteProfile(profile);

  expect(await fleet.cluster(cluster).names("ConfigMap")).toEqual([]);
  expect(await fleet.configuration(cluster)).toBeUndefined();
});

test("Argo CD and Flux tracking keys are not copied onto what we create", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const labels = { team: "web", "kustomize.toolkit.fluxcd.io/name": "tracked" };
  const annotations = { "argocd.argoproj.io/tracking-id": "tracked" };
  await fleet.deploy("web", fleet.configMap("settings"), {}, { labels, annotations });
  await fleet.ready("web");

  const summary = await fleet.summary("web", "oslo");
  const others = [await fleet.configuration("oslo"), await fleet.cluster("oslo").get("ConfigMap", "settings")];
  expect(summary?.metadata.labels?.team).toBe("web");
  expect(JSON.stringify([summary, others])).not.toContain("tracked");
});

test("a summary that someone else deletes comes back with its inventory, and nothing is removed", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", [fleet.configMap("a"), fleet.configMap("b")]);
  await fleet.ready("web");
  const before = (await fleet.summary("web", "oslo"))!;

  await fleet.admin.delete(clusterSummaries, before.metadata.name);
  await fleet.settled();

  const after = await fleet.summary("web", "oslo");
  expect(after?.metadata.uid).not.toBe(before.metadata.uid);
  expect(after?.status?.inventory).toEqual(before.status?.inventory);
  expect(oslo.proxy.writes({ verb: "delete" })).toEqual([]);
  await fleet.putSource("web", fleet.configMap("a"));
  await oslo.gone("ConfigMap", "b");
});

test("a settled fleet causes no writes, and neither does a restart", async () => {
  const controller = { timings: { probe: { healthyIntervalMs: 200 } } };
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} }, controller });
  await fleet.deploy("web", fleet.configMap("settings"));
  await fleet.ready("web");
  await fleet.settled();
  await expect.poll(async () => (await fleet.events()).map(({ reason }) => reason)).toContain("Provisioned");
  fleet.forget();

  await expect.poll(() => fleet.cluster("oslo").proxy.requests({ path: "/version" }).length).toBeGreaterThan(1);
  expect(fleet.writes()).toEqual([]);
  await fleet.restart();
  await fleet.settled();
  expect(fleet.writes()).toEqual([]);
});

test("a result is recorded while most of the fleet has yet to be looked at", async () => {
  const fleet = await startFleet();
  const clusters = await fleet.addClusters(150);
  await Promise.all(clusters.map((cluster) => cluster.probed()));
  await fleet.settled();
  const creates = { resource: "clusterconfigurations", verb: "create" } as const;
  const firstCreate = () => fleet.proxy.requests(creates)[0];
  const others = fleet.proxy.hang((exchange) => matches(exchange, creates) && exchange !== firstCreate());

  await fleet.deploy("web", fleet.configMap("settings"));
  await eventually(async () => expect((await fleet.summaries()).map(observedConditionOf).some(isReady)).toBe(true));
  others.release();
  await fleet.ready("web");

  const writes = fleet.proxy.writes({ resource: "clusterconfigurations" });
  const recorded = writes.findLastIndex(({ name }) => name === firstCreate()?.name);
  expect(String(writes[recorded]?.bytes)).toContain("settings");
  expect(recorded).toBeLessThan(writes.findLastIndex(({ verb }) => verb === "create"));
});
