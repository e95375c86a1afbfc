import { expect, test } from "vitest";
import { labels } from "../../../src/api/labels.ts";
import { startContentServer } from "../../support/content-server.ts";
import { eventually } from "../../support/eventually.ts";
import { readyCondition, startFleet } from "../../support/fleet.ts";
import { configMap } from "../../support/manifests.ts";
import { startProxy } from "../../support/planes.ts";
import { startStage } from "../helm/stage.ts";

const asDeployer = { kind: "Profile", labels: { [labels.serviceAccountName]: "deployer" } };
const RBAC = "rbac.authorization.k8s.io";

/** Lets the account `deployer` of the admin's namespace do anything to these resources in one namespace. */
async function allow(admin, resources, namespace = admin.namespace) {
  const metadata = { name: "deployer", namespace };
  await admin.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "deployer" } });
  await admin.apply({
    apiVersion: `${RBAC}/v1`,
    kind: "Role",
    metadata,
    rules: [{ apiGroups: [""], resources, verbs: ["*"] }],
  });
  await admin.apply({
    apiVersion: `${RBAC}/v1`,
    kind: "RoleBinding",
    metadata,
    roleRef: { apiGroup: RBAC, kind: "Role", name: "deployer" },
    subjects: [{ kind: "ServiceAccount", name: "deployer", namespace: admin.namespace }],
  });
}

function putKubeconfig(fleet, name, kubeconfig) {
  const roleLabels = {
    "projectsveltos.io/role-cluster": "oslo",
    "projectsveltos.io/role-service-account-name": "deployer",
    "projectsveltos.io/role-service-account-namespace": fleet.namespace,
  };
  const data = { kubeconfig: Buffer.from(kubeconfig).toString("base64") };
  return fleet.admin.apply({ apiVersion: "v1", kind: "Secret", metadata: { name, labels: roleLabels }, data });
}

function reports(fleet, profile, text) {
  return fleet.until(profile, text, (current) =>
    JSON.stringify([readyCondition(current), current.status.failures]).includes(text),
  );
}

async function deployLocal(fleet, name, content, options) {
  const source = await fleet.putSource(`${name}-source`, content);
  return fleet.applyProfile(name, { policyRefs: [{ ...source, deploymentType: "Local" }] }, options);
}

test("a tenant's kubeconfig does the applying, checking, Helm and pruning, and the administrator's never stands in", async () => {
  const { fleet, oslo, entry } = await startStage();
  await fleet.restart({ profileAllowedHosts: ["127.0.0.1"] });
  // With a proxy of its own, so that the cluster's proxy sees only what is done as the administrator.
  const proxy = await startProxy(oslo.server);
  await allow(oslo, ["configmaps", "secrets"]);
  const token = (await oslo.server.kubectl("create", "token", "deployer", `--namespace=${fleet.target}`)).trim();
  const check = { name: "there", featureID: "Resources", version: "v1", kind: "ConfigMap", namespace: fleet.target };
  const spec = {
    helmCharts: [entry({ options: { installOptions: { createNamespace: false } } })],
    validateHealths: [check],
  };
  const profile = await fleet.deploy("web", fleet.configMap("settings"), spec, asDeployer);
  await fleet.reason(profile, "TenantUnavailable");

  await putKubeconfig(fleet, "first", "not a kubeconfig");
  await reports(fleet, profile, `Secret ${fleet.namespace}/first`);
  await putKubeconfig(fleet, "second", proxy.kubeconfig(token));
  await reports(fleet, profile, "first, second all do");
  expect((await oslo.registration()).status.connectionStatus).toBe("Healthy");
  expect(await oslo.names("ConfigMap")).toEqual([]);

  await fleet.admin.delete("Secret", "first");
  await fleet.ready(profile);
  expect(await oslo.names("ConfigMap")).toEqual(["settings", "web"]);

  await fleet.editProfile(profile, { spec: { validateHealths: [{ ...check, kind: "ServiceAccount" }] } });
  await reports(fleet, profile, `system:serviceaccount:${fleet.target}:deployer`);

  await fleet.deleteProfile(profile);
  expect(await oslo.names("ConfigMap")).toEqual([]);
  expect(oslo.proxy.requests(({ path }) => !/^\/version|\/kube-system$/.test(path)).map(String)).toEqual([]);
});

