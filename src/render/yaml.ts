/** YAML and JSON, read as kubectl reads them. Errors name the origin and the line, and never quote the text. */
import type { RenderBudget } from "./budget.ts";
import { YamlBudget, yamlLimits } from "./yaml/limits.ts";
import { type Chunk, countLineBreaks, invalidAt, tooLargeAt } from "./yaml/problems.ts";
import { parseSyntax } from "./yaml/syntax.ts";
import { ValueBuilder } from "./yaml/values.ts";

export { dumpYaml } from "./yaml/dump.ts";
export { yamlLimits } from "./yaml/limits.ts";

interface YamlDocument {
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
    const lineOf = builder.lineOf.bind(builder);
    for (const node of documents) {
      const value = builder.build(node, node.line);
      located.push({ value, line: node.line, lineOf });
    }
  }
  return located;
}

/** Documents that are empty or hold only comments are left out. */
export function parseYamlDocuments(text: string, origin: string, budget?: RenderBudget): YamlDocument[] {
  const counter = new YamlBudget((nodes) => budget?.check("nodes", nodes, origin));
  const documents = parseLocatedDocuments(text, origin, counter);
  budget?.spend("nodes", counter.built, origin);
  return documents.map(({ value, line }) => ({ value, line }));
}

/** The only document in the text, or null if there is none. */
export function parseYaml(text: string, origin: string): unknown {
  const [first, second] = parseYamlDocuments(text, origin);
  if (second) throw invalidAt(origin, second.line, "a second document starts here, and only one is expected");
  return first ? first.value : null;
}

/** The closing quote is optional so that a string without one is scanned once, not once per quote in it. */
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"?`;

/**
 * JSON is YAML, but JSON values that follow one another, as `jq` prints them, are not. So each leading object or
 * array becomes a fragment of its own, and whatever follows them another.
 */
function* splitJsonStream(text: string): Generator<Chunk> {
  let start = 0;
  let firstLine = 1;
  for (let end = endOfJson(text, start); end !== undefined; end = endOfJson(text, start)) {
    const json = text.slice(start, end);
    yield { text: withColonsBesideKeys(json), firstLine };
    firstLine += countLineBreaks(json);
    start = end;
  }
  yield { text: text.slice(start), firstLine };
}

function endOfJson(text: string, start: number): number | undefined {
  const opening = /[ \t\r\n]*[[{]/y;
  opening.lastIndex = start;
  if (!opening.test(text)) return undefined;

  const tokens = new RegExp(String.raw`${STRING}|[[\]{}]`, "g");
  tokens.lastIndex = opening.lastIndex;
  for (let depth = 1; depth > 0; ) {
    const token = tokens.exec(text)?.[0];
    if (token === undefined || depth > yamlLimits.depth) return undefined;
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
  }
  return isJson(text.slice(start, tokens.lastIndex)) ? tokens.lastIndex : undefined;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** JSON allows a line break between a key and its colon, and YAML does not. */
function withColonsBesideKeys(json: string): string {
  if (!/^[ \t]*:/m.test(json)) return json;
  return json.replace(new RegExp(String.raw`(${STRING})(?:(\s*)(:))?`, "g"), "$1$3$2");
}
