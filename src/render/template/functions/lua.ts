/**
 * Lua's `sprig` module, with the functions and calling conventions that Sveltos gives it. Script threads load this file
 * by its URL, because `script` may not import `render`.
 */
import { ScriptError } from "../../../script/error.ts";
import { type LuaArguments, type HostFunction, type HostModule, Refusal } from "../../../script/lua/host.ts";
import { Budget, TemplateError } from "../budget.ts";
import { type Callable, define, type Kind } from "../callable.ts";
import { decode, fromJson, Opaque, type Value } from "../values.ts";
import { decodeBase32, decodeBase64, toBytes } from "./encodings.ts";
import { nameFunctions } from "./index.ts";
import { libraries } from "./libraries.ts";

const raising = `abbrev abbrevboth adler32sum ago all any b32enc b64enc base bcrypt camelcase cat clean coalesce compact
  derivePassword dir duration durationRound empty ext genPrivateKey htpasswd indent initials isAbs kebabcase nindent
  nospace osBase osClean osDir osExt osIsAbs plural quote randInt round seq sha1sum sha256sum sha512sum shuffle snakecase
  sortAlpha squote substr swapcase ternary toDecimal trunc uniq untitle urlJoin urlParse wrap wrapWith`.split(/\s+/);
/** These return `nil, message` instead. */
const refusing = `b32dec b64dec decryptAES encryptAES regexFind regexFindAll regexMatch regexReplaceAll
  regexReplaceAllLiteral regexSplit semverCompare`.split(/\s+/);
/** These take one table in place of any number of arguments. */
const takingTable = ["all", "any", "quote", "seq", "squote"];

function inTemplates(name: string): Callable {
  const callable = nameFunctions.get(name);
  if (!callable) throw new Error(`there is no template function ${name}`);
  return callable;
}

/** Where Lua's function is not quite the template's. */
const variants: Readonly<Record<string, Callable>> = {
  b32dec: define(["string"], ([text]) => decodeBase32(text, "the string").toString("latin1")),
  b64dec: define(["string"], ([text]) => decodeBase64(text, "the string").toString("latin1")),
  regexMatch: inTemplates("mustRegexMatch"),
  substr: define(["int", "int", "string"], ([start, end, text]) =>
    text.substring(Number(start), Number(end > start ? end : start)),
  ),
  randInt: define(["int", "int"], ([low, high], context) =>
    low < high ? inTemplates("randInt").call([low, high], context) : low,
  ),
  durationRound: define(["any"], ([span], context) =>
    inTemplates("durationRound").call([typeof span === "string" ? span : `${Math.trunc(Number(span))}s`], context),
  ),
  wrapWith: define(["int", "string", "string"], ([width, text, separator], context) =>
    inTemplates("wrapWith").call([width, separator, text], context),
  ),
};

function readArgument(args: LuaArguments, position: number, kind: Kind): Value {
  if (kind === "string") return args.bytes(position);
  if (kind === "int") return asInt(args.integer(position));
  const value = position > args.count ? null : fromJson(args.data(position));
  if (kind === "float") return Number(value);
  // An empty table reads as a list.
  if (kind === "map" && Array.isArray(value) && value.length === 0) return new Map();
  if ((kind === "map" && !(value instanceof Map)) || (kind === "bool" && typeof value !== "boolean"))
    throw new ScriptError(
      `bad argument #${position} (${kind === "map" ? "table with string keys" : "boolean"} expected)`,
    );
  return value;
}

function asInt(number: unknown): bigint {
  if (typeof number !== "number" || !(Math.abs(number) < 2 ** 63)) throw new ScriptError("expected a 64-bit integer");
  return BigInt(Math.trunc(number));
}

function readArguments(name: string, { params, rest }: Callable, args: LuaArguments): Value[] {
  if (takingTable.includes(name)) return args.list(1).map((item) => (rest === "int" ? asInt(item) : fromJson(item)));
  const length = rest ? Math.max(args.count, params.length) : params.length;
  return Array.from({ length }, (_, index) => readArgument(args, index + 1, params[index] ?? rest ?? "any"));
}

function toLua(value: Value): unknown {
  if (typeof value === "string") return toBytes(value);
  if (value instanceof Opaque) return toLua(value.toValue());
  if (Array.isArray(value)) return value.map(toLua);
  return value instanceof Map
    ? Object.fromEntries(Array.from(value, ([key, item]) => [decode(key), toLua(item)]))
    : value;
}

function forLua(name: string): HostFunction {
  const callable = variants[name] ?? inTemplates(name);
  // A function has a stub if it depends on chance or time. Lua cannot give durationRound a time.
  const usesChance = inTemplates(name).stub !== undefined && name !== "durationRound";
  return (args) => {
    if (usesChance) args.noteChance();
    const values = readArguments(name, callable, args);
    try {
      return toLua(
        callable.call(values, { budget: new Budget(), now: Date.now(), resources: new Map(), probe: false }),
      );
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      throw new (refusing.includes(name) ? Refusal : ScriptError)(`${name}: ${error.message}`);
    }
  };
}

export function luaModules(): Record<string, HostModule> {
  // A script that ran out of time in the middle of loading one would leave it half loaded for every later script.
  libraries.re2();
  libraries.bcrypt();
  return { sprig: Object.fromEntries([...raising, ...refusing].map((name) => [name, forLua(name)])) };
}
