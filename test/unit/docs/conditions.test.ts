import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { conditionsFor, progressReasonNames } from "../../../src/api/conditions.ts";
import { failureReasons } from "../../../src/api/failure.ts";

test("the manual lists every reason and no other, each with the condition that it makes true", () => {
  const page = readFileSync(new URL("../../../docs/reference/conditions.md", import.meta.url), "utf8");
  const rows = page.matchAll(/^\| `(\w+)` \| (Ready|Reconciling|Stalled|none) \| [^|]+ \| [^|]+ \|$/gm);
  const documented = [...rows].map(([, reason, condition]) => `${reason}: ${condition}`);

  const actual = [...progressReasonNames, ...failureReasons].map((reason) => {
    const conditions = conditionsFor({ reason, message: "" }, 1, undefined, "");
    return `${reason}: ${conditions.find(({ status }) => status === "True")?.type ?? "none"}`;
  });

  expect(documented.sort()).toEqual(actual.sort());
});
