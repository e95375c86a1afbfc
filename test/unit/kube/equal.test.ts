import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonPatchBetween, sameJson } from "../../../src/kube/equal.ts";

test.each([
  [{ a: 1, b: [2] }, { b: [2], a: 1 }, true],
  [{ a: { b: undefined } }, { a: {}, c: undefined }, true],
  [{ a: null }, {}, false],
  [{ a: 1, b: undefined }, { a: undefined, b: 1 }, false],
  [[1, 2], [2, 1], false],
  [[], {}, false],
  [1, "1", false],
])("%j and %j are the same on the wire: %s", (a, b, same) => {
  expect([sameJson(a, b), sameJson(b, a)]).toEqual([same, same]);
});

test("a value is the same as what the server would echo", () => {
  const property = fc.property(fc.jsonValue(), (value) => sameJson(value, JSON.parse(JSON.stringify(value))));

  fc.assert(property, { seed: 1 });
});

function patched(value, operations) {
  const root = { value: structuredClone(value) };
  for (const { op, path, value: given } of operations) {
    const steps = `value${path}`.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const key = steps.pop();
    const parent = steps.reduce((each, step) => each[step], root);
    if (Array.isArray(parent)) parent.splice(Number(key), op === "add" ? 0 : 1, ...(op === "remove" ? [] : [given]));
    else parent[key] = given;
  }
  return root.value;
}

test("a patch takes one value to the other", () => {
  const leaf = fc.constantFrom(1, "x".repeat(200), "y".repeat(200));
  const list = fc.array(fc.dictionary(fc.constantFrom("a", "b/c", "~"), leaf, { noNullPrototype: true }));
  const value = fc.dictionary(fc.constantFrom("one", "two"), list, { noNullPrototype: true });
  const property = fc.property(value, value, (a, b) => sameJson(patched(a, jsonPatchBetween(a, b)), b));

  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("an item that comes or goes in the middle of a list moves no other", () => {
  const items = Array.from({ length: 50 }, (_, index) => ({ name: `item-${index}` }));
  const without = items.toSpliced(20, 1);

  expect(jsonPatchBetween(items, without)).toEqual([{ op: "remove", path: "/20" }]);
  expect(jsonPatchBetween(without, items)).toEqual([{ op: "add", path: "/20", value: items[20] }]);
});
