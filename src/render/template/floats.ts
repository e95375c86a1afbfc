type FloatVerb = "v" | "e" | "f" | "g";

/** The number 0.DIGITS × 10^point. Zero has no digits. */
interface Decimal {
  readonly digits: string;
  readonly point: number;
}

/** As Go formats a float64. Without a precision, it uses the fewest digits that identify the number. */
export function formatFloat(value: number, verb: FloatVerb, precision?: number): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  const decimal = precision === undefined ? shortest(Math.abs(value)) : exact(Math.abs(value));
  if (verb === "e") return sign + scientific(decimal, precision);
  if (verb === "f") return sign + fixed(decimal, precision);
  const significant = precision === undefined ? undefined : Math.max(precision, 1);
  const rounded = significant === undefined ? decimal : round(decimal, significant);
  const exponent = rounded.point - 1;
  return sign + (exponent < -4 || exponent >= (significant ?? 6) ? scientific(rounded) : fixed(rounded));
}

/** `%b` of a finite magnitude. */
export function formatBinaryFloat(magnitude: number): string {
  const { mantissa, exponent } = binaryParts(magnitude);
  return `${mantissa}p${exponent < 0 ? "" : "+"}${exponent}`;
}

/** `%x` of a finite magnitude. */
export function formatHexFloat(magnitude: number, precision?: number): string {
  const { mantissa, exponent } = binaryParts(magnitude);
  const length = mantissa.toString(2).length;
  let power = mantissa === 0n ? 0 : exponent + length - 1;
  let bits = mantissa << BigInt(53 - length);
  if (precision !== undefined && precision < 13) {
    const unit = 1n << BigInt(52 - 4 * precision);
    bits = ((bits + unit / 2n - 1n + ((bits / unit) % 2n)) / unit) * unit;
    if (bits >> 53n > 0n) [bits, power] = [bits >> 1n, power + 1];
  }
  const digits = bits.toString(16).replace(/(?!^)0+$/, "");
  const fraction = digits.slice(1).padEnd(precision ?? 0, "0");
  const scale = String(Math.abs(power)).padStart(2, "0");
  return `0x${digits.charAt(0)}${fraction && "."}${fraction}p${power < 0 ? "-" : "+"}${scale}`;
}

/** A finite number's magnitude as mantissa × 2^exponent. */
function binaryParts(value: number): { mantissa: bigint; exponent: number } {
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, Math.abs(value));
  const bits = view.getBigUint64(0);
  const biased = Number(bits >> 52n);
  return { mantissa: BigInt.asUintN(52, bits) | (biased > 0 ? 1n << 52n : 0n), exponent: Math.max(biased, 1) - 1075 };
}

function trimmed(digits: string, point: number): Decimal {
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return { digits: digits.slice(0, end), point: end === 0 ? 1 : point };
}

function shortest(value: number): Decimal {
  const [mantissa = "", exponent] = value.toExponential().split("e");
  return trimmed(mantissa.replace(".", ""), Number(exponent) + 1);
}

// toFixed and toPrecision round ties away from zero and stop at 100 digits. Go rounds the exact value to even.
function exact(value: number): Decimal {
  if (value === 0) return shortest(0);
  const { mantissa, exponent } = binaryParts(value);
  const digits = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  return trimmed(digits, digits.length + Math.min(exponent, 0));
}

function round(decimal: Decimal, keep: number): Decimal {
  const { digits, point } = decimal;
  if (keep >= digits.length) return decimal;
  if (keep < 0) return shortest(0);
  const kept = digits.slice(0, keep);
  const dropped = digits.slice(keep);
  if (dropped < "5" || (dropped === "5" && BigInt(kept) % 2n === 0n)) return trimmed(kept, point);
  const raised = String(BigInt(kept) + 1n);
  return trimmed(raised, point + raised.length - keep);
}

function scientific(decimal: Decimal, decimals?: number): string {
  const { digits, point } = decimals === undefined ? decimal : round(decimal, decimals + 1);
  const fraction = digits.slice(1).padEnd(decimals ?? 0, "0");
  const exponent = String(Math.abs(point - 1)).padStart(2, "0");
  return `${digits[0] ?? "0"}${fraction && "."}${fraction}e${point < 1 ? "-" : "+"}${exponent}`;
}

function fixed(decimal: Decimal, decimals?: number): string {
  const { digits, point } = decimals === undefined ? decimal : round(decimal, decimal.point + decimals);
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = (point > 0 ? digits.slice(point) : "0".repeat(-point) + digits).padEnd(decimals ?? 0, "0");
  return `${whole}${fraction && "."}${fraction}`;
}
