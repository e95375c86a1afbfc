import { describe, expect, test } from "vitest";
import type { ResourceType } from "../../../src/api/object.ts";
import { type ConfigMap, configMaps, namespaces } from "../../../src/api/resources/builtin.ts";
import {
  ConnectionError,
  isConflict,
  isInvalid,
  isNamespaceTerminating,
  isNotFound,
  isTooLarge,
  isUnauthorized,
} from "../../../src/kube/errors.ts";
import { connect, startKube } from "../../support/kube.ts";
import { configMap, customKind } from "../../support/manifests.ts";

describe.each([
  { protocol: "HTTP/2", http1Only: false },
  { protocol: "HTTP/1.1", http1Only: true },
])("over $protocol", ({ http1Only }) => {
  test("a request that gets no answer fails at its deadline, and holds up no other", async () => {
    const { proxy, client, namespace } = await startKube({ proxy: { http1Only } });
    await client.version();
    const hang = proxy.hang({ name: "stuck" });

    const stuck = client.get(configMaps, { namespace, name: "stuck" }, { timeoutMs: 300 }).catch((error) => error);

    expect(await client.find(configMaps, { namespace, name: "other" })).toBeUndefined();
    expect(await stuck).toMatchObject({ name: "ConnectionError", message: expect.stringContaining("within 0.3 s") });
    await expect.poll(() => hang.hits.filter(({ open }) => open)).toEqual([]);
  });

  test("a write whose answer is lost fails, and is not sent again", async () => {
    const { proxy, client, admin, namespace } = await startKube({ proxy: { http1Only } });
    await client.version();
    proxy.loseResponse({ verb: "create" });

    await expect(client.create(configMaps, { metadata: { namespace, name: "a" } })).rejects.toThrow(ConnectionError);

    expect(proxy.writes()).toHaveLength(1);
    expect(await admin.names("ConfigMap")).toEqual(["a"]);
  });

  test("aborting a call rejects it with the caller's reason, and closing the client ends the rest", async () => {
    const { proxy, client } = await startKube({ proxy: { http1Only } });
    const hang = proxy.hang();
    const abort = new AbortController();
    const aborted = client.version({ signal: abort.signal });
    const other = client.version();
    await hang.hit(2);

    abort.abort(new Error("no longer wanted"));
    await expect(aborted).rejects.toThrow("no longer wanted");
    client.close();
    await expect(other).rejects.toThrow("the client was closed");
  });
});

describe("refusals", () => {
  test("are told apart by kind", async () => {
    const { client, namespace, put } = await startKube();
    const stale = await put("a", { n: "1" });
    await put("a", { n: "2" });

    await expect(client.get(configMaps, { namespace, name: "missing" })).rejects.toSatisfy(isNotFound);
    await expect(client.create(configMaps, { metadata: { namespace, name: "a" } })).rejects.toSatisfy(isConflict);
    await expect(client.update(configMaps, stale)).rejects.toSatisfy(isConflict);
    await expect(client.create(configMaps, { metadata: { namespace, name: "A!" } })).rejects.toSatisfy(isInvalid);
  });

  test("show that a namespace is terminating", async () => {
    const { client, admin, namespace } = await startKube();
    await admin.delete(namespaces, namespace);
    let n = 0;
    // Admission learns of it from a cache of its own.
    const create = () =>
      client.create(configMaps, { metadata: { namespace, name: `n${n++}` } }).catch((error) => error);

    await expect.poll(create).toSatisfy(isNamespaceTerminating);
  });

  test("show that an object is too large, whichever limit it meets", async () => {
    const { client, admin, namespace } = await startKube();
    const group = `${namespace}.example.com`;
    await admin.apply(customKind(group, "Blob"));
    const blobs: ResourceType<ConfigMap> = { group, version: "v1", kind: "Blob", plural: "blobs", namespaced: true };

    for (const bytes of [1_700_000, 2_500_000, 3_500_000]) {
      const blob = { metadata: { namespace, name: "big" }, data: { text: "x".repeat(bytes) } };
      await expect(client.create(blobs, blob)).rejects.toSatisfy(isTooLarge);
    }
  });

  test("of a token are reported to whoever supplied it", async () => {
    const { proxy } = await startKube();
    let rejections = 0;
    const client = await connect(proxy.kubeconfig("expired"), { onUnauthorized: () => rejections++ });

    await expect(client.list(namespaces)).rejects.toSatisfy(isUnauthorized);
    expect(rejections).toBe(1);
  });
});

