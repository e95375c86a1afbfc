/** Defaults, equality and reflection. */
import { type Budget, TemplateError } from "../budget.ts";
import { type Callable, define, variadic } from "../callable.ts";
import { decode, isTrue, kindName, Opaque, typeName, type Value } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

export function deepEqual(a: Value, b: Value, budget: Budget, depth = 0): boolean {
  budget.visit(depth);
  const same = (item: Value, other: Value | undefined): boolean =>
    other !== undefined && deepEqual(item, other, budget, depth + 1);
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => same(item, b[at]));
  if (a instanceof Map) {
    if (!(b instanceof Map) || a.size !== b.size) return false;
    for (const [key, item] of a) if (!same(item, b.get(key))) return false;
    return true;
  }
  if (a instanceof Opaque) return b instanceof Opaque && a.typeName === b.typeName && same(a.toValue(), b.toValue());
  if (typeof a === "string") budget.spendSteps(a.length / 1024);
  return a === b;
}

/** There is one kind of int here, and it answers to both of Go's names: literals are int, and fields int64. */
function named(names: (value: Value) => string[]): Callable {
  return define(
    ["string", "any"],
    ([name, value]) => names(value).includes(name) || (name === "int64" && typeof value === "bigint"),
  );
}

export const logicFunctions: FunctionFamily = {
  default: variadic(["any"], "any", ([fallback, given = null]) => (isTrue(given) ? given : fallback)),
  empty: define(["any"], ([value]) => !isTrue(value)),
  coalesce: variadic([], "any", (values) => values.find(isTrue) ?? null),
  all: variadic([], "any", (values) => values.every(isTrue)),
  any: variadic([], "any", (values) => values.some(isTrue)),
  ternary: define(["any", "any", "bool"], ([yes, no, condition]) => (condition ? yes : no)),
  deepEqual: define(["any", "any"], ([a, b], { budget }) => deepEqual(a, b, budget)),
  // The one message that is shown as it stands, because the author wrote it to be read.
  fail: define(["string"], ([message]) => {
    throw new TemplateError(decode(message.slice(0, 1024)));
  }),

  typeOf: define(["any"], ([value]) => typeName(value)),
  kindOf: define(["any"], ([value]) => kindName(value)),
  typeIs: named((value) => [typeName(value)]),
  typeIsLike: named((value) => [typeName(value), typeName(value).replace(/^\*/, "")]),
  kindIs: named((value) => [kindName(value)]),
};
