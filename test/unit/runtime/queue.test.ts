import { expect, test } from "vitest";
import { defaultBackoff } from "../../../src/runtime/backoff.ts";
import { WorkQueue } from "../../../src/runtime/queue.ts";
import { ManualClock } from "../../support/manual-clock.ts";

function setUp(minIntervalMs = 0, groupOf?: (key: string) => string) {
  const clock = new ManualClock();
  const queue = new WorkQueue({ clock, backoff: defaultBackoff, minIntervalMs, groupOf, onReady: () => {} });
  const takeAll = () => Array.from({ length: queue.depth }, () => queue.take("regular"));
  return { clock, queue, takeAll };
}

test("changes go ahead of resyncs, each key once and in order of arrival", () => {
  const { queue, takeAll } = setUp();
  for (const key of ["a", "b", "c", "a"]) queue.add(key, "resync");
  for (const key of ["d", "b", "d"]) queue.add(key, "change");
  queue.add("d", "resync");

  expect(takeAll()).toEqual(["d", "b", "a", "c"]);
  expect(queue.take("regular")).toBeUndefined();
});

test("new statuses go ahead of changes, also those that come while their key is taken", () => {
  const { queue, takeAll } = setUp();
  for (const key of ["a", "b", "c"]) queue.add(key, "change");
  queue.add("d", "resync");

  expect(queue.take("regular")).toBe("a");
  for (const key of ["c", "a"]) for (const priority of ["status", "change"] as const) queue.add(key, priority);
  queue.finish("a", undefined, "regular");

  expect(takeAll()).toEqual(["c", "a", "b", "d"]);
});

test("the keys of a group are taken together, and one that comes back goes to the end", () => {
  const { queue, takeAll } = setUp(0, (key) => key[0]!);
  for (const key of ["a1", "b1", "a2", "c1", "b2", "a3"]) queue.add(key, "change");

  expect(queue.take("regular")).toBe("a1");
  queue.finish("a1", undefined, "regular");
  for (const key of ["a1", "a2"]) queue.add(key, "change");

  expect(takeAll()).toEqual(["a2", "a3", "b1", "b2", "c1", "a1"]);
});

test.each([
  ["change", "resync"],
  ["status", "change"],
  ["status", "resync"],
] as const)("a flood of %ss cannot starve %ss", (urgent, patient) => {
  const { queue, takeAll } = setUp();
  for (const key of ["first", "second"]) queue.add(key, patient);
  for (let index = 0; index < 1000; index++) queue.add(`flood-${index}`, urgent);

  const order = takeAll();

  expect([order.indexOf("first"), order.indexOf("second")]).toEqual([8, 17]);
});

test("nothing is kept about a key that is done", async () => {
  const { clock, queue } = setUp(50);
  queue.add("a", "change");
  queue.take("regular");
  queue.finish("a", { retry: true }, "slow");
  await clock.advance(100);

  expect(queue.take("slow")).toBe("a");
  queue.finish("a", undefined, "slow");
  await clock.advance(50);

  expect([queue.size, queue.depth, clock.pendingTimers]).toEqual([0, 0, 0]);
});
