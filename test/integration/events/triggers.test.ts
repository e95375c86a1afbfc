import { dump } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { cli } from "../../support/cli.ts";
import { startFleet } from "../../support/fleet.ts";
import { answer, applySource, INSTANTIATE, reasonOf, request, sveltosManager, TEMPLATE, trigger } from "./stage.ts";

const instantiated = { annotations: INSTANTIATE };
const PREFIX = "eventtrigger.lib.projectsveltos.io/";

test.each([false, true])("each match has its content until it goes, and only then (pull: %s)", async (pull) => {
  const fleet = await startFleet({ clusters: { oslo: {} }, pull });
  const oslo = fleet.cluster("oslo");
  const until = (reason, message) => reasonOf(fleet, "EventTrigger", "web", reason, message);
  const lua = (body) => applySource(fleet, "web", { evaluate: `function evaluate() ${body} end` });
  const byPort = "return { matching = obj.data.port ~= '0' }";
  const content = answer(fleet, "for-{{ .MatchingResource.Name }}", "port: '{{ .Resource.data.port }}'");
  await lua(byPort);
  for (const [name, port] of Object.entries({ a: "80", b: "81", c: "0" }))
    await oslo.apply(request(fleet, name, { port }));
  await fleet.admin.apply(trigger(fleet, "web", { policyRefs: [await fleet.putSource("web", content, instantiated)] }));
  await until("Provisioned", /2 of 2 profiles/);
  expect(await oslo.names("ConfigMap")).toEqual(["a", "b", "c", "for-a", "for-b"]);
  await oslo.apply(request(fleet, "a", { port: "443" }));
  await expect.poll(async () => (await oslo.get("ConfigMap", "for-a")).data).toEqual({ port: "443" });
  const [report] = await fleet.admin.list("EventReport");
  expect(report.spec.matchingResources.map(({ name }) => name)).toEqual(["a", "b"]);
  const profiles = await fleet.admin.names("ClusterProfile");

  if (!pull) {
    expect(await fleet.fleetwright("status", profiles[0])).toContain(
      `EventTrigger web, for ConfigMap ${fleet.target}/a`,
    );
    await fleet.settled();
    fleet.forget();
    await fleet.restart();
    await fleet.settled();
    expect(fleet.writes().filter((write) => !/dryRun|events/.test(write))).toEqual([]);
  }

  await lua("error('boom')");
  await until("CheckFailed", /boom/);
  await fleet.admin.delete("EventSource", "web");
  await until("SourceNotFound");
  await lua(byPort);
  await until("Provisioned");
  oslo.proxy.goDown();
  await oslo.delete("ConfigMap", "b");
  if (!pull) await until("ClusterUnreachable");
  expect(fleet.proxy.writes({ verb: "delete", resource: "clusterprofiles" })).toEqual([]);

  oslo.proxy.comeBack();
  await oslo.gone("ConfigMap", "for-b");
  await until("Provisioned", /1 of 1 profile/);
  await fleet.admin.delete("EventTrigger", "web");
  await fleet.admin.gone("EventTrigger", "web");
  expect(await oslo.names("ConfigMap")).toEqual(["a", "c"]);
  expect(await fleet.admin.names("ClusterProfile")).toEqual([]);
  expect(await fleet.admin.names("EventReport")).toEqual([]);
  const kept = await fleet.admin.list("ConfigMap", fleet.management.namespace);
  expect(kept.filter(({ metadata }) => metadata.labels?.[`${PREFIX}eventtriggername`])).toEqual([]);
});

