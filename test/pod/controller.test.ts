/** One installation through its life, so each test starts from what the one before left. */
import { beforeEach, expect, test } from "vitest";
import { labels } from "../../src/api/labels.ts";
import { shardLease } from "../../src/runtime/shard-leases.ts";
import { Admin, type AnyObject } from "../support/admin.ts";
import { sharedSetup } from "../support/cleanup.ts";
import { startContentServer } from "../support/content-server.ts";
import { eventually } from "../support/eventually.ts";
import { startGitServer } from "../support/git-server.ts";
import { ownChart } from "../support/helm.ts";
import { configMap } from "../support/manifests.ts";
import { privateServer } from "../support/planes.ts";
import { controllerNamespace, patienceMs, type PodCluster, startPodCluster } from "./cluster.ts";
import { images, nextVersion, repository } from "./images.ts";
import { exposeToPods } from "./network.ts";
import { answers, scriptOf, serving, setSite, siteManifest, siteSource } from "./site.ts";

let cluster: PodCluster;
/** A second cluster, which has no node. */
let oslo: Admin;
let osloAccess: string[];

sharedSetup(async () => {
  cluster = await startPodCluster();
  const server = await privateServer();
  await server.startControllerManager(["serviceaccount-token-controller"]);
  oslo = new Admin(server.client, "default");
  osloAccess = [`--from-kubeconfig=${server.kubeconfigPath}`, `--server=${await exposeToPods(server.url)}`];
});
beforeEach(({ onTestFailed }) => onTestFailed(async () => console.error(await cluster.describe())));

const everywhere = { clusterSelector: { matchLabels: { env: "production" } } };
const canaryOnly = { clusterSelector: { matchLabels: { ring: "canary" } } };

function applyPolicy(name: string, spec: object) {
  const fields = { profileSelector: { matchLabels: { app: name } }, ...spec };
  return cluster.admin.apply({
    apiVersion: "fleetwright.io/v1alpha1",
    kind: "RolloutPolicy",
    metadata: { name },
    spec: fields,
  });
}

async function reasonOf(profile: string): Promise<string | undefined> {
  const { status } = await cluster.admin.get("ClusterProfile", profile);
  return status?.conditions?.find(({ type }) => type === "Ready")?.reason;
}

/** Waits until oslo has been given the script, then does what its node would. */
async function runInOslo(namespace: string, script: string): Promise<void> {
  const { metadata } = await eventually(async () => {
    const deployment = await oslo.get("Deployment", "site", namespace);
    expect(scriptOf(deployment)).toBe(script);
    return deployment;
  }, patienceMs);
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await oslo.setStatus("Deployment", "site", { observedGeneration: metadata.generation, ...counts }, namespace);
}

/** The name of the pod that holds a Lease. */
const holderOf = ({ spec }: AnyObject): string | undefined => spec.holderIdentity?.split("_")[0];
const leader = async () => holderOf(await cluster.admin.get("Lease", "fleetwright", controllerNamespace));

/** Changes if anything is deployed again: a Deployment written, a Pod replaced or the chart's release upgraded. */
async function deployed() {
  const namespaces = ["plain", "charted"];
  const list = async (kind: string) =>
    (await Promise.all(namespaces.map((each) => cluster.admin.list(kind, each)))).flat();
  return {
    deployments: (await list("Deployment")).map(({ metadata }) => metadata.resourceVersion),
    pods: (await list("Pod")).map(({ metadata }) => metadata.uid),
    releases: (await list("Secret")).map(({ metadata }) => metadata.name),
  };
}

async function expectLeaderToRunNextVersion(replicas: number): Promise<void> {
  const pods = await cluster.readyPods(controllerNamespace, replicas);
  expect(pods.map(({ spec }) => spec.containers[0].image)).toEqual(Array(replicas).fill(images.next));
  await expect.poll(leader).toBeOneOf(pods.map(({ metadata }) => metadata.name));
  const log = await cluster.kubectl(["logs", `--namespace=${controllerNamespace}`, `${await leader()}`]);
  expect(log).toContain(`"version":"${nextVersion}"`);
}

