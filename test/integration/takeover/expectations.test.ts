/** What Sveltos's users and tools expect of a controller that serves its API. */
import { expect, test } from "vitest";
import { startContentServer } from "../../support/content-server.ts";
import { readyCondition } from "../../support/fleet.ts";
import { configMap } from "../../support/manifests.ts";
import { startOslo } from "../deploy/oslo.ts";

const TEMPLATE = { annotations: { "projectsveltos.io/template": "true" } };

const features = (fleet, profile) =>
  expect.poll(async () => (await fleet.summary(profile, "oslo"))?.status?.featureSummaries);
const failure = (status, text) => [{ status, failureMessage: expect.stringContaining(text) }];

test("a source, template or chart that fails shows on the ClusterSummary before anything is deployed", async () => {
  const { fleet } = await startOslo();
  const missing = { kind: "ConfigMap", namespace: fleet.namespace, name: "missing" };
  const chart = { repositoryName: "r", chartName: "r/web", chartVersion: "1.0.0", releaseName: "web" };
  const server = await startContentServer();

  await fleet.applyProfile("source", { policyRefs: [missing] });
  await fleet.applyProfile("template", { policyRefs: [await fleet.putSource("t", "{{ fail `no luck` }}", TEMPLATE)] });
  await fleet.applyProfile("chart", {
    helmCharts: [{ ...chart, repositoryURL: server.url, releaseNamespace: fleet.target }],
  });

  await features(fleet, "source").toMatchObject(failure("FailedNonRetriable", "missing does not exist"));
  await features(fleet, "template").toMatchObject(failure("FailedNonRetriable", "no luck"));
  await features(fleet, "chart").toMatchObject([{ featureID: "Helm", ...failure("Failed", server.url)[0] }]);
  await fleet.putSource("missing", fleet.configMap("a"));
  await features(fleet, "source").toMatchObject([{ status: "Provisioned" }]);
});

test("a source that breaks shows on the ClusterSummary until it is mended, and the cluster keeps what it runs", async () => {
  const { fleet, oslo } = await startOslo();
  await fleet.deploy("web", fleet.configMap("a"));
  await fleet.ready("web");
  fleet.forget();

  await fleet.putSource("web", "kind: [");
  await features(fleet, "web").toMatchObject(failure("FailedNonRetriable", "manifests.yaml"));
  await fleet.putSource("web", fleet.configMap("a"));

  await features(fleet, "web").toMatchObject([{ status: "Provisioned" }]);
  expect((await fleet.summary("web", "oslo")).status.featureSummaries[0].failureMessage).toBeUndefined();
  expect(oslo.proxy.writes()).toEqual([]);
});

test("a conflict is FailedNonRetriable, and a prerequisite that has to stay names its dependent's summary", async () => {
  const { fleet } = await startOslo();
  await fleet.deploy("base", fleet.configMap("a"));
  await fleet.deploy("app", fleet.configMap("b"), { dependsOn: ["base"] });
  await fleet.ready("app");

  await fleet.deploy("rival", fleet.configMap("b"));
  await fleet.deleteProfile("base", { wait: false });

  await features(fleet, "rival").toMatchObject(failure("FailedNonRetriable", "ClusterProfile app"));
  await expect
    .poll(async () => (await fleet.summary("base", "oslo")).status.dependencies)
    .toContain("app-sveltos-oslo");
});

test("a remote template reads what the same profile's Local reference creates, also one added later", async () => {
  const { fleet, oslo } = await startOslo({ local: true });
  const deploy = async (...names) => {
    const seeds = names.map((name) => configMap(`seed-${name}`, { v: `grown ${name}` }, fleet.namespace));
    const readers = names.map((name) => fleet.configMap(name, { v: `{{ (getResource \`${name}\`).data.v }}` }));
    await fleet.applyProfile("web", {
      templateResourceRefs: names.map((name) => ({
        identifier: name,
        resource: { kind: "ConfigMap", name: `seed-${name}` },
      })),
      policyRefs: [
        { ...(await fleet.putSource(`maker-${names.length}`, seeds)), deploymentType: "Local" },
        await fleet.putSource(`reader-${names.length}`, readers, TEMPLATE),
      ],
    });
    await fleet.ready("web");
  };

  await deploy("a");
  const first = await oslo.get("ConfigMap", "a");
  await deploy("a", "b");

  expect(first.data).toEqual({ v: "grown a" });
  expect((await oslo.get("ConfigMap", "b")).data).toEqual({ v: "grown b" });
  expect((await oslo.get("ConfigMap", "a")).metadata.uid).toBe(first.metadata.uid);
});

test("an optional reference whose name nothing can have is skipped, without a request", async () => {
  const { fleet, oslo } = await startOslo();
  const impossible = ["blue team", "../secrets/oslo-sveltos-kubeconfig", ".."].map((name) => ({
    kind: "ConfigMap",
    namespace: fleet.namespace,
    name,
  }));

  await fleet.applyProfile("web", {
    policyRefs: [
      await fleet.putSource("web", fleet.configMap("a")),
      ...impossible.map((ref) => ({ ...ref, optional: true })),
    ],
    templateResourceRefs: impossible.map((resource, index) => ({ identifier: `r${index}`, resource, optional: true })),
  });
  await fleet.applyProfile("required", { policyRefs: impossible });

  await fleet.ready("web");
  expect(await oslo.names("ConfigMap")).toEqual(["a"]);
  expect(fleet.proxy.requests(({ path }) => /blue|\.\./.test(path))).toEqual([]);
  expect((await fleet.reason("required", "InvalidSpec")).message).toContain("needs a valid namespace and name");
});

test("a profile that is created paused lists no cluster until it is resumed", async () => {
  const { fleet } = await startOslo();
  const pause = (value) => ({ annotations: { "profile.projectsveltos.io/paused": value } });

  await fleet.deploy("web", fleet.configMap("a"), {}, pause("true"));
  const paused = await fleet.until("web", "Paused", (profile) => readyCondition(profile)?.reason === "Paused");
  await fleet.editProfile("web", { metadata: pause(null) });

  expect(paused.status.matchingClusters).toBeUndefined();
  expect((await fleet.ready("web")).status.matchingClusters).toMatchObject([{ name: "oslo" }]);
});
