/** JSON and YAML. Sveltos replaces Sprig's `toJson` and `fromJson` with forms that do not fail. */
import { ReconcileError } from "../../../api/failure.ts";
import { dumpYaml, parseYamlDocuments } from "../../yaml.ts";
import { type Budget, TemplateError, TemplateTooLarge } from "../budget.ts";
import { type Callable, define } from "../callable.ts";
import { decode, encode, Opaque, entriesByKey, toJson, type Value } from "../values.ts";
import { type FunctionFamily, withMustForms } from "./family.ts";

/** A fault in the data, which some functions put in their result. Running out of budget always stops the template. */
export class FormatError extends TemplateError {}

export function recovering(attempt: () => Value, recover: (message: string) => Value): Value {
  try {
    return attempt();
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    return recover(encode(error.message));
  }
}

interface Style {
  /** Characters to escape besides those that JSON requires. */
  readonly escaped: RegExp;
  readonly indent: string;
}

const compact: Style = { escaped: /[<>&\u2028\u2029]/g, indent: "" };
const pretty: Style = { ...compact, indent: "  " };
const raw: Style = { escaped: /[\u2028\u2029]/g, indent: "" };

function writeJson(value: Value, style: Style, budget: Budget, depth = 0): string {
  budget.visit(depth);
  if (value instanceof Opaque) return writeJson(value.toValue(), style, budget, depth);
  if (typeof value === "number" && !Number.isFinite(value)) throw new FormatError("a number is not finite");
  if (typeof value === "string") {
    budget.spendSteps(value.length / 32);
    return encode(
      JSON.stringify(decode(value)).replace(
        style.escaped,
        (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
      ),
    );
  }
  if (typeof value !== "object" || value === null) return String(value);
  const write = (item: Value): string => writeJson(item, style, budget, depth + 1);
  const parts = Array.isArray(value)
    ? value.map(write)
    : entriesByKey(value, budget).map(([key, item]) => `${write(key)}:${style.indent && " "}${write(item)}`);
  const outer = parts.length > 0 && style.indent ? `\n${style.indent.repeat(depth)}` : "";
  const inner = outer && outer + style.indent;
  budget.spendBytes(parts.reduce((sum, part) => sum + part.length + inner.length, 0));
  const body = inner + parts.join(`,${inner}`) + outer;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

export function writeYaml(value: Value, budget: Budget): string {
  // The library cannot be stopped once started. The indented JSON is about as large as what it will write.
  budget.spendSteps(writeJson(value, pretty, budget).length / 32);
  return encode(dumpYaml(toJson(value, budget)).replace(/\n$/, ""));
}

/** As Go decodes into an empty interface: unlike the fields of an object, every JSON number is a float. */
export function fromParsed(parsed: unknown, budget: Budget, depth = 0): Value {
  budget.visit(depth);
  const convert = (item: unknown): Value => fromParsed(item, budget, depth + 1);
  if (typeof parsed === "string") {
    budget.spendBytes(parsed.length);
    return encode(parsed);
  }
  if (typeof parsed === "number" || typeof parsed === "bigint" || typeof parsed === "boolean") return parsed;
  if (typeof parsed !== "object" || parsed === null) return null;
  if (parsed instanceof Date) return parsed.toISOString().replace(".000", "");
  if (Array.isArray(parsed)) return parsed.map(convert);
  return new Map(Object.entries(parsed).map(([key, item]) => [encode(key), convert(item)]));
}

type Reader = (text: string, budget: Budget) => Value;

const readJson: Reader = (text, budget) => {
  budget.spendSteps(text.length / 16);
  try {
    return fromParsed(JSON.parse(decode(text)), budget);
  } catch (error) {
    throw error instanceof SyntaxError ? new FormatError("the text is not valid JSON") : error;
  }
};

const readYaml: Reader = (text, budget) => {
  budget.spendSteps(50 + text.length / 2);
  try {
    return fromParsed(parseYamlDocuments(decode(text), "the YAML text")[0]?.value, budget);
  } catch (error) {
    if (!(error instanceof ReconcileError)) throw error;
    throw new (error.reason === "TooLarge" ? TemplateTooLarge : FormatError)(error.message);
  }
};

export function mapReader(read: Reader): Callable {
  const failure = (message: string): Value => new Map([["Error", message]]);
  return define(["string"], ([text], { budget }) =>
    recovering(() => {
      const value = read(text, budget) ?? new Map();
      return value instanceof Map ? value : failure("the text does not hold a map");
    }, failure),
  );
}

function listReader(read: Reader): Callable {
  return define(["string"], ([text], { budget }) =>
    recovering(
      () => {
        const value = read(text, budget) ?? [];
        return Array.isArray(value) ? value : ["the text does not hold a list"];
      },
      (message) => [message],
    ),
  );
}

function jsonWriter(style: Style): Callable {
  return define(["any"], ([value], { budget }) => writeJson(value, style, budget));
}

function orEmpty(writer: Callable): Callable {
  return {
    ...writer,
    call: (args, context) =>
      recovering(
        () => writer.call(args, context),
        () => "",
      ),
  };
}

export const formatFunctions: FunctionFamily = {
  toJson: orEmpty(jsonWriter(compact)),
  mustToJson: jsonWriter(compact),
  toPrettyJson: orEmpty(jsonWriter(pretty)),
  mustToPrettyJson: jsonWriter(pretty),
  ...withMustForms({ toRawJson: jsonWriter(raw) }),
  fromJson: mapReader(readJson),
  fromJsonArray: listReader(readJson),
  mustFromJson: define(["string"], ([text], { budget }) => readJson(text, budget)),
  toYaml: orEmpty(define(["any"], ([value], { budget }) => writeYaml(value, budget))),
  fromYaml: mapReader(readYaml),
  fromYamlArray: listReader(readYaml),
};