test("fleetwright install starts the Dockerfile's image as a pod, not as root and on a read-only file system", async () => {
  expect(await cluster.fleetwright("install", `--image=${images.current}`)).toContain("The controller is running.");

  const [pod] = await cluster.readyPods(controllerNamespace);
  const inPod = (...command: string[]) =>
    cluster.kubectl(["exec", `--namespace=${controllerNamespace}`, pod.metadata.name, "--", ...command]);
  expect(pod.status.containerStatuses[0].restartCount).toBe(0);
  expect(await inPod("id", "-u")).toBe("65532\n");
  expect(await inPod("cat", "/proc/mounts")).toMatch(/^\S+ \/ \S+ ro,/m);
});

test("the pod reaches its own cluster by the Service's name, and another cluster by address", async () => {
  await cluster.fleetwright("register", "canary", "--self", "--label=env=production,ring=canary");
  await cluster.fleetwright("register", "oslo", ...osloAccess, "--label=env=production");

  const { items } = JSON.parse(await cluster.kubectl(["get", "sveltosclusters", "--output=json"]));
  expect(items.map(({ status }) => status.connectionStatus)).toEqual(["Healthy", "Healthy"]);
  await cluster.fleetwright("check");
});

test("a profile is Ready once its Deployment's Pod answers", async () => {
  await setSite(cluster, "plain", serving("plain"));
  await cluster.applyProfile("plain", { ...canaryOnly, ...siteSource("plain") });

  await cluster.ready("plain");

  expect(await answers(cluster, "plain")).toEqual(["plain"]);
});

test("the image's Helm and Kustomize deploy a patched chart, whose Pods answer", async () => {
  const server = await startContentServer();
  const files = { "templates/site.yaml": siteManifest("charted", serving("{{ .Values.text }}")) };
  server.addChart({ name: "site", version: "1.0.0", files });
  const repositoryURL = await exposeToPods(server.url);
  const chart = { repositoryURL, repositoryName: "local", chartName: "local/site", chartVersion: "1.0.0" };
  await cluster.applyProfile("charted", {
    ...canaryOnly,
    helmCharts: [{ ...chart, releaseName: "site", releaseNamespace: "charted", values: "text: charted" }],
    patches: [{ target: { kind: "Deployment" }, patch: "- {op: replace, path: /spec/replicas, value: 2}" }],
  });

  await cluster.ready("charted");

  expect(await answers(cluster, "charted")).toEqual(["charted", "charted"]);
});

test("the image's Git fetches over HTTP and over SSH", async () => {
  const server = await startGitServer();
  await server.push({
    "http/map.yaml": configMap("over-http", {}, "git"),
    "ssh/map.yaml": configMap("over-ssh", {}, "git"),
  });
  const exposed = async (url: string) => {
    const { host } = new URL(url);
    return url.replace(host, new URL(await exposeToPods(`http://${host}`)).host);
  };
  const [http, ssh] = [await exposed(server.url("//http")), await exposed(server.sshUrl("//ssh"))];
  const { identity, known_hosts: line } = server.sshLogin;
  const secretRef = { namespace: "default", name: "git" };
  await cluster.admin.apply({
    apiVersion: "v1",
    kind: "Secret",
    metadata: secretRef,
    type: "addons.projectsveltos.io/cluster-profile",
    stringData: { identity, known_hosts: line.replace(/^\S+/, `[${new URL(ssh).hostname}]:${new URL(ssh).port}`) },
  });
  await cluster.admin.apply({
    apiVersion: "config.projectsveltos.io/v1beta1",
    kind: "ClusterProfile",
    metadata: { name: "git" },
    spec: { ...canaryOnly, policyRefs: [{ remoteURL: { url: http } }, { remoteURL: { url: ssh, secretRef } }] },
  });

  await expect.poll(() => reasonOf("git")).toBe("Provisioned");
  expect(await cluster.admin.names("ConfigMap", "git")).toEqual(expect.arrayContaining(["over-http", "over-ssh"]));
  await cluster.kubectl(["delete", "clusterprofile", "git"]);
});

