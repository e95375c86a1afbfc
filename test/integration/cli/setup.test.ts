import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { load } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { Admin, type AnyObject } from "../../support/admin.ts";
import { cli } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { type ApiServer, contentTools, privateServer, startProxy, workloadServer } from "../../support/planes.ts";

const image = "registry.example.com/fleetwright:1";
const install = ["install", "--image", image];
const labels = { "app.kubernetes.io/name": "fleetwright" };

function cliOn(server: ApiServer) {
  return (args: string[], stdin?: string) => cli(args, { kubeconfig: server.kubeconfigPath, stdin });
}

async function succeeds(run: ReturnType<typeof cli>): Promise<string> {
  const { code, stdout, stderr } = await run;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

async function fails(run: ReturnType<typeof cli>): Promise<string> {
  const { code, stdout, stderr } = await run;
  expect(code, stdout + stderr).toBe(1);
  return stdout + stderr;
}

/** A node whose kubelet does nothing but serve one log. */
async function addNode(admin: Admin, server: ApiServer, log: string): Promise<void> {
  const kubelet = createServer(server.servingCert, (_, response) => response.end(log)).listen(0, "127.0.0.1");
  onTestFinished(() => kubelet.close().closeAllConnections());
  await once(kubelet, "listening");
  await admin.apply({ apiVersion: "v1", kind: "Node", metadata: { name: "node" } });
  await admin.setStatus("Node", "node", {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (kubelet.address() as AddressInfo).port } },
  });
}

