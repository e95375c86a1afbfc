/** What an agent's real credential can do on the hub, and what the controller makes of an agent that lies. */
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { clusterAgents } from "../../../src/api/resources/cluster-agent.ts";
import { secrets } from "../../../src/api/resources/builtin.ts";
import { KubeClient } from "../../../src/kube/client.ts";
import { parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { leases } from "../../../src/runtime/lease-lock.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { cli } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { startFleet } from "../../support/fleet.ts";
import { serveAnyChart } from "../../support/fleet/charts.ts";
import { uniqueName } from "../../support/unique-name.ts";

/** Two clusters in one namespace, each with a revision and a profile of its own. Oslo's agent is then stopped. */
async function startStage() {
  const fleet = await startFleet({ clusters: { oslo: { site: "oslo" }, lima: { site: "lima" } }, pull: true });
  const { release } = await serveAnyChart(fleet);
  await fleet.deploy("oslo", fleet.configMap("settings", { password: "oslo-only" }), {}, { select: { site: "oslo" } });
  const helmCharts = [release("web", [fleet.configMap("login", { password: "lima-only" })])];
  await fleet.applyProfile("lima", { helmCharts }, { select: { site: "lima" } });
  await Promise.all([fleet.ready("oslo"), fleet.ready("lima")]);
  await fleet.settled();
  const { agent } = fleet.cluster("oslo");
  await agent.stop();

  const token = JSON.parse(unpack((await agent.home.get("Secret", "credential")).data.record));
  const client = new KubeClient(await parseKubeconfig(agent.proxy.kubeconfig(token), { trusted: false }));
  cleanUp(() => client.close());
  const [own, other] = await Promise.all([agent.record(), fleet.cluster("lima").agent.record()]);
  const setStatus = (change) =>
    eventually(async () => {
      const current = await client.get(clusterAgents, own.metadata);
      await client.updateStatus(clusterAgents, { ...current, status: { ...current.status, ...change } });
    });
  const call = async (method, args) => {
    const id = uniqueName("call");
    await setStatus({ calls: [{ id, method, body: gzipSync(JSON.stringify(args)).toString("base64") }] });
    return eventually(async () => {
      const { spec } = await client.get(clusterAgents, own.metadata);
      return JSON.parse(unpack(spec.replies!.find((reply) => reply.id === id)!.body));
    });
  };
  return { fleet, client, token, own, other, call, setStatus };
}

function unpack(base64) {
  return gunzipSync(Buffer.from(base64, "base64")).toString();
}

test("an agent's credential is refused every read and write outside its own cluster, and all once it is deregistered", async () => {
  const { fleet, client, token, own, other } = await startStage();
  const { server, namespace: home } = fleet.management;
  const stored = await fleet.admin.names("Secret", home);
  const revision = (await fleet.summary("oslo", "oslo"))!.status!.revision;
  const readable = [];
  for (const name of stored) {
    await client.get(secrets, { namespace: home, name }).then(
      () => readable.push(name),
      (error) => expect(error.code).toBe(403),
    );
  }
  expect(stored.filter((name) => /^(revision|chart|rollout)-/.test(name))).toHaveLength(5);
  expect(readable).toEqual([`revision-${revision}-0`]);

  // The server's own account of its rights leaves nothing to a list of attempts that may miss a kind.
  const rulesIn = async (namespace) => {
    const review = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectRulesReview", spec: { namespace } };
    const args = ["--token", token, "create", "--validate=false", "-o", "json", "-f", "-"];
    const { resourceRules } = JSON.parse(await fleet.kubectl(args, JSON.stringify(review))).status;
    return resourceRules
      .filter(({ resources }) => !resources.every((each) => each.startsWith("self")))
      .map(({ verbs, resources, resourceNames = ["*"] }) => `${verbs} ${resources} ${resourceNames.join()}`)
      .sort();
  };
  const { name } = own.metadata;
  expect(await rulesIn(fleet.namespace)).toEqual([]);
  expect(await rulesIn(home)).toEqual([
    `create serviceaccounts/token ${name}`,
    `get secrets revision-${revision}-0`,
    `get,list,watch clusteragents ${name}`,
    `patch leases ${name}`,
    `update,patch clusteragents/status ${name}`,
  ]);
  const refused = await Promise.allSettled([
    client.get(clusterAgents, other.metadata),
    client.list(clusterAgents, { namespace: home }),
    client.updateStatus(clusterAgents, other),
    client.update(clusterAgents, { ...own, spec: { ...own.spec, clusterName: "lima" } }),
    client.mergePatch(leases, other.metadata, { spec: { holderIdentity: "oslo" } }),
    client.list(secrets, { namespace: home }),
    client.getJson(`/apis/config.projectsveltos.io/v1beta1/namespaces/${fleet.namespace}/clustersummaries`),
    client.getJson(`/apis/lib.projectsveltos.io/v1beta1/namespaces/${fleet.namespace}/sveltosclusters/oslo`),
  ]);
  expect(refused.map((each) => each.reason?.code)).toEqual(refused.map(() => 403));

  await fleet.stop();
  const { stdout } = await cli(["deregister", "oslo", "-n", fleet.namespace], { kubeconfig: server.kubeconfigPath });

  expect(stdout).toContain("its credential revoked");
  await expect
    .poll(() => client.get(secrets, { namespace: home, name: readable[0] }).catch(({ code }) => code))
    .toBeOneOf([401, 403]);
  for (const kind of ["ClusterAgent", "ServiceAccount", "Role", "RoleBinding", "Lease"])
    expect((await fleet.admin.names(kind, home)).filter((each) => each.startsWith(name))).toEqual([]);
  expect(await fleet.cluster("oslo").names("ConfigMap")).toContain("settings");
});

test("an agent that lies learns nothing of another cluster, steers none, and gains no right", async () => {
  const { fleet, call, setStatus, other } = await startStage();
  const [mine, theirs] = [(await fleet.summary("oslo", "oslo"))!, (await fleet.summary("lima", "lima"))!];
  const report = ({ metadata: { name, resourceVersion }, status }, change) =>
    call("updateStatus", { name, resourceVersion, status: { ...status, ...change } });
  const refusal = (text) => ({ error: expect.objectContaining({ message: expect.stringContaining(text) }) });

  expect(await call("summary", { name: theirs.metadata.name, isLive: true })).toEqual({ result: {} });
  expect(await report(theirs, { inventory: undefined })).toEqual({ result: { isWritten: false } });
  expect(await call("share", { revision: theirs.status!.revision })).toEqual(refusal("is not for this cluster"));
  expect(await call("summaryOf", { profile: { kind: "ClusterProfile", name: "lima" } })).toEqual(
    refusal("does not select"),
  );
  expect(await call("recorded", { name: theirs.metadata.name })).toEqual(refusal("no such ClusterSummary"));
  expect(await report(mine, { revision: theirs.status!.revision })).toEqual(refusal("was not given"));
  const victim = { featureID: "Resources", group: "", version: "v1", kind: "Secret", name: "any", local: true };
  expect(await report(mine, { inventory: [victim] })).toEqual(refusal("in the management cluster"));
  expect(await call("constructor", {})).toEqual(refusal("cannot answer"));

  await setStatus({ clusterID: other.status!.clusterID });
  await fleet.settled();
  const claimants = await call("claimants", { cause: "" });
  expect(claimants.result.map(({ profile }) => profile.name)).toEqual(["oslo"]);
  expect(await fleet.summary("lima", "lima")).toEqual(theirs);
  expect((await fleet.cluster("lima").registration()).status?.connectionStatus).toBe("Healthy");
});