test("a Profile's Local objects are written with its service account's rights, and only in its namespace", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, local: true, allowForbidden: true });
  const other = `${fleet.namespace}-other`;
  await putKubeconfig(fleet, "deployer", fleet.cluster("oslo").proxy.kubeconfig());
  const content = configMap("local", {}, fleet.namespace);
  const profile = await deployLocal(fleet, "web", content, { kind: "Profile" });
  await fleet.reason(profile, "InvalidSpec");

  await fleet.editProfile(profile, {
    metadata: { labels: { ...asDeployer.labels, [labels.serviceAccountNamespace]: other } },
  });
  await reports(fleet, profile, "its own namespace");

  await fleet.editProfile(profile, { metadata: { labels: { [labels.serviceAccountNamespace]: null } } });
  await reports(fleet, profile, `system:serviceaccount:${fleet.namespace}:deployer`);
  expect(await fleet.admin.has("ConfigMap", "local")).toBe(false);

  await allow(fleet.admin, ["configmaps"]);
  await fleet.admin.appears("ConfigMap", "local");
  await fleet.ready(profile);

  // The account may write there, so only the Profile's own confinement is in the way.
  await allow(fleet.admin, ["configmaps"], other);
  const outsiders = [
    configMap("escaped", {}, other),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: `${other}-2` } },
  ];
  fleet.forget();
  for (const [index, manifest] of outsiders.entries()) {
    const outside = await deployLocal(fleet, `outside-${index}`, manifest, asDeployer);
    await eventually(async () => expect((await fleet.profile(outside)).status.clusters.failed).toBe(1));
  }
  expect(fleet.writes().filter((write) => write.includes(other))).toEqual([]);
  expect(await fleet.admin.names("ConfigMap", other)).toEqual([]);

  await fleet.admin.delete("SveltosCluster", "oslo");
  await fleet.admin.gone("ConfigMap", "local");
});

test("a Profile gets neither its cluster's kubeconfig nor a private URL, even one that a ClusterProfile has just fetched", async () => {
  const [fleet, server] = await Promise.all([startFleet({ clusters: { oslo: {} } }), startContentServer()]);
  const oslo = fleet.cluster("oslo");
  const policyRefs = [{ remoteURL: { url: server.put("/a.json", JSON.stringify(fleet.configMap("fetched"))) } }];
  const secret = { kind: "Secret", name: oslo.secretName };
  const reads = (apiVersion) => ({ templateResourceRefs: [{ identifier: "it", resource: { ...secret, apiVersion } }] });
  await fleet.applyProfile("admin", { policyRefs, ...reads("v1") });
  await fleet.ready("admin");

  const chart = { repositoryName: "r", chartName: "c", chartVersion: "1.0.0", releaseName: "c", releaseNamespace: "c" };
  const readers = [
    reads("v1"),
    reads("/v1"),
    { patchesFrom: [secret] },
    { policyRefs: [{ remoteURL: { ...policyRefs[0].remoteURL, secretRef: { name: secret.name } } }] },
    { helmCharts: [{ ...chart, repositoryURL: server.url, registryCredentialsConfig: { ca: { name: secret.name } } }] },
  ];
  for (const [index, spec] of readers.entries()) {
    const profile = await fleet.applyProfile(`reader-${index}`, spec, { kind: "Profile" });
    expect((await fleet.reason(profile, "InvalidSpec")).message).toContain("holds the credentials of a cluster");
  }
  const profile = await fleet.applyProfile("url", { policyRefs }, { kind: "Profile" });
  expect((await fleet.reason(profile, "SourceUnavailable")).message).toContain("--profile-allowed-hosts");
  expect(server.requests).toHaveLength(1);

  await fleet.deleteProfile("admin");
  await fleet.restart({ profileAllowedHosts: ["127.0.0.0/8"] });
  await fleet.ready(profile);
});