test("install explains a pod that does not start, and uninstall keeps the fleet for the next install", async () => {
  const [server] = await Promise.all([privateServer(), workloadServer(0)]);
  const run = cliOn(server);
  const admin = new Admin(server.client, "ops");
  const token = async () => (await server.kubectl("create", "token", "fleetwright", "-n", "ops")).trim();
  expect(await fails(run(["check"]))).toMatch(/failed +CRDs +none is installed/);

  expect(await succeeds(run([...install, "-n", "ops", "--allow-local", "--no-wait"]))).toContain(
    "Deployment ops/fleetwright created",
  );
  expect(await fails(run([...install, "-n", "other"]))).toContain("installed in namespace ops, not other");
  expect(await admin.has("Namespace", "fleetwright-system")).toBe(false);

  const { spec } = (await admin.get("Deployment", "fleetwright")).spec.template;
  await addNode(admin, server, "starting\nerror: no \u001b[2Jluck\n");
  await admin.apply({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "pod", labels },
    spec: { ...spec, nodeName: "node" },
  });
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
  await waiting("ImagePullBackOff");
  const unpulled = await fails(run(install));
  expect(unpulled).toContain("pod pod cannot pull its image (ImagePullBackOff)");
  expect(unpulled).not.toMatch(/ (created|configured)$/m);
  await waiting("CrashLoopBackOff");
  expect(await fails(run(install))).toContain(
    "exit code 1)\nIts last log lines:\n  | starting\n  | error: no \\u001b[2Jluck\n",
  );
  await admin.setStatus("Deployment", "fleetwright", {
    observedGeneration: 1,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: 1,
    availableReplicas: 1,
  });
  expect(await succeeds(run(install))).toContain("The controller is running.");

  const management = { server, namespace: "ops", token: await token() };
  const fleet = await startFleet({ management, clusters: { oslo: {} }, controller: { leaderElect: true } });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("settings", { colour: "red" }));
  await fleet.ready("web");
  await fleet.settled();
  expect(await succeeds(run(["check"]))).toMatch(/ok +RBAC.*\nwarning +Binaries.*\n +the program helm was not found/);
  const { helm, kustomize } = await contentTools();
  const env = { PATH: [dirname(helm), dirname(kustomize)].join(delimiter) };
  expect(await succeeds(cli(["check"], { kubeconfig: server.kubeconfigPath, env }))).toMatch(
    /ok +Binaries +this machine has helm v4.* and kustomize v5.*\nok +Clusters +1 of 1/,
  );
  const finalizers = async () =>
    [await fleet.profile("web"), ...(await fleet.summaries())].flatMap(({ metadata }) => metadata.finalizers ?? []);
  fleet.forget();

  expect(await fails(run(["uninstall", "--timeout", "1ms"]))).toContain("waiting for pod pod to end");
  await server.kubectl("delete", "pod", "pod", "-n", "ops", "--force");
  expect(await fails(run(["uninstall", "--timeout", "1ms"]))).toContain("to give up its Lease");
  expect(await finalizers()).toHaveLength(2);
  await fleet.stop();
  await succeeds(run(["uninstall"]));
  expect(await finalizers()).toEqual([]);
  expect((await admin.names("ClusterRole")).filter((name) => name.startsWith("fleetwright"))).toEqual([]);

  expect(await fails(run([...install, "-n", "other"]))).toContain("revisions are in namespace ops");
  expect(await succeeds(run([...install, "--no-wait"]))).toContain("Deployment ops/fleetwright created");
  management.token = await token();
  await fleet.start();
  await expect.poll(finalizers).toHaveLength(2);
  await fleet.settled();
  await fleet.ready("web");
  await fleet.stop();

  await admin.patch("Role", "fleetwright", { rules: [] });
  await expect
    .poll(async () => (await run(["check"])).stdout)
    .toContain("create, patch, delete secrets in namespace ops");

  expect(await fails(run(["uninstall", "--purge"]))).toContain("ClusterProfiles: 1, Profiles: 0, SveltosClusters: 1");
  expect(await admin.has("Deployment", "fleetwright")).toBe(true);
  await succeeds(run(["uninstall", "--purge", "--yes"]));
  await expect.poll(() => admin.names("CustomResourceDefinition")).toEqual([]);
  expect(await admin.names("Secret")).toEqual([]);
  expect(oslo.proxy.writes().map(String)).toEqual([]);
  expect((await oslo.get("ConfigMap", "settings")).data).toEqual({ colour: "red" });

  // A namespace that is not ours is neither labelled nor deleted.
  await succeeds(run([...install, "-n", "default", "--no-wait"]));
  expect((await admin.get("Namespace", "default")).metadata.labels).not.toHaveProperty([
    "pod-security.kubernetes.io/enforce",
  ]);
  await succeeds(run(["uninstall"]));

  // Sveltos: the same kinds without our fields, and its controller.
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
  expect(await succeeds(run(["check"]))).toMatch(/warning +CRDs.*\nwarning +Controller +Sveltos is running/);
  await expect
    .poll(() =>
      fleet.applyProfile("jobs", { validateHealths: [{ name: "job", featureID: "Helm", jobCheck: { any: 1 } }] }),
    )
    .toBeDefined();
  await shared.apply({
    apiVersion: "lib.projectsveltos.io/v1beta1",
    kind: "SveltosCluster",
    metadata: { name: "edge" },
    spec: { pullMode: true },
  });
  const { checks } = JSON.parse(await fails(run(["check", "-o", "json"])));
  expect(checks.filter(({ result }: AnyObject) => result === "failed")).toMatchObject([
    { check: "Clusters", details: [expect.stringContaining("default/edge: the SveltosCluster uses spec.pullMode")] },
    {
      check: "Profiles",
      details: [expect.stringContaining("ClusterProfile jobs: not supported: spec.validateHealths[0].jobCheck")],
    },
  ]);
  expect(await fails(run(install))).toContain("kubectl -n default scale deployment addon-controller --replicas=0");
});