test("a canary whose Pod crashes is rolled back, and the next wave never gets the change", async () => {
  await applyPolicy("shop", { waves: [{ name: "canary", ...canaryOnly }], onFailure: "Rollback" });
  await setSite(cluster, "shop", serving("good"));
  await cluster.applyProfile("shop", { ...everywhere, ...siteSource("shop") });
  await runInOslo("shop", serving("good"));
  await cluster.ready("shop");
  await cluster.admin.patch("RolloutPolicy", "shop", { spec: { progressDeadline: "30s" } });

  await setSite(cluster, "shop", "exit 7");

  const exitCodes = async () =>
    (await cluster.pods("shop")).map(({ status }) => status.containerStatuses?.[0].lastState.terminated?.exitCode);
  await expect.poll(exitCodes).toContain(7);
  await expect.poll(() => reasonOf("shop")).toBe("RolledBack");
  expect(scriptOf(await cluster.admin.get("Deployment", "site", "shop"))).toBe(serving("good"));
  expect(await answers(cluster, "shop")).toEqual(["good"]);
  expect((await oslo.get("Deployment", "site", "shop")).metadata.generation).toBe(1);
});

test("installing a newer image replaces the controller, which deploys nothing again and takes the next edit", async () => {
  const before = await deployed();

  await cluster.fleetwright("install", `--image=${images.next}`);

  await expectLeaderToRunNextVersion(1);
  await Promise.all([cluster.ready("plain"), cluster.ready("charted")]);
  expect(await deployed()).toEqual(before);
  expect(await reasonOf("shop")).toBe("RolledBack");
  await setSite(cluster, "plain", serving("edited"));
  await cluster.ready("plain");
  expect(await answers(cluster, "plain")).toEqual(["edited"]);
});

const release = ["fleetwright", `--namespace=${controllerNamespace}`];
const helmUpgrade = (tag: string, ...flags: string[]) =>
  cluster.helm(["upgrade", "--install", ...release, ownChart, "--wait", ...flags], {
    image: { repository, tag },
    replicas: 2,
  });

test("the chart takes over from fleetwright install, and runs two replicas", async () => {
  await helmUpgrade("current", "--take-ownership", "--force-conflicts");

  await eventually(async () => {
    const pods = await cluster.readyPods(controllerNamespace, 2);
    expect(pods.map(({ spec }) => spec.containers[0].image)).toEqual([images.current, images.current]);
  }, patienceMs);
  await cluster.fleetwright("check");
});

test("when the leader's pod is deleted in mid-rollout, another replica keeps the cap and finishes", async () => {
  await applyPolicy("news", { maxConcurrent: 1 });
  // Until the test lets it go on, the Pod is not ready and its cluster keeps the only slot.
  const script = `until [ -e /tmp/go ]; do sleep 0.2; done; ${serving("news")}`;
  await setSite(cluster, "news", script);
  await cluster.applyProfile("news", { ...canaryOnly, ...siteSource("news") });
  await expect.poll(async () => (await cluster.pods("news")).map(({ status }) => status.phase)).toEqual(["Running"]);
  await cluster.applyProfile("news", { ...everywhere, ...siteSource("news") });
  const counts = async () => (await cluster.admin.get("ClusterProfile", "news")).status.clusters;
  await expect.poll(counts).toMatchObject({ matched: 2, updating: 1, waiting: 1 });
  const former = await leader();

  await cluster.kubectl(["delete", "pod", `--namespace=${controllerNamespace}`, `${former}`]);

  // Only a running leader answers this, and only after it has looked at the profile afresh.
  await cluster.admin.patch("ClusterProfile", "news", { metadata: { annotations: { "fleetwright.io/sync": "new" } } });
  await expect.poll(async () => (await cluster.admin.get("ClusterProfile", "news")).status.observedSync).toBe("new");
  expect(await leader()).not.toBe(former);
  expect(await counts()).toMatchObject({ updating: 1, waiting: 1 });
  expect(await oslo.has("Deployment", "site", "news")).toBe(false);

  await cluster.kubectl(["exec", "--namespace=news", "deployment/site", "--", "touch", "/tmp/go"]);
  await runInOslo("news", script);
  await cluster.ready("news");
  expect(await answers(cluster, "news")).toEqual(["news"]);
  expect((await cluster.admin.get("Deployment", "site", "news")).metadata.generation).toBe(1);
});

