import { expect, test } from "vitest";
import { shardOf, shardOfKey, shardOn } from "../../src/api/shard.ts";
import { leases } from "../../src/runtime/lease-lock.ts";
import { shardLease } from "../../src/runtime/shard-leases.ts";
import { startContentServer } from "../support/content-server.ts";
import { eventually } from "../support/eventually.ts";
import { type Fleet, startFleet } from "../support/fleet.ts";
import type { TestController } from "../support/fleet/controller.ts";
import { applyPolicy } from "../support/fleet/rollouts.ts";
import { configMap, customKind } from "../support/manifests.ts";
import { uniqueName } from "../support/unique-name.ts";
import { chart } from "./helm/stage.ts";

// Long enough that a busy machine does not look like a dead replica.
const timings = { lease: { durationMs: 7000, renewMs: 1200, pollMs: 400 } };
const withKey = (key: string) => ({ sharding: { type: "key", key }, leaderElect: true }) as const;
const setKey = (fleet: Fleet, cluster: string, key: string | null) =>
  fleet.cluster(cluster).edit({ metadata: { annotations: { "sharding.projectsveltos.io/key": key } } });
const setHolder = ({ admin, management: { namespace } }: Fleet, key: string, holderIdentity: string) =>
  admin.patch(leases, shardLease(shardOfKey(key)), { spec: { holderIdentity } }, namespace);
const summaryWatches = ({ proxy }: TestController) =>
  proxy.watches({ resource: "clustersummaries" }).map(({ query }) => query.get("labelSelector"));
const statusWrites = ({ proxy }: TestController) =>
  new Set(proxy.writes({ resource: "clustersummaries", subresource: "status" }).map(({ name }) => name));

function deployment({ target }: Fleet, name: string) {
  const template = { metadata: { labels: { app: name } }, spec: { containers: [{ name: "app", image: "app" }] } };
  const spec = { selector: { matchLabels: { app: name } }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, namespace: target }, spec };
}

test("three replicas share the shards, and killing a follower and then the leader mid-rollout loses nothing and breaks no cap", async () => {
  const controller = { sharding: { type: "automatic" }, leaderElect: true, timings } as const;
  const fleet = await startFleet({ controller, start: false });
  const prefix = uniqueName("site");
  const sites = Array.from({ length: 6 }, (_, index) => `${prefix}-${index}`);
  for (const namespace of sites) {
    await fleet.addCluster(namespace, {}, { namespace });
    for (const name of ["a", "b"])
      await fleet.putSource(name, deployment(fleet, `${name}-${namespace}`), { namespace });
  }
  await applyPolicy(fleet, { maxConcurrent: 3 });
  await fleet.start();
  await eventually(() => expect(summaryWatches(fleet.controller)).toContain(null));
  const [second, third] = [await fleet.addController(), await fleet.addController()];
  const sharedAs = (replicas: TestController[], sizes: number[]) =>
    eventually(() => {
      const selectors = replicas.map((replica) => summaryWatches(replica).filter(Boolean));
      expect(selectors.map(({ length }) => length).toSorted((a, b) => a - b)).toEqual(sizes);
      expect(new Set(selectors.flat()).size).toBe(32);
    });
  await sharedAs([fleet.controller, second, third], [10, 11, 11]);

  const servers = [...new Map(sites.map((name) => [fleet.cluster(name).server, fleet.cluster(name)])).values()];
  const deployed = async () =>
    (
      await Promise.all(
        servers.map(async (site) => (await site.list("Deployment")).map((object) => ({ site, object }))),
      )
    ).flat();
  let peak = 0;
  let left = 12;
  const atCap = () =>
    eventually(async () => {
      const unready = (await deployed()).filter(({ object }) => !object.status.readyReplicas);
      peak = Math.max(peak, unready.length);
      expect(unready.length).toBeGreaterThanOrEqual(Math.min(3, left));
      return unready;
    });
  const finish = async (count: number) => {
    for (const end = left - count; left > end; left--) {
      const [{ site, object }] = await atCap();
      const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      await site.setStatus("Deployment", object.metadata.name, status);
    }
  };
  for (const name of ["a", "b"]) await fleet.applyProfile(name, { policyRefs: [{ kind: "ConfigMap", name }] });
  await finish(3);
  await atCap();
  for (const follower of [second, third]) {
    for (const selector of summaryWatches(follower)) expect(selector).toMatch(/^fleetwright.io\/shard in \(\d+\)$/);
  }
  const early = (await deployed()).map(({ object }) => object.metadata.uid);

  await fleet.kill(third);
  await finish(3);
  await sharedAs([fleet.controller, second], [16, 16]);
  await fleet.kill();
  await finish(6);

  for (const name of ["a", "b"]) await fleet.ready(name);
  await sharedAs([second], [32]);
  const uids = (await deployed()).map(({ object }) => object.metadata.uid);
  expect(peak).toBe(3);
  expect(uids).toHaveLength(12);
  expect(uids).toEqual(expect.arrayContaining(early));

  await second.stop();
  const remaining = await fleet.admin.list(leases, fleet.management.namespace);
  expect(remaining.map(({ spec }) => spec?.holderIdentity)).toEqual(Array(33).fill(""));
});