test("register turns an exec login into a lasting token, and deregister says what stays", async () => {
  const [target, other, fleet] = await Promise.all([privateServer(), workloadServer(0), startFleet()]);
  const printed: string[] = [];
  const run = (args: string[], stdin?: string) => {
    const result = cliOn(fleet.management.server)([...args, "-n", fleet.namespace], stdin);
    void result.then(({ stdout, stderr }) => printed.push(stdout, stderr));
    return result;
  };
  const stored = async (name: string) => {
    const { data } = await fleet.admin.get("Secret", `${name}-sveltos-kubeconfig`);
    const { clusters, users } = load(Buffer.from(data.kubeconfig, "base64").toString()) as AnyObject;
    return { ...clusters[0].cluster, ...users[0].user };
  };

  const directory = mkdtempSync(join(tmpdir(), "register-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const path = join(directory, "cloud.json");
  const credential = {
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    status: { token: target.token },
  };
  writeFileSync(join(directory, "ca.crt"), target.ca);
  writeFileSync(join(directory, "login"), `#!/bin/sh\necho '${JSON.stringify(credential)}'\n`, { mode: 0o755 });
  const config = {
    contexts: [{ name: "cloud", context: { cluster: "cloud", user: "cloud" } }],
    clusters: [{ name: "cloud", cluster: { server: target.url, "certificate-authority": "ca.crt" } }],
    users: [{ name: "cloud", user: { exec: { apiVersion: credential.apiVersion, command: "./login" } } }],
  };
  writeFileSync(path, `\uFEFF${JSON.stringify(config)}`, "utf16le");
  const register = ["register", "oslo", "--from-kubeconfig", path];
  const fromStdin = ["register", "oslo", "--from-kubeconfig", "-", "--no-service-account"];

  expect(await fails(run([...register, "--no-service-account"]))).toContain("logs in by running a program");
  expect(await fails(run(fromStdin, target.kubeconfig({ token: "expired" })))).toContain("refuses the credentials");
  expect(await fails(run(fromStdin, target.kubeconfig({ token: "" })))).toContain("refuses the credentials");
  expect(await fails(run([...register, "--timeout", "1ms"]))).toContain("kube-controller-manager issues it");
  expect(await fleet.admin.names("Secret")).toEqual([]);

  await target.startControllerManager(["serviceaccount-token-controller"]);
  const closed = await startProxy(target);
  closed.goDown();
  const unreachable = await fails(
    run([...register, "-l", `fleet=${fleet.namespace},env=prod`, "--server", closed.url]),
  );
  expect(unreachable).toMatch(/is a loopback address.*--server/);
  expect(await succeeds(run(register))).toMatch(/cluster-admin, which may do anything[^]*The controller reaches oslo/);
  const { token, exec } = await stored("oslo");
  expect(exec).toBeUndefined();
  expect(JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString())).not.toHaveProperty("exp");
  expect(await succeeds(run(register))).toContain("oslo unchanged");
  expect(await fails(run([...register, "--cluster-role", "view"]))).toContain("has ClusterRole cluster-admin");
  await fleet.deploy("web", fleet.configMap("settings"));
  await fleet.ready("web");

  const before = await fleet.admin.get("Secret", "oslo-sveltos-kubeconfig");
  for (const more of [[], ["--no-wait"], ["--replace"]]) {
    const moved = run([...register, "--server", closed.url, "-l", "env=test", ...more]);
    expect(await fails(moved)).toContain("The registration is unchanged");
  }
  expect(await fleet.admin.get("Secret", "oslo-sveltos-kubeconfig")).toEqual(before);
  expect(await fleet.admin.names("SveltosCluster")).toEqual(["oslo"]);
  expect(await fleet.admin.get("SveltosCluster", "oslo")).toMatchObject({
    metadata: { labels: { env: "prod" } },
    status: { connectionStatus: "Healthy" },
  });

  expect(await fails(run(fromStdin, other.kubeconfig()))).toContain(
    `already registered for another cluster, at ${target.url}`,
  );
  expect((await stored("oslo")).server).toBe(target.url);

  expect(await succeeds(run(["deregister", "oslo"]))).toMatch(/ClusterProfile web: 1 object\n.*token still works/);
  await expect.poll(() => fleet.summaries()).toEqual([]);
  expect(await new Admin(target.client, fleet.target).names("ConfigMap")).toEqual(["settings"]);
  expect(await fleet.admin.names("Secret")).toEqual([]);
  expect(await fails(run(["deregister", "oslo"]))).toContain("has no SveltosCluster oslo");

  await succeeds(run(register));
  await succeeds(run([...fromStdin, "--replace"], other.kubeconfig()));
  expect((await stored("oslo")).server).toBe(other.url);

  // Stopped first: the in-cluster address leads nowhere from here.
  await fleet.stop();
  expect(await fails(run(["register", "home", "--self", "--no-service-account", "--timeout", "1ms"]))).toContain(
    "waiting for the controller to probe",
  );
  expect((await stored("home")).server).toBe("https://kubernetes.default.svc");
  await succeeds(run([...register, "--replace", "--server", "https://kubernetes.default.svc", "--no-wait"]));
  expect(await stored("oslo")).toMatchObject({
    token,
    "certificate-authority-data": Buffer.from(target.ca).toString("base64"),
  });
  for (const secret of [token, target.token, other.token]) expect(printed.join("")).not.toContain(secret);
});
