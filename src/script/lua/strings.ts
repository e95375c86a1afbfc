/** The `strings` module: Go's package of that name. Offsets count bytes from 0, and -1 means not found. */
import { ScriptError } from "../error.ts";
import type { LuaArguments, HostFunction, HostModule } from "./host.ts";
import { encodeRune, isSpace, matches, raw, type Rune, decodeRunes, toLower, toTitle, toUpper } from "./utf8.ts";

type Test = (code: number) => boolean;
/** Makes a test from the second argument. */
type Selector = (args: LuaArguments) => Test;

const anyOf: Selector = (args) => {
  const codes = new Set<number>();
  for (const { code } of decodeRunes(args.bytes(2))) codes.add(code);
  return (code) => codes.has(code);
};
const accepted: Selector = (args) => {
  const callback = args.callback(2);
  return (code) => {
    const result = callback(code);
    return result !== false && result !== null;
  };
};
const theRune: Selector = (args) => {
  const wanted = args.integer(2);
  return (code) => code === wanted;
};
const space: Selector = () => isSpace;
const isInWord = matches(/\w|[^\p{ASCII}\p{White_Space}]/u);

function first(bytes: string, test: Test): Rune | undefined {
  for (const rune of decodeRunes(bytes)) if (test(rune.code)) return rune;
  return undefined;
}

function last(bytes: string, test: Test): Rune | undefined {
  let found: Rune | undefined;
  for (const rune of decodeRunes(bytes)) if (test(rune.code)) found = rune;
  return found;
}

function index(find: typeof first, select: Selector): HostFunction {
  return (args) => find(args.bytes(1), select(args))?.start ?? -1;
}

function trim(select: Selector, side?: "left" | "right"): HostFunction {
  return (args) => {
    const [bytes, test] = [args.bytes(1), select(args)];
    const kept: Test = (code) => !test(code);
    const start = side === "right" ? 0 : (first(bytes, kept)?.start ?? bytes.length);
    return raw(bytes.slice(start, side === "left" ? undefined : (last(bytes, kept)?.end ?? 0)));
  };
}

/** The empty string occurs before every rune and at the end. */
function* occurrences(bytes: string, part: string): Generator<number> {
  if (part === "") {
    for (const { start } of decodeRunes(bytes)) yield start;
    yield bytes.length;
  } else for (let at = bytes.indexOf(part); at >= 0; at = bytes.indexOf(part, at + part.length)) yield at;
}

// Lists are generated, so that Lua's allocator stops a huge one before it exists here.
function* pieces(bytes: string, separator: string, keep: boolean, limit: number): Generator<Buffer> {
  let [start, count] = [0, 1];
  for (const at of occurrences(bytes, separator)) {
    if (separator === "" && (at === 0 || at === bytes.length)) continue;
    if (count++ === limit) break;
    yield raw(bytes.slice(start, keep ? at + separator.length : at));
    start = at + separator.length;
  }
  if (bytes !== "" || separator !== "") yield raw(bytes.slice(start));
}

function split({ keep = false, limited = false }): HostFunction {
  return (args) => {
    const limit = limited ? args.integer(3) : -1;
    return limit === 0 ? null : pieces(args.bytes(1), args.bytes(2), keep, limit);
  };
}

function* fields(bytes: string, separates: Test): Generator<Buffer> {
  let from = 0;
  for (const { code, start, end } of decodeRunes(bytes)) {
    if (!separates(code)) continue;
    if (start > from) yield raw(bytes.slice(from, start));
    from = end;
  }
  if (from < bytes.length) yield raw(bytes.slice(from));
}

/** A negative code drops the rune. */
function mapRunes(bytes: string, map: (code: number, previous: number) => number): Buffer {
  let [result, previous] = ["", 0];
  for (const { code } of decodeRunes(bytes)) {
    const mapped = map(code, previous);
    if (mapped >= 0) result += mapped < 0x80 ? String.fromCharCode(mapped) : encodeRune(mapped);
    previous = code;
  }
  return raw(result);
}