/** Deploys without shards, then restarts with one controller for the empty key and one for lima's. */
async function splitByKey() {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const edit = async (colour: string) => {
    await fleet.settled();
    fleet.forget();
    await fleet.putSource("web", fleet.configMap("settings", { colour }));
    for (const name of ["oslo", "lima"]) {
      await eventually(async () =>
        expect((await fleet.cluster(name).get("ConfigMap", "settings")).data).toEqual({ colour }),
      );
    }
    await fleet.settled();
  };
  const labelOf = async (cluster: string) => shardOn((await fleet.summary("web", cluster))!);
  await setKey(fleet, "lima", "Lima / south");
  await fleet.deploy("web", fleet.configMap("settings"));
  await fleet.ready("web");
  await fleet.settled();
  expect(await labelOf("lima")).toBeUndefined();

  fleet.forget();
  await fleet.restart(withKey(""));
  const south = await fleet.addController(withKey("Lima / south"));
  await eventually(async () => expect(await labelOf("lima")).toBe(shardOfKey("Lima / south")));
  await fleet.settled();
  return { fleet, south, edit, labelOf };
}

test("shard keys split a running fleet without redeploying it", async () => {
  const { fleet, labelOf } = await splitByKey();

  expect(await labelOf("oslo")).toBe(shardOf(fleet.cluster("oslo").id));
  expect(fleet.writes()).toHaveLength(2);
});

test("a shard's controller writes the status of its own clusters, and of no profile", async () => {
  const { fleet, south, edit } = await splitByKey();

  await edit("red");
  expect(statusWrites(fleet.controller)).toEqual(new Set(["web-sveltos-oslo"]));
  expect(statusWrites(south)).toEqual(new Set(["web-sveltos-lima"]));
  expect(
    south.proxy.history.filter(
      ({ resource, verb }) => resource === "clusterprofiles" && !["list", "watch", "get"].includes(verb),
    ),
  ).toEqual([]);
});

test("a cluster moves to another shard when its annotation changes", async () => {
  const { fleet, south, edit } = await splitByKey();

  await setKey(fleet, "lima", null);
  await setKey(fleet, "oslo", "Lima / south");
  await edit("blue");
  expect(statusWrites(fleet.controller)).toEqual(new Set(["web-sveltos-lima"]));
  expect(statusWrites(south)).toEqual(new Set(["web-sveltos-oslo"]));
});

test("a controller without sharding takes the shard labels off again", async () => {
  const { fleet, labelOf } = await splitByKey();

  await fleet.restart();

  await eventually(async () => expect([await labelOf("oslo"), await labelOf("lima")]).toEqual([undefined, undefined]));
});

test("a replica that has lost its Lease without hearing of it prunes nothing, and carries on once it has the Lease again", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: withKey("") });
  const oslo = fleet.cluster("oslo");
  await setKey(fleet, "oslo", "north");
  const north = await fleet.addController({ ...withKey("north"), timings: { lease: { renewMs: 200 } } });
  await fleet.deploy("web", [fleet.configMap("kept"), fleet.configMap("dropped")]);
  await fleet.ready("web");
  await fleet.settled();

  await north.proxy.hang({ verb: "update", resource: "leases" }).hit();
  await setHolder(fleet, "north", "another");
  north.proxy.forget();
  await fleet.putSource("web", fleet.configMap("kept"));
  await eventually(() => {
    expect(north.proxy.requests({ verb: "get", resource: "leases" })).not.toEqual([]);
    expect(north.manager.isIdle).toBe(true);
  });
  expect(await oslo.names("ConfigMap")).toEqual(["dropped", "kept"]);

  north.proxy.heal();
  await eventually(() => expect(summaryWatches(north)).toEqual([]));
  expect(north.manager.isReady).toBe(true);
  await setHolder(fleet, "north", "");
  await oslo.gone("ConfigMap", "dropped");
});

