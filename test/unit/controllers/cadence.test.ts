import { expect, test } from "vitest";
import { Cadence } from "../../../src/controllers/rollout/cadence.ts";
import { ManualClock } from "../../support/manual-clock.ts";

test("a plan reports at once the first time, and then once an interval", async () => {
  const clock = new ManualClock();
  const cadence = new Cadence(clock, 2000);
  const snapshot = {};

  expect(cadence.waitMs(snapshot)).toBe(0);
  cadence.noteReport(snapshot);
  await clock.advance(500);
  expect(cadence.waitMs(snapshot)).toBe(1500);
  await clock.advance(1500);
  expect(cadence.waitMs(snapshot)).toBe(0);
});

test("fifty busy plans share four reports an interval, evenly", async () => {
  const clock = new ManualClock();
  const cadence = new Cadence(clock, 2000);
  const snapshots = Array.from({ length: 50 }, () => ({ reports: 0 }));
  for (const snapshot of snapshots) cadence.noteReport(snapshot);
  await clock.advance(2000);

  for (let elapsedMs = 0; elapsedMs < 100_000; elapsedMs += 100) {
    for (const snapshot of snapshots.filter((each) => cadence.waitMs(each) === 0)) {
      snapshot.reports++;
      cadence.noteReport(snapshot);
    }
    await clock.advance(100);
  }

  expect(snapshots.map(({ reports }) => reports)).toEqual(snapshots.map(() => 4));
});

test("a large report is followed by a longer rest", () => {
  const cadence = new Cadence(new ManualClock(), 2000);
  const [large, tiny] = [{}, {}];
  cadence.noteReport(large, 4);
  cadence.noteReport(tiny, 0.01);
  expect([cadence.waitMs(large), cadence.waitMs(tiny)]).toEqual([8000, 2000]);
});
