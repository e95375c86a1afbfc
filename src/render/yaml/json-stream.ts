/** JSON is YAML, but JSON values that follow one another, as `jq` prints them, are not. */
import { yamlLimits } from "./limits.ts";
import { type Chunk, countLineBreaks } from "./problems.ts";

/** The closing quote is optional so that a string without one is scanned once, not once per quote in it. */
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"?`;

/** Each leading JSON object or array as a passage of its own, and then whatever follows them. */
export function* splitJsonStream(text: string): Generator<Chunk> {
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
