import { describe, expect, test } from "vitest";
import type { ConfigMap } from "../../../src/api/resources/builtin.ts";
import { CachedClient } from "../../../src/kube/cached-client.ts";
import { isConflict, isNotFound } from "../../../src/kube/errors.ts";
import type { AnyObject } from "../../support/admin.ts";
import { eventually } from "../../support/eventually.ts";
import { keepRunning, startKube } from "../../support/kube.ts";
import { configMap, customKind } from "../../support/manifests.ts";
import type { FaultProxy } from "../../support/proxy.ts";

const namesIn = (cache: CachedClient<ConfigMap>) => cache.list().map(({ metadata }) => metadata.name);
const withData = (data: object) => (current: ConfigMap) => ({ ...current, data: { ...current.data, ...data } });
const traffic = (proxy: FaultProxy) => proxy.requests().map(({ verb, code }) => `${verb} ${code}`);
const fullLists = (proxy: FaultProxy) => proxy.requests({ verb: "list", isVersionCheck: false });

describe("watching", () => {
  test("a broken watch resumes where it was, without listing again", async () => {
    const { proxy, watching, put } = await startKube();
    const cache = await watching();
    const held = proxy.holdEvents({}, { times: 1 });
    await put("a");
    await held.hit();

    proxy.cutConnections();

    await expect.poll(() => namesIn(cache)).toEqual(["a"]);
    expect(fullLists(proxy)).toHaveLength(1);
  });

  test.each(["as an event", "as the answer"])("a 410 %s relists, and announces only what was missed", async (how) => {
    const { proxy, admin, watching, put } = await startKube();
    await Promise.all(["kept", "edited", "deleted"].map((name) => put(name)));
    const cache = await watching();
    const changes: string[] = [];
    cache.onChange((current, previous) => changes.push(`${previous?.metadata.name} → ${current?.metadata.name}`));
    proxy.dropEvents();
    await Promise.all([put("edited", { n: "2" }), put("added"), admin.delete("ConfigMap", "deleted")]);

    if (how === "as an event") {
      proxy.expireWatches();
    } else {
      proxy.fail({ verb: "watch" }, 410, { times: 1 });
      proxy.cutWatches();
    }

    await expect.poll(() => changes.sort()).toEqual(["deleted → undefined", "edited → edited", "undefined → added"]);
  });

  test("errors never stop it, and it keeps what it knew meanwhile", async () => {
    const { proxy, watching, put } = await startKube();
    await put("a");
    const cache = await watching();
    const outage = proxy.fail({}, 500);

    proxy.expireWatches();
    await put("b");
    await outage.hit(2);
    expect(namesIn(cache)).toEqual(["a"]);
    outage.release();

    await expect.poll(() => namesIn(cache)).toEqual(["a", "b"]);
  });

  test("a watch that falls silent on a live connection is reopened", async () => {
    const { proxy, watching, put } = await startKube();
    const cache = await watching({ silenceMs: 300 });
    const lost = proxy.dropEvents({}, { times: 1, only: ({ type }) => type === "ADDED" });

    await put("a");

    await expect.poll(() => namesIn(cache)).toEqual(["a"]);
    expect(lost.hits).toHaveLength(1);
  });

  test("a server that sends no bookmarks is watched again, with no new list and no warning", async () => {
    const { proxy, logs, watching } = await startKube();
    proxy.dropBookmarks();
    await watching({ silenceMs: 50 });

    await eventually(() => expect(proxy.requests({ verb: "watch" }).length).toBeGreaterThan(2));

    expect(fullLists(proxy)).toHaveLength(1);
    expect(logs.at("warn", "error")).toEqual([]);
  });

  test.each(["breaks", "falls silent"])("versions that went back are noticed when the watch %s", async (how) => {
    const { proxy, admin, logs, watching, put } = await startKube();
    const kept = await put("kept", { era: "restored" });
    // Only the first list is from before the restore. The server's answers to that future version are its own.
    const resourceVersion = String(BigInt(kept.metadata.resourceVersion) + 10n ** 9n);
    const items = ["kept", "lost"].map((name) => ({ metadata: { ...kept.metadata, name, resourceVersion } }));
    const beforeRestore = { code: 200, metadata: { resourceVersion }, items };
    proxy.fail({ verb: "list" }, beforeRestore, { times: 1 });
    const relist = proxy.holdResponse({ verb: "list" }, { skip: 1, times: 1 });
    const cache = await watching(how === "breaks" ? {} : { silenceMs: 300 });
    expect(namesIn(cache)).toEqual(["kept", "lost"]);

    if (how === "breaks") proxy.cutConnections();
    await relist.hit();
    const written = await cache.update(await admin.get("ConfigMap", "kept"), withData({ n: "1" }));
    proxy.holdEvents();
    relist.release();

    await expect.poll(() => cache.list()).toEqual([written]);
    expect(written.data).toEqual({ era: "restored", n: "1" });
    expect(logs.text(10)).toContain("as after a restore of etcd");
  });

  test("a kind that cannot be watched is followed by listing", async () => {
    const { proxy, cachedClient, put } = await startKube();
    const refusal = proxy.fail({ verb: "watch" }, 405);
    const cache = keepRunning(cachedClient());
    await refusal.hit();

    await put("a");

    await expect.poll(() => namesIn(cache)).toEqual(["a"]);
  });

  test("an object that loses the selected label leaves the cache, by our hand or another's", async () => {
    const { admin, namespace, watching } = await startKube();
    const cache = await watching({ labelSelector: "app=web" });
    const labels = { app: "web" };
    const ours = await cache.create({ metadata: { namespace, name: "ours", labels } });
    await cache.create({ metadata: { namespace, name: "theirs", labels } });

    await cache.update(ours, (current) => ({ ...current, metadata: { ...current.metadata, labels: {} } }));
    expect(namesIn(cache)).toEqual(["theirs"]);
    await admin.patch("ConfigMap", "theirs", { metadata: { labels: null } });

    await expect.poll(() => namesIn(cache)).toEqual([]);
  });
});