test("helm upgrade replaces the controller and an outdated CRD, and nothing is deployed again", async () => {
  const before = await deployed();
  const crd = "crd/rolloutpolicies.fleetwright.io";
  const field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/minInterval";
  await cluster.kubectl([
    "patch",
    crd,
    "--type=json",
    "--field-manager=helm",
    `--patch=[{op: remove, path: ${field}}]`,
  ]);

  await helmUpgrade("next", "--force-conflicts");

  await cluster.kubectl(["rollout", "status", `--namespace=${controllerNamespace}`, "deployment/fleetwright"]);
  await expectLeaderToRunNextVersion(2);
  expect(await cluster.kubectl(["get", crd, "--output=json"])).toContain('"minInterval": {');
  await Promise.all([cluster.ready("plain"), cluster.ready("charted")]);
  expect(await deployed()).toEqual(before);
});

test("helm uninstall keeps profiles, revisions and workloads, and a new release carries on from them", async () => {
  const before = await deployed();
  const kept = () =>
    Promise.all([
      cluster.admin.names("ClusterProfile"),
      cluster.kubectl([
        "get",
        "secrets",
        `--namespace=${controllerNamespace}`,
        `--selector=${labels.digest}`,
        "--output=name",
      ]),
    ]);

  await cluster.helm(["uninstall", ...release, "--wait"]);

  await expect.poll(() => cluster.admin.names("Pod", controllerNamespace)).toEqual([]);
  expect(await kept()).toEqual([["charted", "news", "plain", "shop"], expect.stringContaining("secret/")]);
  await helmUpgrade("next");
  await Promise.all([cluster.ready("plain"), cluster.ready("charted")]);
  expect(await deployed()).toEqual(before);
});

test("after helm uninstall, fleetwright uninstall --purge removes the data and leaves the workloads running", async () => {
  const before = await deployed();
  await cluster.helm(["uninstall", ...release, "--wait"]);

  await cluster.fleetwright("uninstall", "--purge", "--yes");

  await expect.poll(() => cluster.admin.names("CustomResourceDefinition")).toEqual([]);
  expect(await deployed()).toEqual(before);
  expect(await answers(cluster, "plain")).toEqual(["edited"]);
});

test("helm install on a cluster without Fleetwright runs sharded replicas in a new namespace, which deploy", async () => {
  const values = { image: { repository, tag: "current" }, replicas: 2, autoShard: true };

  await cluster.helm(
    ["install", "any-name", ownChart, "--namespace=fleet-ops", "--create-namespace", "--wait"],
    values,
  );

  const pods = (await cluster.readyPods("fleet-ops", 2)).map(({ metadata }) => metadata.name);
  const shardHolders = async () => {
    const leases = await cluster.admin.list("Lease", "fleet-ops");
    return new Set(leases.filter(({ metadata }) => metadata.name.startsWith(shardLease(""))).map(holderOf));
  };
  await expect.poll(shardHolders).toEqual(new Set(pods));
  await cluster.fleetwright("register", "fresh", "--self", "--label=ring=canary");
  await setSite(cluster, "fresh", serving("fresh"));
  await cluster.applyProfile("fresh", { ...canaryOnly, ...siteSource("fresh") });
  await cluster.ready("fresh");
  expect(await answers(cluster, "fresh")).toEqual(["fresh"]);
});