test("one profile takes all matches to another cluster, never a name that is taken, and plan previews an edit", async () => {
  const fleet = await startFleet({ clusters: { oslo: { role: "source" }, lima: {} } });
  const [oslo, lima] = [fleet.cluster("oslo"), fleet.cluster("lima")];
  const until = (reason, message) => reasonOf(fleet, "EventTrigger", "all", reason, message);
  const aggregatedSelection = `function evaluate()
    local kept = {}
    for _, each in ipairs(resources) do if each.metadata.name ~= "skipped" then table.insert(kept, each) end end
    for _, each in ipairs(kept) do each.metadata.labels.shown = each.metadata.name end
    return { resources = kept }
  end`;
  const evaluateCEL = [{ name: "public", rule: 'resource.metadata.name != "private"' }];
  await applySource(fleet, "all", { evaluateCEL }, { aggregatedSelection });
  for (const name of ["a", "b", "private", "skipped"]) await oslo.apply(request(fleet, name));
  await fleet.putSource("list", { names: "{{ range .Resources }}{{ .metadata.labels.shown }};{{ end }}" });
  const content = answer(fleet, "index", `names: '{{ (getResource "List").data.names }}'`);
  const generated = "{{ .Cluster.metadata.name }}-list";
  const resource = { apiVersion: "v1", kind: "ConfigMap", namespace: "projectsveltos", name: generated };
  const spec = {
    oneForEvent: false,
    sourceClusterSelector: { matchLabels: { role: "source" } },
    destinationCluster: {
      apiVersion: "lib.projectsveltos.io/v1beta1",
      kind: "SveltosCluster",
      namespace: "{{ .Cluster.metadata.namespace }}",
      name: "lima",
    },
    profileNameFormat: "index-{{ .Cluster.metadata.name }}",
    configMapGenerator: [{ name: "list", nameFormat: generated }],
    templateResourceRefs: [{ identifier: "List", resource }],
    policyRefs: [await fleet.putSource("index", content, { annotations: TEMPLATE })],
  };
  await fleet.applyProfile("index-oslo", { clusterRefs: [] });
  await fleet.admin.apply(trigger(fleet, "all", spec));
  await until("OwnershipConflict", /ClusterProfile index-oslo exists/);
  expect((await fleet.profile("index-oslo")).metadata.generation).toBe(1);

  await fleet.deleteProfile("index-oslo", { wait: false });
  await until("Provisioned", /1 of 1 profile/);
  expect((await lima.get("ConfigMap", "index")).data).toEqual({ names: "a;b;" });
  expect(await oslo.has("ConfigMap", "index")).toBe(false);
  await oslo.delete("ConfigMap", "a");
  await expect.poll(async () => (await lima.get("ConfigMap", "index")).data).toEqual({ names: "b;" });

  await fleet.settled();
  const extra = await fleet.putSource("extra", answer(fleet, "count-{{ len .Resources }}"), instantiated);
  const { stdout, stderr } = await cli(["plan", "-f", "-"], {
    kubeconfig: fleet.management.server.kubeconfigPath,
    stdin: dump(trigger(fleet, "all", { ...spec, policyRefs: [...spec.policyRefs, extra] })),
  });
  expect(stdout + stderr).toMatch(/index-oslo[^]*count-1/);
  expect(await lima.names("ConfigMap")).toEqual(["index"]);

  await applySource(fleet, "all", {}, { messagingMatchCriteria: [{ subject: "orders" }] });
  await until("UnsupportedField", /NATS/);
  await applySource(fleet, "all", { name: "absent" });
  await lima.gone("ConfigMap", "index");
  await fleet.admin.gone("ConfigMap", "oslo-list", fleet.management.namespace);
});

test("text from a cluster stays data, and a collected Secret shows nowhere but where it is sent", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const text = '{{ fail "ran" }} {{{ .Cluster }}';
  const data = `text: {{ .Resource.data.text | quote }}, cluster: '{{ "{{ .Cluster.metadata.name }}" }}'`;
  const annotations = { ...INSTANTIATE, ...TEMPLATE };
  await applySource(fleet, "echo");
  const echo = await fleet.putSource("echo", answer(fleet, "echo", data), { annotations });
  await fleet.admin.apply(trigger(fleet, "echo", { policyRefs: [echo] }));
  const given = request(fleet, "a", { text });
  const labels = { ...given.metadata.labels, "projectsveltos.io/serviceaccount-name": "admin" };
  await oslo.apply({ ...given, metadata: { ...given.metadata, labels } });
  await reasonOf(fleet, "EventTrigger", "echo", "Provisioned", /1 of 1/);
  expect((await oslo.get("ConfigMap", "echo")).data).toEqual({ text, cluster: "oslo" });
  const [{ metadata, spec }] = await fleet.admin.list("ClusterProfile");
  expect(Object.keys(metadata.labels).filter((key) => key.includes("serviceaccount"))).toEqual([]);
  expect(spec.clusterRefs.map(({ name }) => name)).toEqual(["oslo"]);

  await fleet.putSource("echo", `${answer(fleet, "echo")}# {{ .Resource.data.text }}`, { annotations });
  await oslo.apply(request(fleet, "a", { text: `\n---\n${answer(fleet, "smuggled")}` }));
  await reasonOf(fleet, "EventTrigger", "echo", "TemplateInvalid", /another YAML document/);
  expect(await oslo.names("ConfigMap")).toEqual(["a", "echo"]);

  const password = "correct-horse-battery";
  const { data: _none, ...login } = request(fleet, "login");
  await oslo.apply({ ...login, kind: "Secret", stringData: { password } });
  await applySource(fleet, "login", { kind: "Secret" });
  const copy = `apiVersion: v1\nkind: Secret\nmetadata: { name: copy, namespace: ${fleet.target} }\ndata: {{ toJson .Resource.data }}`;
  await fleet.admin.apply(
    trigger(fleet, "login", { policyRefs: [await fleet.putSource("login", copy, instantiated)] }),
  );
  await reasonOf(fleet, "EventTrigger", "login", "Provisioned", /1 of 1/);
  expect((await oslo.get("Secret", "copy")).data).toEqual({ password: btoa(password) });
  await fleet.putSource("login", "{{ fail (b64dec .Resource.data.password) }}", instantiated);
  await reasonOf(fleet, "EventTrigger", "login", "TemplateInvalid");
  const aggregatedSelection = `function evaluate()
    return { resources = { { apiVersion = "v1", kind = "Login", metadata = { name = "made" }, data = resources[1].data } } }
  end`;
  await applySource(fleet, "login", { kind: "Secret" }, { aggregatedSelection });
  await reasonOf(fleet, "EventTrigger", "login", "TemplateInvalid", /Login made/);
  await applySource(fleet, "login", { kind: "Secret", evaluate: "function evaluate() error(obj.data.password) end" });
  await reasonOf(fleet, "EventTrigger", "login", "CheckFailed");
  const written = fleet.proxy.writes().filter(({ resource }) => resource !== "secrets");
  const bodies = written.map((each) => each.body());
  const shown = JSON.stringify([
    bodies,
    bodies.map((body) => atob(body?.spec?.resources ?? "")),
    fleet.logs.text(10_000),
  ]);
  for (const form of [password, btoa(password)]) expect(shown).not.toContain(form);
});

