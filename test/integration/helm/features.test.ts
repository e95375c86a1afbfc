import { expect, onTestFinished, test, vi } from "vitest";
import { startAuthority } from "../../support/certificates.ts";
import { tarball } from "../../support/content-server.ts";
import { customKind } from "../../support/manifests.ts";
import { TcpRelay } from "../../support/tcp-relay.ts";
import { chart, startStage } from "./stage.ts";

test("each kind of content has its own status and label, and a failing source stops neither of the others", async () => {
  const { fleet, oslo, entry, data } = await startStage();
  const files = { "kustomization.yaml": "resources: [a.yaml]", "a.yaml": JSON.stringify(fleet.configMap("built")) };
  const binaryData = { "kustomize.tar.gz": tarball(files).toString("base64") };
  await fleet.admin.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "base" }, binaryData });
  const spec = {
    helmCharts: [entry()],
    kustomizationRefs: [{ kind: "ConfigMap", namespace: fleet.namespace, name: "base" }],
  };
  const statuses = async () => {
    const { featureSummaries } = (await fleet.summary("web", "oslo")).status;
    return Object.fromEntries(featureSummaries.map(({ featureID, status }) => [featureID, status]));
  };

  await fleet.deploy("web", { apiVersion: "example.com/v1", kind: "Unknown", metadata: { name: "a" } }, spec);
  await fleet.reason("web", "UnknownKind");

  expect(await statuses()).toEqual({ Resources: "Failed", Kustomize: "Provisioning", Helm: "Provisioning" });
  expect((await oslo.get("ConfigMap", "built")).metadata.labels["projectsveltos.io/reason"]).toBe("Kustomize");
  expect(await data()).toBeDefined();

  await fleet.applyProfile("web", spec);
  await fleet.ready("web");
  expect(await statuses()).toEqual({ Kustomize: "Provisioned", Helm: "Provisioned" });
});

test("an install writes to no CRD or Namespace that exists, and a disabled subchart's CRDs are never added", async () => {
  const { fleet, oslo, server, entry } = await startStage();
  const group = `${fleet.target}.example.com`;
  const existing = await oslo.apply(customKind(group, "Nut", ["v2", "v1"]));
  await oslo.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: fleet.target } });
  const dependencies = [{ name: "extra", version: "1.0.0", condition: "extra.enabled" }];
  const files = {
    "Chart.yaml": JSON.stringify({ apiVersion: "v2", name: "web", version: "3.0.0", dependencies }),
    "crds/nut.yaml": JSON.stringify(customKind(group, "Nut")),
    "crds/bolt.yaml": JSON.stringify(customKind(group, "Bolt")),
    "templates/bolt.yaml": JSON.stringify({ apiVersion: `${group}/v1`, kind: "Bolt", metadata: { name: "a" } }),
    "charts/extra/Chart.yaml": JSON.stringify({ apiVersion: "v2", name: "extra", version: "1.0.0" }),
    "charts/extra/crds/screw.yaml": JSON.stringify(customKind(group, "Screw")),
  };
  server.addChart(chart("3.0.0", files));

  const helmCharts = [entry({ chartVersion: "3.0.0", values: "extra: {enabled: false}" })];
  await fleet.applyProfile("web", { helmCharts, maxConsecutiveFailures: 1 });
  await fleet.ready("web");

  const definition = (plural) => oslo.find("apiextensions.k8s.io/v1/CustomResourceDefinition", `${plural}.${group}`);
  expect((await definition("nuts")).spec).toEqual(existing.spec);
  expect(await oslo.has(`${group}/v1/Bolt`, "a")).toBe(true);
  expect(await definition("screws")).toBeUndefined();
  expect(oslo.proxy.writes({ resource: "namespaces" })).toEqual([]);

  const changes = {
    "Chart.yaml": files["Chart.yaml"].replace("3.0.0", "4.0.0"),
    "crds/nut.yaml": JSON.stringify(customKind(group, "Nut", ["v2", "v1", "v3"])),
  };
  server.addChart(chart("4.0.0", { ...files, ...changes }));
  const options = { upgradeOptions: { upgradeCRDs: true } };
  await fleet.applyProfile("web", { helmCharts: [{ ...helmCharts[0], chartVersion: "4.0.0", options }] });
  await fleet.ready("web");

  expect((await definition("nuts")).spec.versions).toHaveLength(3);
  expect(await definition("screws")).toBeUndefined();
});

test("an identity that may not read Namespaces installs into one that exists", async () => {
  const { fleet, oslo, entry, data } = await startStage();
  await oslo.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: fleet.target } });
  oslo.proxy.fail({ resource: "namespaces" }, 403);

  await fleet.applyProfile("web", { helmCharts: [entry()] });
  await fleet.ready("web");

  expect(await data()).toBeDefined();
});

test("Helm fetches the schema that a chart refers to through HTTPS_PROXY, trusting SSL_CERT_FILE", async () => {
  const [{ fleet, server, entry, data }, authority] = await Promise.all([startStage(), startAuthority()]);
  const schemas = await authority.serve((_, response) => response.end('{"type": "object"}'));
  const relay = new TcpRelay(schemas);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("HTTPS_PROXY", await relay.httpConnect()).stubEnv("NO_PROXY", "other.test");
  vi.stubEnv("SSL_CERT_FILE", authority.path("root.crt"));
  // A reserved name, which only the relay can lead anywhere.
  server.addChart(chart("3.0.0", { "values.schema.json": '{"$ref": "https://server.test/values.json"}' }));

  await fleet.applyProfile("web", { helmCharts: [entry({ chartVersion: "3.0.0" })] });
  await fleet.ready("web");

  expect((await data()).version).toBe("3.0.0");
  expect(new Set(relay.tunnels.map(({ target }) => target))).toEqual(new Set(["server.test:443"]));
});
