/**
 * Keeps text from a cluster from adding YAML fields, or changing those around it. The template runs once more with a
 * placeholder for each value that has YAML's punctuation, and both outputs must have the same fields.
 */
import { ReconcileError } from "../../api/failure.ts";
import { isMapping } from "../../api/json.ts";
import type { Operand, Pipeline } from "../template/syntax.ts";
import { parseYamlDocuments } from "../yaml.ts";

/** With these the author asks for fields, and they quote the text within. */
const ENCODERS = /^(copy|setField|removeField|(mustT|t)o(Yaml|Json|PrettyJson|RawJson))$/;
const INDENTERS = /^n?indent$/;
const WORD = /^(\w[\w./@=+-]*)?$/;
const QUOTED = /^"(?:[^"\\\n\r]|\\.)*"$/;
const JSON_COLLECTION = /^\s*[[{]/;

/** `nonce` is a word that the data cannot contain. */
export class Placeholders {
  readonly #values: string[] = [];
  readonly #mark: string;

  constructor(nonce: string) {
    this.#mark = `v${nonce}v`;
  }

  get areUsed(): boolean {
    return this.#values.length > 0;
  }

  readonly replace = (value: string, pipeline: Pipeline): string => {
    if (WORD.test(value)) return value;
    const operands = operandsOf(pipeline);
    if (operands.every(({ type }) => type === "constant" || type === "function")) return value;
    const calls = (names: RegExp): boolean =>
      operands.some((each) => each.type === "function" && names.test(each.name));
    const placeholder = (text: string): string => `${this.#mark}${this.#values.push(text)}`;
    // JSON is often put between single quotes, which it does not escape.
    if (calls(ENCODERS) && documentsIn(value)?.every(isCollection))
      return JSON_COLLECTION.test(value) ? value.replaceAll("'", placeholder) : value;
    return `${calls(INDENTERS) ? /^\n? */.exec(value)?.[0] : ""}${placeholder(value)}`;
  };

  /** `isTemplate` says that the output may turn into YAML later, even if it is none now. */
  areOnlyText(withPlaceholders: string, withValues: string, isTemplate = false): boolean {
    const [expected, actual] = [withPlaceholders, withValues].map(documentsIn);
    if (!actual && !isTemplate) return true;
    if (!expected) return this.#values.every((value) => QUOTED.test(value));
    // A document that is nothing but a value was written to take the cluster's text whole.
    if (!expected.some(isCollection)) return true;
    return (
      expected.length === actual?.length &&
      expected.every((each, at) => !isCollection(each) || this.#fits(each, actual[at]))
    );
  }

  #fits(expected: unknown, actual: unknown): boolean {
    if (typeof expected === "string" && expected.includes(this.#mark)) return !isCollection(actual);
    if (Array.isArray(expected))
      return (
        Array.isArray(actual) &&
        actual.length === expected.length &&
        expected.every((item, at) => this.#fits(item, actual[at]))
      );
    if (isMapping(expected)) return isMapping(actual) && this.#fits(Object.entries(expected), Object.entries(actual));
    return Object.is(expected, actual);
  }
}

function operandsOf({ commands }: Pipeline): Operand[] {
  return commands
    .flatMap(({ head, args }) => [head, ...args])
    .flatMap((operand) => (operand.type === "parentheses" ? operandsOf(operand.pipeline) : operand));
}

function isCollection(value: unknown): boolean {
  return typeof value === "object" && value !== null;
}

function documentsIn(text: string): unknown[] | undefined {
  try {
    return parseYamlDocuments(text, "the rendered text").map(({ value }) => value);
  } catch (error) {
    if (error instanceof ReconcileError && error.reason !== "TooLarge") return undefined;
    throw error;
  }
}
