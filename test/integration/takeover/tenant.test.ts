import { expect, onTestFinished, test } from "vitest";
import { startFleet } from "../../support/fleet.ts";
import { grantLocal, revokeLocal } from "../../support/fleet/local.ts";
import { configMap } from "../../support/manifests.ts";
import { APPLY_MANAGER, provisioned, withOwnership } from "./sveltos.ts";

/** Lets the account `deployer` of the admin's namespace manage the ConfigMaps there, and nothing else. */
async function allow({ namespace }, server) {
  const create = (...args) => server.kubectl("create", `--namespace=${namespace}`, ...args);
  await create("serviceaccount", "deployer");
  await create("role", "deployer", "--verb=*", "--resource=configmaps");
  await create("rolebinding", "deployer", "--role=deployer", `--serviceaccount=${namespace}:deployer`);
  return (await create("token", "deployer")).trim();
}

test("a profile deleted while no controller ran is withdrawn, Local objects too, by a tenant confined to a namespace", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, start: false, allowForbidden: true });
  const { admin, namespace, management } = fleet;
  const oslo = fleet.cluster("oslo");
  await grantLocal(management);
  onTestFinished(() => revokeLocal(management));
  const [remote, local] = [fleet.configMap("there", { a: "1" }), configMap("here", { a: "1" }, namespace)];
  await oslo.apply(withOwnership(fleet, "web", remote), APPLY_MANAGER);
  await admin.apply(withOwnership(fleet, "web", local, "Local"), APPLY_MANAGER);
  const [token] = await Promise.all([allow(oslo, oslo.server), allow(admin, management.server)]);
  const role = {
    "projectsveltos.io/role-cluster": "oslo",
    "projectsveltos.io/role-service-account-name": "deployer",
    "projectsveltos.io/role-service-account-namespace": namespace,
  };
  const stringData = { kubeconfig: oslo.proxy.kubeconfig(token) };
  await admin.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "deployer", labels: role }, stringData });
  const policyRefs = [
    await fleet.putSource("web", remote),
    { ...(await fleet.putSource("local", local)), deploymentType: "Local" },
  ];
  const labels = {
    "projectsveltos.io/serviceaccount-name": "deployer",
    "projectsveltos.io/serviceaccount-namespace": namespace,
  };
  const resources = [
    { group: "", version: "v1", kind: "ConfigMap", ...remote.metadata, deploymentType: "Remote" },
    { group: "", version: "v1", kind: "ConfigMap", ...local.metadata, deploymentType: "Local" },
  ];
  const deployedGVKs = [{ featureID: "Resources", deployedGroupVersionKind: ["ConfigMap.v1."] }];
  await provisioned(fleet, "web", { policyRefs }, { deployedGVKs }, { labels, resources });
  // Deleted first, so that nothing is deployed and only the takeover can have found the objects.
  await fleet.deleteProfile("web", { wait: false });

  await fleet.start();
  await fleet.gone("web");

  expect([await oslo.has("ConfigMap", "there"), await admin.has("ConfigMap", "here")]).toEqual([false, false]);
});
