import { type Callable, define } from "../../callable.ts";
import { encode } from "../../values.ts";
import { type FunctionFamily, Struct } from "../family.ts";

export const MILLISECOND = 1_000_000n;
export const SECOND = 1000n * MILLISECOND;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const LONGEST = 2n ** 63n - 1n;
const MAX_LENGTH = 256;
const MICRO = encode("µs");
const units: ReadonlyMap<string, bigint> = new Map(
  Object.entries({
    ns: 1n,
    us: 1000n,
    [MICRO]: 1000n,
    [encode("μs")]: 1000n,
    ms: MILLISECOND,
    s: SECOND,
    m: MINUTE,
    h: HOUR,
  }),
);

/** Go's form, `-1h30.5m`, to nanoseconds. */
export function parseGoDuration(text: string): bigint | undefined {
  const body = text.replace(/^[-+]/, "");
  if (body === "0") return 0n;
  if (body === "" || body.length > MAX_LENGTH) return undefined;
  let total = 0n;
  for (const [term, whole = "", fraction = "", name = ""] of body.matchAll(/(\d*)(?:\.(\d*))?([^\d.]*)/g)) {
    if (term === "") break;
    const unit = units.get(name);
    if (unit === undefined || whole + fraction === "") return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  }
  return total > LONGEST ? undefined : text.startsWith("-") ? -total : total;
}

function inUnits(nanoseconds: bigint, unit: bigint): string {
  const fraction = String(unit + (nanoseconds % unit))
    .slice(1)
    .replace(/0+$/, "");
  return `${nanoseconds / unit}${fraction && `.${fraction}`}`;
}

export function formatDuration(span: bigint): string {
  if (span < 0n) return `-${formatDuration(-span)}`;
  if (span === 0n) return "0s";
  if (span < 1000n) return `${span}ns`;
  if (span < MILLISECOND) return inUnits(span, 1000n) + MICRO;
  if (span < SECOND) return `${inUnits(span, MILLISECOND)}ms`;
  const hours = span >= HOUR ? `${span / HOUR}h` : "";
  const minutes = span >= MINUTE ? `${(span % HOUR) / MINUTE}m` : "";
  return `${hours}${minutes}${inUnits(span % MINUTE, SECOND)}s`;
}

export class Duration extends Struct {
  readonly typeName = "time.Duration";
  readonly kind = "int64";
  readonly nanoseconds: bigint;

  /** Saturates at about 292 years, as Go's does. */
  constructor(span: bigint) {
    super();
    this.nanoseconds = span > LONGEST ? LONGEST : span < -LONGEST ? -LONGEST - 1n : span;
  }

  toString(): string {
    return formatDuration(this.nanoseconds);
  }

  override underlying(): bigint {
    return this.nanoseconds;
  }

  protected methods(): FunctionFamily {
    const { nanoseconds } = this;
    const counted = (unit: bigint): Callable =>
      define([], () => Number(nanoseconds / unit) + Number(nanoseconds % unit) / Number(unit));
    return {
      Hours: counted(HOUR),
      Minutes: counted(MINUTE),
      Seconds: counted(SECOND),
      Milliseconds: define([], () => nanoseconds / MILLISECOND),
      Nanoseconds: define([], () => nanoseconds),
      String: define([], () => this.toString()),
    };
  }
}
