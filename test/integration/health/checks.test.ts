import { expect, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { writesAfterRestart } from "../../support/fleet/rollouts.ts";
import { configMap, deployment } from "../../support/manifests.ts";
import { startWebhook } from "../../support/receiver.ts";

const apiVersion = "lib.projectsveltos.io/v1beta1";
const SCRIPT = `
function evaluate()
  local statuses = {}
  for _, each in ipairs(resources) do
    table.insert(statuses, {resource = each, status = each.data.state, message = each.data.why})
  end
  return {resources = statuses}
end`;

async function applyChecks(fleet, notifications, evaluateHealth = SCRIPT) {
  const resourceSelectors = [{ group: "", version: "v1", kind: "ConfigMap", namespace: fleet.target, name: "state" }];
  const metadata = { name: "state" };
  await fleet.admin.apply({ apiVersion, kind: "HealthCheck", metadata, spec: { resourceSelectors, evaluateHealth } });
  const livenessChecks = [
    { name: "state", type: "HealthCheck", livenessSourceRef: { apiVersion, kind: "HealthCheck", ...metadata } },
    { name: "addons", type: "Addons" },
  ];
  const spec = { clusterSelector: { matchLabels: fleet.labels }, livenessChecks, notifications };
  await fleet.admin.apply({ apiVersion, kind: "ClusterHealthCheck", metadata: { name: "fleet" }, spec });
}

const statusOf = async (fleet) => (await fleet.admin.get("ClusterHealthCheck", "fleet")).status;
const verdicts = (fleet) => async () =>
  (await statusOf(fleet))?.clusterCondition?.map(({ conditions }) => conditions.map(({ status }) => status).join());
const reports = (fleet) => fleet.admin.list("HealthCheckReport");

test.each([
  ["push", false],
  ["pull", true],
])("in %s mode, a check follows its objects, reports them, and speaks once for all clusters", async (_, pull) => {
  const controller = { timings: { notifyDelayMs: 1000 } };
  const fleet = await startFleet({ clusters: { lima: {}, oslo: {} }, pull, controller });
  const setState = (state, why = "") =>
    Promise.all(["lima", "oslo"].map((name) => fleet.cluster(name).apply(configMap("state", { state, why }))));
  const { notification, events, taken } = await startWebhook(fleet);
  await setState("Healthy");
  await applyChecks(fleet, [notification, { name: "event", type: "KubernetesEvent" }]);
  await expect.poll(verdicts(fleet)).toEqual(["True,True", "True,True"]);
  await expect.poll(events).toEqual(["CheckPassed"]);

  await setState("Degraded", "the disk is full");

  await expect.poll(verdicts(fleet)).toEqual(["False,True", "False,True"]);
  await expect.poll(events).toEqual(["CheckPassed", "CheckFailed"]);
  expect(taken[1].body.text).toMatch(/2 of 2 clusters\n.*lima, .*oslo: .* is Degraded \(the disk is full\)$/);
  const found = { healthCheckName: "state", resourceStatuses: [{ healthStatus: "Degraded" }] };
  await expect.poll(() => reports(fleet)).toMatchObject([{ spec: found }, { spec: found }]);
  await expect.poll(async () => (await statusOf(fleet)).notifications.outbox).toBeUndefined();
  // An agent has to be asked again.
  expect((await writesAfterRestart(fleet)).filter((write) => !write.includes("clusteragents"))).toEqual([]);

  await setState("Healthy");
  await expect.poll(events).toEqual(["CheckPassed", "CheckFailed", "CheckPassed"]);

  await fleet.admin.delete("ClusterHealthCheck", "fleet");
  await expect.poll(() => fleet.admin.has("ClusterHealthCheck", "fleet")).toBe(false);
  expect(await reports(fleet)).toEqual([]);
});

test("a failing script and an outage are Unknown, and Addons fails with a profile", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  await oslo.apply(configMap("state", { state: "Healthy" }));
  await applyChecks(fleet, [], 'function evaluate() error("no luck") end');
  await expect.poll(verdicts(fleet)).toEqual(["Unknown,True"]);
  expect((await statusOf(fleet)).conditions).toContainEqual(
    expect.objectContaining({ type: "Healthy", status: "Unknown", message: expect.stringContaining("no luck") }),
  );

  await applyChecks(fleet, []);
  await fleet.deploy("web", configMap("bad", { "not a key": "" }, fleet.target));
  await expect.poll(verdicts(fleet)).toEqual(["True,False"]);

  oslo.proxy.goDown();
  await expect.poll(verdicts(fleet)).toEqual(["Unknown,Unknown"]);
});

test("the kind is left to Sveltos's manager while that runs", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, controller: { timings: { sveltosCheckIntervalMs: 50 } } });
  const manager = deployment("hc-manager");
  await fleet.admin.apply({ ...manager, metadata: { name: "hc-manager", labels: { "control-plane": "hc-manager" } } });
  try {
    await applyChecks(fleet, []);
    await expect.poll(() => fleet.logs.text()).toContain("hc-manager");
    await fleet.deploy("web", fleet.configMap("settings"));
    await fleet.ready("web");
    expect(await statusOf(fleet)).toBeUndefined();
  } finally {
    await fleet.admin.delete("Deployment", "hc-manager");
  }

  await expect.poll(verdicts(fleet)).toEqual(["True,True"]);
});
