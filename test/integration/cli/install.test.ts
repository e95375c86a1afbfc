import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { delimiter, dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { Admin, type AnyObject } from "../../support/admin.ts";
import { cleanUp, sharedSetup } from "../../support/cleanup.ts";
import { cli } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { sweep } from "../../support/fleet/sweep.ts";
import { type ApiServer, contentTools, privateServer, workloadServer } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { cliOn, fails, succeeds } from "./outcomes.ts";

const image = "registry.example.com/fleetwright:1";
const install = ["install", "--image", image];
const labels = { "app.kubernetes.io/name": "fleetwright" };

/** A node whose kubelet does nothing but serve one log. */
async function addNode(admin: Admin, server: ApiServer, log: string): Promise<void> {
  const kubelet = createServer(server.servingCert, (_, response) => response.end(log)).listen(0, "127.0.0.1");
  cleanUp(() => kubelet.close().closeAllConnections());
  await once(kubelet, "listening");
  await admin.apply({ apiVersion: "v1", kind: "Node", metadata: { name: "node" } });
  await admin.setStatus("Node", "node", {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (kubelet.address() as AddressInfo).port } },
  });
}

let server: ApiServer;
const run = (args: string[]) => cliOn(server)(args);

sharedSetup(async () => ([server] = await Promise.all([privateServer(), workloadServer(0)])));

/** Installs for one test or suite, each in a new namespace. The CRDs stay afterwards, since they take seconds to create. */
async function installed(flags: string[] = [], namespace = uniqueName("ops")) {
  const admin = new Admin(server.client, namespace);
  cleanUp(async () => {
    await server.kubectl("delete", "pods,leases", "--all", "-n", namespace, "--force");
    await succeeds(run(["uninstall", "-n", namespace]));
    await sweep({ server, namespace, token: "" }, []);
  });
  const output = await succeeds(run([...install, "-n", namespace, ...flags, "--no-wait"]));
  return { namespace, admin, output };
}

async function addPod(admin: Admin): Promise<void> {
  const { spec } = (await admin.get("Deployment", "fleetwright")).spec.template;
  await admin.apply({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "pod", labels },
    spec: { ...spec, nodeName: "node" },
  });
}

function setReplicas(admin: Admin, count: number) {
  const counts = { replicas: count, updatedReplicas: count, readyReplicas: count, availableReplicas: count };
  return admin.setStatus("Deployment", "fleetwright", { observedGeneration: 1, ...counts });
}

/** An installation whose controller holds the Lease, and has deployed one profile to one cluster. */
async function running(flags: string[] = []) {
  const { namespace, admin } = await installed(flags);
  await setReplicas(admin, 1);
  const token = async () => (await server.kubectl("create", "token", "fleetwright", "-n", namespace)).trim();
  const management = { server, namespace, token: await token() };
  const fleet = await startFleet({ management, clusters: { oslo: {} }, controller: { leaderElect: true } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }));
  await fleet.ready("web");
  await fleet.settled();
  const finalizers = async () =>
    [await fleet.profile("web"), ...(await fleet.summaries())].flatMap(({ metadata }) => metadata.finalizers ?? []);
  fleet.forget();
  const startAgain = async () => {
    management.token = await token();
    await fleet.start();
  };
  return { namespace, admin, fleet, oslo, finalizers, startAgain };
}

test("check says so when nothing is installed", async () => {
  expect(await fails(cliOn(await workloadServer(0))(["check"]))).toMatch(/failed +CRDs +none is installed/);
});