test("an object chooses the destination in the management cluster, and nowhere else", async () => {
  const fleet = await startFleet({ clusters: { oslo: { role: "source" }, lima: {} } });
  const [oslo, lima] = [fleet.cluster("oslo"), fleet.cluster("lima")];
  const destinationCluster = { kind: "SveltosCluster", namespace: fleet.namespace, name: "{{ .Resource.data.to }}" };
  const policyRefs = [await fleet.putSource("web", answer(fleet, "delivered"))];
  const from = (role) =>
    trigger(fleet, "web", { sourceClusterSelector: { matchLabels: { role } }, destinationCluster, policyRefs });
  await applySource(fleet, "web", { namespace: undefined, name: fleet.target });
  await oslo.apply(request(fleet, fleet.target, { to: "lima" }));
  await fleet.admin.apply(from("source"));
  await reasonOf(fleet, "EventTrigger", "web", "InvalidSpec", /only an object in the management cluster may choose/);
  expect(await fleet.admin.names("ClusterProfile")).toEqual([]);

  await fleet.addCluster("management", { role: "management" }, { server: fleet.management.server });
  const given = request(fleet, fleet.target, { to: "lima" });
  await fleet.admin.apply({ ...given, metadata: { ...given.metadata, namespace: fleet.namespace } });
  await fleet.admin.apply(from("management"));
  await reasonOf(fleet, "EventTrigger", "web", "Provisioned", /1 of 1/);
  expect(await lima.names("ConfigMap")).toEqual(["delivered"]);
});

test("a trigger that leaves most of its clusters withdraws nothing until it is approved", async () => {
  const fleet = await startFleet({ clusters: { oslo: {}, lima: {}, pune: {} } });
  await applySource(fleet, "web");
  const clusters = ["oslo", "lima", "pune"].map((name) => fleet.cluster(name));
  for (const cluster of clusters) await cluster.apply(request(fleet, "a"));
  await fleet.putSource("login", { user: "{{ .MatchingResource.Name }}" }, { kind: "Secret" });
  const secretGenerator = [{ name: "login", nameFormat: "login-{{ .Cluster.metadata.name }}" }];
  await fleet.admin.apply(trigger(fleet, "web", { secretGenerator }));
  await reasonOf(fleet, "EventTrigger", "web", "Provisioned", /3 of 3 profiles/);
  const { namespace } = fleet.management;
  expect((await fleet.admin.get("Secret", "login-oslo", namespace)).data).toEqual({ user: btoa("a") });

  const sourceClusterSelector = { matchLabels: { env: "porduction" } };
  await fleet.admin.apply(trigger(fleet, "web", { secretGenerator, sourceClusterSelector }));

  const message = await reasonOf(fleet, "EventTrigger", "web", "WithdrawalHeld");
  expect(await fleet.admin.names("ClusterProfile")).toHaveLength(3);
  await fleet.kubectl(/kubectl (annotate .*)/.exec(message)[1].split(" "));
  await expect.poll(() => fleet.admin.names("ClusterProfile")).toEqual([]);
  await fleet.admin.gone("Secret", "login-oslo", namespace);
});

