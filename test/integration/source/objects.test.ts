import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../../src/api/digest.ts";
import { configMaps, customResourceDefinitions, secrets } from "../../../src/api/resources/builtin.ts";
import { ContentCache } from "../../../src/kube/content-cache.ts";
import { POLL_INTERVAL_MS } from "../../../src/runtime/polled-contents.ts";
import { createSources } from "../../../src/source/create.ts";
import { failureMemoryMs } from "../../../src/source/memo.ts";
import { objectKey } from "../../../src/source/objects.ts";
import { sourceKey } from "../../../src/source/sources.ts";
import { manifestFiles, unpack } from "../../../src/source/tree.ts";
import { Admin } from "../../support/admin.ts";
import { startContentServer, tarball } from "../../support/content-server.ts";
import { eventually } from "../../support/eventually.ts";
import { connect, keepRunning } from "../../support/kube.ts";
import { Logs } from "../../support/logs.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { management, startProxy } from "../../support/planes.ts";
import { uniqueName } from "../../support/unique-name.ts";
import { failure, times } from "../../unit/source/fixtures.ts";

/** The readers, with the controller's own rights. */
async function start() {
  const { server, token } = await management();
  const proxy = await startProxy(server);
  const [client, clock, log] = [await connect(proxy.kubeconfig(token)), new ManualClock(), new Logs().logger];
  const namespace = uniqueName("source");
  const admin = new Admin(server.client, namespace);
  await admin.createNamespace();
  const cache = (type) => keepRunning(new ContentCache(client, type, { log }));
  const readers = keepRunning(
    createSources({ client, clock, log, configMaps: cache(configMaps), secrets: cache(secrets), guard: () => {} }),
  );
  const changes = [];
  for (const each of [readers.sources, readers.objects]) each.changes.add((key) => changes.push(key));

  /** Returns what writes an object of the kind, and what uninstalls it. */
  const install = async (group, kind, plural, scope) => {
    const name = `${plural}.${group}`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const spec = {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    };
    const { metadata } = await server.client.create(customResourceDefinitions, { metadata: { name }, spec });
    const uninstall = async () => {
      await server.client.delete(customResourceDefinitions, { name, uid: metadata.uid });
      await expect.poll(() => server.client.find(customResourceDefinitions, { name })).toBeUndefined();
    };
    onTestFinished(uninstall);
    const type = { group, version: "v1", kind, plural, namespaced: scope === "Namespaced" };
    const put = (meta, fields) =>
      eventually(() =>
        server.client.apply(
          type,
          { apiVersion: `${group}/v1`, kind, metadata: meta, ...fields },
          { fieldManager: "test" },
        ),
      );
    return { put, uninstall };
  };
  /** Lets a remembered failure pass before each try. */
  const retry = (check) => eventually(() => clock.advance(failureMemoryMs).then(check));
  return { ...readers, proxy, admin, clock, namespace, changes, install, retry };
}

test("a Flux source is absent only when Flux is installed, and its artifact is checked and downloaded once", async () => {
  const [{ sources, namespace, changes, install, retry }, server] = [await start(), await startContentServer()];
  const name = { namespace, name: "bucket" };
  const id = { kind: "Bucket", ...name };
  expect(await failure(sources.read(id))).toMatch(/^SourceUnavailable.*does not serve Bucket/);

  const { put, uninstall } = await install("source.toolkit.fluxcd.io", "Bucket", "buckets", "Namespaced");
  await retry(async () => expect(await sources.read(id)).toBeUndefined());
  await put(name, { status: { conditions: [{ type: "Ready", reason: "AuthenticationFailed" }] } });
  await expect.poll(() => changes).toContain(sourceKey(id));
  expect(await failure(sources.read(id))).toMatch(/^SourceUnavailable.*no artifact yet \(AuthenticationFailed\)/);

  const archive = tarball({ "app/a.yaml": "1" });
  const artifact = { url: server.put("/a.tgz", archive), digest: `sha256:${sha256(archive)}` };
  await put(name, { status: { artifact } });
  await times(50, () => sources.read(id, { live: true }));
  const annotations = { "projectsveltos.io/template": "ok" };
  await put({ ...name, annotations }, { status: { artifact } });
  const source = await sources.read(id, { live: true });
  expect([await manifestFiles(id, source, "app"), source.annotations]).toEqual([{ "app/a.yaml": "1" }, annotations]);
  expect(server.count("/a.tgz")).toBe(1);

  await put(name, { status: { artifact: { ...artifact, digest: `sha256:${sha256("other")}` } } });
  await expect.poll(() => failure(sources.read(id))).toMatch(/^SourceUnavailable.*the download has digest/);
  await uninstall();
  await retry(async () => expect(await failure(sources.read(id))).toMatch(/does not serve Bucket/));
});

