/** The `runes` module. A rune is a Unicode code point, and positions count from 1. */
import { isUtf8 } from "node:buffer";
import type { LuaArguments, HostFunction, HostModule } from "./host.ts";
import * as utf8 from "./utf8.ts";

const CHARACTER_BYTES = 16;

function category(pattern: RegExp): HostFunction {
  const test = utf8.matches(pattern);
  return (args) => test(args.integer(1));
}

function numbers(args: LuaArguments): number[] {
  return args.list(1).filter((item) => typeof item === "number");
}

function codes(args: LuaArguments): number[] {
  const bytes = args.bytes(1);
  args.reserve(bytes.length * CHARACTER_BYTES);
  return Array.from(utf8.decodeRunes(bytes), ({ code }) => code);
}

function text(list: readonly number[]): string {
  return list.map((code) => utf8.character(Math.trunc(code))).join("");
}

function validRuneAt(bytes: string, offset: number): number | null {
  if (offset < 0 || offset >= bytes.length) return null;
  const { code } = utf8.runeAt(bytes, offset);
  return code === utf8.REPLACEMENT ? null : code;
}

export const runes: HostModule = {
  bytestorune: (args) => validRuneAt(Buffer.from(numbers(args)).toString("latin1"), 0),
  bytetostring: (args) => Buffer.from(numbers(args)),
  containsrune: (args) => codes(args).includes(args.integer(2)),
  iscontrol: category(/\p{Cc}/u),
  isdigit: category(/\p{Nd}/u),
  isgraphic: category(/[\p{L}\p{M}\p{N}\p{P}\p{S}\p{Zs}]/u),
  isinrange: (args) => args.integer(1) >= args.integer(2) && args.integer(1) <= args.integer(3),
  isletter: category(/\p{L}/u),
  islower: category(/\p{Ll}/u),
  ismark: category(/\p{M}/u),
  isnumber: category(/\p{N}/u),
  isprint: category(/[\p{L}\p{M}\p{N}\p{P}\p{S} ]/u),
  ispunct: category(/\p{P}/u),
  isspace: (args) => utf8.isSpace(args.integer(1)),
  issymbol: category(/\p{S}/u),
  istitle: category(/\p{Lt}/u),
  isupper: category(/\p{Lu}/u),
  isvalidutf8: (args) => isUtf8(utf8.raw(args.bytes(1))),
  reverserunes: (args) => text(codes(args).reverse()),
  // This position counts bytes; the others count runes.
  runeat: (args) => validRuneAt(args.bytes(1), args.integer(2) - 1),
  runecount: (args) => codes(args).length,
  runeindex: (args) => codes(args).indexOf(args.integer(2), Math.max(args.integer(3, 1) - 1, 0)) + 1 || null,
  // The end is exclusive, and a negative one means the end of the string.
  runerange: (args) => {
    const [start, end] = [args.integer(2, 1), args.integer(3, -1)];
    return text(codes(args).slice(Math.max(start - 1, 0), end < 0 ? undefined : Math.max(end - 1, 0)));
  },
  runeslice: codes,
  runesplit: (args) => text(codes(args)).split(utf8.character(args.integer(2))),
  runestring: (args) => text(Array.from({ length: args.count }, (_, index) => args.integer(index + 1))),
  runetobytes: (args) => Buffer.from(text(numbers(args))).values(),
  runewidth: (args) => (utf8.isValidRune(args.integer(1)) ? utf8.encodeRune(args.integer(1)).length : null),
  stringtobytes: (args) => utf8.raw(args.bytes(1)).values(),
  tolower: (args) => utf8.toLower(args.integer(1)),
  totitle: (args) => utf8.toTitle(args.integer(1)),
  toupper: (args) => utf8.toUpper(args.integer(1)),
  validrune: (args) => utf8.isValidRune(args.integer(1)),
};
