import { MAX_NESTING, TemplateError } from "./budget.ts";

interface Token {
  readonly type: (typeof PATTERNS)[number][0] | "text" | "open" | "close" | "end" | "error";
  /** The source text or, for an error, its message. */
  readonly text: string;
  readonly at: number;
  readonly isAfterSpace: boolean;
}

const PATTERNS = [
  ["number", /(?:[+-]|(?=\.?\d))(?:0[xX](?:[pP][+-]|[\w.])*|(?:[eE][+-]|[\w.])*)/y],
  ["field", /\.[\p{L}\p{Nd}_]+/uy],
  ["variable", /\$[\p{L}\p{Nd}_]*/uy],
  ["word", /[\p{L}\p{Nd}_]+/uy],
  ["symbol", /:=|[=|(),.]/y],
  ["string", /"[^"\\\n]*(?:\\[^\n][^"\\\n]*)*"|`[^`]*`/y],
  ["character", /'[^'\\\n]*(?:\\[^\n][^'\\\n]*)*'/y],
] as const;

function isSpace(character: string | undefined): boolean {
  return character === " " || character === "\n" || character === "\t" || character === "\r";
}

/** Yields tokens with trim markers and comments already applied, until the text ends or an error token is due. */
function* tokenize(source: string): Generator<Token, Token> {
  let at = 0;
  const token = (type: Token["type"], text: string, start = at, isAfterSpace = false): Token => ({
    type,
    text,
    at: start,
    isAfterSpace,
  });

  function skipSpace(): boolean {
    const start = at;
    while (isSpace(source[at])) at++;
    return at > start;
  }

  function close(): boolean {
    const trims = isSpace(source[at - 1]) && source.startsWith("-}}", at);
    if (!trims && !source.startsWith("}}", at)) return false;
    at += trims ? 3 : 2;
    if (trims) skipSpace();
    return true;
  }

  while (at < source.length) {
    const open = source.indexOf("{{", at);
    const trims = open >= 0 && source[open + 2] === "-" && isSpace(source[open + 3]);
    let end = open < 0 ? source.length : open;
    if (trims) while (end > at && isSpace(source[end - 1])) end--;
    if (end > at) yield token("text", source.slice(at, end));
    if (open < 0) break;
    at = open + (trims ? 4 : 2);

    if (source.startsWith("/*", at)) {
      const commentEnd = source.indexOf("*/", at + 2);
      if (commentEnd < 0) return token("error", "unclosed comment", open);
      at = commentEnd + 2;
      if (isSpace(source[at]) && source[at + 1] === "-") at++;
      if (!close()) return token("error", "a comment must end right before }}");
      continue;
    }

    yield token("open", "{{", open);
    for (;;) {
      const isAfterSpace = skipSpace();
      const start = at;
      // The space that belongs to an opening trim marker cannot also start a closing one.
      if ((isAfterSpace || source[at] === "}") && close()) {
        yield token("close", "}}", start);
        break;
      }
      if (at >= source.length) return token("error", "unclosed action", open);
      const match = matchAt(source, at);
      if (match === undefined) return token("error", describeStray(source, at));
      yield token(match.type, match.text, start, isAfterSpace);
      at += match.text.length;
    }
  }
  return token("end", "", source.length);
}

function matchAt(source: string, at: number): Pick<Token, "type" | "text"> | undefined {
  for (const [type, pattern] of PATTERNS) {
    pattern.lastIndex = at;
    if (pattern.test(source)) return { type, text: source.slice(at, pattern.lastIndex) };
  }
  return undefined;
}

function describeStray(source: string, at: number): string {
  const [character = ""] = source.slice(at, at + 2);
  return "\"'`".includes(character) ? "unclosed quote" : `unexpected character ${JSON.stringify(character)}`;
}

const MAX_TOKENS = 500_000;

/** A cursor over a template's tokens. */
export class Tokens {
  /** Where to report an error. */
  at = 0;
  readonly #lexer: Generator<Token, Token>;
  readonly #ahead: Token[] = [];
  #last: Token | undefined;
  #count = 0;
  #depth = 0;

  constructor(source: string) {
    this.#lexer = tokenize(source);
  }

  peek(distance = 0): Token {
    for (;;) {
      const token = this.#ahead[distance] ?? this.#last;
      if (token?.type === "error") this.fail(token, token.text);
      if (token !== undefined) return token;
      const { value, done } = this.#lexer.next();
      if (++this.#count > MAX_TOKENS) this.fail(value, `the template has more than ${MAX_TOKENS} tokens`);
      if (done) this.#last = value;
      else this.#ahead.push(value);
    }
  }

  next(): Token {
    const token = this.peek();
    this.#ahead.shift();
    this.at = token.at;
    return token;
  }

  /** Whether the token `distance` ahead is this keyword or symbol. */
  sees(text: string, distance = 0): boolean {
    const token = this.peek(distance);
    return token.text === text && token.type !== "text";
  }

  accept(text: string): boolean {
    const isThere = this.sees(text);
    if (isThere) this.next();
    return isThere;
  }

  expect(text: string): void {
    if (!this.accept(text)) this.unexpected(this.peek(), text);
  }

  nested<T>(parse: () => T): T {
    if (++this.#depth > MAX_NESTING) throw new TemplateError(`the template is nested over ${MAX_NESTING} deep`);
    const result = parse();
    this.#depth--;
    return result;
  }

  unexpected(token: Token, expected: string): never {
    // A literal is not quoted, because the template may come from a Secret.
    const found = ["symbol", "close"].includes(token.type) ? token.text : `a ${token.type}`;
    return this.fail(token, `expected ${expected}, found ${found}`);
  }

  fail({ at }: { readonly at: number }, message: string): never {
    this.at = at;
    throw new TemplateError(message);
  }
}
