import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { dump } from "js-yaml";
import { create } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/api/digest.ts";
import { parseManifests } from "../../src/render/manifests.ts";
import { startContentServer, tarball } from "../support/content-server.ts";
import { startFleet } from "../support/fleet.ts";
import { configMap } from "../support/manifests.ts";

const directory = fileURLToPath(new URL("../../config/samples", import.meta.url));
/** The demo applies the RolloutPolicy, whose deadline is too short for eight profiles at once. */
const samples = readdirSync(directory).filter((name) => name.endsWith(".yaml") && name !== "canary.yaml");

const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
const gitRepositories = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "gitrepositories.source.toolkit.fluxcd.io" },
  spec: {
    group: "source.toolkit.fluxcd.io",
    scope: "Namespaced",
    names: { kind: "GitRepository", plural: "gitrepositories" },
    versions: [{ name: "v1", served: true, storage: true, schema }],
  },
};

test("every sample reaches Ready and puts in the cluster what it says", async () => {
  const server = await startContentServer();
  const fleet = await startFleet({ clusters: { oslo: { env: "production", region: "north" } } });
  const text = samples
    .map((name) => readFileSync(join(directory, name), "utf8"))
    .join("---\n")
    .replace(/https:\/\/\w+\.example\.com/g, server.url);
  // Before anything is applied, since the controller would connect to any other host.
  expect(new Set(text.match(/\w+:\/\/[^/\s]+/g))).toEqual(new Set([server.url]));
  const manifests = parseManifests(text, "the samples").map(({ manifest }) => manifest);
  const namesOf = (kind) => manifests.filter((each) => each.kind === kind).map(({ metadata }) => metadata.name);
  // The fleet sweeps only its own namespaces.
  onTestFinished(async () => {
    await fleet.stop();
    const sources = ["catalogue", ...namesOf("ConfigMap")].map((name) => `configmap/${name}`);
    const flux = `crd/${gitRepositories.metadata.name}`;
    await fleet.kubectl(["delete", ...sources, flux, "--namespace=default", "--ignore-not-found"]);
  });

  const agent = dump(configMap("agent", { cluster: "{{ .Values.clusterName }}" }, "monitoring"));
  server.addChart({ name: "agent", version: "1.2.0", files: { "templates/agent.yaml": agent } });
  server.put("/operator/install.yaml", dump(fleet.configMap("downloaded")));
  const checkout = tarball({
    "production/settings.yaml": dump(fleet.configMap("from-git")),
    "staging/settings.yaml": dump(fleet.configMap("for-staging")),
  });
  const artifact = { url: server.put("/fleet.tar.gz", checkout), digest: `sha256:${sha256(checkout)}` };
  const overlays = await create({ gzip: true, cwd: join(directory, "kustomize") }, ["base", "production"]).concat();
  const binaryData = { "kustomize.tar.gz": overlays.toString("base64") };
  await fleet.admin.apply({ ...configMap("catalogue", {}, "default"), binaryData });
  await fleet.admin.apply(gitRepositories);

  await fleet.kubectl(["apply", "--server-side", "--validate=strict", "--filename=-"], text);
  await fleet.admin.patch("source.toolkit.fluxcd.io/v1/GitRepository", "fleet", { status: { artifact } }, "default");
  const oslo = fleet.cluster("oslo");
  await oslo.appears("Deployment", "gateway", "gateway");
  const counts = { observedGeneration: 1, replicas: 3, updatedReplicas: 3, readyReplicas: 3, availableReplicas: 3 };
  await oslo.setStatus("Deployment", "gateway", counts, "gateway");
  for (const name of namesOf("ClusterProfile")) await fleet.ready(name);

  const dataOf = async (namespace, name) => (await oslo.get("ConfigMap", name, namespace)).data;
  expect(await dataOf("storefront", "settings")).toEqual({ logLevel: "info" });
  expect(await dataOf("platform", "identity")).toEqual({ cluster: "oslo", region: "north", mtu: "1450" });
  expect(await oslo.names("ServiceAccount", "teams")).toEqual(expect.arrayContaining(["payments", "search"]));
  expect(await dataOf("monitoring", "agent")).toEqual({ cluster: "oslo" });
  expect(await oslo.names("Secret", "monitoring")).toContain("sh.helm.release.v1.agent.v1");
  expect(await dataOf("catalogue", "production-settings")).toEqual({ cluster: "oslo" });
  expect((await oslo.get("Deployment", "gateway", "gateway")).spec).toMatchObject({
    replicas: 3,
    template: { spec: { containers: [{ image: "nginx:1.28", env: [{ name: "CLUSTER", value: "oslo" }] }] } },
  });
  expect(await oslo.names("ConfigMap")).toEqual(["downloaded", "from-git"]);
});
