import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { receivePush } from "../../../src/controllers/profile/pushes.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { serve } from "../../../src/runtime/http-server.ts";
import { cleanUp } from "../../support/cleanup.ts";
import { startFleet } from "../../support/fleet.ts";
import { applyPolicy, versions } from "../../support/fleet/rollouts.ts";
import { startGitServer } from "../../support/git-server.ts";

const BOTH = ["dev", "prod"];
const clusters = { dev: { env: "dev" }, prod: { env: "prod" } };
const waves = BOTH.map((name) => ({
  name,
  clusterSelector: { matchLabels: { env: name } },
  approval: name === "prod" ? "Manual" : undefined,
}));

test.each(["HTTP", "SSH"])(
  "over %s, a push goes through dev, waits for approval, reaches production, and is undone with the server down",
  async (protocol) => {
    const [fleet, server] = await Promise.all([startFleet({ clusters }), startGitServer({ password: "hush" })]);
    const push = (version) =>
      server.push({ "web/settings.yaml": fleet.configMap("settings", { version }) }, `Release ${version}`);
    const secretRef = { namespace: fleet.namespace, name: "git" };
    const stringData = protocol === "SSH" ? server.sshLogin : { token: "hush" };
    await fleet.admin.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: secretRef,
      type: "addons.projectsveltos.io/cluster-profile",
      stringData,
    });
    const url = (protocol === "SSH" ? server.sshUrl : server.url)("//web?ref=main");
    const first = await push("1");
    await applyPolicy(fleet, { waves });
    await fleet.applyProfile("web", { policyRefs: [{ remoteURL: { url, secretRef } }] });
    await fleet.fleetwright("wait", "web", "--until-approval");
    await fleet.fleetwright("rollout", "promote", "web");
    await fleet.ready("web");

    const second = await push("2");
    expect(await fleet.fleetwright("wait", "--all", "--until-approval")).toContain(
      `waits for approval of rollout ${second.slice(0, 7)} (`,
    );
    await fleet.restart();
    await fleet.settled();
    expect(await versions(fleet, BOTH)).toEqual(["2", "1"]);
    await expect(fleet.fleetwright("rollout", "promote", "web", "--id", first)).rejects.toThrow("nothing was approved");
    await fleet.fleetwright("rollout", "promote", "web", "--id", second.slice(0, 7));
    await fleet.fleetwright("wait", "web");
    expect(await versions(fleet, BOTH)).toEqual(["2", "2"]);
    expect(await fleet.fleetwright("rollout", "history", "web")).toMatch(
      new RegExp(`${second.slice(0, 7)} +Release Bot +Release 2 +Complete`),
    );
    expect(await fleet.fleetwright("rollout", "diff", "web")).toMatch(
      /file "web\/settings.yaml"\n[^]*- +version: '1'\n +\+ +version: '2'/,
    );

    server.state.isDown = true;
    await fleet.restart();
    await fleet.reason("web", "SourceUnavailable");
    await fleet.fleetwright("rollout", "undo", "web", "--to", first.slice(0, 7));
    await fleet.fleetwright("rollout", "status", "web");
    expect(await versions(fleet, BOTH)).toEqual(["1", "1"]);
    expect(fleet.writes().filter((write) => write.startsWith("delete"))).toEqual([]);

    server.state.isDown = false;
    await push("3");
    await fleet.fleetwright("wait", "web", "--until-approval");
    expect(await versions(fleet, BOTH)).toEqual(["3", "1"]);
  },
);

test("a hundred profiles on one repository cost one fetch, and an error that they share is said once", async () => {
  const [fleet, server] = await Promise.all([startFleet(), startGitServer()]);
  const names = Array.from({ length: 100 }, (_, index) => `app-${index}`);
  await server.push(Object.fromEntries(names.map((name) => [`${name}/map.yaml`, fleet.configMap(name)])));

  await Promise.all(
    names.map((name) =>
      fleet.applyProfile(name, { policyRefs: [{ remoteURL: { url: server.url(`//${name}?ref=main`) } }] }),
    ),
  );
  await fleet.fleetwright("wait", "--all");
  expect(server.state.fetches).toBe(1);

  await server.git("branch", "--move", "renamed");
  await server.git("--git-dir=../fleet.git", "config", "receive.denyDeleteCurrent", "ignore");
  await server.publish();
  await fleet.restart();
  await fleet.settled();
  const status = await fleet.fleetwright("status");
  expect(status).toContain("SourceUnavailable in 100 profiles");
  expect(status.match(/has no branch or tag "main"/g)).toHaveLength(1);
});

test("kustomizations and charts come from Git, a signed call fetches at once, and a commit elsewhere starts no rollout", async () => {
  const [fleet, server] = await Promise.all([
    startFleet({ clusters: { dev: clusters.dev }, controller: { hasWebhook: true } }),
    startGitServer({ password: "hush" }),
  ]);
  const dev = fleet.cluster("dev");
  const chart = (version) => ({ "charts/web/Chart.yaml": { apiVersion: "v2", name: "web", version } });
  await server.push({
    "base/kustomization.yaml": { resources: ["map.yaml"] },
    "base/map.yaml": fleet.configMap("settings", { version: "1" }),
    "envs/dev/kustomization.yaml": { resources: ["../../base"] },
    "charts/web/templates/map.yaml": fleet.configMap("chart", { version: "{{ .Chart.Version }}" }),
    ...chart("1.0.0"),
  });
  const url = (folder) => server.url(`//${folder}`).replace("://", "://bot:hush@");
  await fleet.applyProfile("web", {
    kustomizationRefs: [{ remoteURL: { url: url("envs") }, path: "{{ .Cluster.metadata.labels.env }}" }],
    helmCharts: [{ repositoryURL: url("charts/web"), releaseName: "web", releaseNamespace: fleet.target }],
  });
  await fleet.ready("web");
  expect(JSON.stringify([await dev.list("ConfigMap"), await fleet.configuration("dev")])).not.toContain("hush");

  await server.push({ "README.md": "words" });
  await fleet.fleetwright("wait", "web");
  expect((await fleet.profile("web")).status?.history).toHaveLength(1);

  const {
    server: { client },
    namespace,
  } = fleet.management;
  const post = (request) => receivePush(request, { client, namespace, secret: async () => "open", clock: systemClock });
  const webhook = await serve({ host: "127.0.0.1", port: 0 }, new Map([["/push", { post }]]));
  cleanUp(() => webhook.close());
  const call = async (secret) => {
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update("{}").digest("hex")}` };
    return (await fetch(`http://${webhook.address}/push`, { method: "POST", headers, body: "{}" })).status;
  };
  await server.push({ "base/map.yaml": fleet.configMap("settings", { version: "2" }), ...chart("2.0.0") });
  expect([await call("wrong"), await call("open")]).toEqual([401, 202]);
  await expect.poll(async () => (await dev.list("ConfigMap")).map(({ data }) => data.version)).toEqual(["2.0.0", "2"]);
  expect((await fleet.profile("web")).status?.history?.[0].charts).toEqual(["web 1.0.0 → 2.0.0"]);
});
