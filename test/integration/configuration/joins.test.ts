import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { clusterConfigurations } from "../../../src/api/resources/cluster-configuration.ts";
import { ClusterConfigurations } from "../../../src/controllers/placement/cluster-configuration.ts";
import { Listings } from "../../../src/controllers/placement/listings.ts";
import { CachedClient } from "../../../src/kube/cached-client.ts";
import { profileOwners } from "../../../src/status/configuration-entry.ts";
import { Admin } from "../../support/admin.ts";
import { connect, keepRunning } from "../../support/kube.ts";
import { Logs } from "../../support/logs.ts";
import { management, startProxy } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";

const names = ["a", "b", "c", "d"];

async function setUp() {
  const { server } = await management();
  const proxy = await startProxy(server);
  const cluster = { type: "Sveltos", namespace: uniqueName("joins"), name: "oslo" } as const;
  await new Admin(server.client, cluster.namespace).createNamespace();
  const cache = new CachedClient(await connect(proxy.kubeconfig()), clusterConfigurations, { log: new Logs().logger });
  // These entries are small, and name no revision, so nothing is stored.
  const configurations = new ClusterConfigurations(cache, new Listings({}, {}));
  await keepRunning(configurations.cache).whenSynced();
  const uids = new Map(names.map((name) => [name, randomUUID()]));
  const pair = (name: string) => ({ profile: { kind: "ClusterProfile", name } as const, cluster });
  const join = (name: string, entry?: object) => {
    const owner = { apiVersion: "config.projectsveltos.io/v1beta1", ...pair(name).profile, uid: uids.get(name)! };
    return configurations.join(pair(name), owner, entry);
  };
  const leaveAll = () => Promise.all(names.map((name) => configurations.leave(pair(name))));
  const stored = () => configurations.cache.get(`${cluster.namespace}/sveltos--oslo`);
  return { proxy, join, leaveAll, stored };
}

test("profiles that join a cluster together share one chain of writes, and each gets its own entry", async () => {
  const { proxy, join, leaveAll, stored } = await setUp();

  const entries = await Promise.all(names.map((name) => join(name, { assignment: { name } })));
  expect(await join("b")).toEqual(entries[1]);

  expect(entries.map(({ assignment }) => assignment?.name)).toEqual(names);
  expect(profileOwners(stored()!).map(({ name }) => name)).toEqual(names);
  expect(proxy.writes().map(({ verb }) => verb)).toEqual(["create", "update"]);
  await leaveAll();
  expect(stored()).toBeUndefined();
});

test("an entry that the server refuses fails only its own profile", async () => {
  const { join, leaveAll, stored } = await setUp();
  const invalid = { Features: [{ featureID: "NoSuchFeature" }] };

  const results = await Promise.allSettled(names.map((name) => join(name, name === "b" ? invalid : undefined)));

  expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled", "fulfilled"]);
  expect(stored()?.status?.clusterProfileResources?.map((each) => each.clusterProfileName)).toEqual(["a", "c", "d"]);
  await leaveAll();
});
