import type { Budget } from "./budget.ts";
import { canBackquote, isPrintable, quote, runesOf } from "./escapes.ts";
import { formatBinaryFloat, formatFloat, formatHexFloat } from "./floats.ts";
import { encode, Opaque, entriesByKey, typeName, type Value } from "./values.ts";

/** One `%…` of a format. */
export interface FormatVerb {
  readonly verb: string;
  readonly width: number;
  readonly precision: number | undefined;
  readonly left: boolean;
  readonly zero: boolean;
  readonly plus: boolean;
  readonly space: boolean;
  readonly sharp: boolean;
  /** `%#v` */
  readonly goSyntax: boolean;
}

export function formatValue(value: Value, directive: FormatVerb, budget: Budget, depth = 0): string {
  budget.visit(depth);
  budget.spendBytes(directive.width + (directive.precision ?? 0));
  const text =
    directive.verb === "T" && value !== null
      ? formatString(typeName(value), { ...directive, verb: "s" }, budget)
      : formatByType(value, directive, budget, depth);
  if (text !== undefined) {
    budget.spendBytes(text.length);
    return text;
  }
  if (value === null) return `%!${directive.verb}(<nil>)`;
  return `%!${directive.verb}(${typeName(value)}=${formatValue(value, { ...directive, verb: "v" }, budget, depth)})`;
}

/** Undefined if the verb does not suit the value. */
function formatByType(value: Value, directive: FormatVerb, budget: Budget, depth: number): string | undefined {
  const { verb, goSyntax } = directive;
  if (typeof value === "string") return formatString(value, directive, budget);
  if (typeof value === "bigint") return formatInt(value, directive, budget);
  if (typeof value === "number") return formatNumber(value, directive, budget);
  if (typeof value === "boolean") return "tv".includes(verb) ? pad(String(value), directive, budget) : undefined;
  if (value === null) {
    if (depth > 0) return goSyntax ? "interface {}(nil)" : "<nil>";
    return "vT".includes(verb) ? pad("<nil>", directive, budget) : undefined;
  }
  if (value instanceof Opaque) {
    const basic = "vsqxX".includes(verb) ? value.toString() : value.underlying();
    return basic === undefined ? undefined : formatByType(basic, directive, budget, depth);
  }
  const part = (item: Value): string => formatValue(item, directive, budget, depth + 1);
  const parts = Array.isArray(value)
    ? value.map(part)
    : entriesByKey(value, budget).map(([key, item]) => `${part(key)}:${part(item)}`);
  if (goSyntax) return `${typeName(value)}{${parts.join(", ")}}`;
  return `${Array.isArray(value) ? "" : "map"}[${parts.join(" ")}]`;
}

function pad(bytes: string, { width, left, zero }: FormatVerb, budget: Budget): string {
  if (width === 0) return bytes;
  const padding = (zero ? "0" : " ").repeat(Math.max(0, width - runesOf(bytes, budget).length));
  return left ? bytes + padding : padding + bytes;
}

function padWithSpaces(text: string, { width, left }: FormatVerb): string {
  return left ? text.padEnd(width) : text.padStart(width);
}

function signOf(isNegative: boolean, { plus, space }: FormatVerb): string {
  if (isNegative) return "-";
  if (plus) return "+";
  return space ? " " : "";
}

function formatString(bytes: string, directive: FormatVerb, budget: Budget): string | undefined {
  const { verb, precision, sharp, space, plus, goSyntax } = directive;
  if (verb === "x" || verb === "X") {
    const buffer = Buffer.from(bytes.slice(0, precision), "latin1");
    budget.spendSteps(space ? buffer.length : buffer.length >> 4);
    const prefix = sharp && buffer.length > 0 ? "0x" : "";
    const digits = buffer.toString("hex");
    const text = prefix + (space ? digits.replace(/..(?!$)/g, `$& ${prefix}`) : digits);
    return pad(verb === "X" ? text.toUpperCase() : text, directive, budget);
  }
  if (!"vsq".includes(verb)) return undefined;
  const text = precision === undefined ? bytes : runesOf(bytes, budget).slice(0, precision).join("");
  if (verb !== "q" && !goSyntax) return pad(text, directive, budget);
  const quoted = sharp && canBackquote(text, budget) ? `\`${text}\`` : quote(text, budget, { asciiOnly: plus });
  return pad(quoted, directive, budget);
}