describe("update", () => {
  test("starts from the object it is handed, and writes nothing that would change nothing", async () => {
    const { proxy, cachedClient, put } = await startKube();
    const cache = cachedClient();

    const updated = await cache.update(await put("a"), withData({ n: "1" }));
    await cache.update(updated, withData({ n: "1" }));
    await cache.update(updated, () => undefined);

    expect(traffic(proxy)).toEqual(["update 200"]);
  });

  test("reads live exactly once after a 409, and keeps the other writer's change", async () => {
    const { proxy, cachedClient, put } = await startKube();
    const stale = await put("a");
    await put("a", { theirs: "1" });

    const updated = await cachedClient().update(stale, withData({ ours: "1" }));

    expect(updated.data).toEqual({ ours: "1", theirs: "1" });
    expect(traffic(proxy)).toEqual(["update 409", "get 200", "update 200"]);
  });

  test("neither reads nor retries after any other failure", async () => {
    const { proxy, cachedClient, put } = await startKube();
    proxy.fail({ verb: "update" }, 500);

    await expect(cachedClient().update(await put("a"), withData({ n: "1" }))).rejects.toMatchObject({ code: 500 });

    expect(traffic(proxy)).toEqual(["update 500"]);
  });

  test("never touches a successor of the same name", async () => {
    const { admin, cachedClient, put } = await startKube();
    const first = await put("a");
    await admin.delete("ConfigMap", "a");
    await put("a", { whose: "theirs" });

    await expect(cachedClient().update(first, withData({ whose: "ours" }))).rejects.toSatisfy(isNotFound);

    expect((await admin.get("ConfigMap", "a")).data).toEqual({ whose: "theirs" });
  });

  test("from many callers at once is serialised and meets no conflict", async () => {
    const { proxy, watching, put } = await startKube();
    const object = await put("a");
    const cache = await watching();
    proxy.forget();

    const results = await Promise.all(["x", "y", "z"].map((key) => cache.update(object, withData({ [key]: "1" }))));

    expect(results.at(-1)?.data).toEqual({ x: "1", y: "1", z: "1" });
    expect(traffic(proxy)).toEqual(["update 200", "update 200", "update 200"]);
  });

  test("of a status goes to its subresource, and leaves the generation alone", async () => {
    const { client, admin, namespace, logs } = await startKube();
    const group = `${namespace}.example.com`;
    await admin.apply(customKind(group, "Widget"));
    const type = { group, version: "v1", kind: "Widget", plural: "widgets", namespaced: true };
    const widgets = new CachedClient<AnyObject>(client, type, { log: logs.logger });

    const created = await widgets.create({ metadata: { namespace, name: "a" } });
    const updated = await widgets.updateStatus(created, () => ({ ready: true }));

    expect(updated).toMatchObject({ metadata: { generation: 1 }, status: { ready: true } });
  });
});

describe("delete", () => {
  test("keeps an object that a finalizer holds, until the finalizer is removed", async () => {
    const { proxy, admin, watching } = await startKube();
    const held = await admin.apply({ ...configMap("a"), metadata: { name: "a", finalizers: ["example.com/hold"] } });
    const cache = await watching();
    proxy.holdEvents();

    const terminating = await cache.delete(held);
    expect(cache.list()).toMatchObject([{ metadata: { deletionTimestamp: expect.any(String) } }]);
    await cache.update(terminating!, (current) => ({ ...current, metadata: { ...current.metadata, finalizers: [] } }));

    expect(cache.list()).toEqual([]);
    expect(await admin.has("ConfigMap", "a")).toBe(false);
  });

  test("can insist that the object has not changed since it was seen", async () => {
    const { admin, cachedClient, put } = await startKube();
    const seen = await put("a");
    await put("a", { n: "2" });

    await expect(cachedClient().delete(seen, { ifUnchanged: true })).rejects.toSatisfy(isConflict);

    expect(await admin.has("ConfigMap", "a")).toBe(true);
  });
});
