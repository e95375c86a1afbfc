import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Coalescer } from "../../../src/runtime/coalescer.ts";

test("callers who arrive during a read share the next one, and other keys do not wait", async () => {
  const coalescer = new Coalescer<number>();
  const replies: ((value: number) => void)[] = [];
  const read = () => coalescer.read("a", () => new Promise((resolve) => replies.push(resolve)));
  const first = read();
  await setImmediate();
  const later = [read(), read()];
  expect(await coalescer.read("b", async () => 9)).toBe(9);

  replies[0]?.(1);
  await setImmediate();
  replies[1]?.(2);

  expect(await Promise.all([first, ...later])).toEqual([1, 2, 2]);
  expect(replies).toHaveLength(2);
});

test("a failed read is not served to later callers", async () => {
  const coalescer = new Coalescer<number>();
  await expect(coalescer.read("a", () => Promise.reject(new Error("down")))).rejects.toThrow("down");
  expect(await coalescer.read("a", async () => 1)).toBe(1);
});