test("an object is fetched once per version, announced when it changes, and refused without the right to read it", async () => {
  const { objects, proxy, namespace, changes, install, retry } = await start();
  const group = "infrastructure.cluster.x-k8s.io";
  const { put } = await install(group, "Region", "regions", "Cluster");
  const ref = { apiVersion: `${group}/v1`, kind: "Region", namespace, name: "north" };
  await put({ name: "north" }, { size: 1 });

  await retry(() => times(50, () => objects.read(ref)));
  await put({ name: "north" }, { size: 2 });
  await expect.poll(() => changes).toContain(objectKey(ref));

  expect([(await objects.read(ref)).size, (await objects.read(ref)).size]).toEqual([2, 2]);
  expect(proxy.requests({ verb: "get", resource: "regions" })).toHaveLength(2);
  expect(await failure(objects.read(ref, { namespacedOnly: true }))).toMatch(/^InvalidSpec.*cluster-scoped/);
  expect(await failure(objects.read({ apiVersion: "apps/v1", kind: "Deployment", namespace, name: "web" }))).toMatch(
    /grant its ServiceAccount get, list and watch on deployments in API group "apps"/,
  );
});

test("a kind whose versions are absent or are not integers is read once in each interval, and never watched", async () => {
  const { objects, proxy, clock, namespace, changes, install, retry } = await start();
  const group = "infrastructure.cluster.x-k8s.io";
  for (const [kind, resourceVersion] of [
    ["Gauge", undefined],
    ["Meter", "12/34"],
  ]) {
    const resource = `${kind.toLowerCase()}s`;
    const { put } = await install(group, kind, resource, "Namespaced");
    const ref = { apiVersion: `${group}/v1`, kind, namespace, name: "north" };
    await put({ namespace, name: "north" }, { size: 2 });
    proxy.fail({ verb: "list", resource }, { code: 200, metadata: { resourceVersion }, items: [] });
    const aggregated = { code: 200, metadata: { namespace, name: "north", resourceVersion }, size: 1 };
    proxy.fail({ verb: "get", resource }, aggregated, { times: 1 });

    await retry(() => times(50, async () => expect((await objects.read(ref)).size).toBe(1)));
    await clock.advance(POLL_INTERVAL_MS);

    expect(changes).toContain(objectKey(ref));
    expect((await objects.read(ref)).size).toBe(2);
    expect(proxy.requests({ resource, verb: ["get", "watch"] }).map(({ verb }) => verb)).toEqual(["get", "get"]);
  }
});

test("a ConfigMap's Kustomize archive is read apart from its manifests", async () => {
  const { sources, admin, namespace, changes } = await start();
  const id = { kind: "ConfigMap", namespace, name: "both", archive: true };
  const map = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "both" }, data: { "a.yaml": "1" } };
  await admin.apply(map);
  expect(await failure(sources.read(id))).toMatch(/^SourceInvalid.*no key "kustomize.tar.gz"/);
  changes.length = 0;

  await admin.apply({
    ...map,
    binaryData: { "kustomize.tar.gz": tarball({ "kustomization.yaml": "{}" }).toString("base64") },
  });
  await expect.poll(() => changes).toContain(sourceKey(id));

  expect([...(await unpack(await sources.read(id, { live: true }), "it")).keys()]).toEqual(["kustomization.yaml"]);
  expect((await sources.read({ ...id, archive: undefined })).files).toEqual(map.data);
});
