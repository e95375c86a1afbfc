import { expect, test } from "vitest";
import { configMaps } from "../../../src/api/resources/builtin.ts";
import { ContentCache } from "../../../src/kube/content-cache.ts";
import { keepRunning, startKube } from "../../support/kube.ts";

async function startCache() {
  const kube = await startKube();
  await kube.put("source", { text: "first draft" });
  const cache = keepRunning(new ContentCache(kube.client, configMaps, { log: kube.logs.logger }));
  await kube.proxy.watching();
  const changes: string[] = [];
  cache.onChange((key) => key.startsWith(kube.namespace) && changes.push(key));
  const read = async (options?: { live: boolean }) =>
    (await cache.read({ namespace: kube.namespace, name: "source" }, options))?.data?.text;
  return { ...kube, changes, read };
}

test("contents are fetched only when read, and once for each version", async () => {
  const { proxy, namespace, changes, read, put } = await startCache();

  expect(await Promise.all([read(), read()])).toEqual(["first draft", "first draft"]);
  expect(await read()).toBe("first draft");
  await put("source", { text: "second draft" });
  await expect.poll(() => changes).toEqual([`${namespace}/source`]);
  expect([await read(), await read()]).toEqual(["second draft", "second draft"]);

  expect(proxy.requests({ verb: "get" })).toHaveLength(2);
  const unasked = proxy.requests({ verb: ["list", "watch"] }).map((each) => [each.response(), each.events]);
  expect(JSON.stringify(unasked)).not.toContain("draft");
});

test("an object that the watch has not shown yet is found all the same", async () => {
  const { proxy, admin, read, put } = await startCache();
  await admin.delete("ConfigMap", "source");
  await expect.poll(read).toBeUndefined();
  proxy.holdEvents();

  await put("source", { text: "new" });

  expect(await read()).toBe("new");
});

test("a live read overtakes a late watch, and later reads never go back", async () => {
  const { proxy, changes, read, put } = await startCache();
  await read();
  proxy.holdEvents();
  await put("source", { text: "second draft" });

  expect(await read({ live: true })).toBe("second draft");
  expect(await read()).toBe("second draft");
  expect(changes).toHaveLength(1);
});

test("a reader who comes after a change does not share a request from before it", async () => {
  const { proxy, changes, read, put } = await startCache();
  const slow = proxy.holdResponse({ verb: "get" }, { times: 1 });
  const early = read();
  await slow.hit();

  await put("source", { text: "second draft" });
  await expect.poll(() => changes).toHaveLength(1);

  expect(await read()).toBe("second draft");
  slow.release();
  expect(await early).toBe("second draft");
});

test("a failed read is an error, never a missing object, and is not remembered", async () => {
  const { proxy, read } = await startCache();
  proxy.fail({ verb: "get" }, 500, { times: 1 });

  await expect(read()).rejects.toMatchObject({ code: 500 });
  expect(await read()).toBe("first draft");
});
