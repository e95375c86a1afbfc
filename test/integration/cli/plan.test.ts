import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { labels, SOURCE_SECRET_TYPE } from "../../../src/api/labels.ts";
import { parseManifests } from "../../../src/render/manifests.ts";
import { startFleet } from "../../support/fleet.ts";
import { laptop, text } from "../../support/laptop.ts";
import { chart, startStage } from "../helm/stage.ts";

const source = (name, files, annotations = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, annotations },
  data: files,
});

const profile = (fleet, name, select, spec = {}) => ({
  apiVersion: "config.projectsveltos.io/v1beta1",
  kind: "ClusterProfile",
  metadata: { name },
  spec: {
    clusterSelector: { matchLabels: { ...fleet.labels, ...select } },
    policyRefs: [{ kind: "ConfigMap", namespace: fleet.namespace, name }],
    ...spec,
  },
});

const summary = ({ changes }) =>
  changes.map(({ action, object, release, clusters }) => `${action} ${(object ?? release).name} ${clusters}`).sort();

test("plan shows who joins and leaves, groups diffs, follows prerequisites and notes the pace, and writes nothing", async () => {
  const clusters = { oslo: { a: "1", b: "1" }, lima: { a: "1" }, pune: { b: "1" } };
  const fleet = await startFleet({ clusters });
  const { proxy, run, plan } = await laptop(fleet);
  const settings = (colour) => text(fleet.configMap("settings", { colour }));
  const first = [
    source("base", { "a.yaml": text(fleet.configMap("base")) }),
    profile(fleet, "base", { none: "1" }),
    source("web", { "a.yaml": settings("red"), "b.yaml": text(fleet.configMap("extra")) }),
    profile(fleet, "web", { a: "1" }, { dependsOn: ["base"] }),
  ];
  await fleet.kubectl(["apply", "-n", fleet.namespace, "-f", "-"], text(...first));
  await fleet.ready("web");
  await fleet.settled();
  fleet.forget();

  expect(await plan(first)).toMatchObject({ code: 0, result: "unchanged" });

  const edit = source("web", { "a.yaml": settings("blue") });
  const edited = await plan([edit, { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "bystander" } }]);
  expect(edited).toMatchObject({ code: 1, leftOut: ["ServiceAccount bystander"], profiles: [{ name: "web" }] });
  expect(summary(edited.profiles[0])).toEqual(["Delete extra lima,oslo", "Update settings lima,oslo"]);
  expect((await run(["plan"], [edit])).stdout).toMatch(
    /\n +- +colour: red\n +\+ +colour: blue\n[^]*Plan: 2 to update\./,
  );

  const policy = {
    apiVersion: "fleetwright.io/v1alpha1",
    kind: "RolloutPolicy",
    metadata: { name: "careful" },
    spec: { profileSelector: {}, maxWithdrawals: 0 },
  };
  const moved = await plan([policy, profile(fleet, "web", { b: "1" }, { dependsOn: ["base"], maxUpdate: 1 })]);
  const [base, web] = moved.profiles;
  expect(base.clusters).toMatchObject({ join: ["pune"], leave: ["lima"] });
  expect(web.clusters).toMatchObject({ join: ["pune"], leave: ["lima"], unchanged: ["oslo"] });
  expect(summary(web)).toEqual([
    "Create extra pune",
    "Create settings pune",
    "Delete extra lima",
    "Delete settings lima",
  ]);
  expect(JSON.stringify(web.notes)).toMatch(/maxUpdate is 1.*RolloutPolicy careful.*waits for base.*maxWithdrawals/);

  const { apiVersion, kind } = await fleet.cluster("pune").registration();
  const relabelled = await plan([{ apiVersion, kind, metadata: { name: "pune", labels: { a: "1" } } }]);
  expect(relabelled.profiles.map(({ clusters: { join } }) => join)).toEqual([["pune"], ["pune"]]);

  const set = { apiVersion, kind: "ClusterSet", metadata: { name: "one" } };
  const picked = await plan([
    { ...set, spec: { clusterSelector: { matchLabels: fleet.labels }, maxReplicas: 1 } },
    profile(fleet, "web", { none: "1" }, { setRefs: ["one"] }),
  ]);
  expect(picked.profiles.map(({ clusters: { leave } }) => leave)).toEqual([["lima", "oslo"], ["oslo"]]);

  const broken = await plan([source("web", { "a.yaml": "kind: [" })]);
  expect(broken).toMatchObject({ code: 2, profiles: [{ errors: [{ reason: "ManifestInvalid" }] }] });
  const misspelt = await run(["plan"], [profile(fleet, "web", {}, { policyRef: [] })]);
  expect(misspelt).toMatchObject({ code: 2, stderr: expect.stringMatching(/standard input, line 2.*spec\.policyRef/) });

  const mistyped = await run(["plan"], [source("web", { replicas: 2 })]);
  expect(mistyped.stderr).toMatch(/ConfigMap \S+\/web: json: cannot unmarshal number .*data/);
  const elsewhere = { ...edit, metadata: { name: "web", namespace: `${fleet.namespace}-new` } };
  expect((await run(["plan"], [elsewhere])).stderr).toContain("not found");
  const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: elsewhere.metadata.namespace } };
  expect(await plan([home, elsewhere])).toMatchObject({ code: 0, inputs: [{ action: "created" }], profiles: [] });

  expect(proxy.requests({ dryRun: true }).length).toBeGreaterThan(0);
  expect([...proxy.writes().map(String), ...fleet.writes()]).toEqual([]);

  proxy.goDown();
  expect(await run(["plan"], [edit])).toMatchObject({ code: 2, stdout: "" });
});

