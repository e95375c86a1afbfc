import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { labels, SOURCE_SECRET_TYPE } from "../../../src/api/labels.ts";
import { parseManifests } from "../../../src/render/manifests.ts";
import { sharedSetup } from "../../support/cleanup.ts";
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

describe("plan, against a fleet at rest,", () => {
  let fleet, proxy, run, plan, first, edit;

  sharedSetup(async () => {
    fleet = await startFleet({ clusters: { oslo: { a: "1", b: "1" }, lima: { a: "1" }, pune: { b: "1" } } });
    ({ proxy, run, plan } = await laptop(fleet));
    const settings = (colour) => text(fleet.configMap("settings", { colour }));
    first = [
      source("base", { "a.yaml": text(fleet.configMap("base")) }),
      profile(fleet, "base", { none: "1" }),
      source("web", { "a.yaml": settings("red"), "b.yaml": text(fleet.configMap("extra")) }),
      profile(fleet, "web", { a: "1" }, { dependsOn: ["base"] }),
    ];
    await fleet.kubectl(["apply", "-n", fleet.namespace, "-f", "-"], text(...first));
    await fleet.ready("web");
    await fleet.settled();
    edit = source("web", { "a.yaml": settings("blue") });
    fleet.forget();
  });

  // Whatever is planned, nothing is written.
  afterEach(() => expect([...proxy.writes().map(String), ...fleet.writes()]).toEqual([]));

  const planMove = () => {
    const policy = {
      apiVersion: "fleetwright.io/v1alpha1",
      kind: "RolloutPolicy",
      metadata: { name: "careful" },
      spec: { profileSelector: {}, maxWithdrawals: 0 },
    };
    return plan([policy, profile(fleet, "web", { b: "1" }, { dependsOn: ["base"], maxUpdate: 1 })]);
  };

  test("finds no change in the files that were applied", async () => {
    expect(await plan(first)).toMatchObject({ code: 0, result: "unchanged" });
  });

  test("groups the clusters that an edit changes alike, and lists the objects that it left out", async () => {
    const edited = await plan([edit, { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "bystander" } }]);
    expect(edited).toMatchObject({ code: 1, leftOut: ["ServiceAccount bystander"], profiles: [{ name: "web" }] });
    expect(summary(edited.profiles[0])).toEqual(["Delete extra lima,oslo", "Update settings lima,oslo"]);
  });

  test("prints an edit as a diff, which it has from dry runs", async () => {
    expect((await run(["plan"], [edit])).stdout).toMatch(
      /\n- +colour: red\n\+ +colour: blue\n[^]*Plan: 2 to update, with 1 deletion\./,
    );
    expect(proxy.requests({ dryRun: true }).length).toBeGreaterThan(0);
  });

  test("shows which clusters join and leave a profile and its prerequisite", async () => {
    const [base, web] = (await planMove()).profiles;

    expect(base.clusters).toMatchObject({ join: ["pune"], leave: ["lima"] });
    expect(web.clusters).toMatchObject({ join: ["pune"], leave: ["lima"], unchanged: ["oslo"] });
    expect(summary(web)).toEqual([
      "Create extra pune",
      "Create settings pune",
      "Delete extra lima",
      "Delete settings lima",
    ]);
  });

  test("notes what will slow a rollout down", async () => {
    const [, web] = (await planMove()).profiles;

    expect(JSON.stringify(web.notes)).toMatch(/maxUpdate is 1.*RolloutPolicy careful.*waits for base.*maxWithdrawals/);
  });

  test("shows the profiles that a relabelled cluster joins", async () => {
    const { apiVersion, kind } = await fleet.cluster("pune").registration();
    const relabelled = await plan([{ apiVersion, kind, metadata: { name: "pune", labels: { a: "1" } } }]);
    expect(relabelled.profiles.map(({ clusters: { join } }) => join)).toEqual([["pune"], ["pune"]]);
  });

  test("follows a ClusterSet that does not exist yet", async () => {
    const set = { apiVersion: "lib.projectsveltos.io/v1beta1", kind: "ClusterSet", metadata: { name: "one" } };
    const picked = await plan([
      { ...set, spec: { clusterSelector: { matchLabels: fleet.labels }, maxReplicas: 1 } },
      profile(fleet, "web", { none: "1" }, { setRefs: ["one"] }),
    ]);
    expect(picked.profiles.map(({ clusters: { leave } }) => leave)).toEqual([["lima", "oslo"], ["oslo"]]);
  });

  test("reports a source that cannot be parsed on its profile", async () => {
    const broken = await plan([source("web", { "a.yaml": "kind: [" })]);
    expect(broken).toMatchObject({ code: 2, profiles: [{ errors: [{ reason: "ManifestInvalid" }] }] });
  });

  test("names the line of a misspelt field", async () => {
    const misspelt = await run(["plan"], [profile(fleet, "web", {}, { policyRef: [] })]);
    expect(misspelt).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/standard input, line 2.*spec\.policyRef/),
    });
  });

  test("names the object that has a value of the wrong type", async () => {
    const mistyped = await run(["plan"], [source("web", { replicas: 2 })]);
    expect(mistyped.stderr).toMatch(/ConfigMap \S+\/web: json: cannot unmarshal number .*data/);
  });

  test("accepts an object in a new namespace only if the files create that too", async () => {
    const elsewhere = { ...edit, metadata: { name: "web", namespace: `${fleet.namespace}-new` } };
    expect((await run(["plan"], [elsewhere])).stderr).toContain("not found");
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: elsewhere.metadata.namespace } };
    expect(await plan([home, elsewhere])).toMatchObject({ code: 0, inputs: [{ action: "created" }], profiles: [] });
  });

  test("prints no plan when the management cluster is down", async () => {
    proxy.goDown();
    onTestFinished(() => proxy.comeBack());

    expect(await run(["plan"], [edit])).toMatchObject({ code: 2, stdout: "" });
  });
});

