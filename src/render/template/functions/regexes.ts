import type { Matcher, RE2JS } from "re2js";
import type { Budget } from "../budget.ts";
import { type Callable, define } from "../callable.ts";
import { decode } from "../values.ts";
import { toBytes } from "./encodings.ts";
import { type FunctionFamily, withMustForms } from "./family.ts";
import { FormatError, recovering } from "./formats.ts";
import { libraries } from "./libraries.ts";
import { join } from "./strings.ts";

/** RE2 refuses repetitions that multiply to more. */
const MAX_COPIES = 1000;

function compile(pattern: string, budget: Budget): RE2JS {
  const { RE2JS, RE2JSException } = libraries.re2();
  budget.spendSteps(100 + 4 * pattern.length);
  const copies = (pattern.match(/(?<=[{,])\d+(?=,?\})/g) ?? []).reduce((product, n) => product * (Number(n) || 1), 1);
  budget.spendSteps((pattern.length * Math.min(copies, MAX_COPIES)) / 16);
  try {
    return RE2JS.compile(decode(pattern));
  } catch (error) {
    throw error instanceof RE2JSException ? new FormatError("the regular expression is not valid RE2") : error;
  }
}

/** One search is linear, but each of many can read to the end of the text. So the engine pays for the bytes it reads. */
function metered(text: string, regex: RE2JS, budget: Budget): number[] {
  const cost = Math.max(1 / 2, regex.programSize() / 32);
  budget.spendSteps(text.length / 16);
  return new Proxy(Array.from(toBytes(text)), {
    get(bytes, key) {
      if (key !== "length") budget.spendSteps(cost);
      return Reflect.get(bytes, key);
    },
  });
}

/** Yields one matcher again and again. As in Go, an empty match right after another match does not count. */
function* matches(pattern: string, text: string, budget: Budget): Generator<Matcher, void> {
  const regex = compile(pattern, budget);
  const matcher = regex.matcher(metered(text, regex, budget));
  let previousEnd = -1;
  for (let at = 0; at <= text.length && matcher.find(at); ) {
    budget.spendSteps(5);
    if (matcher.end() !== previousEnd) yield matcher;
    previousEnd = at = matcher.end();
    if (matcher.start() === at) at += /^.[\x80-\xbf]*/s.exec(text.slice(at, at + 4))?.[0].length ?? 1;
  }
}

function group(text: string, matcher: Matcher, name: string): string {
  const names = matcher.pattern().namedGroups();
  const index = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : Object.hasOwn(names, name) ? names[name] : undefined;
  if (index === undefined || index > matcher.groupCount() || matcher.start(index) < 0) return "";
  return text.slice(matcher.start(index), matcher.end(index));
}

function replacer(mode: "expand" | "literal"): Callable {
  return define(["string", "string", "string"], ([pattern, text, replacement], { budget }) => {
    const parts: string[] = [];
    let at = 0;
    for (const matcher of matches(pattern, text, budget)) {
      const expand = (_: string, bare?: string, braced?: string): string => {
        const name = bare ?? braced;
        const value = name === undefined ? "$" : group(text, matcher, name);
        budget.spendSteps(1);
        budget.spendBytes(value.length);
        return value;
      };
      budget.spendBytes(replacement.length);
      parts.push(text.slice(at, matcher.start()));
      parts.push(mode === "literal" ? replacement : replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, expand));
      at = matcher.end();
    }
    return join([...parts, text.slice(at)], "", budget);
  });
}

function findAll(pattern: string, text: string, limit: number, budget: Budget): string[] {
  const found: string[] = [];
  for (const matcher of matches(pattern, text, budget)) {
    if (limit === 0 || found.push(text.slice(matcher.start(), matcher.end())) === limit) break;
  }
  return found;
}

const mustRegexMatch = define(
  ["string", "string"],
  ([pattern, text], { budget }) => findAll(pattern, text, 1, budget).length > 0,
);

export const regexFunctions: FunctionFamily = {
  mustRegexMatch,
  regexMatch: {
    ...mustRegexMatch,
    call: (args, context) =>
      recovering(
        () => mustRegexMatch.call(args, context),
        () => false,
      ),
  },
  regexQuoteMeta: define(["string"], ([text], { budget }) => {
    budget.spendSteps(text.length / 4);
    return text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
  }),
  ...withMustForms({
    regexFind: define(
      ["string", "string"],
      ([pattern, text], { budget }) => findAll(pattern, text, 1, budget)[0] ?? "",
    ),
    regexFindAll: define(["string", "string", "int"], ([pattern, text, limit], { budget }) =>
      findAll(pattern, text, Number(limit), budget),
    ),
    regexReplaceAll: replacer("expand"),
    regexReplaceAllLiteral: replacer("literal"),
    regexSplit: define(["string", "string", "int"], ([pattern, text, limit], { budget }) => {
      const parts: string[] = [];
      let [at, lastStart] = [0, 0];
      for (const matcher of matches(pattern, text, budget)) {
        if (limit >= 0n && parts.length >= limit - 1n) break;
        lastStart = matcher.start();
        if (matcher.end() > 0) parts.push(text.slice(at, lastStart));
        at = matcher.end();
      }
      if (lastStart < text.length || (pattern && !text)) parts.push(text.slice(at));
      return limit === 0n ? [] : parts;
    }),
  }),
};