function fold(bytes: string): Buffer {
  return mapRunes(bytes, (code) => toLower(toUpper(code)));
}

function pair(operation: (bytes: string, other: string) => unknown): HostFunction {
  return (args) => operation(args.bytes(1), args.bytes(2));
}

export const strings: HostModule = {
  Compare: pair((a, b) => Buffer.compare(raw(a), raw(b))),
  Contains: pair((bytes, part) => bytes.includes(part)),
  ContainsAny: (args) => first(args.bytes(1), anyOf(args)) !== undefined,
  ContainsRune: (args) => first(args.bytes(1), theRune(args)) !== undefined,
  Count: pair((bytes, part) => {
    let count = 0;
    for (const _ of occurrences(bytes, part)) count++;
    return count;
  }),
  EqualFold: pair((a, b) => fold(a).equals(fold(b))),
  Fields: (args) => fields(args.bytes(1), isSpace),
  FieldsFunc: (args) => fields(args.bytes(1), accepted(args)),
  HasPrefix: pair((bytes, part) => bytes.startsWith(part)),
  HasSuffix: pair((bytes, part) => bytes.endsWith(part)),
  Index: pair((bytes, part) => bytes.indexOf(part)),
  IndexAny: index(first, anyOf),
  IndexByte: (args) => raw(args.bytes(1)).indexOf(args.integer(2)),
  IndexFunc: index(first, accepted),
  IndexRune: index(first, theRune),
  Join: (args) => {
    const [parts, separator] = [args.list(1).filter((part) => typeof part === "string"), args.text(2)];
    args.reserve(parts.length * separator.length);
    return parts.join(separator);
  },
  LastIndex: pair((bytes, part) => bytes.lastIndexOf(part)),
  LastIndexAny: index(last, anyOf),
  LastIndexByte: (args) => raw(args.bytes(1)).lastIndexOf(args.integer(2)),
  LastIndexFunc: index(last, accepted),
  Map: (args) => {
    const callback = args.callback(1);
    return mapRunes(args.bytes(2), (code) => {
      const mapped = callback(code);
      if (typeof mapped !== "number") throw new ScriptError("the function given to strings.Map must return a number");
      return Math.trunc(mapped);
    });
  },
  Repeat: (args) => {
    const [bytes, count] = [args.bytes(1), args.integer(2)];
    if (count < 0) throw new ScriptError("strings.Repeat was given a negative count");
    args.reserve(bytes.length * count);
    return raw(bytes.repeat(count));
  },
  Replace: (args) => {
    const [bytes, old, replacement, limit] = [args.bytes(1), args.bytes(2), args.bytes(3), args.integer(4)];
    let [result, from, count] = ["", 0, 0];
    for (const at of occurrences(bytes, old)) {
      if (count++ === limit) break;
      result += bytes.slice(from, at) + replacement;
      args.reserve(result.length);
      from = at + old.length;
    }
    return raw(result + bytes.slice(from));
  },
  Split: split({}),
  SplitAfter: split({ keep: true }),
  SplitAfterN: split({ keep: true, limited: true }),
  SplitN: split({ limited: true }),
  Title: (args) => mapRunes(args.bytes(1), (code, previous) => (isInWord(previous) ? code : toTitle(code))),
  ToLower: (args) => mapRunes(args.bytes(1), toLower),
  ToTitle: (args) => mapRunes(args.bytes(1), toTitle),
  ToUpper: (args) => mapRunes(args.bytes(1), toUpper),
  Trim: trim(anyOf),
  TrimFunc: trim(accepted),
  TrimLeft: trim(anyOf, "left"),
  TrimLeftFunc: trim(accepted, "left"),
  TrimPrefix: pair((bytes, part) => raw(bytes.startsWith(part) ? bytes.slice(part.length) : bytes)),
  TrimRight: trim(anyOf, "right"),
  TrimRightFunc: trim(accepted, "right"),
  TrimSpace: trim(space),
  TrimSuffix: pair((bytes, part) => raw(bytes.endsWith(part) ? bytes.slice(0, bytes.length - part.length) : bytes)),
};
