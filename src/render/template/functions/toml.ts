/** TOML is written here and not by the library, whose layout is not Go's: a checksum of the text would differ. */
import type { Budget } from "../budget.ts";
import { define } from "../callable.ts";
import { formatFloat } from "../floats.ts";
import { decode, Opaque, entriesByKey, type Value, type ValueMap } from "../values.ts";
import type { FunctionFamily } from "./family.ts";
import { FormatError, fromParsed, mapReader, recovering } from "./formats.ts";
import { libraries } from "./libraries.ts";

function isTable(value: Value): boolean {
  return (
    value instanceof Map || (Array.isArray(value) && value.length > 0 && value.every((item) => item instanceof Map))
  );
}

/** Tables come last, because a key after a table's header would belong to that table. */
function entriesOf(map: ValueMap, budget: Budget): [string, Value][] {
  const entries = entriesByKey(map, budget).filter(([, value]) => value !== null);
  return [...entries.filter(([, value]) => !isTable(value)), ...entries.filter(([, value]) => isTable(value))];
}

function writeKey(key: string, budget: Budget): string {
  return /^[\w-]+$/.test(key) ? key : writeInline(key, budget, 0);
}

function writeInline(value: Value, budget: Budget, depth: number): string {
  budget.visit(depth);
  const write = (item: Value): string => {
    const text = writeInline(item, budget, depth + 1);
    budget.spendBytes(text.length);
    return text;
  };
  if (value === null) throw new FormatError("toml: cannot encode array with nil element");
  if (value instanceof Opaque) return write(value.toValue());
  if (Array.isArray(value)) return `[${value.map(write).join(", ")}]`;
  if (value instanceof Map)
    return `{${entriesOf(value, budget)
      .map(([key, item]) => `${writeKey(key, budget)} = ${write(item)}`)
      .join(", ")}}`;
  if (typeof value === "number")
    return formatFloat(value, "g")
      .toLowerCase()
      .replace(/^-?\d+$/, "$&.0")
      .replace("+inf", "inf");
  if (typeof value !== "string") return String(value);
  budget.spendSteps(value.length / 32);
  return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
}

function writeDocument(root: ValueMap, budget: Budget): string {
  const lines: string[] = [];
  const writeTable = (table: ValueMap, path: readonly string[]): void => {
    budget.visit(path.length);
    const add = (line: string): void => {
      budget.spendBytes(line.length + 2 * path.length);
      lines.push(`${"  ".repeat(path.length)}${line}\n`);
    };
    for (const [name, value] of entriesOf(table, budget)) {
      const key = writeKey(name, budget);
      if (!isTable(value)) {
        add(`${key} = ${writeInline(value, budget, path.length)}`);
        continue;
      }
      const header = [...path, key].join(".");
      for (const member of [value].flat().filter((item) => item instanceof Map)) {
        if (lines.length > 0 && (path.length === 0 || Array.isArray(value))) lines.push("\n");
        add(Array.isArray(value) ? `[[${header}]]` : `[${header}]`);
        writeTable(member, [...path, key]);
      }
    }
  };
  writeTable(root, []);
  return lines.join("");
}

export const tomlFunctions: FunctionFamily = {
  toToml: define(["any"], ([value], { budget }) =>
    recovering(
      () => (value instanceof Map ? writeDocument(value, budget) : value === null ? "" : writeInline(value, budget, 0)),
      (message) => message,
    ),
  ),
  fromToml: mapReader((text, budget) => {
    const { parse, TomlError } = libraries.toml();
    budget.spendSteps(text.length / 2);
    try {
      return fromParsed(parse(decode(text), { integersAsBigInt: true }), budget);
    } catch (error) {
      throw error instanceof TomlError ? new FormatError(`the text is not valid TOML at line ${error.line}`) : error;
    }
  }),
};
