import { expect, test } from "vitest";
import { RepairBackoff } from "../../../../src/controllers/drift/repair-backoff.ts";

const backoff = { baseMs: 1000, maxMs: 60_000 };

test("repairs that keep being undone come ever less often, and the complaint ends once one lasts", () => {
  const repairs = new RepairBackoff(backoff, 0);
  const delays = [];
  let now = 0;
  while (delays.length < 12) {
    const foundAt = now;
    while (!repairs.mayRepair("web", "deleted", now)) now = repairs.status(now).nextAt;
    repairs.repaired("web", now);
    delays.push(now - foundAt);
  }

  expect(delays.slice(0, 3)).toEqual([0, 0, 0]);
  expect(delays[4]).toBeGreaterThan(delays[3]);
  expect(delays[11]).toBeGreaterThanOrEqual(45_000);
  expect(repairs.mayRepair("other", "deleted", now)).toBe(true);
  expect(repairs.status(now + 59_000).complaint).toContain("web keeps being deleted");
  expect(repairs.status(now + 60_000)).toEqual({});
});

test("occasional edits are never contested drift", () => {
  const repairs = new RepairBackoff(backoff, 0);
  for (let now = 0; now < 600_000; now += 60_000) {
    expect(repairs.mayRepair("web", "changed", now)).toBe(true);
    repairs.repaired("web", now);
  }
});

test("a complaint from before a restart stands until the drift has had time to go on", () => {
  const repairs = new RepairBackoff(backoff, 0, "old");
  expect([repairs.status(1).complaint, repairs.status(60_000).complaint]).toEqual(["old", undefined]);
});
