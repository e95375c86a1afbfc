import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { secrets } from "../../../src/api/resources/builtin.ts";
import { unreadiness } from "../../../src/apply/health/readiness.ts";
import { eventually } from "../../support/eventually.ts";
import { contentTools, standIn, workloadServer } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";

const containers = [{ name: "app", image: "app:{{ .Values.tag }}" }];
const labels = { app: "app" };
const template = { metadata: { labels }, spec: { containers } };
const replicated = { replicas: 2, selector: { matchLabels: labels }, template };
const once = { containers: [{ name: "app", image: "app" }], restartPolicy: "Never" };
const hook = { "helm.sh/hook": "pre-install,pre-upgrade,pre-delete" };

const objects = [
  ["apps/v1", "Deployment", replicated],
  ["apps/v1", "StatefulSet", replicated],
  ["apps/v1", "DaemonSet", { selector: replicated.selector, template }],
  ["apps/v1", "ReplicaSet", replicated],
  ["v1", "ReplicationController", { template }],
  ["batch/v1", "Job", { completions: 3, completionMode: "Indexed", template: { spec: once } }],
  ["v1", "Pod", { containers }],
  ["v1", "PersistentVolumeClaim", { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } }],
  ["v1", "Service", { type: "LoadBalancer", ports: [{ port: 80 }] }],
].map(([apiVersion, kind, spec]) => ({ apiVersion, kind, metadata: { name: "app" }, spec }));
const hooks = [
  {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "hook", annotations: hook },
    spec: { template: { spec: once } },
  },
  { apiVersion: "v1", kind: "Pod", metadata: { name: "hook", annotations: hook }, spec: once },
];

test("with the stand-in, helm --wait installs, upgrades and uninstalls every kind of workload, and we call them ready", async () => {
  const server = await workloadServer();
  standIn(server);
  const chart = await mkdtemp(join(tmpdir(), "stand-in-"));
  onTestFinished(() => rm(chart, { recursive: true }));
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "{ apiVersion: v2, name: app, version: 1.0.0 }");
  for (const [index, object] of [...objects, ...hooks].entries()) {
    await writeFile(join(chart, "templates", `${index}.yaml`), JSON.stringify(object));
  }
  const namespace = `--namespace=${uniqueName("stand-in")}`;
  const helm = async (...args) =>
    promisify(execFile)((await contentTools()).helm, [...args, namespace, "--wait", "--timeout=30s"], {
      env: { HOME: chart, KUBECONFIG: server.kubeconfigPath, KUBECACHEDIR: join(chart, "cache") },
    });
  const kinds = objects.map(({ kind }) => kind as string).join(",");
  const live = async () =>
    JSON.parse(await server.kubectl("get", kinds, namespace, "--field-selector=metadata.name=app", "-o=json")).items;

  for (const tag of ["a", "b"]) {
    await helm("upgrade", "app", chart, "--install", "--create-namespace", "--wait-for-jobs", `--set=tag=${tag}`);
    const found = await live();
    expect(found.map((object) => [object.kind, unreadiness(object)])).toEqual(
      objects.map(({ kind }) => [kind, undefined]),
    );
    expect(found.at(-1).status.loadBalancer.ingress).toMatchObject([{ ip: "192.0.2.1" }]);
  }

  await helm("uninstall", "app");
  expect(await live()).toEqual([]);
});

test("the stand-in fills a token Secret with a token of its ServiceAccount", async () => {
  const server = await workloadServer();
  standIn(server);
  const metadata = { namespace: "default", name: uniqueName("robot") };
  await server.kubectl("create", "serviceaccount", metadata.name);
  await server.client.create(secrets, {
    metadata: { ...metadata, annotations: { "kubernetes.io/service-account.name": metadata.name } },
    type: "kubernetes.io/service-account-token",
  });

  await eventually(async () => expect((await server.client.get(secrets, metadata)).data?.token).toBeDefined());

  const { data } = await server.client.get(secrets, metadata);
  expect(await server.kubectl("auth", "whoami", `--token=${atob(data.token)}`)).toContain(`default:${metadata.name}`);
});
