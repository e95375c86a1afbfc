import { type Budget, TemplateError } from "../budget.ts";
import { type Callable, define, variadic } from "../callable.ts";
import { isTrue, show, type Value, wrongType } from "../values.ts";
import { type FunctionFamily, withMustForms } from "./family.ts";
import { deepEqual } from "./logic.ts";
import { toInt } from "./numbers.ts";
import { toStrings } from "./strings.ts";

/** Unlike a parameter of kind `list`, this refuses nil, as Sprig does. */
function items(value: Value): Value[] {
  if (!Array.isArray(value)) throw wrongType("a list", value);
  return value;
}

function onList(call: (list: Value[], budget: Budget) => Value): Callable {
  return define(["any"], ([list], { budget }) => call(items(list), budget));
}

function includes(list: readonly Value[], wanted: Value, budget: Budget): boolean {
  return list.some((item) => deepEqual(item, wanted, budget));
}

function unique(list: Value[], budget: Budget): Value[] {
  const scalars = new Set<Value>();
  const others: Value[] = [];
  return list.filter((item) => {
    if (typeof item !== "object") return !scalars.has(item) && scalars.add(item);
    return !includes(others, item, budget) && others.push(item);
  });
}

const list = variadic([], "any", (values) => [...values]);
const append = define(["any", "any"], ([values, item]) => [...items(values), item]);

export const listFunctions: FunctionFamily = {
  list,
  tuple: list,
  concat: variadic([], "any", (values, { budget }) => {
    const lists = values.map(items);
    for (const { length } of lists) budget.spendSteps(length / 4);
    return lists.flat();
  }),
  sortAlpha: define(["any"], ([value], { budget }) => {
    const texts = Array.isArray(value) ? toStrings(value, budget) : [show(value, budget)];
    budget.spendSteps(texts.reduce((sum, text) => sum + 0.5 + text.length / 256, 0) * Math.log2(texts.length + 1));
    return texts.sort();
  }),
  ...withMustForms({
    append,
    push: append,
    prepend: define(["any", "any"], ([values, item]) => [item, ...items(values)]),
    first: onList((values) => values[0] ?? null),
    last: onList((values) => values.at(-1) ?? null),
    rest: onList((values) => values.slice(1)),
    initial: onList((values) => values.slice(0, -1)),
    reverse: onList((values) => values.toReversed()),
    compact: onList((values) => values.filter(isTrue)),
    uniq: onList(unique),
    has: define(["any", "list"], ([item, values], { budget }) => includes(values, item, budget)),
    without: variadic(["any"], "any", ([values, ...unwanted], { budget }) =>
      items(values).filter((item) => !includes(unwanted, item, budget)),
    ),
    slice: variadic(["any"], "any", ([values, ...bounds]) => {
      const { length } = items(values);
      if (length === 0) return null;
      const [start = 0, end = length] = bounds.map((bound) => Number(toInt(bound)));
      if (start < 0 || start > end || end > length) throw new TemplateError("the bounds are outside the list");
      return items(values).slice(start, end);
    }),
    chunk: define(["int", "any"], ([given, values], { budget }) => {
      const [size, all] = [Number(given), items(values)];
      if (size < 1) throw new TemplateError("the size is not positive");
      budget.spendSteps(all.length / size);
      return Array.from({ length: Math.ceil(all.length / size) }, (_, at) => all.slice(at * size, (at + 1) * size));
    }),
  }),
};
