import { expect, test } from "vitest";
import { KeyedMutex } from "../../../src/kube/keyed-mutex.ts";

test("work on one key runs in order, even behind a failure, and other keys do not wait", async () => {
  const mutex = new KeyedMutex();
  const order: string[] = [];
  let fail = (_error: Error) => {};
  const blocked = new Promise((_resolve, reject) => {
    fail = reject;
  });

  const first = mutex.take("a", () => blocked);
  const second = mutex.take("a", async () => order.push("second"));
  await mutex.take("b", async () => order.push("other key"));
  expect(order).toEqual(["other key"]);
  fail(new Error("boom"));

  await expect(first).rejects.toThrow("boom");
  await second;
  expect(order).toEqual(["other key", "second"]);
  expect(mutex.size).toBe(0);
});
