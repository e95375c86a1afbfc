import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { ObjectBudget } from "../../../src/apply/object-budget.ts";
import { ManualClock } from "../../support/manual-clock.ts";

test("large deployments take turns, small ones do not wait, and those that hang stop counting", async () => {
  const clock = new ManualClock();
  const budget = new ObjectBudget(clock);
  const started = new Map<string, (value?: unknown) => void>();
  const start = (name, objects) => void budget.hold(objects, () => new Promise((end) => started.set(name, end)));
  const names = async () => [...(await turn(started)).keys()].sort().join("");

  for (const name of "abcdef") start(name, 3000);
  start("s", 2);
  expect(await names()).toBe("abcds");

  started.get("a")();
  expect(await names()).toBe("abcdes");
  await clock.advance(15_000);
  expect(await names()).toBe("abcdefs");
});
