import { type Budget, TemplateError } from "../budget.ts";
import { define, variadic } from "../callable.ts";
import { quote, runesOf } from "../escapes.ts";
import { encode, show, type Value, type ValueMap } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

const SPACES: ReadonlySet<string> = new Set(
  Array.from(
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000",
    encode,
  ),
);
const RUNE_SIZES = [1, 2, 3, 4];

/** Leaves out nil, and takes anything but a list as a list of one. */
export function toStrings(value: Value, budget: Budget): string[] {
  return (Array.isArray(value) ? value : [value]).filter((item) => item !== null).map((item) => show(item, budget));
}

export function join(parts: readonly string[], separator: string, budget: Budget): string {
  budget.spendBytes(parts.reduce((sum, part) => sum + part.length + separator.length, 0));
  return parts.join(separator);
}

function split(text: string, separator: string, budget: Budget): string[] {
  if (separator === "") return runesOf(text, budget);
  for (let at = text.indexOf(separator); at >= 0; at = text.indexOf(separator, at + separator.length))
    budget.spendSteps(1 / 4);
  return text.split(separator);
}

function replace(text: string, old: string, replacement: string, budget: Budget): string {
  const parts = split(text, old, budget);
  return join(old === "" ? ["", ...parts, ""] : parts, replacement, budget);
}

function repeat(text: string, count: bigint, budget: Budget): string {
  if (count < 0n) throw new TemplateError("the count is negative");
  budget.spendBytes(BigInt(text.length) * count);
  return text && text.repeat(Number(count));
}

function indent(width: bigint, text: string, budget: Budget): string {
  const padding = repeat(" ", width, budget);
  return padding + replace(text, "\n", `\n${padding}`, budget);
}

function trim(text: string, cut: ReadonlySet<string>, budget: Budget): string {
  let rest = text;
  for (;;) {
    budget.spendSteps(1);
    const head = RUNE_SIZES.find((size) => cut.has(rest.slice(0, size))) ?? 0;
    const tail = RUNE_SIZES.find((size) => cut.has(rest.slice(-size))) ?? 0;
    if (head + tail === 0) return rest;
    rest = rest.slice(head, rest.length - tail);
  }
}

function abbreviate(text: string, offset: number, width: number): string {
  if (text.length <= width) return text;
  const kept = width - 3;
  const start = Math.min(offset, text.length - kept);
  if (start <= 4) return `${text.slice(0, kept)}...`;
  return `...${abbreviate(text.slice(start), 0, kept)}`;
}

function wrap(text: string, width: bigint, long: "break" | "keep", budget: Budget): string[] {
  const limit = Math.max(1, Number(width));
  const lines: string[] = [];
  let at = 0;
  while (text.length - at > limit) {
    budget.spendSteps(1);
    if (text[at] === " ") {
      at++;
      continue;
    }
    const space = text.slice(at, at + limit + 1).lastIndexOf(" ");
    const end = space >= 0 ? at + space : long === "break" ? at + limit : text.indexOf(" ", at + limit);
    if (end < 0) break;
    lines.push(text.slice(at, end));
    at = text[end] === " " ? end + 1 : end;
  }
  return [...lines, text.slice(at)];
}

function numbered(parts: readonly string[], budget: Budget): ValueMap {
  budget.spendSteps(parts.length);
  return new Map(parts.map((part, index) => [`_${index}`, part]));
}

function words(decorate: (text: string, budget: Budget) => string): FunctionFamily[string] {
  return variadic([], "any", (values, { budget }) => {
    const texts = toStrings(values, budget);
    return join(
      texts.map((text) => decorate(text, budget)),
      " ",
      budget,
    );
  });
}

const trimAll = define(["string", "string"], ([cut, text], { budget }) =>
  trim(text, new Set(runesOf(cut, budget)), budget),
);

export const stringFunctions: FunctionFamily = {
  hello: define([], () => "Hello!"),
  toString: define(["any"], ([value], { budget }) => show(value, budget)),
  toStrings: define(["any"], ([value], { budget }) => toStrings(value, budget)),
  cat: words((text) => text),
  quote: words((text, budget) => quote(text, budget)),
  squote: words((text) => `'${text}'`),
  plural: define(["string", "string", "int"], ([one, many, count]) => (count === 1n ? one : many)),

  contains: define(["string", "string"], ([part, text]) => text.includes(part)),
  hasPrefix: define(["string", "string"], ([part, text]) => text.startsWith(part)),
  hasSuffix: define(["string", "string"], ([part, text]) => text.endsWith(part)),

  trim: define(["string"], ([text], { budget }) => trim(text, SPACES, budget)),
  trimAll,
  trimall: trimAll,
  trimPrefix: define(["string", "string"], ([part, text]) => (text.startsWith(part) ? text.slice(part.length) : text)),
  trimSuffix: define(["string", "string"], ([part, text]) =>
    text.endsWith(part) ? text.slice(0, text.length - part.length) : text,
  ),
  nospace: define(["string"], ([text], { budget }) =>
    runesOf(text, budget)
      .filter((rune) => !SPACES.has(rune))
      .join(""),
  ),
  initials: define(["string"], ([text], { budget }) =>
    runesOf(text, budget)
      .filter((rune, at, all) => !SPACES.has(rune) && SPACES.has(all[at - 1] ?? " "))
      .join(""),
  ),
  trunc: define(["int", "string"], ([size, text]) =>
    size < 0n ? text.slice(Number(size)) : text.slice(0, Number(size)),
  ),
  substr: define(["int", "int", "string"], ([start, end, text]) => {
    const from = Math.max(0, Number(start));
    const to = start >= 0n && (end < 0n || end > text.length) ? text.length : Number(end);
    if (from > to || to > text.length) throw new TemplateError("the bounds are outside the string");
    return text.slice(from, to);
  }),
  abbrev: define(["int", "string"], ([width, text]) => (width < 4n ? text : abbreviate(text, 0, Number(width)))),
  abbrevboth: define(["int", "int", "string"], ([offset, width, text]) =>
    width < (offset > 0n ? 7n : 4n) ? text : abbreviate(text, Number(offset), Number(width)),
  ),

  repeat: define(["int", "string"], ([count, text], { budget }) => repeat(text, count, budget)),
  replace: define(["string", "string", "string"], ([old, next, text], { budget }) => replace(text, old, next, budget)),
  indent: define(["int", "string"], ([width, text], { budget }) => indent(width, text, budget)),
  nindent: define(["int", "string"], ([width, text], { budget }) => `\n${indent(width, text, budget)}`),
  wrap: define(["int", "string"], ([width, text], { budget }) => wrap(text, width, "keep", budget).join("\n")),
  wrapWith: define(["int", "string", "string"], ([width, separator, text], { budget }) =>
    join(wrap(text, width, "break", budget), separator || "\n", budget),
  ),

  join: define(["string", "any"], ([separator, list], { budget }) => join(toStrings(list, budget), separator, budget)),
  splitList: define(["string", "string"], ([separator, text], { budget }) => split(text, separator, budget)),
  split: define(["string", "string"], ([separator, text], { budget }) =>
    numbered(split(text, separator, budget), budget),
  ),
  splitn: define(["string", "int", "string"], ([separator, count, text], { budget }) => {
    const parts = count === 0n ? [] : split(text, separator, budget);
    if (count > 0n && parts.length > count) parts.push(parts.splice(Number(count) - 1).join(separator));
    return numbered(parts, budget);
  }),
};