describe("a 429", () => {
  test("is sent again until it goes through", async () => {
    const { proxy, client, namespace } = await startKube();
    proxy.fail({ verb: "create" }, 429, { times: 2, retryAfterSeconds: 0 });

    await client.create(configMaps, { metadata: { namespace, name: "a" } });

    expect(proxy.writes().map(({ code }) => code)).toEqual([429, 429, 201]);
  });

  test("is not sent again before its Retry-After", async () => {
    const { proxy, client } = await startKube();
    proxy.fail({}, 429, { times: 1, retryAfterSeconds: 0.5 });
    const startedAt = performance.now();

    await client.version();

    expect(performance.now() - startedAt).toBeGreaterThan(490);
  });

  test("fails at once when its Retry-After is past the deadline", async () => {
    const { proxy, client } = await startKube();
    proxy.fail({}, 429, { retryAfterSeconds: 3600 });

    await expect(client.version()).rejects.toMatchObject({ code: 429, reason: "TooManyRequests" });
    expect(proxy.requests()).toHaveLength(1);
  });
});

test("a 503 with Retry-After is sent again if it was a read, and not if it was a write", async () => {
  const { proxy, client, namespace } = await startKube();
  for (const verb of ["get", "create"]) proxy.fail({ verb }, 503, { times: 1, retryAfterSeconds: 0 });

  await client.version();

  await expect(client.create(configMaps, { metadata: { namespace, name: "a" } })).rejects.toMatchObject({ code: 503 });
});

describe("a paged list", () => {
  test("is one snapshot, whatever changes between its pages", async () => {
    const { proxy, client, admin, namespace, put } = await startKube();
    await Promise.all(["a", "b", "c", "d", "e"].map((name) => put(name)));
    const secondPage = proxy.hang({ verb: "list" }, { skip: 1, times: 1 });

    const listing = client.list(configMaps, { namespace, pageSize: 2 });
    await secondPage.hit();
    await Promise.all([admin.delete("ConfigMap", "e"), put("f")]);
    secondPage.release();

    expect((await listing).items.map(({ metadata }) => metadata.name)).toEqual(["a", "b", "c", "d", "e"]);
    expect(proxy.requests()).toHaveLength(3);
  });

  test("starts again when its snapshot expires, with nothing repeated", async () => {
    const { proxy, client, namespace, put } = await startKube();
    await Promise.all(["a", "b", "c"].map((name) => put(name)));
    proxy.fail(({ query }) => query.has("continue"), 410, { times: 1 });

    const { items } = await client.list(configMaps, { namespace, pageSize: 2 });

    expect(items.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
      "ConfigMap a",
      "ConfigMap b",
      "ConfigMap c",
    ]);
    expect(proxy.requests().map(({ code }) => code)).toEqual([200, 410, 200, 200]);
  });
});

test("a delete leaves alone a newer object of the same name", async () => {
  const { client, admin, put } = await startKube();
  const first = await put("a");
  await admin.delete("ConfigMap", "a");
  const second = await put("a");

  expect(await client.delete(configMaps, first.metadata)).toBeUndefined();

  expect((await admin.get("ConfigMap", "a")).metadata.uid).toBe(second.metadata.uid);
});

test("an apply takes over other managers' fields, refuses unknown ones, and changes nothing as a dry run", async () => {
  const { client, admin, namespace, put } = await startKube();
  await put("a", { n: "1" });
  const fieldManager = "ours";
  const manifest = configMap("a", { n: "2" }, namespace);

  await client.apply(configMaps, manifest, { fieldManager, dryRun: true });
  expect((await admin.get("ConfigMap", "a")).data).toEqual({ n: "1" });
  await expect(client.apply(configMaps, { ...manifest, dta: {} }, { fieldManager })).rejects.toThrow("dta");
  await client.apply(configMaps, manifest, { fieldManager });
  expect((await admin.get("ConfigMap", "a")).data).toEqual({ n: "2" });
});

test("an apply delivers every character of a value unchanged", async () => {
  const { client, namespace } = await startKube();
  const data = { text: "tab\t nul\u0000 del\u007f nel\u0085 c1\u009b ls\u2028 bom\ufeff \uffff é 🚢 / \\" };

  const applied = await client.apply(configMaps, configMap("a", data, namespace), { fieldManager: "ours" });

  expect(applied.data).toEqual(data);
});
