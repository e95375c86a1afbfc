import { type Budget, TemplateError } from "../budget.ts";
import { type Callable, define, variadic } from "../callable.ts";
import { show, unwrap, type Value } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

/** No int64 is longer, even in binary with separators. */
const MAX_INT_LENGTH = 140;
const MAX_INT = 2n ** 63n - 1n;

const wrapped = (int: bigint): bigint => BigInt.asIntN(64, int);
const orZero = (int: bigint): bigint => (wrapped(int) === int ? int : 0n);

/** `form` captures the sign and the digits. Any other text is zero. */
function parseInteger(text: string, form: RegExp, prefix = ""): bigint {
  const [, sign, digits] = (text.length <= MAX_INT_LENGTH && form.exec(text)) || [];
  return digits === undefined ? 0n : BigInt(prefix + digits) * (sign === "-" ? -1n : 1n);
}

/** Go's Atoi with its error ignored, which leaves the nearest int when there is no room. */
export function parseDecimal(text: string): bigint {
  const int = parseInteger(text, /^([-+]?)(\d+)$/);
  return int > MAX_INT ? MAX_INT : int < -MAX_INT ? -MAX_INT - 1n : int;
}

/** Sprig's conversions never fail: what is not a number is zero. Text is read as a Go literal, so 010 is 8. */
export function toInt(given: Value): bigint {
  const value = unwrap(given);
  if (typeof value === "bigint") return value;
  if (typeof value === "number") return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : -MAX_INT - 1n;
  if (typeof value !== "string" || value.length > MAX_INT_LENGTH) return value === true ? 1n : 0n;
  const literal = value
    .replace(/\.0+$/, "")
    .replace(/(?<=\w)_(?=[\da-f])/gi, "")
    .replace(/^([-+]?)0(?=\d)/, "$10o");
  return orZero(parseInteger(literal, /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|\d+)$/i));
}

function toFloat(given: Value): number {
  const value = unwrap(given);
  if (typeof value !== "string") return typeof value === "object" ? 0 : Number(value);
  if (/^[-+]?inf(inity)?$/i.test(value)) return value.startsWith("-") ? -Infinity : Infinity;
  if (/^nan$/i.test(value)) return Number.NaN;
  const literal = value.replace(/(?<=\d)_(?=\d)/g, "");
  return /^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(literal) && Number.isFinite(Number(literal)) ? Number(literal) : 0;
}

function divisor(int: bigint): bigint {
  if (int === 0n) throw new TemplateError("division by zero");
  return int;
}

/** `units` × 10^-`scale`. Sprig's float arithmetic is decimal, so 0.1 + 0.2 is 0.3. */
interface Decimal {
  readonly units: bigint;
  readonly scale: number;
}

const QUOTIENT_SCALE = 16;

function toDecimal(value: Value): Decimal {
  const float = toFloat(value);
  if (!Number.isFinite(float)) throw new TemplateError("a number is not finite");
  const [digits = "", exponent] = float.toExponential().split("e");
  const [whole, fraction = ""] = digits.split(".");
  return { units: BigInt(whole + fraction), scale: fraction.length - Number(exponent) };
}

function aligned(a: Decimal, b: Decimal): [bigint, bigint, number] {
  const scale = Math.max(a.scale, b.scale);
  return [a.units * 10n ** BigInt(scale - a.scale), b.units * 10n ** BigInt(scale - b.scale), scale];
}

function plus(a: Decimal, b: Decimal): Decimal {
  const [left, right, scale] = aligned(a, b);
  return { units: left + right, scale };
}

function over(a: Decimal, b: Decimal): Decimal {
  const [left, right] = aligned(a, b);
  const halves = (2n * left * 10n ** BigInt(QUOTIENT_SCALE)) / divisor(right);
  return { units: (halves + (halves % 2n)) / 2n, scale: QUOTIENT_SCALE };
}

function calculate(values: Value[], operate: (a: Decimal, b: Decimal) => Decimal, budget: Budget): number {
  // Every operand can add digits.
  budget.spendSteps(5 * values.length ** 2);
  const { units, scale } = values.map(toDecimal).reduce(operate);
  return Number(`${units}e${-scale}`);
}

function decimals(operate: (a: Decimal, b: Decimal) => Decimal): Callable {
  return variadic(["any"], "any", (values, { budget }) => calculate(values, operate, budget));
}

function ints(operate: (a: bigint, b: bigint) => bigint): Callable {
  return variadic(["any"], "any", (values) => values.map(toInt).reduce((a, b) => wrapped(operate(a, b))));
}

function range(start: bigint, stop: bigint, step: bigint, budget: Budget): bigint[] {
  if (step === 0n || stop < start !== step < 0n) return [];
  const length = (stop - start + step + (step < 0n ? 1n : -1n)) / step;
  budget.spendSteps(length);
  return Array.from({ length: Number(length) }, (_, index) => start + BigInt(index) * step);
}

const max = ints((a, b) => (a > b ? a : b));
const int = define(["any"], ([value]) => toInt(value));

export const numberFunctions: FunctionFamily = {
  int,
  int64: int,
  float64: define(["any"], ([value]) => toFloat(value)),
  atoi: define(["string"], ([text]) => parseDecimal(text)),
  toDecimal: define(["any"], ([value], { budget }) =>
    orZero(parseInteger(show(value, budget), /^([-+]?)([0-7]+)$/, "0o")),
  ),

  add: variadic([], "any", (values) => wrapped(values.map(toInt).reduce((a, b) => a + b, 0n))),
  add1: define(["any"], ([value]) => wrapped(toInt(value) + 1n)),
  sub: define(["any", "any"], ([a, b]) => wrapped(toInt(a) - toInt(b))),
  div: define(["any", "any"], ([a, b]) => wrapped(toInt(a) / divisor(toInt(b)))),
  mod: define(["any", "any"], ([a, b]) => toInt(a) % divisor(toInt(b))),
  mul: ints((a, b) => a * b),
  min: ints((a, b) => (a < b ? a : b)),
  max,
  biggest: max,

  addf: variadic([], "any", (values, { budget }) => calculate([0, ...values], plus, budget)),
  add1f: define(["any"], ([value], { budget }) => calculate([value, 1], plus, budget)),
  subf: decimals((a, b) => plus(a, { ...b, units: -b.units })),
  mulf: decimals((a, b) => ({ units: a.units * b.units, scale: a.scale + b.scale })),
  divf: decimals(over),
  maxf: variadic(["any"], "any", (values) => values.map(toFloat).reduce((a, b) => Math.max(a, b))),
  minf: variadic(["any"], "any", (values) => values.map(toFloat).reduce((a, b) => Math.min(a, b))),
  ceil: define(["any"], ([value]) => Math.ceil(toFloat(value))),
  floor: define(["any"], ([value]) => Math.floor(toFloat(value))),
  round: variadic(["any", "int"], "float", ([value, places, threshold = 0.5]) => {
    const factor = Number(`1e${places}`);
    const scaled = toFloat(value) * factor;
    return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / factor;
  }),

  until: define(["int"], ([stop], { budget }) => range(0n, stop, stop < 0n ? -1n : 1n, budget)),
  untilStep: define(["int", "int", "int"], ([start, stop, step], { budget }) => range(start, stop, step, budget)),
  seq: variadic([], "int", (bounds, { budget }) => {
    const [start = 1n, step] = bounds.slice(0, -1);
    const end = bounds.at(-1);
    if (end === undefined || bounds.length > 3) return "";
    const direction = end < start ? -1n : 1n;
    return range(start, end + direction, step ?? direction, budget).join(" ");
  }),
};