describe("after install, while no controller runs,", () => {
  let namespace: string;
  let admin: Admin;
  let output: string;
  const waiting = (reason: string) =>
    admin.setStatus("Pod", "pod", {
      containerStatuses: [
        {
          name: "controller",
          image,
          imageID: "",
          ready: false,
          restartCount: 1,
          state: { waiting: { reason } },
          lastState: { terminated: { exitCode: 1 } },
        },
      ],
    });

  sharedSetup(async () => {
    ({ namespace, admin, output } = await installed());
    await addNode(admin, server, "starting\nerror: no \u001b[2Jluck\n");
    await addPod(admin);
  });

  test("install has created the controller in the namespace that was asked for, and no other", async () => {
    expect(output).toContain(`Deployment ${namespace}/fleetwright created`);
    expect(await admin.has("Namespace", "fleetwright-system")).toBe(false);
  });

  test("install refuses a second installation in another namespace", async () => {
    expect(await fails(run([...install, "-n", "other"]))).toContain(`installed in namespace ${namespace}, not other`);
  });

  test("install explains a pod that cannot pull its image", async () => {
    await waiting("ImagePullBackOff");

    expect(await fails(run(install))).toContain("pod pod cannot pull its image (ImagePullBackOff)");
  });

  test("install shows the log of a pod that crashes, with its control characters spelt out", async () => {
    await waiting("CrashLoopBackOff");
    expect(await fails(run(install))).toContain(
      "exit code 1)\nIts last log lines:\n  | starting\n  | error: no \\u001b[2Jluck\n",
    );
  });

  test("install changes nothing when it is run again", async () => {
    expect(await succeeds(run([...install, "--no-wait"]))).not.toMatch(/ (created|configured)$/m);
  });

  test("install succeeds once the Deployment is available", async () => {
    await setReplicas(admin, 1);
    cleanUp(() => setReplicas(admin, 0));

    expect(await succeeds(run(install))).toContain("The controller is running.");
  });

  test("check names the rights that the controller lacks", async () => {
    cleanUp(() => run([...install, "--no-wait"]));

    await admin.patch("Role", "fleetwright", { rules: [] });
    await expect
      .poll(async () => (await run(["check"])).stdout)
      .toContain(`create, update, delete secrets in namespace ${namespace}`);
  });
});

describe("with a fleet running,", () => {
  let started: Awaited<ReturnType<typeof running>>;
  sharedSetup(async () => (started = await running()));

  test("check warns that Helm is missing", async () => {
    expect(await succeeds(run(["check"]))).toMatch(/ok +RBAC.*\nwarning +Binaries.*\n +the program helm was not found/);
  });

  test("check reports the programs that it finds and the clusters that are reached", async () => {
    const { helm, kustomize } = await contentTools();
    const env = { PATH: [dirname(helm), dirname(kustomize)].join(delimiter) };
    expect(await succeeds(cli(["check"], { kubeconfig: server.kubeconfigPath, env }))).toMatch(
      /ok +Binaries +this machine has helm v4.* and kustomize v5.*\nok +Clusters +1 of 1/,
    );
  });

  test("uninstall --purge without --yes says what it would delete, and deletes nothing", async () => {
    expect(await fails(run(["uninstall", "--purge"]))).toContain("ClusterProfiles: 1, Profiles: 0, SveltosClusters: 1");
    expect(await started.admin.has("Deployment", "fleetwright")).toBe(true);
  });
});

test("uninstall leaves the finalizers until the controller's pod has ended and its Lease is free", async () => {
  const { namespace, admin, fleet, finalizers } = await running(["--allow-local"]);
  await addPod(admin);

  expect(await fails(run(["uninstall", "--timeout", "1ms"]))).toContain("waiting for pod pod to end");
  await server.kubectl("delete", "pod", "pod", "-n", namespace, "--force");
  expect(await fails(run(["uninstall", "--timeout", "1ms"]))).toContain("to give up its Lease");
  expect(await finalizers()).toHaveLength(2);
  await fleet.stop();
  await succeeds(run(["uninstall"]));
  expect(await finalizers()).toEqual([]);
  expect((await admin.names("ClusterRole")).filter((name) => name.startsWith("fleetwright"))).toEqual([]);
});

test("an install after an uninstall carries on with the fleet, and writes nothing to its clusters", async () => {
  const { namespace, fleet, oslo, finalizers, startAgain } = await running();
  await fleet.stop();
  await succeeds(run(["uninstall"]));

  expect(await fails(run([...install, "-n", "other"]))).toContain(`revisions are in namespace ${namespace}`);
  expect(await succeeds(run([...install, "--no-wait"]))).toContain(`Deployment ${namespace}/fleetwright created`);
  await startAgain();

  await expect.poll(finalizers).toHaveLength(2);
  await fleet.settled();
  await fleet.ready("web");
  expect(oslo.proxy.writes().map(String)).toEqual([]);
});

