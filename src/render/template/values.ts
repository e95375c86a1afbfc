import { Budget, TemplateError } from "./budget.ts";
import { formatFloat } from "./floats.ts";

/**
 * What a template computes with. A bigint is a Go int and a number a float64. Strings, map keys included, hold one
 * UTF-8 byte in each character, so that binary data survives and `len`, `slice` and ordering agree with Go.
 */
export type Value = null | boolean | bigint | number | string | Value[] | ValueMap | Opaque;
export type ValueMap = Map<string, Value>;

/** A value of a named Go type, such as a time or a version. */
export abstract class Opaque {
  /** As `%T` prints it: `time.Time`. */
  abstract readonly typeName: string;
  /** As Go's reflection names it: `struct`, `ptr`, `int64`. */
  abstract readonly kind: string;

  /** What `%v` prints, as a byte string. */
  abstract toString(): string;

  /** What it is serialised as. */
  abstract toValue(): Value;

  field(_name: string): Value | undefined {
    return undefined;
  }

  /** For a named basic type such as a duration, what conditions, comparisons and `%d` see. */
  underlying(): bigint | string | undefined {
    return undefined;
  }
}

const NOT_ASCII = /[\u0080-\uffff]/;

export function isAscii(text: string): boolean {
  return !NOT_ASCII.test(text);
}

/** Ordinary text to a byte string. */
export function encode(text: string): string {
  return isAscii(text) ? text : Buffer.from(text, "utf8").toString("latin1");
}

/** A byte string to ordinary text. Invalid UTF-8 becomes U+FFFD. */
export function decode(bytes: string): string {
  return isAscii(bytes) ? bytes : Buffer.from(bytes, "latin1").toString("utf8");
}

/**
 * A fresh copy of plain JSON. Whole numbers become ints, as in Kubernetes' unstructured objects.
 * An object found in `converted` is replaced by its entry there.
 */
export function fromJson(json: unknown, converted?: ReadonlyMap<unknown, Value>): Value {
  if (typeof json === "string") return encode(json);
  if (typeof json === "number") return Number.isInteger(json) && Math.abs(json) < 2 ** 63 ? BigInt(json) : json;
  if (typeof json === "boolean" || typeof json === "bigint") return json;
  if (typeof json !== "object" || json === null) return null;
  if (Array.isArray(json)) return json.map((item) => fromJson(item, converted));
  const known = converted?.get(json);
  if (known !== undefined) return known;
  const map: ValueMap = new Map();
  for (const [key, item] of Object.entries(json)) {
    if (item !== undefined) map.set(encode(key), fromJson(item, converted));
  }
  return map;
}

/** Plain JSON with ordinary strings. Ints beyond 2^53 are rounded. */
export function toJson(value: Value, budget = new Budget(), depth = 0): unknown {
  budget.visit(depth);
  if (typeof value === "bigint") return Number(value);
  if (typeof value === "string") {
    budget.spendBytes(value.length);
    return decode(value);
  }
  if (value instanceof Opaque) return toJson(value.toValue(), budget, depth + 1);
  if (Array.isArray(value)) return value.map((item) => toJson(item, budget, depth + 1));
  if (!(value instanceof Map)) return value;
  // fromEntries defines properties, so a key named __proto__ stays an ordinary key.
  return Object.fromEntries(
    entriesByKey(value, budget).map(([key, item]) => [toJson(key, budget), toJson(item, budget, depth + 1)]),
  );
}

/** In the order in which Go ranges over, prints and serialises a map. */
export function entriesByKey(map: ValueMap, budget: Budget): [string, Value][] {
  let keyBytes = 0;
  for (const key of map.keys()) keyBytes += key.length;
  budget.spendSteps((map.size / 2 + keyBytes / 256) * Math.log2(map.size + 1));
  return [...map].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Go's `%v`, as a byte string. A function passes its context's budget. */
export function show(value: Value, budget = new Budget(), depth = 0): string {
  if (value === null) return "<nil>";
  if (typeof value === "number") return formatFloat(value, "v");
  if (typeof value === "string" && depth === 0) return value;
  if (!Array.isArray(value) && !(value instanceof Map)) {
    const text = value.toString();
    budget.spendBytes(text.length);
    return text;
  }
  const part = (item: Value): string => {
    budget.visit(depth);
    return show(item, budget, depth + 1);
  };
  const parts = Array.isArray(value)
    ? value.map(part)
    : entriesByKey(value, budget).map(([key, item]) => `${part(key)}:${part(item)}`);
  // Every level copies what is inside it.
  if (depth > 0) budget.spendBytes(parts.reduce((sum, { length }) => sum + length, 0));
  return `${Array.isArray(value) ? "" : "map"}[${parts.join(" ")}]`;
}

/** A named basic type as its basic value, and anything else as it is. */
export function unwrap(value: Value): Value {
  return value instanceof Opaque ? (value.underlying() ?? value) : value;
}

export function isTrue(value: Value): boolean {
  if (typeof value === "number") return value !== 0;
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Map) return value.size > 0;
  return Boolean(unwrap(value));
}

/** Go's `%T`. */
export function typeName(value: Value): string {
  if (value === null) return "<nil>";
  if (Array.isArray(value)) return "[]interface {}";
  if (value instanceof Map) return "map[string]interface {}";
  return value instanceof Opaque ? value.typeName : kindName(value);
}

/** The kind, as Go's reflection names it. */
export function kindName(value: Value): string {
  if (value === null) return "invalid";
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "bigint") return "int";
  if (typeof value === "number") return "float64";
  if (Array.isArray(value)) return "slice";
  return value instanceof Map ? "map" : value.kind;
}

export function wrongType(expected: string, got: Value): TemplateError {
  return new TemplateError(`expected ${expected}, got ${got === null ? "nil" : typeName(got)}`);
}
