import { expect, test } from "vitest";
import { table } from "../../bench/report.ts";

const runs = (label: string, clusters: number, ...times: number[]) =>
  times.map((seconds) => ({ case: "a", size: { clusters }, label, figures: { seconds } }));

test("a table gives medians with their range, and compares them with the floor of the same size", () => {
  const all = [...runs("floor", 1, 9, 1, 2), ...runs("Fleetwright", 1, 3, 5), ...runs("Fleetwright", 10, 7)];
  expect(table(all).split("\n")).toEqual([
    "| Clusters | Who | Runs | Time | × floor |",
    "| --- | --- | --- | --- | --- |",
    "| 1 | floor | 3 | 2.00 s (1.00–9.00) | – |",
    "| 1 | Fleetwright | 2 | 4.00 s (3.00–5.00) | 2.00 |",
    "| 10 | Fleetwright | 1 | 7.00 s | – |",
  ]);
});

test("one stopped run makes a peer's median a lower bound", () => {
  const stopped = { ...runs("peer", 1, 30)[0]!, unfinished: { done: 2, total: 5 } };
  expect(table([...runs("Fleetwright", 1, 2), ...runs("peer", 1, 10), stopped])).toContain(
    "| peer (stopped with 2 of 5 done) | 2 | 20.00 s (10.00–30.00) | over 10.00 |",
  );
});
