import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { lifetimeOf } from "../../../src/kube/tokens.ts";
import { Admin } from "../../support/admin.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { cli, cliProcess } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { TestAgent } from "../../support/fleet/agent.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";
import { kubectl } from "../../support/kubectl.ts";
import { startProxy, workloadServer } from "../../support/planes.ts";

test("the manifests that register prints are all that the agent program needs, and the hub gets no credential", async () => {
  const fleet = await startFleet();
  const server = await workloadServer();
  const hub = { kubeconfig: fleet.management.server.kubeconfigPath };
  const args = ["register", "edge", "-n", fleet.namespace, "-l", `fleet=${fleet.namespace}`, "--pull"];
  expect((await cli(args, hub)).stderr).toContain("--pull needs --image");
  const missing = await cliProcess(["agent", "--kubeconfig", server.kubeconfigPath, "--namespace", "default"]);
  expect(missing).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has no Secret default/fleetwright-agent-join"),
  });

  const { stdout, stderr } = await cli([...args, "--image", "example.com/fleetwright:1"], hub);

  expect(stderr).toContain("within 60 minutes");
  expect(loadAll(stdout).at(-1).spec.template.spec.containers).toMatchObject([{ image: "example.com/fleetwright:1" }]);
  await fleet.deploy("web", fleet.configMap("settings"));
  await expect
    .poll(async () => (await fleet.admin.get("SveltosCluster", "edge")).status?.failureMessage)
    .toContain("has not joined");
  await kubectl(server, ["apply", "-f", "-"], stdout);
  const agent = cliProcess(["agent", "--kubeconfig", server.kubeconfigPath]);
  cleanUp(async () => {
    agent.interrupt();
    expect((await agent).code).toBe(0);
    await kubectl(server, ["-n", "fleetwright-agent", "delete", "secrets,deployments", "--all"]);
  });
  await fleet.ready("web");
  expect(await new Admin(server.client, fleet.target).names("ConfigMap")).toEqual(["settings"]);
  expect(await fleet.admin.names("Secret")).toEqual([]);
  expect(await fleet.admin.get("SveltosCluster", "edge")).toMatchObject({
    metadata: { labels: { "projectsveltos.io/k8s-version": expect.stringMatching(/^v1\./) } },
    spec: { pullMode: true },
    status: { ready: true, connectionStatus: "Healthy" },
  });
});

test("an agent exchanges its join token for one of its own, rotates that, and keeps it across a restart", async () => {
  const clock = new JumpingClock();
  const fleet = await startFleet({ clusters: { oslo: {} }, pull: true, controller: { clock } });
  const { agent } = fleet.cluster("oslo");
  const requests = () => agent.proxy.requests({ subresource: "token", code: 201 });
  const asked = (index) => String(requests().at(index)!.headers.authorization).slice("Bearer ".length);
  const given = (index) => requests().at(index)!.response().status.token;
  const hoursOf = (token) => (lifetimeOf(token)!.expiresAt - lifetimeOf(token)!.issuedAt) / 3_600_000;
  await fleet.settled();
  expect([hoursOf(asked(0)), hoursOf(given(0))]).toEqual([1, 720]);

  clock.jump(24 * 3_600_000);
  await expect.poll(() => requests().length).toBe(2);
  await fleet.settled();
  await agent.crash();

  await expect.poll(() => requests().length).toBe(3);
  expect([asked(1), asked(2)]).toEqual([given(0), given(1)]);
});

test("manifests work in one cluster only, until --replace moves the name and revokes the first agent", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, pull: true });
  const oslo = fleet.cluster("oslo");
  await fleet.deploy("web", fleet.configMap("settings"));
  await fleet.ready("web");
  const server = await workloadServer(1);
  const proxies = await Promise.all([startProxy(fleet.management.server), startProxy(server)]);
  const second = new TestAgent(oslo.id, ...proxies, { management: fleet.management, logs: fleet.logs, options: {} });
  cleanUp(() => second.kill());
  const there = new Admin(server.client, fleet.target);

  await second.register();
  await second.start();
  await expect.poll(() => fleet.logs.text(50)).toContain("another cluster has joined with these manifests");
  expect(await there.names("ConfigMap")).toEqual([]);

  await second.register({}, "--replace");
  await there.appears("ConfigMap", "settings");
  await expect.poll(() => oslo.agent.running?.isOnline).toBe(false);
  expect(await oslo.names("ConfigMap")).toEqual(["settings"]);
});

test("a tenant has only the rights that its user is given in the cluster, and Local is refused", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, pull: true });
  const oslo = fleet.cluster("oslo");
  const labels = {
    "projectsveltos.io/serviceaccount-name": "team",
    "projectsveltos.io/serviceaccount-namespace": "apps",
  };
  await oslo.createNamespace();
  await fleet.deploy("web", fleet.configMap("settings"), {}, { labels });
  expect((await fleet.reason("web", "ApplyFailed")).message).toContain('User "fleetwright:tenant:apps:team" cannot');

  const binding = [
    "create",
    "rolebinding",
    "team",
    "--clusterrole=cluster-admin",
    "--user=fleetwright:tenant:apps:team",
  ];
  await kubectl(oslo.server, ["-n", fleet.target, ...binding]);
  await fleet.ready("web");

  const source = await fleet.putSource("local", fleet.configMap("local"));
  await fleet.applyProfile("local", { policyRefs: [{ ...source, deploymentType: "Local" }] });
  expect((await fleet.reason("local", "UnsupportedField")).message).toContain("Local");
});

test("a cluster that is registered both ways is left to the registration that the controller can verify", async () => {
  const fleet = await startFleet({ clusters: { direct: {} } });
  const twin = await fleet.addCluster("twin", {}, { server: fleet.cluster("direct").server, pull: true });
  await fleet.deploy("web", fleet.configMap("settings"));

  expect((await twin.probed("Down")).status?.failureMessage).toContain("the same cluster as");
  await fleet.cluster("direct").appears("ConfigMap", "settings");
  await fleet.settled();
  expect(twin.proxy.writes()).toEqual([]);
});

test("a cluster that moves to pull mode keeps its objects and its generated passwords", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const login = fleet.configMap("login", { password: "{{ randAlphaNum 16 }}" });
  const source = await fleet.putSource("web", login, { annotations: { "projectsveltos.io/template": "true" } });
  await fleet.applyProfile("web", { policyRefs: [source] });
  await fleet.ready("web");
  const { metadata, data } = await fleet.cluster("oslo").get("ConfigMap", "login");

  await fleet.cluster("oslo").deregister();
  await expect.poll(() => fleet.summaries()).toEqual([]);
  const oslo = await fleet.addCluster("oslo", {}, { pull: true });

  await expect.poll(async () => (await fleet.summary("web", "oslo"))?.status?.stage).toBe("Healthy");
  expect(await oslo.get("ConfigMap", "login")).toMatchObject({ metadata: { uid: metadata.uid }, data });
  expect(oslo.agent.proxy.history.map(({ bytes }) => String(bytes)).join()).not.toContain(data.password);
});
