import { expect, onTestFinished, test } from "vitest";
import { Pool } from "../../../src/runtime/pool/pool.ts";
import type * as Jobs from "./pool-jobs.ts";

function start(options = {}) {
  const pool = new Pool({ threads: 2, heapMb: 64, deadlineMs: 600_000, idleMs: 600_000, ...options });
  onTestFinished(() => pool.close());
  const gate = new Int32Array(new SharedArrayBuffer(8));
  const open = () => Atomics.store(gate, 0, 1) && Atomics.notify(gate, 0);
  return { run: pool.jobsOf<typeof Jobs>(new URL("./pool-jobs.ts", import.meta.url)), gate, open };
}

test("owners take turns, however many jobs one has queued", async () => {
  const { run } = start({ threads: 1 });
  const order = [];

  await Promise.all(
    "aaaabbc".split("").map((subject) => run("thread", [], { subject }).then(() => order.push(subject))),
  );

  expect(order.join("")).toBe("abcabaa");
});

test("a job that holds one worker delays no other owner, and its own owner gets no second one", async () => {
  const { run, gate, open } = start();
  const hogs = Array.from({ length: 20 }, () => run("block", [gate], { subject: "hog" }));

  const other = await run("thread", [], { subject: "other" });

  expect(gate[1]).toBe(1);
  open();
  expect(await hogs[0]).not.toBe(other);
  await Promise.all(hogs);
});

test("owners whose jobs are known to be long share one worker, and leave the other to the rest", async () => {
  const { run, gate, open } = start();
  await Promise.all(["a", "b"].map((subject) => run("block", [gate, 600], { subject })));
  const long = ["a", "b"].map((subject) => run("block", [gate], { subject }));

  await run("thread", [], { subject: "quick" });

  await expect.poll(() => gate[1], { timeout: 30_000 }).toBe(3);
  open();
  await Promise.all(long);
});

test("a job past the heap limit or the deadline is TooLarge, and the next one runs", async () => {
  const [small, hasty] = [start(), start({ deadlineMs: 300 })];

  await expect(small.run("hoard", [], { subject: "it" })).rejects.toMatchObject({
    reason: "TooLarge",
    message: "it: processing it takes more than 64 MiB of memory",
  });
  await expect(hasty.run("block", [hasty.gate], { subject: "it" })).rejects.toMatchObject({
    reason: "TooLarge",
    message: "it: processing it takes more than 0.3 s",
  });
  await expect(small.run("refuse", [], { subject: "it" })).rejects.toMatchObject({ reason: "PatchInvalid" });
});

test("shared files are sent once, and the oldest make room", async () => {
  const { run } = start();
  const send = (key, a) => run("held", [], { subject: "it", shared: new Map([[key, { a }]]) });

  await send("one", "first");
  expect(await send("one", "again")).toEqual({ one: "first" });
  await send("two", "x".repeat(15e6));
  expect(await send("three", "y".repeat(15e6))).toEqual({ three: "yyyyy" });
  expect(await send("one", "again")).toEqual({ one: "again", three: "yyyyy" });
});

test("an idle worker ends, and its successor is sent the shared files again", async () => {
  const { run } = start({ idleMs: 1 });
  const options = { subject: "it", shared: new Map([["one", { a: "text" }]]) };
  const first = await run("thread", [], options);

  await expect.poll(() => run("thread", [], options), { timeout: 30_000 }).not.toBe(first);
  expect(await run("held", [], options)).toEqual({ one: "text" });
});
