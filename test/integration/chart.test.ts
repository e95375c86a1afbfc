import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { promisify } from "node:util";
import { load, loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { withScratch } from "../../src/runtime/scratch.ts";
import { packagePath } from "../../src/sandbox/shipped.ts";
import type { AnyObject } from "../support/admin.ts";
import { cli } from "../support/cli.ts";
import { helm, ownChart } from "../support/helm.ts";
import { contentTools } from "../support/planes.ts";

const read = (path: string) => readFileSync(packagePath(path), "utf8");
const { version } = JSON.parse(read("package.json"));

/** By kind and name, so that order does not matter and a difference names its object. */
function objectsIn(yaml: string): Record<string, AnyObject> {
  const objects = loadAll(yaml).filter(Boolean) as AnyObject[];
  return Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

async function render(values = {}, { chart = ownChart, namespace = "fleetwright-system" } = {}) {
  return objectsIn(await helm(["template", "any-name", chart, `--namespace=${namespace}`], { values }));
}

/** The chart differs from config/ in two ways, both so that `helm uninstall` deletes no data. */
function asChart(yaml: string): Record<string, AnyObject> {
  const objects = Object.entries(objectsIn(yaml)).filter(([, { kind }]) => kind !== "Namespace");
  for (const [, { kind, metadata }] of objects) {
    const annotations = { ...metadata.annotations, "helm.sh/resource-policy": "keep" };
    if (kind === "CustomResourceDefinition") Object.assign(metadata, { annotations });
  }
  return Object.fromEntries(objects);
}

function kustomize(resources: string[], components: string[] = []): Promise<string> {
  return withScratch(async (directory) => {
    const from = (paths: string[]) => paths.map((path) => relative(directory, packagePath(path)));
    const kustomization = { resources: from(resources), components: from(components) };
    await writeFile(join(directory, "kustomization.yaml"), JSON.stringify(kustomization));
    const program = (await contentTools()).kustomize;
    return (await promisify(execFile)(program, ["build", directory], { maxBuffer: Infinity })).stdout;
  });
}

async function renderPod(values: object) {
  const objects = await render({ crds: { install: false }, ...values });
  const { metadata, spec } = objects["Deployment/fleetwright"].spec.template;
  return { metadata, spec, container: spec.containers[0], account: objects["ServiceAccount/fleetwright"] };
}

test("the packaged chart renders what config/ holds, with no Namespace and with CRDs that outlive it", async () => {
  const rendered = await withScratch(async (directory) => {
    await helm(["package", ownChart, `--destination=${directory}`]);
    return render({}, { chart: join(directory, `fleetwright-${version}.tgz`) });
  });

  expect(rendered).toEqual(asChart(await kustomize(["config"])));
});

test("allowLocal adds what the local overlay does", async () => {
  expect(await render({ allowLocal: true })).toEqual(asChart(await kustomize(["config", "config/overlays/local"])));
});

test("autoShard with three replicas gives what the sharded overlay does", async () => {
  const sharded = await kustomize(["config"], ["config/overlays/sharded"]);

  expect(await render({ autoShard: true, replicas: 3 })).toEqual(asChart(sharded));
});

test.each(["fleet", "2024"])("in namespace %s, the chart renders what fleetwright install does", async (namespace) => {
  const exported = await cli(["install", "--export", "--allow-local", "-n", namespace, "--image=example.com/fw:2"]);
  const values = { allowLocal: true, image: { repository: "example.com/fw", tag: "2" } };

  expect(await render(values, { namespace })).toEqual(asChart(exported.stdout));
});

test("crds.install=false leaves out the CRDs and nothing else", async () => {
  const [all, without] = await Promise.all([render(), render({ crds: { install: false } })]);

  expect(Object.values(without)).toEqual(Object.values(all).filter(({ kind }) => kind !== "CustomResourceDefinition"));
});

test("a digest takes the place of the image's tag", async () => {
  const digest = `sha256:${"a".repeat(64)}`;

  const { container } = await renderPod({ image: { tag: "2", digest, pullPolicy: "Always" } });

  expect(container).toMatchObject({ image: `fleetwright@${digest}`, imagePullPolicy: "Always" });
});

test("resources are merged over the defaults", async () => {
  const { container } = await renderPod({ resources: { limits: { memory: "4Gi" } } });

  expect(container.resources).toEqual({ requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "4Gi" } });
});

test("proxies become the controller's environment", async () => {
  const proxy = { https: "socks5://a.test:1080", http: "http://b.test:3128", noProxy: [".corp.test", "192.0.2.0/24"] };

  const { container } = await renderPod({ proxy });

  expect(container.env.filter(({ value }) => value)).toEqual([
    { name: "HTTPS_PROXY", value: "socks5://a.test:1080" },
    { name: "HTTP_PROXY", value: "http://b.test:3128" },
    { name: "NO_PROXY", value: ".corp.test,192.0.2.0/24" },
  ]);
});

test("a cloud identity reaches the ServiceAccount, the pod's labels and the controller's flags", async () => {
  const annotations = { "azure.workload.identity/client-id": "1234" };

  const { account, metadata, container } = await renderPod({
    serviceAccount: { annotations },
    podLabels: { "azure.workload.identity/use": "true" },
    workloadIdentity: { namespaces: ["east", "west"], endpoints: ["a.test", "b.test"] },
  });

  expect(account.metadata.annotations).toEqual(annotations);
  expect(metadata.labels).toEqual({ "app.kubernetes.io/name": "fleetwright", "azure.workload.identity/use": "true" });
  expect(container.args).toEqual([
    "controller",
    "--workload-identity-endpoints=a.test,b.test",
    "--workload-identity-namespaces=east,west",
  ]);
});

test("podLabels cannot change the label that the Deployment selects", async () => {
  const { metadata } = await renderPod({ podLabels: { "app.kubernetes.io/name": "other" } });

  expect(metadata.labels).toEqual({ "app.kubernetes.io/name": "fleetwright" });
});

test("extra arguments, variables and volumes come after the chart's own", async () => {
  const variable = { name: "HTTPS_PROXY", valueFrom: { secretKeyRef: { name: "proxy", key: "url" } } };
  const volume = { name: "ca", configMap: { name: "ca" } };
  const mount = { name: "ca", mountPath: "/etc/ssl/certs/corp.pem", subPath: "corp.pem" };

  const { spec, container } = await renderPod({
    extraArgs: ["--log-level=debug"],
    extraEnv: [variable],
    extraVolumes: [volume],
    extraVolumeMounts: [mount],
  });

  expect(container.args).toEqual(["controller", "--log-level=debug"]);
  expect(container.env).toMatchObject([{ name: "NAMESPACE" }, { name: "MEMORY_LIMIT" }, variable]);
  expect(container.volumeMounts).toMatchObject([{ name: "tmp" }, mount]);
  expect(spec.volumes).toMatchObject([{ name: "tmp" }, volume]);
});

test("the pod takes annotations, pull secrets and scheduling constraints as given", async () => {
  const term = { topologyKey: "kubernetes.io/hostname", labelSelector: {} };
  const fields = {
    imagePullSecrets: [{ name: "registry" }],
    nodeSelector: { pool: "system" },
    tolerations: [{ key: "system", operator: "Exists" }],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
    priorityClassName: "high",
  };

  const { metadata, spec } = await renderPod({ ...fields, podAnnotations: { team: "platform" } });

  expect(spec).toMatchObject(fields);
  expect(metadata.annotations).toEqual({ team: "platform" });
});

test.each([
  ["replicaCount", { replicaCount: 2 }],
  ["namespace", { workloadIdentity: { namespace: ["east"] } }],
  ["allowLocal", { allowLocal: "false" }],
])("a mistake in the value %s is refused by name", async (name, values) => {
  await expect(render(values)).rejects.toThrow(new RegExp(`schema[^]+${name}`));
});

test("the chart passes helm lint, and has the package's version", async () => {
  expect(await helm(["lint", "--strict", ownChart])).toContain("0 chart(s) failed");
  expect(load(read("chart/Chart.yaml"))).toMatchObject({ version, appVersion: version });
});

test("the install guide names every value", () => {
  const guide = read("docs/guides/install.md");
  const names = Object.keys(load(read("chart/values.yaml")) as object);

  expect(names.filter((name) => !new RegExp(`\`${name}[.\`]`).test(guide))).toEqual([]);
});
