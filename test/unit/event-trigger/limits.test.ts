import { expect, test } from "vitest";
import { Limits, MAX_PROFILES } from "../../../src/controllers/event-trigger/limits.ts";

function limitsOver(profiles) {
  const clock = { time: Date.parse("2026-01-01T00:00:00Z"), now: () => clock.time };
  const limits = new Limits({ byIndex: (_index, trigger) => (trigger === "web" ? profiles : []) }, clock);
  const roomFor = (trigger, wanted) =>
    new Promise(
      (resolve) => void limits.reserving(trigger, wanted, async (room, { reason }) => resolve([room, reason])),
    );
  return { limits, clock, roomFor };
}

const created = (creationTimestamp, length) => Array.from({ length }, () => ({ metadata: { creationTimestamp } }));

test("a burst starts 100 profiles at a time, and holds up neither another trigger nor itself for long", async () => {
  const { clock, roomFor } = limitsOver(created("2026-01-01T00:00:00Z", 70));
  expect(await roomFor("web", 1000)).toEqual([30, "AwaitingSlot"]);
  expect(await roomFor("other", 1000)).toEqual([100, "AwaitingSlot"]);
  clock.time += 31_000;
  expect(await roomFor("web", 1000)).toEqual([100, "AwaitingSlot"]);
});

test("a trigger's clusters share its limit on profiles", async () => {
  const profiles = created("2025-01-01T00:00:00Z", MAX_PROFILES - 2);
  const { limits, roomFor } = limitsOver(profiles);
  await limits.reserving("web", 1, async () => expect((await roomFor("web", 5))[0]).toBe(1));
  profiles.push(...created("2025-01-01T00:00:00Z", 2));
  expect(await roomFor("web", 5)).toEqual([0, "TooLarge"]);
});

test("a profile that has changed 20 times rests until the minute is over", () => {
  const { limits, clock } = limitsOver([]);
  for (let count = 0; count < 20; count++) limits.noteChange("web");
  expect(limits.restsUntil("web")).toBe(clock.time + 60_000);
  clock.time += 60_000;
  expect(limits.restsUntil("web")).toBeUndefined();
});