test("secrets stay masked, passwords carry over, and a cluster out of reach is compared by its stored revision", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const { directory, run, plan } = await laptop(fleet);
  const vault = (token) => ({
    apiVersion: "v1",
    kind: "Secret",
    type: SOURCE_SECRET_TYPE,
    metadata: { name: "vault", annotations: { "projectsveltos.io/template": "ok" } },
    stringData: {
      "a.yaml": text(fleet.configMap("token", { token })),
      "b.yaml": text(fleet.configMap("password", { password: "{{ randAlphaNum 20 }}" })),
    },
  });
  const web = profile(
    fleet,
    "web",
    {},
    { policyRefs: [{ kind: "Secret", namespace: fleet.namespace, name: "vault" }] },
  );
  await fleet.kubectl(["apply", "--server-side", "-n", fleet.namespace, "-f", "-"], text(vault("hunter2"), web));
  await fleet.ready("web");

  for (const args of [[], ["--offline"]]) {
    const report = await plan([vault("hunter3")], ...args);
    expect(summary(report.profiles[0])).toEqual(["Update token oslo"]);
    expect(report.profiles[0].notContacted).toHaveLength(args.length);
    expect(JSON.stringify(report)).not.toContain("hunter");
  }
  const masked = await run(["render", "web", "--cluster", "oslo"]);
  expect(masked.stdout).toMatch(/token: ["']\*\*\*["']/);
  expect(masked.stdout).not.toContain("hunter");
  const shown = await run(["render", "web", "--cluster", "oslo", "--show-secrets"], [vault("hunter3")]);
  expect(parseManifests(shown.stdout, "output").map(({ manifest }) => manifest.data)).toEqual([
    { token: "hunter3" },
    (await oslo.get("ConfigMap", "password")).data,
  ]);

  const marker = join(directory, "ran");
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "touch", args: [marker] };
  await oslo.setKubeconfig(
    JSON.stringify({
      clusters: [{ name: "c", cluster: { server: oslo.proxy.url } }],
      users: [{ name: "u", user: { exec } }],
      contexts: [{ name: "x", context: { cluster: "c", user: "u" } }],
      "current-context": "x",
    }),
  );
  await oslo.probed("Down");
  const unchanged = await plan([vault("hunter2")]);
  expect(unchanged).toMatchObject({ code: 1, profiles: [{ clusters: { unverified: ["oslo"] } }] });
  expect(unchanged.profiles[0].notContacted[0].message).toContain("exec");
  expect(existsSync(marker)).toBe(false);
});

test("a chart is planned and rendered with its values and patches, with the cluster or without", async () => {
  const { fleet, server, entry } = await startStage();
  const { proxy, run, plan } = await laptop(fleet);
  await fleet.applyProfile("web", { helmCharts: [entry({ values: "colour: red" })] });
  await fleet.ready("web");
  await fleet.settled();
  fleet.forget();
  server.addChart(chart("3.0.0"));
  const patches = [{ target: { kind: "ConfigMap" }, patch: '[{"op": "add", "path": "/data/size", "value": "big"}]' }];
  const next = profile(
    fleet,
    "web",
    {},
    { policyRefs: undefined, helmCharts: [entry({ chartVersion: "3.0.0" })], patches },
  );

  const [report] = (await plan([next])).profiles;
  expect(summary(report)).toEqual(["Update web oslo", "Upgrade web oslo"]);
  expect(report.changes[1].diff).toMatch(/\+ +colour: grey\n\+ +size: big/);
  for (const args of [[], ["--offline"]]) {
    const { stdout, stderr } = await run(["render", "web", "--cluster", "oslo", ...args], [next]);
    expect(stderr.includes("without the cluster")).toBe(args.length > 0);
    expect(parseManifests(stdout, "output")[0].manifest.data).toEqual({
      version: "3.0.0",
      colour: "grey",
      size: "big",
    });
  }
  expect([...proxy.writes().map(String), ...fleet.writes()]).toEqual([]);
});

test("a tenant whose objects are all Local needs no kubeconfig for the cluster, to plan, deploy or withdraw", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} }, local: true });
  const { plan } = await laptop(fleet);
  const { namespace } = fleet;
  await fleet.kubectl(["-n", namespace, "create", "role", "deployer", "--verb=*", "--resource=configmaps"]);
  const account = `--serviceaccount=${namespace}:deployer`;
  await fleet.kubectl(["-n", namespace, "create", "rolebinding", "deployer", "--role=deployer", account]);
  const objects = [
    source("web", { "a.yaml": text({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "local", namespace } }) }),
    {
      ...profile(fleet, "web", {}, { policyRefs: [{ kind: "ConfigMap", name: "web", deploymentType: "Local" }] }),
      kind: "Profile",
      metadata: { name: "web", namespace, labels: { [labels.serviceAccountName]: "deployer" } },
    },
  ];

  const [report] = (await plan(objects)).profiles;
  expect([summary(report), report.notContacted]).toEqual([["Create local oslo"], []]);
  await fleet.kubectl(["apply", "-n", namespace, "-f", "-"], text(...objects));
  await fleet.ready(objects[1]);
  expect(await fleet.admin.has("ConfigMap", "local")).toBe(true);
  await fleet.deleteProfile(objects[1]);
  expect(await fleet.admin.has("ConfigMap", "local")).toBe(false);
});