test("a replica that loses a shard ends its Helm process and its requests, and the next holder finishes the work", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: withKey("") });
  const [oslo, repository] = [fleet.cluster("oslo"), await startContentServer()];
  repository.addChart(chart());
  await setKey(fleet, "oslo", "north");
  const north = await fleet.addController({ ...withKey("north"), timings: { lease: { renewMs: 200 } } });
  const hangs = ["web", "plain"].map((name) =>
    oslo.proxy.hang({ verb: ["create", "patch"], resource: "configmaps", name, dryRun: false }, { times: 1 }),
  );
  const source = { repositoryURL: repository.url, repositoryName: "local", chartName: "local/web" };
  const release = { ...source, chartVersion: "1.0.0", releaseName: "web", releaseNamespace: fleet.target };
  await fleet.applyProfile("web", { helmCharts: [release] });
  await fleet.deploy("plain", fleet.configMap("plain"));
  const stuck = await Promise.all(hangs.map((hang) => hang.hit()));
  expect(stuck.map(({ headers }) => /^helm/i.test(headers["user-agent"]!))).toEqual([true, false]);

  await setHolder(fleet, "north", "another");

  // Well within the requests' own deadlines, which would end them too.
  await expect.poll(() => stuck.filter(({ open }) => open), { timeout: 10_000 }).toEqual([]);
  await eventually(() => expect([summaryWatches(north), north.manager.isIdle]).toEqual([[], true]));
  expect(await oslo.names("ConfigMap")).toEqual([]);

  await setHolder(fleet, "north", "");
  await Promise.all([fleet.ready("web"), fleet.ready("plain")]);
  expect(await oslo.names("ConfigMap")).toEqual(["plain", "web"]);
});

test("Cluster API clusters are sharded by hash and by key, and the leader knows when one in another shard is down", async () => {
  const fleet = await startFleet({ controller: { sharding: { type: "automatic" }, leaderElect: true } });
  const south = await fleet.addController(withKey("south"));
  const crd = (await fleet.admin.apply(customKind("cluster.x-k8s.io", "Cluster", ["v1beta2"]))).metadata.name;
  const apiVersion = "cluster.x-k8s.io/v1beta2";
  const register = async (name: string, annotations = {}) => {
    const proxy = await fleet.startProxy();
    const stringData = { value: proxy.kubeconfig() };
    await fleet.admin.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: `${name}-kubeconfig` }, stringData });
    await fleet.admin.apply({ apiVersion, kind: "Cluster", metadata: { name, labels: fleet.labels, annotations } });
    await fleet.admin.setStatus(`${apiVersion}/Cluster`, name, { initialization: { controlPlaneInitialized: true } });
    return proxy;
  };
  try {
    await register("oslo");
    const lima = await register("lima", { "sharding.projectsveltos.io/key": "south" });
    await fleet.deploy("web", fleet.configMap("settings"));
    await fleet.until("web", "ready on both", ({ status }) => status?.clusters?.ready === 2);
    expect(statusWrites(fleet.controller)).toEqual(new Set(["web-capi-oslo"]));
    expect(statusWrites(south)).toEqual(new Set(["web-capi-lima"]));

    lima.goDown();
    await fleet.putSource("web", fleet.configMap("settings", { colour: "red" }));
    await fleet.until("web", "unreachable on one", ({ status }) => status?.clusters?.unreachable === 1);
    lima.comeBack();
    await fleet.ready("web");
    expect(lima.writes({ resource: "configmaps", code: 200 })).toHaveLength(1);
  } finally {
    await fleet.admin.delete("CustomResourceDefinition", crd);
    await fleet.admin.gone("CustomResourceDefinition", crd);
  }

  await eventually(async () => expect(await fleet.summaries()).toEqual([]));
});

test("a Local object that clusters in two shards share stays until the last of them leaves, and a shard's reports stay too", async () => {
  const clusters = { oslo: { env: "prod" }, lima: { env: "prod" } };
  const fleet = await startFleet({ clusters, controller: withKey(""), local: true });
  await setKey(fleet, "lima", "south");
  await fleet.addController(withKey("south"));
  const source = await fleet.putSource("web", configMap("shared", {}, fleet.namespace));
  await fleet.applyProfile(
    "web",
    { policyRefs: [{ ...source, deploymentType: "Local" }] },
    { select: { env: "prod" } },
  );
  await fleet.deploy("trial", fleet.configMap("settings"), { syncMode: "DryRun" });
  await Promise.all([fleet.ready("web"), fleet.ready("trial")]);
  await fleet.settled();
  expect(await fleet.admin.names("ClusterReport")).toHaveLength(2);
  expect(fleet.writes().filter((write) => /delete/i.test(write))).toEqual([]);
  const { metadata } = await fleet.admin.get("ConfigMap", "shared");
  const [first, last] = JSON.stringify(metadata.annotations).includes("oslo") ? ["oslo", "lima"] : ["lima", "oslo"];

  await fleet.cluster(first).relabel({ env: null });
  await eventually(async () => expect(await fleet.summary("web", first)).toBeUndefined());
  expect((await fleet.admin.get("ConfigMap", "shared")).metadata.uid).toBe(metadata.uid);

  await fleet.cluster(last).relabel({ env: null });
  await fleet.admin.gone("ConfigMap", "shared");
});
