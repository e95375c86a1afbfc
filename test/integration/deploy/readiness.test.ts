import { expect, test } from "vitest";
import { readyCondition, startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { applyPolicy } from "../../support/fleet/rollouts.ts";
import { deployment, NO_WAIT } from "../../support/manifests.ts";
import { startOslo } from "./oslo.ts";

async function makeAvailable(cluster, name) {
  const { generation } = (await cluster.appears("Deployment", name)).metadata;
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await cluster.setStatus("Deployment", name, { observedGeneration: generation, ...counts });
}

async function crash(cluster, name) {
  const { template } = (await cluster.appears("Deployment", name)).spec;
  const state = { waiting: { reason: "CrashLoopBackOff", message: "back-off 10s" } };
  const containerStatuses = [{ name: "main", image: "web:1", imageID: "", ready: false, restartCount: 3, state }];
  await cluster.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } });
  await cluster.apply({ apiVersion: "v1", kind: "Pod", ...template, metadata: { ...template.metadata, name: "p" } });
  await cluster.setStatus("Pod", "p", { phase: "Running", containerStatuses });
}

const says = (fleet, text, profile = "web") =>
  fleet.until(profile, text, (current) => readyCondition(current)?.message.includes(text));

test("with no policy and no checks, a Deployment that never becomes available stops at one cluster under maxUpdate: 1", async () => {
  const fleet = await startFleet({ clusters: { lima: {}, oslo: {} } });
  const clusters = [fleet.cluster("lima"), fleet.cluster("oslo")];
  const deployed = () => Promise.all(clusters.map((cluster) => cluster.has("Deployment", "web")));

  await fleet.deploy("web", deployment("web", fleet.target), { maxUpdate: 1 });

  await fleet.reason("web", "AwaitingHealth");
  await fleet.settled();
  expect((await deployed()).filter(Boolean)).toHaveLength(1);
  const [first, second] = (await deployed())[0] ? clusters : clusters.toReversed();
  expect((await fleet.summary("web", first.name)).status.featureSummaries).toMatchObject([{ status: "Provisioned" }]);

  await crash(first, "web");
  const { message } = readyCondition(await says(fleet, "Pod p: container main is in CrashLoopBackOff (back-off 10s)"));
  expect(message).toContain(`Deployment ${fleet.target}/web is not ready`);
  expect(await second.has("Deployment", "web")).toBe(false);

  await makeAvailable(first, "web");
  await makeAvailable(second, "web");
  await fleet.ready("web");
});

test("the old revision is pruned only once the new one runs, in a chart too", async () => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);
  await fleet.deploy("web", fleet.configMap("old"));
  await fleet.ready("web");

  await fleet.applyProfile("web", { helmCharts: [release("web", [deployment("web")])] });

  expect((await fleet.reason("web", "AwaitingHealth")).message).toContain(
    `Deployment ${fleet.target}/web is not ready`,
  );
  expect(await oslo.has("ConfigMap", "old")).toBe(true);
  await makeAvailable(oslo, "web");
  await fleet.ready("web");
  expect(await oslo.has("ConfigMap", "old")).toBe(false);
});

test("while Helm waits, status names the object and its Pod's reason", async () => {
  const { fleet, oslo } = await startOslo();
  const { release } = await serveAnyChart(fleet);

  await fleet.applyProfile("web", { helmCharts: [release("web", [deployment("web")], { options: { wait: true } })] });
  await crash(oslo, "web");

  expect(readyCondition(await says(fleet, "CrashLoopBackOff"))).toMatchObject({
    reason: "AwaitingRelease",
    message: expect.stringContaining(`Deployment ${fleet.target}/web is not ready`),
  });
  expect((await fleet.summary("web", "oslo")).status.featureSummaries).toMatchObject([{ status: "Provisioning" }]);
});

test("an annotation on an object or a profile opts out, also when it is added during the wait", async () => {
  const { fleet } = await startOslo();
  await fleet.deploy("object", deployment("a", fleet.target, "web:1", NO_WAIT));
  await fleet.deploy("profile", deployment("b", fleet.target));
  await fleet.ready("object");
  await fleet.reason("profile", "AwaitingHealth");

  await fleet.editProfile("profile", { metadata: { annotations: NO_WAIT } });

  expect(readyCondition(await fleet.ready("profile")).reason).toBe("Provisioned");
});

test.each([
  ["no policy", undefined],
  ["a policy that has one slot", { maxConcurrent: 1 }],
])("under %s, a CNI arrives although its prerequisite's Pods cannot run without it", async (_, policy) => {
  const { fleet, oslo } = await startOslo();
  if (policy) await applyPolicy(fleet, policy);
  await fleet.deploy("operator", deployment("operator", fleet.target));
  await fleet.reason("operator", "AwaitingHealth");
  await fleet.deploy("unrelated", fleet.configMap("unrelated"));

  await fleet.deploy("cni", fleet.configMap("cni"), { dependsOn: ["operator"] });

  await fleet.ready("cni");
  await fleet.reason("unrelated", policy ? "AwaitingSlot" : "Provisioned");
  await makeAvailable(oslo, "operator");
  await Promise.all([fleet.ready("operator"), fleet.ready("unrelated")]);
  expect(await oslo.names("ConfigMap")).toEqual(["cni", "unrelated"]);
});