describe("with a Secret as the source,", () => {
  let fleet, oslo, directory, run, plan;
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

  sharedSetup(async () => {
    fleet = await startFleet({ clusters: { oslo: {} } });
    oslo = fleet.cluster("oslo");
    ({ directory, run, plan } = await laptop(fleet));
    const web = profile(
      fleet,
      "web",
      {},
      { policyRefs: [{ kind: "Secret", namespace: fleet.namespace, name: "vault" }] },
    );
    await fleet.kubectl(["apply", "--server-side", "-n", fleet.namespace, "-f", "-"], text(vault("hunter2"), web));
    await fleet.ready("web");
  });

  test.each([[[]], [["--offline"]]])("plan %j masks its values and carries a generated password over", async (args) => {
    const report = await plan([vault("hunter3")], ...args);
    expect(summary(report.profiles[0])).toEqual(["Update token oslo"]);
    expect(report.profiles[0].notContacted).toHaveLength(args.length);
    expect(JSON.stringify(report)).not.toContain("hunter");
  });

  test("render masks its values", async () => {
    const masked = await run(["render", "web", "--cluster", "oslo"]);
    expect(masked.stdout).toMatch(/token: ["']\*\*\*["']/);
    expect(masked.stdout).not.toContain("hunter");
  });

  test("render --show-secrets prints them, with the password that is deployed", async () => {
    const shown = await run(["render", "web", "--cluster", "oslo", "--show-secrets"], [vault("hunter3")]);
    expect(parseManifests(shown.stdout, "output").map(({ manifest }) => manifest.data)).toEqual([
      { token: "hunter3" },
      (await oslo.get("ConfigMap", "password")).data,
    ]);
  });

  test("plan runs no program from a cluster's kubeconfig, and compares that cluster by its stored revision", async () => {
    onTestFinished(async () => {
      await oslo.setKubeconfig(oslo.proxy.kubeconfig());
      await oslo.probed();
    });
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
