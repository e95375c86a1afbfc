import { expect, test } from "vitest";
import { Locks } from "../../../src/apply/locks.ts";

test("holders of one key take turns, and one that waits keeps nobody else out", async () => {
  const locks = new Locks();
  const order = [];
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const first = locks.hold(["a"], () => gate.then(() => order.push("first")));
  const second = locks.hold(["b", "a"], async () => order.push("second"));

  await locks.hold(["b"], async () => order.push("bystander"));
  release();
  await Promise.all([first, second]);

  expect(order).toEqual(["bystander", "first", "second"]);
});

test("work that fails frees its keys, and fails nobody else", async () => {
  const locks = new Locks();
  const failing = locks.hold(["a"], () => Promise.reject(new Error("broken")));
  const next = locks.hold(["a"], async () => "done");

  await expect(failing).rejects.toThrow("broken");
  expect(await next).toBe("done");
});
