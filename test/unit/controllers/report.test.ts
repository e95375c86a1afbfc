import { expect, test } from "vitest";
import { reportOf, resultOf } from "../../../src/controllers/dry-run/report.ts";

const change = (name, action, diff) => ({
  type: "object",
  feature: "Resources",
  object: { group: "", version: "v1", kind: "ConfigMap", namespace: "web", name },
  action,
  diff,
});

test("a huge preview fits in one object, keeps its deletions and is counted in full", () => {
  const updates = Array.from({ length: 2500 }, (_, i) => change(`map-${i}`, "Update", '+ "é"\n'.repeat(200)));
  const changes = [change("same", "No Action"), ...updates, change("old", "Delete")];

  const report = reportOf(changes);

  expect(Buffer.byteLength(JSON.stringify(report))).toBeLessThan(2 ** 20);
  expect(report.resourceReports.at(0)).toMatchObject({ action: "Update", message: expect.stringMatching(/cut short/) });
  expect(report.resourceReports.at(-1)).toMatchObject({ action: "Delete" });
  expect(resultOf(changes)).toMatchObject({ changes: 2501, message: expect.stringMatching(/^1 Delete, 2500 Update/) });
});

test("a release that Helm refuses is reported as an error, and counts as a change", () => {
  const release = { namespace: "web", name: "web" };
  const refused = { type: "release", feature: "Helm", release, action: "Error", message: "bad values" };

  expect(reportOf([refused]).releaseReports).toEqual([
    { chartName: "web", releaseNamespace: "web", chartVersion: "", message: "Error: bad values" },
  ]);
  expect(resultOf([change("same", "No Action"), refused]).changes).toBe(1);
});