const BASES: ReadonlyMap<string, number> = new Map(Object.entries({ v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 }));

function formatInt(value: bigint, directive: FormatVerb, budget: Budget): string | undefined {
  const { verb, width, precision, sharp, zero } = directive;
  const base = BASES.get(verb);
  if (base === undefined) return formatRune(value, directive, budget);
  if (precision === 0 && value === 0n) return padWithSpaces("", directive);
  const sign = signOf(value < 0, directive);
  const magnitude = (value < 0 ? -value : value).toString(base);
  let text = magnitude.padStart(precision ?? (zero ? width - sign.length : 0), "0");
  if (sharp && base === 2) text = `0b${text}`;
  if (sharp && base === 8 && !text.startsWith("0")) text = `0${text}`;
  if (sharp && base === 16) text = `0x${text}`;
  if (verb === "O") text = `0o${text}`;
  return padWithSpaces(sign + (verb === "X" ? text.toUpperCase() : text), directive);
}

function formatRune(value: bigint, directive: FormatVerb, budget: Budget): string | undefined {
  const { verb, precision = 0, sharp, plus } = directive;
  const isValid = value >= 0 && value <= 0x10ffff && (value < 0xd800 || value > 0xdfff);
  const character = isValid ? String.fromCodePoint(Number(value)) : "\ufffd";
  const bytes = encode(character);
  if (verb === "c") return pad(bytes, directive, budget);
  if (verb === "q") return pad(quote(bytes, budget, { mark: "'", asciiOnly: plus }), directive, budget);
  if (verb !== "U") return undefined;
  const code = BigInt.asUintN(64, value).toString(16).toUpperCase().padStart(Math.max(4, precision), "0");
  const shown = sharp && isValid && isPrintable(character) ? ` '${bytes}'` : "";
  return pad(`U+${code}${shown}`, { ...directive, zero: false }, budget);
}

/** Exact digits take big-integer arithmetic. */
const FLOAT_STEPS = 100;

function formatNumber(value: number, directive: FormatVerb, budget: Budget): string | undefined {
  const { verb, width, sharp, zero } = directive;
  if (!"vbeEfFgGxX".includes(verb)) return undefined;
  budget.spendSteps(FLOAT_STEPS);
  if (Number.isNaN(value)) return padWithSpaces(`${signOf(false, directive)}NaN`, directive);
  const sign = signOf(value < 0 || Object.is(value, -0), directive);
  if (!Number.isFinite(value)) return padWithSpaces(`${sign || "+"}Inf`, directive);
  let text = floatDigits(Math.abs(value), directive);
  if (sharp && verb !== "b") text = withPoint(text, directive);
  if (verb === verb.toUpperCase()) text = text.toUpperCase();
  return padWithSpaces(sign + (zero ? text.padStart(width - sign.length, "0") : text), directive);
}

function floatDigits(magnitude: number, { verb, precision }: FormatVerb): string {
  const letter = verb.toLowerCase();
  if (letter === "b") return formatBinaryFloat(magnitude);
  if (letter === "x") return formatHexFloat(magnitude, precision);
  if (letter === "e" || letter === "f") return formatFloat(magnitude, letter, precision ?? 6);
  return formatFloat(magnitude, "g", precision);
}

/** The `#` flag forces a decimal point, and keeps the trailing zeros of `%g`. */
function withPoint(text: string, { verb, precision = 6 }: FormatVerb): string {
  const exponent = text.search("xX".includes(verb) ? "p" : "e");
  const mantissa = exponent < 0 ? text : text.slice(0, exponent);
  const significant = mantissa === "0" ? 1 : mantissa.replace(".", "").replace(/^0+/, "").length;
  const zeros = "vgGx".includes(verb) ? "0".repeat(Math.max(0, precision - significant)) : "";
  return `${mantissa}${mantissa.includes(".") ? "" : "."}${zeros}${text.slice(mantissa.length)}`;
}
