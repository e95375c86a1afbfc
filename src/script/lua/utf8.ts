/** Go's view of a string: bytes, here one to a character, that are read as UTF-8 on demand. */

export const REPLACEMENT = 0xfffd;

export interface Rune {
  readonly code: number;
  /** Offsets in bytes. */
  readonly start: number;
  readonly end: number;
}

export function raw(bytes: string): Buffer {
  return Buffer.from(bytes, "latin1");
}

export function isValidRune(code: number): boolean {
  return code >= 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

export function character(code: number): string {
  return String.fromCodePoint(isValidRune(code) ? code : REPLACEMENT);
}

export function encodeRune(code: number): string {
  return Buffer.from(character(code)).toString("latin1");
}

/** A byte that starts no valid sequence is a replacement character of its own. */
export function runeAt(bytes: string, start: number): Rune {
  const first = bytes.charCodeAt(start);
  if (first < 0x80) return { code: first, start, end: start + 1 };
  const code =
    raw(bytes.slice(start, start + 4))
      .toString()
      .codePointAt(0) ?? REPLACEMENT;
  const encoded = encodeRune(code);
  return { code, start, end: start + (bytes.startsWith(encoded, start) ? encoded.length : 1) };
}

export function* decodeRunes(bytes: string): Generator<Rune> {
  for (let rune = runeAt(bytes, 0); rune.start < bytes.length; rune = runeAt(bytes, rune.end)) yield rune;
}

export function matches(pattern: RegExp): (code: number) => boolean {
  return (code) => isValidRune(code) && pattern.test(character(code));
}

export const isSpace = matches(/\p{White_Space}/u);

/** Go maps one rune to one rune, so "ß" does not become "SS". */
function simple(code: number, mapped: string): number {
  const [first, second] = mapped;
  return isValidRune(code) && second === undefined ? (first?.codePointAt(0) ?? code) : code;
}

export function toLower(code: number): number {
  return simple(code, character(code).toLowerCase());
}

export function toUpper(code: number): number {
  return simple(code, character(code).toUpperCase());
}

/** The digraphs, such as "ǅ", whose title case lies between their upper and lower case. */
const DIGRAPHS = [0x1c5, 0x1c8, 0x1cb, 0x1f2];

export function toTitle(code: number): number {
  return DIGRAPHS.find((title) => Math.abs(code - title) <= 1) ?? toUpper(code);
}
