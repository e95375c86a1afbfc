/** Rule 2: list, then watch. */
import { expect, test } from "vitest";
import type { KubeObject } from "../../../src/api/object.ts";
import { keepRunning, startKube } from "../../support/kube.ts";

const namesOf = (objects: readonly KubeObject[]) => objects.map(({ metadata }) => metadata.name).sort();

test("an empty cluster syncs even though its watch never says a word", async () => {
  const { proxy, cachedClient } = await startKube();
  proxy.dropEvents();

  const cache = keepRunning(cachedClient());
  const watch = await proxy.watching();

  expect(cache.synced).toBe(true);
  await cache.whenSynced();
  expect(cache.list()).toEqual([]);
  expect(watch.events).toEqual([]);
});

test("a cache that has not listed refuses to be read, rather than look empty", async () => {
  const { proxy, cachedClient, put } = await startKube();
  await put("a");
  const outage = proxy.fail({ verb: "list" }, 500);

  const cache = keepRunning(cachedClient());
  await outage.hit(2);

  expect(() => cache.list()).toThrow("before its first list");
  outage.release();
  await cache.whenSynced();
  expect(namesOf(cache.list())).toEqual(["a"]);
});

test("a change between the list and the watch is not lost", async () => {
  const { proxy, admin, cachedClient, put } = await startKube();
  await put("early");
  const watch = proxy.hang({ verb: "watch" });
  const cache = keepRunning(cachedClient());
  await watch.hit();

  await admin.delete("ConfigMap", "early");
  await put("late");
  watch.release();

  await expect.poll(() => namesOf(cache.list())).toEqual(["late"]);
  expect(proxy.requests({ verb: "list", isVersionCheck: false })).toHaveLength(1);
});

test("a reader during a relist sees the whole old set or the whole new one, never an empty or partial one", async () => {
  const { proxy, admin, watching, put } = await startKube();
  await Promise.all(["a", "b", "c"].map((name) => put(name)));
  const cache = await watching({ indexes: { all: () => ["all"] } });
  const read = () => `${namesOf(cache.list()).join("")}/${namesOf(cache.byIndex("all", "all")).join("")}`;
  const seenByListeners = new Set<string>();
  cache.onChange(() => seenByListeners.add(read()));
  proxy.dropEvents();
  await Promise.all([admin.delete("ConfigMap", "a"), put("d"), put("e")]);
  const relist = proxy.holdResponse({ verb: "list" });

  proxy.expireWatches();
  await relist.hit();
  expect(read()).toBe("abc/abc");
  relist.release();

  await expect.poll(read).toBe("bcde/bcde");
  expect([...seenByListeners]).toEqual(["bcde/bcde"]);
});
