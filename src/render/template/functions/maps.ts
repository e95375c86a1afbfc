import { type Budget, TemplateError } from "../budget.ts";
import { type Callable, define, variadic } from "../callable.ts";
import { isTrue, show, entriesByKey, type Value, type ValueMap, wrongType } from "../values.ts";
import { type FunctionFamily, withMustForms } from "./family.ts";

export function deepCopy(value: Value, budget: Budget, depth = 0): Value {
  budget.visit(depth);
  if (Array.isArray(value)) return value.map((item) => deepCopy(item, budget, depth + 1));
  if (!(value instanceof Map)) return value;
  return new Map(Array.from(value, ([key, item]) => [key, deepCopy(item, budget, depth + 1)]));
}

/** Without `overwrite`, an empty value in the target (false and 0 among them) counts as missing. */
function merge(target: ValueMap, source: ValueMap, overwrite: boolean, budget: Budget, depth = 0): void {
  for (const [key, value] of source) {
    budget.visit(depth);
    const present = target.get(key) ?? null;
    if (present instanceof Map && value instanceof Map) merge(present, value, overwrite, budget, depth + 1);
    else if (overwrite || (value !== null && !isTrue(present))) target.set(key, value);
  }
}

function merging(overwrite: boolean): Callable {
  return variadic(["map"], "map", ([target, ...sources], { budget }) => {
    for (const source of sources) merge(target, source, overwrite, budget);
    return target;
  });
}

/** A key that holds nil is present, so `??` would not do. */
function lookUp(map: ValueMap, key: string, fallback: Value): Value {
  return map.has(key) ? (map.get(key) ?? null) : fallback;
}

export const mapFunctions: FunctionFamily = {
  dict: variadic([], "any", (values, { budget }) => {
    const map: ValueMap = new Map();
    for (let at = 0; at < values.length; at += 2) {
      const [key = null, value = ""] = values.slice(at, at + 2);
      map.set(show(key, budget), value);
    }
    return map;
  }),
  get: define(["map", "string"], ([map, key]) => lookUp(map, key, "")),
  set: define(["map", "string", "any"], ([map, key, value]) => map.set(key, value)),
  unset: define(["map", "string"], ([map, key]) => {
    map.delete(key);
    return map;
  }),
  hasKey: define(["map", "string"], ([map, key]) => map.has(key)),
  pluck: variadic(["string"], "map", ([key, ...maps]) =>
    maps.filter((map) => map.has(key)).map((map) => lookUp(map, key, null)),
  ),
  // Sprig's order is random, which here would make every rendering a new revision.
  keys: variadic([], "map", (maps, { budget }) => maps.flatMap((map) => entriesByKey(map, budget).map(([key]) => key))),
  values: define(["map"], ([map], { budget }) => entriesByKey(map, budget).map(([, value]) => value)),
  pick: variadic(
    ["map"],
    "string",
    ([map, ...keys]) => new Map(keys.filter((key) => map.has(key)).map((key) => [key, lookUp(map, key, null)])),
  ),
  omit: variadic(["map"], "string", ([map, ...keys], { budget }) => {
    budget.spendSteps(map.size);
    const rest = new Map(map);
    for (const key of keys) rest.delete(key);
    return rest;
  }),
  dig: variadic([], "any", (args) => {
    if (args.length < 3) throw new TemplateError("expected at least one key, a default and a map");
    let value = args.at(-1) ?? null;
    for (const key of args.slice(0, -2)) {
      if (typeof key !== "string") throw wrongType("a string", key);
      if (!(value instanceof Map)) throw wrongType("a map", value);
      if (!value.has(key)) return args.at(-2) ?? null;
      value = lookUp(value, key, null);
    }
    return value;
  }),
  ...withMustForms({
    merge: merging(false),
    mergeOverwrite: merging(true),
    deepCopy: define(["any"], ([value], { budget }) => deepCopy(value, budget)),
  }),
};
