/** Rule 3: read your own writes. */
import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { startKube } from "../../support/kube.ts";

test("a second reconcile on a stale cache sees the first reconcile's write, and does not act twice", async () => {
  const { proxy, namespace, watching, put } = await startKube();
  await put("installer", { step: "pending" });
  const cache = await watching();
  proxy.holdEvents();
  let installs = 0;
  const context = async () => {
    const installer = cache.get(`${namespace}/installer`)!;
    if (installer.data?.step !== "pending") return;
    installs++;
    await cache.update(installer, (current) => ({ ...current, data: { step: "done" } }));
  };
  proxy.forget();

  await context();
  await context();

  expect(installs).toBe(1);
  expect(proxy.requests().map(String)).toEqual([`update configmaps ${namespace}/installer 200`]);
});

test("what we create is there, and what we delete is gone, before the watch says so", async () => {
  const { proxy, namespace, watching, put } = await startKube();
  const old = await put("old");
  const cache = await watching();
  proxy.holdEvents();

  const created = await cache.create({ metadata: { namespace, name: "new" } });
  await cache.delete(old);

  expect(cache.list()).toEqual([created]);
});

test("late events for earlier versions never take the cache back", async () => {
  const { proxy, namespace, watching, put } = await startKube();
  const cache = await watching();
  const seen: (string | undefined)[] = [];
  cache.onChange((current, previous) => {
    if ((current ?? previous)?.metadata.name === "counter") seen.push(current?.data?.n);
  });
  const late = proxy.holdEvents();
  const first = await cache.create({ metadata: { namespace, name: "counter" }, data: { n: "1" } });
  await cache.delete(await cache.update(first, (current) => ({ ...current, data: { n: "2" } })));

  await put("marker");
  late.release();
  await eventually(() => expect(cache.get(`${namespace}/marker`)).toBeDefined());

  expect(seen).toEqual(["1", "2", undefined]);
});

test("a relist that began before our writes does not undo them", async () => {
  const { proxy, namespace, watching, put } = await startKube();
  const [edited, deleted] = await Promise.all([put("edited", { n: "1" }), put("deleted")]);
  const cache = await watching();
  proxy.dropEvents();
  const relist = proxy.holdResponse({ verb: "list" });
  proxy.expireWatches();
  await relist.hit();

  await cache.update(edited, (current) => ({ ...current, data: { n: "2" } }));
  await cache.create({ metadata: { namespace, name: "created" }, data: { n: "1" } });
  await cache.delete(deleted);
  relist.release();
  await proxy.watching();

  const contents = Object.fromEntries(cache.list().map(({ metadata, data }) => [metadata.name, data?.n ?? "empty"]));
  expect(contents).toEqual({ edited: "2", created: "1" });
});
