import fc from "fast-check";
import { expect, test } from "vitest";
import { diffObjects, diffValues } from "../../../../src/apply/preview/diff.ts";

const object = (data, metadata = {}, rest = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login", ...metadata },
  data,
  ...rest,
});
const changed = (diff) => diff.split("\n").filter((line) => /^[-+] /.test(line));

test("the server's bookkeeping, status and ownership metadata are no change", () => {
  const live = object({ a: "1" }, { resourceVersion: "1", generation: 1, managedFields: [{}] }, { status: { a: 1 } });
  const ownershipKeys = {
    labels: { "projectsveltos.io/reason": "Resources" },
    annotations: { "projectsveltos.io/hash": "x", "fleetwright.io/owner-namespace": "team" },
  };

  expect(diffObjects(live, object({ a: "1" }, ownershipKeys), [])).toBe("");
  expect(diffObjects(live, object({ a: "1" }, { annotations: { "fleetwright.io/prune": "disabled" } }), [])).toMatch(
    /\+ +fleetwright.io\/prune: disabled/,
  );
});

test("a masked diff shows which keys are changed, added and removed", () => {
  const diff = diffObjects(
    object({ same: "1", edit: "2", gone: "3" }),
    object({ same: "1", edit: "4", new: "5" }),
    "all",
  );

  expect(changed(diff).map((line) => line.replace(/['"]/g, ""))).toEqual([
    "-  edit: *** (before)",
    "-  gone: ***",
    "+  edit: *** (after)",
    "+  new: ***",
  ]);
});

test("a masked diff is empty only for equal objects, and never holds a value", () => {
  const secret = fc.constantFrom("hush-1", "hush-2", 987654, 987655);
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 3 },
      secret,
      fc.array(tie("tree"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom("a", "b", "name"), tie("tree")),
    ),
  }));
  fc.assert(
    fc.property(tree, tree, (before, after) => {
      const diff = diffObjects(object(before), object(after), "all");
      expect(diff + diffValues({ before }, { before: after }, "all")).not.toMatch(/hush|98765/);
      expect(/^[-+](?![-+]{2} [dp])/m.test(diff)).toBe(diffObjects(object(before), object(after), []) !== "");
    }),
    { seed: 5 },
  );
});

test("two objects with nothing in common are still shown in full", () => {
  const data = (prefix) => Object.fromEntries(Array.from({ length: 800 }, (_, i) => [`${prefix}${i}`, "x"]));

  const diff = diffObjects(object(data("a")), object(data("b")), []);

  expect(changed(diff)).toEqual(expect.arrayContaining(["-  a799: x", "+  b799: x"]));
});
