import { type Budget, TemplateError } from "./budget.ts";
import { type Callable, define, type Functions, variadic } from "./callable.ts";
import { escapeHtml, escapeJs, escapeQuery } from "./escapes.ts";
import { sprintf } from "./printf.ts";
import { isTrue, kindName, Opaque, show, typeName, unwrap, type Value, wrongType } from "./values.ts";

function logical(decider: boolean): Callable {
  return variadic(
    ["any"],
    "any",
    (args) => args.find((arg, i) => isTrue(arg) === decider || i === args.length - 1) ?? null,
  );
}

/** The evaluator knows these two by identity, and stops evaluating their arguments once one decides. */
export const AND = logical(false);
export const OR = logical(true);

/** Go's fmt.Sprint: a space goes between two neighbours when neither is a string. */
function sprint(values: readonly Value[], budget: Budget): string {
  const needsSpace = (i: number): boolean =>
    i > 0 && typeof values[i] !== "string" && typeof values[i - 1] !== "string";
  return values.map((value, i) => (needsSpace(i) ? " " : "") + show(value, budget)).join("");
}

function escaper(escape: (bytes: string, budget: Budget) => string): Callable {
  return variadic([], "any", (values, { budget }) => {
    const printable = values.map((value) => value ?? "<no value>");
    return escape(sprint(printable, budget), budget);
  });
}

function length(value: Value): bigint {
  if (value instanceof Map) return BigInt(value.size);
  if (typeof value === "string" || Array.isArray(value)) return BigInt(value.length);
  throw wrongType("a string, a list or a map", value);
}

function position(value: Value, highest: number): number {
  const at = unwrap(value);
  if (typeof at !== "bigint") throw wrongType("an int as the position", value);
  if (at < 0 || at > highest) throw new TemplateError("position out of range");
  return Number(at);
}

function element(container: Value, key: Value): Value {
  if (Array.isArray(container)) return container[position(key, container.length - 1)] ?? null;
  if (typeof container === "string") return BigInt(container.charCodeAt(position(key, container.length - 1)));
  if (!(container instanceof Map)) throw wrongType("a string, a list or a map", container);
  if (typeof key !== "string") throw wrongType("a string as the key", key);
  return container.get(key) ?? null;
}

function index([container, ...keys]: [Value, ...Value[]]): Value {
  if (container === null) throw wrongType("a string, a list or a map", container);
  return keys.reduce(element, container);
}

function slice([sequence, ...bounds]: [Value, ...Value[]]): Value {
  if (typeof sequence !== "string" && !Array.isArray(sequence)) throw wrongType("a string or a list", sequence);
  if (bounds.length > (typeof sequence === "string" ? 2 : 3)) throw new TemplateError("too many positions");
  const size = sequence.length;
  const [start = 0, end = size, capacity = size] = bounds.map((bound) => position(bound, size));
  if (start > end || end > capacity) throw new TemplateError("positions are out of order");
  return sequence.slice(start, end);
}

const isAtMost = (a: Value, b: Value): boolean => isLess(a, b) || isEqual(a, b);

export const builtins: Functions = new Map(
  Object.entries({
    and: AND,
    or: OR,
    not: define(["any"], ([value]) => !isTrue(value)),
    len: define(["any"], ([value]) => length(value)),
    index: variadic(["any"], "any", index),
    slice: variadic(["any"], "any", slice),
    print: variadic([], "any", (values, { budget }) => sprint(values, budget)),
    println: variadic([], "any", (values, { budget }) => `${values.map((value) => show(value, budget)).join(" ")}\n`),
    printf: variadic(["string"], "any", ([format, ...values], { budget }) => sprintf(format, values, budget)),
    eq: variadic(["any", "any"], "any", ([first, ...others]) => others.some((other) => isEqual(first, other))),
    ne: define(["any", "any"], ([a, b]) => !isEqual(a, b)),
    lt: define(["any", "any"], ([a, b]) => isLess(a, b)),
    le: define(["any", "any"], ([a, b]) => isAtMost(a, b)),
    gt: define(["any", "any"], ([a, b]) => !isAtMost(a, b)),
    ge: define(["any", "any"], ([a, b]) => !isLess(a, b)),
    html: escaper(escapeHtml),
    js: escaper(escapeJs),
    urlquery: escaper(escapeQuery),
    // Data is JSON and no function returns a function, so `call` can only refuse, as it would in Go.
    call: variadic(["any"], "any", ([callee]) => {
      throw wrongType("a function", callee);
    }),
  }),
);

function incomparable(a: Value, b: Value): TemplateError {
  return new TemplateError(`cannot compare ${typeName(a)} with ${typeName(b)}`);
}

/** Go's `eq`: anything can be compared with nil, but an int not with a float, and lists and maps with nothing else. */
function isEqual(left: Value, right: Value): boolean {
  const a = unwrap(left);
  const b = unwrap(right);
  if (a === null || b === null) return a === b;
  if (kindName(a) !== kindName(b) || Array.isArray(a) || a instanceof Map) throw incomparable(left, right);
  if (a instanceof Opaque && b instanceof Opaque && a.kind === "struct") {
    return a.typeName === b.typeName && a.toString() === b.toString();
  }
  return a === b;
}

/** Go's `lt`: two ints, two floats or two strings. */
function isLess(left: Value, right: Value): boolean {
  const a = unwrap(left);
  const b = unwrap(right);
  if (typeof a === "bigint" && typeof b === "bigint") return a < b;
  if (typeof a === "number" && typeof b === "number") return a < b;
  if (typeof a === "string" && typeof b === "string") return a < b;
  throw incomparable(left, right);
}