test("a trigger that feeds itself is stopped and says so", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  await applySource(fleet, "loop");
  const next = await fleet.putSource("loop", request(fleet, "{{ .MatchingResource.Name }}x"), instantiated);
  await fleet.admin.apply(trigger(fleet, "loop", { policyRefs: [next] }));
  await fleet.cluster("oslo").apply(request(fleet, "x"));
  await reasonOf(fleet, "EventTrigger", "loop", "DependencyCycle", /feeds itself/);
  expect(await fleet.admin.names("ClusterProfile")).toHaveLength(4);

  await fleet.cluster("oslo").delete("ConfigMap", "x");
  await expect.poll(() => fleet.admin.names("ClusterProfile")).toEqual([]);
});

test("what Sveltos's event manager made is left to it while it runs, and then adopted in place", async () => {
  const controller = { timings: { sveltosCheckIntervalMs: 50 } };
  const fleet = await startFleet({ clusters: { oslo: {} }, controller });
  const oslo = fleet.cluster("oslo");
  await fleet.admin.apply(sveltosManager("event-manager", 1));
  onTestFinished(() => fleet.admin.delete("Deployment", "event-manager"));
  const labelsOf = (own) => Object.fromEntries(Object.entries(own).map(([key, value]) => [PREFIX + key, value]));
  const cluster = { clusterNamespace: fleet.namespace, clustername: "oslo", clustertype: "Sveltos" };
  const clusterRefs = [
    { apiVersion: "lib.projectsveltos.io/v1beta1", kind: "SveltosCluster", namespace: fleet.namespace, name: "oslo" },
  ];
  for (const name of ["a", "gone"]) {
    const own = { ...cluster, eventtriggername: "web", resourcename: name, resourcenamespace: fleet.target };
    const copy = await fleet.putSource(`sveltos-copy${name}`, answer(fleet, `for-${name}`), {
      namespace: fleet.management.namespace,
    });
    const labels = labelsOf({ ...own, refnamespace: fleet.namespace, refname: "web" });
    await fleet.admin.patch("ConfigMap", copy.name, { metadata: { labels } }, copy.namespace);
    await fleet.applyProfile(`sveltos-${name}`, { clusterRefs, policyRefs: [copy] }, { labels: labelsOf(own) });
  }
  await oslo.apply(request(fleet, "a"));
  await applySource(fleet, "web");
  const source = await fleet.putSource("web", answer(fleet, "for-{{ .MatchingResource.Name }}"), instantiated);
  await fleet.admin.apply(trigger(fleet, "web", { policyRefs: [source] }));
  await expect.poll(() => fleet.logs.text(100)).toContain("event-manager is running");
  const [before] = await Promise.all([fleet.ready("sveltos-a"), fleet.ready("sveltos-gone")]);
  const { uid } = (await oslo.get("ConfigMap", "for-a")).metadata;
  expect((await fleet.admin.get("EventTrigger", "web")).status).toBeUndefined();

  await fleet.admin.apply(sveltosManager("event-manager", 0));
  await reasonOf(fleet, "EventTrigger", "web", "Provisioned", /1 of 1/);
  expect(await fleet.admin.list("ClusterProfile")).toMatchObject([
    { metadata: { uid: before.metadata.uid }, spec: { policyRefs: [{ name: "sveltos-copya" }] } },
  ]);
  expect(await oslo.list("ConfigMap")).toMatchObject([{ metadata: { name: "a" } }, { metadata: { uid } }]);
});

test("an edit of the EventSource that matches nothing withdraws nothing until it is approved", async () => {
  const fleet = await startFleet({ clusters: { oslo: {} } });
  const oslo = fleet.cluster("oslo");
  const until = (reason, message) => reasonOf(fleet, "EventTrigger", "web", reason, message);
  await applySource(fleet, "web");
  for (const name of ["a", "b", "c"]) await oslo.apply(request(fleet, name));
  const source = await fleet.putSource("web", answer(fleet, "for-{{ .MatchingResource.Name }}"), instantiated);
  await fleet.admin.apply(trigger(fleet, "web", { policyRefs: [source] }));
  await until("Provisioned", /3 of 3 profiles/);

  await applySource(fleet, "web", { kind: "ConfigMpa" });

  const message = await until("WithdrawalHeld", /now matches nothing/);
  expect(await oslo.names("ConfigMap")).toEqual(["a", "b", "c", "for-a", "for-b", "for-c"]);
  await fleet.kubectl(/kubectl (annotate .*)/.exec(message)[1].split(" "));
  await expect.poll(() => oslo.names("ConfigMap")).toEqual(["a", "b", "c"]);
});
