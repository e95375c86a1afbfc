import type { Budget } from "./budget.ts";
import { decode, encode } from "./values.ts";

/** In a byte string: one well-formed multi-byte character, or else any one byte. */
const RUNE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf]|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf])[\x80-\xbf]|[^]/g;
const QUOTE_SPECIAL = new RegExp(String.raw`(?=[^ -~]|["'\\])(?:${RUNE.source})`, "g");
const JS_SPECIAL = new RegExp(String.raw`(?=[^ -\x7f]|["'\\<>&=])(?:${RUNE.source})`, "g");
const PRINTABLE = /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]$/u;
const CONTROLS = "\x07\b\f\n\r\t\v";

export function isPrintable(character: string): boolean {
  return PRINTABLE.test(character);
}

/** The characters of a byte string, each still as bytes. */
export function runesOf(bytes: string, budget: Budget): string[] {
  budget.spendSteps(bytes.length >> 2);
  return bytes.match(RUNE) ?? [];
}

function hex(code: number, width: number): string {
  return code.toString(16).padStart(width, "0");
}

function codeOf(rune: string): number {
  return decode(rune).codePointAt(0) ?? 0;
}

function isStrayByte(rune: string): boolean {
  return rune.length === 1 && rune >= "\x80";
}

function replace(bytes: string, special: RegExp, budget: Budget, escape: (match: string) => string): string {
  // String.replace would collect every match before the budget could refuse the first.
  let result = "";
  let end = 0;
  for (const { 0: match, index } of bytes.matchAll(special)) {
    budget.spendSteps(match.length * 2);
    result += bytes.slice(end, index) + escape(match);
    end = index + match.length;
  }
  return result + bytes.slice(end);
}

/** Go's strconv.Quote, from byte string to byte string. */
export function quote(bytes: string, budget: Budget, { mark = '"', asciiOnly = false } = {}): string {
  const body = replace(bytes, QUOTE_SPECIAL, budget, (rune) => {
    if (rune === mark || rune === "\\") return `\\${rune}`;
    if (isStrayByte(rune)) return `\\x${hex(rune.charCodeAt(0), 2)}`;
    if (isPrintable(decode(rune)) && (rune.length === 1 || !asciiOnly)) return rune;
    if (CONTROLS.includes(rune)) return `\\${"abfnrtv".charAt(CONTROLS.indexOf(rune))}`;
    const code = codeOf(rune);
    if (code < 0x80) return `\\x${hex(code, 2)}`;
    return code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
  return mark + body + mark;
}

export function canBackquote(bytes: string, budget: Budget): boolean {
  const isRefused = (rune: string): boolean =>
    isStrayByte(rune) || (rune < " " && rune !== "\t") || ["`", "\x7f", "\xef\xbb\xbf"].includes(rune);
  return !runesOf(bytes, budget).some(isRefused);
}

function entity(character: string): string {
  if (character === "<") return "&lt;";
  if (character === ">") return "&gt;";
  if (character === "&") return "&amp;";
  return character === "\0" ? encode("\ufffd") : `&#${character.charCodeAt(0)};`;
}

export function escapeHtml(bytes: string, budget: Budget): string {
  // oxlint-disable-next-line no-control-regex -- Go replaces NUL
  return replace(bytes, /[\0"&'<>]/g, budget, entity);
}

/** What html/template does in running text: it escapes the plus sign too. */
export function escapeHtmlText(bytes: string, budget: Budget): string {
  return replace(escapeHtml(bytes, budget), /\+/g, budget, entity);
}

export function escapeJs(bytes: string, budget: Budget): string {
  return replace(bytes, JS_SPECIAL, budget, (rune) => {
    if ("\"'\\".includes(rune)) return `\\${rune}`;
    return rune >= "\x80" && isPrintable(decode(rune)) ? rune : `\\u${hex(codeOf(rune), 4).toUpperCase()}`;
  });
}

export function escapeQuery(bytes: string, budget: Budget): string {
  const escape = (byte: string): string => (byte === " " ? "+" : `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`);
  return replace(bytes, /[^\w.~-]/g, budget, escape);
}