test("uninstall --purge --yes deletes the CRDs and revisions, and leaves what was deployed", async () => {
  const { admin, fleet, oslo } = await running();
  await fleet.stop();

  await succeeds(run(["uninstall", "--purge", "--yes"]));
  await expect.poll(() => admin.names("CustomResourceDefinition")).toEqual([]);
  expect(await admin.names("Secret")).toEqual([]);
  expect(oslo.proxy.writes().map(String)).toEqual([]);
  expect((await oslo.get("ConfigMap", "settings")).data).toEqual({ colour: "red" });
});

test("a namespace that install did not create is neither labelled nor deleted", async () => {
  const admin = new Admin(server.client, uniqueName("existing"));
  await admin.createNamespace();
  const { namespace } = await installed([], admin.namespace);

  await succeeds(run(["uninstall", "--purge", "--yes"]));
  await expect.poll(() => admin.names("CustomResourceDefinition")).toEqual([]);

  const { metadata } = await admin.get("Namespace", namespace);
  expect(metadata.labels).not.toHaveProperty(["pod-security.kubernetes.io/enforce"]);
  expect(metadata.deletionTimestamp).toBeUndefined();
});

describe("while Sveltos is running,", () => {
  // The same kinds without our fields, and its controller.
  sharedSetup(async () => {
    const { admin } = await installed();
    await succeeds(run(["uninstall"]));
    const crd = await admin.get("CustomResourceDefinition", "clusterprofiles.config.projectsveltos.io");
    const schema = {
      openAPIV3Schema: {
        type: "object",
        properties: { spec: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    };
    await admin.patch("CustomResourceDefinition", crd.metadata.name, {
      spec: { versions: [{ ...crd.spec.versions[0], schema }] },
    });
    await admin.delete("CustomResourceDefinition", "rolloutpolicies.fleetwright.io");
    const sveltos = { "control-plane": "addon-controller" };
    const template = { metadata: { labels: sveltos }, spec: { containers: [{ name: "controller", image }] } };
    const shared = new Admin(server.client, "default");
    await shared.apply({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "addon-controller", labels: sveltos },
      spec: { selector: { matchLabels: sveltos }, template },
    });
    cleanUp(() => shared.delete("Deployment", "addon-controller"));
  });

  test("check warns of its CRDs and its controller", async () => {
    expect(await succeeds(run(["check"]))).toMatch(/warning +CRDs.*\nwarning +Controller +Sveltos is running/);
  });

  test("check lists the clusters and profiles that use what is not supported", async () => {
    const shared = new Admin(server.client, "default");
    const spec = {
      helmCharts: [
        {
          repositoryURL: "https://charts.example.com",
          releaseName: "web",
          releaseNamespace: "web",
          repositoryName: "a",
          chartName: "web",
          chartVersion: "1.0.0",
          signatureVerification: { provider: "Keyless" },
        },
      ],
    };
    const profile = {
      apiVersion: "config.projectsveltos.io/v1beta1",
      kind: "ClusterProfile",
      metadata: { name: "jobs" },
      spec,
    };
    await eventually(() => shared.apply(profile));
    await shared.apply({
      apiVersion: "lib.projectsveltos.io/v1beta1",
      kind: "SveltosCluster",
      metadata: { name: "edge" },
      spec: { pullMode: true },
    });
    cleanUp(() => Promise.all([shared.delete("ClusterProfile", "jobs"), shared.delete("SveltosCluster", "edge")]));

    const { checks } = JSON.parse(await fails(run(["check", "-o", "json"])));
    expect(checks.filter(({ result }: AnyObject) => result === "failed")).toMatchObject([
      {
        check: "Clusters",
        details: [expect.stringContaining("default/edge: Sveltos's agent does not work with Fleetwright")],
      },
      {
        check: "Profiles",
        details: [
          expect.stringContaining("ClusterProfile jobs: spec.helmCharts[0].signatureVerification: only an oci://"),
        ],
      },
    ]);
  });

  test("install refuses, and says how to stop it", async () => {
    expect(await fails(run(install))).toContain("kubectl -n default scale deployment addon-controller --replicas=0");
  });
});
