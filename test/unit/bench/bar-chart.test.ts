import { expect, test } from "vitest";
import { barChart } from "../../bench/bar-chart.ts";

const lengths = (svg: string) => [...svg.matchAll(/width="(\d+)" height="18"/g)].map(([, width]) => Number(width));

test("bars are in proportion within each panel", () => {
  const svg = barChart("Times", [
    { panel: "large", label: "floor", seconds: 20 },
    { panel: "small", label: "other", seconds: 10 },
    { panel: "small", label: "Fleetwright", seconds: 1 },
  ]);
  expect(lengths(svg)).toEqual([330, 33, 330]);
});

test("a run that was stopped is not shown as finished, and its label is escaped", () => {
  const svg = barChart("Times", [
    { panel: "small", label: "<a&b>", seconds: 30.2, unfinished: { done: 7, total: 60 } },
  ]);
  expect(svg).toContain("over 30 s, 7 of 60 done");
  expect(svg).toContain("&lt;a&amp;b&gt;");
});

test("missing figures are refused", () => {
  expect(() => barChart("Times", [])).toThrow("no figures");
  expect(() => barChart("Times", [{ panel: "small", label: "floor", seconds: Number.NaN }])).toThrow("floor needs");
});
