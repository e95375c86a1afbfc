import { expect, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, checkThat, release, versions } from "../../support/fleet/rollouts.ts";

const nowhere = { select: { env: "none" } };

test("prerequisites follow their dependent, gate it cluster by cluster, and leave after it", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const [oslo, lima] = [fleet.cluster("oslo"), fleet.cluster("lima")];
  await applyPolicy(fleet, { maxConcurrent: 2 });
  await lima.apply(fleet.configMap("obstacle"));
  const validateHealths = checkThat(fleet, "resource.metadata.name != 'obstacle'");
  await fleet.deploy("base", fleet.configMap("base"), { validateHealths }, nowhere);
  await fleet.deploy("middle", fleet.configMap("middle"), { dependsOn: ["base"] }, nowhere);
  await fleet.deploy("app", fleet.configMap("app"), { dependsOn: ["middle"] });

  await oslo.appears("ConfigMap", "app");
  expect((await fleet.reason("app", "AwaitingDependency")).message).toContain("needs ClusterProfile middle");
  await fleet.settled();
  expect(await lima.names("ConfigMap")).toEqual(["base", "obstacle"]);
  expect((await fleet.summary("middle", "lima")).status.dependencies).toContain("ClusterProfile base");
  expect((await fleet.admin.get("RolloutPolicy", "fleet")).status.slots).toMatchObject([
    { summary: "base-sveltos-lima" },
  ]);

  await lima.delete("ConfigMap", "obstacle");
  await fleet.ready("app");
  await fleet.deleteProfile("app");
  await lima.gone("ConfigMap", "base");

  const order = (verb) => [...new Set(lima.proxy.writes({ verb, resource: "configmaps" }).map(({ name }) => name))];
  expect(order("patch")).toEqual(["base", "middle", "app"]);
  expect(order("delete")).toEqual(["app", "middle", "base"]);
});

test("a deleted prerequisite stays for as long as a dependent runs", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  await fleet.deploy("base", fleet.configMap("base"));
  await fleet.deploy("app", fleet.configMap("app"), { dependsOn: ["base"] });
  await fleet.ready("app");

  await fleet.deleteProfile("base", { wait: false });
  expect((await fleet.reason("base", "AwaitingDependents")).message).toContain("ClusterProfile app depends on it");
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["app", "base"]);

  await fleet.editProfile("app", { spec: { dependsOn: null } });
  await fleet.gone("base");
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual(["app"]);
});

test("a missing prerequisite and a cycle are reported by name, and nothing is deployed until they are put right", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: { autoDeployDependencies: false } });
  await fleet.deploy("a", fleet.configMap("a"), { dependsOn: ["b"] });
  expect((await fleet.reason("a", "AwaitingDependency")).message).toContain("ClusterProfile b, which does not exist");

  await fleet.deploy("b", fleet.configMap("b"), { dependsOn: ["a"] });
  expect((await fleet.reason("a", "DependencyCycle")).message).toContain("a → b → a");

  await fleet.deploy("b", fleet.configMap("b"), {}, nowhere);
  await fleet.until("a", "b's absence", ({ status }) => status.conditions[0].message.includes("does not select"));
  expect(await fleet.cluster("oslo").names("ConfigMap")).toEqual([]);

  await fleet.deploy("b", fleet.configMap("b"));
  await fleet.ready("a");
});

test("a prerequisite that soaks or was rolled back elsewhere freezes no dependent", async () => {
  const fleet = await startFleet({ clusters: { oslo: { ring: "canary" }, lima: {} } });
  const app = async (version) => {
    await fleet.deploy("app", fleet.configMap("app", { version }), { dependsOn: ["web"] });
    for (const name of ["oslo", "lima"])
      await expect.poll(async () => (await fleet.cluster(name).find("ConfigMap", "app"))?.data).toEqual({ version });
  };
  const validateHealths = checkThat(fleet, "resource.data.version != 'bad'");
  await fleet.applyProfile(
    "web",
    { policyRefs: [await release(fleet, "1")], validateHealths },
    { labels: { slow: "" } },
  );
  await app("1");
  await applyPolicy(fleet, {
    profileSelector: { matchLabels: { slow: "" } },
    waves: [{ name: "canary", clusterSelector: { matchLabels: { ring: "canary" } }, soak: "24h" }],
    progressDeadline: "3s",
    onFailure: "Rollback",
  });
  await fleet.settled();

  await release(fleet, "bad");
  await fleet.reason("web", "RolledBack");
  await app("fix 1");
  await release(fleet, "2");
  await fleet.until("web", "a soak", ({ status }) => status.rollout.soakUntil);
  await app("fix 2");

  expect(await versions(fleet, ["oslo", "lima"])).toEqual(["2", "1"]);
});

test("a prerequisite that is about to update on a cluster goes first there", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {} } });
  const validateHealths = checkThat(fleet, "resource.data.version != 'slow'");
  await fleet.applyProfile("web", { policyRefs: [await release(fleet, "1")], validateHealths, maxUpdate: 1 });
  await fleet.deploy("app", fleet.configMap("app", { version: "1" }), { dependsOn: ["web"] });
  await fleet.ready("app");

  await release(fleet, "slow");
  await fleet.reason("web", "CheckFailed");
  await fleet.deploy("app", fleet.configMap("app", { version: "2" }), { dependsOn: ["web"] });

  await fleet.reason("app", "AwaitingDependency");
  await fleet.settled();
  expect((await fleet.profile("app")).status.clusters).toMatchObject({ waiting: 2 });
  await release(fleet, "2");
  await fleet.ready("app");
});
