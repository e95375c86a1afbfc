/** YAML and JSON, read as kubectl reads them. Errors name the origin and the line, and never quote the text. */
import { splitJsonStream } from "./yaml/json-stream.ts";
import { YamlBudget, yamlLimits } from "./yaml/limits.ts";
import { invalidAt, tooLargeAt } from "./yaml/problems.ts";
import { parseSyntax } from "./yaml/syntax.ts";
import { ValueBuilder } from "./yaml/values.ts";

export { dumpYaml } from "./yaml/dump.ts";
export { yamlLimits } from "./yaml/limits.ts";

export interface YamlDocument {
  /** Only what JSON can hold. */
  readonly value: unknown;
  /** Of its first content, counted from 1. */
  readonly line: number;
}

export interface LocatedDocument extends YamlDocument {
  /** The line of a key or an item, given the mapping or list within `value` that holds it. */
  readonly lineOf: (parent: object, key: string | number) => number | undefined;
}

/** For callers that have errors of their own to place. */
export function parseLocatedDocuments(text: string, origin: string, budget: YamlBudget): LocatedDocument[] {
  if (text.length > yamlLimits.characters) throw tooLargeAt(origin, 1, "characters");
  const located: LocatedDocument[] = [];
  // Files that were joined together each bring their own byte-order mark.
  for (const chunk of splitJsonStream(text.replace(/(?<=^|\n)\uFEFF+/g, ""))) {
    const { documents, keys } = parseSyntax(chunk, origin, budget);
    const builder = new ValueBuilder(chunk, keys, origin, budget);
    const { lines } = builder;
    for (const node of documents) {
      const value = builder.build(node, node.line);
      located.push({ value, line: node.line, lineOf: (parent, key) => lines.get(parent)?.get(key) });
    }
  }
  return located;
}

/** Documents that are empty or hold only comments are left out. */
export function parseYamlDocuments(text: string, origin: string): YamlDocument[] {
  return parseLocatedDocuments(text, origin, new YamlBudget()).map(({ value, line }) => ({ value, line }));
}

/** The only document in the text, or null if there is none. */
export function parseYaml(text: string, origin: string): unknown {
  const [first, second] = parseYamlDocuments(text, origin);
  if (second) throw invalidAt(origin, second.line, "a second document starts here, and only one is expected");
  return first ? first.value : null;
}
