import { expect, test } from "vitest";
import { compileSelector, parseSelector } from "../../../src/api/selector.ts";

const expression = (operator, values, key = "env") => ({ matchExpressions: [{ key, operator, values }] });

test.each([
  [{ matchLabels: { env: "prod" } }, "env in (prod)", [true, false, false, false]],
  [{ matchLabels: { env: "" } }, "env in ()", [false, false, true, false]],
  [expression("In", ["prod", "dev"]), "env in (prod,dev)", [true, true, false, false]],
  [expression("NotIn", ["prod"]), "env notin (prod)", [false, true, true, true]],
  [expression("Exists"), "env", [true, true, true, false]],
  [expression("DoesNotExist"), "!env", [false, false, false, true]],
  [{ matchLabels: { env: "dev" }, ...expression("Exists") }, "env in (dev),env", [false, true, false, false]],
  [expression("Exists", [], "constructor"), "constructor", [false, false, false, false]],
])("%j selects as Kubernetes does", (written, query, matches) => {
  const selector = compileSelector(written, "selector");

  expect([{ env: "prod" }, { env: "dev" }, { env: "" }, undefined].map((each) => selector.matches(each))).toEqual(
    matches,
  );
  expect(selector).toMatchObject({ query, isEmpty: false });
});

test.each([undefined, {}, { matchLabels: {}, matchExpressions: [] }])("%j is empty", (written) => {
  expect(compileSelector(written, "selector")).toMatchObject({ isEmpty: true, query: "" });
});

test.each([
  [expression("in", ["a"]), 'selector.matchExpressions[0]: unknown operator "in"'],
  [expression("NotIn", []), "needs at least one value"],
  [expression("Exists", ["a"]), "takes no values"],
  [expression("Exists", [], "a/b/c"), "not a valid label key"],
  [{ matchLabels: { env: "a,b" } }, 'selector.matchLabels: "a,b" is not a valid label value'],
  [{ matchLabels: { env: "a".repeat(64) } }, "not a valid label value"],
])("%j is an error, not a selector that matches nothing", (written, message) => {
  expect(() => compileSelector(written, "selector")).toThrow(
    expect.objectContaining({ reason: "InvalidSpec", message: expect.stringContaining(message) }),
  );
});

test.each([
  ["", true],
  ["env=prod", true],
  ["env == prod, example.com/tier", true],
  ["env=", false],
  ["env!=prod", false],
  ["absent!=x", true],
  ["!env", false],
  ["!constructor", true],
  ["env in (dev, prod),absent notin (a,b)", true],
  ["env notin (dev,prod)", false],
])("the selector %j matches a production object: %s", (selector, matches) => {
  expect(parseSelector(selector).matches({ env: "prod", "example.com/tier": "" })).toBe(matches);
});

test("a malformed selector is refused instead of matching everything", () => {
  expect(() => parseSelector("env ~ prod")).toThrow('"env ~ prod" is not a label requirement');
});
