import { afterEach, expect, test, vi } from "vitest";
import { whenLoopHasRoom } from "../../../src/runtime/event-loop.ts";

afterEach(() => vi.restoreAllMocks());

test("work that arrives together is spread over passes of the event loop, in order", async () => {
  let now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => now);
  let pass = 0;
  let ticker = setImmediate(function tick() {
    pass++;
    ticker = setImmediate(tick);
  });
  const work = () => {
    now += 6;
    return pass;
  };

  const passes = await Promise.all(Array.from({ length: 6 }, () => whenLoopHasRoom(work)));
  clearImmediate(ticker);

  expect(passes).toEqual([0, 0, 1, 1, 2, 2]);
});
