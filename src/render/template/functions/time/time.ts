import { type Budget, TemplateError } from "../../budget.ts";
import { type Callable, define } from "../../callable.ts";
import { unwrap, type Value, wrongType } from "../../values.ts";
import { type FunctionFamily, Struct } from "../family.ts";
import { Duration, MILLISECOND, SECOND } from "./duration.ts";
import { floorDivide, formatTime, type Moment, MONTHS, timeFieldsOf, WEEKDAYS } from "./layout.ts";
import { UTC, type Zone } from "./zones.ts";

/** The first instant of the year 1, which is Go's zero time. */
export const ZERO = -62_135_596_800n * SECOND;
/** Within what a `Date` can hold. */
const FURTHEST = 8_000_000_000_000n * SECOND;

/** A month or a weekday: a number that prints as its name. */
class Ordinal extends Struct {
  readonly kind = "int";

  constructor(
    readonly typeName: string,
    private readonly number: number,
    private readonly name = "",
  ) {
    super();
  }

  toString(): string {
    return this.name;
  }

  override underlying(): bigint {
    return BigInt(this.number);
  }

  protected methods(): FunctionFamily {
    return { String: define([], () => this.name) };
  }
}

export function asTime(value: Value): Time {
  if (!(value instanceof Time)) throw wrongType("a time", value);
  return value;
}

function asSpan(value: Value): bigint {
  const span = unwrap(value);
  if (typeof span !== "bigint") throw wrongType("a duration", value);
  return span;
}

export class Time extends Struct implements Moment {
  readonly typeName = "time.Time";
  readonly kind = "struct";

  constructor(
    readonly nanoseconds: bigint,
    readonly zone: Zone = UTC,
  ) {
    super();
    if (nanoseconds > FURTHEST || nanoseconds < -FURTHEST) throw new TemplateError("the time is out of range");
  }

  get seconds(): bigint {
    return floorDivide(this.nanoseconds, SECOND);
  }

  add(span: bigint): Time {
    return new Time(this.nanoseconds + span, this.zone);
  }

  format(layout: string, budget: Budget): string {
    budget.spendSteps(10 + layout.length);
    return formatTime(this, layout);
  }

  toString(): string {
    return formatTime(this, "2006-01-02 15:04:05.999999999 -0700 MST");
  }

  override toValue(): Value {
    return formatTime(this, "2006-01-02T15:04:05.999999999Z07:00");
  }

  protected methods(): FunctionFamily {
    const { nanoseconds, zone } = this;
    const fields = timeFieldsOf(this);
    const int = (number: number | bigint): Callable => define([], () => BigInt(number));
    const since = (result: (span: bigint) => Value): Callable =>
      define(["any"], ([other]) => result(nanoseconds - asTime(other).nanoseconds));
    return {
      Year: int(fields.year),
      Month: define([], () => new Ordinal("time.Month", fields.month, MONTHS[fields.month - 1])),
      Day: int(fields.day),
      YearDay: int(fields.yearDay),
      Weekday: define([], () => new Ordinal("time.Weekday", fields.weekday, WEEKDAYS[fields.weekday])),
      Hour: int(fields.hour),
      Minute: int(fields.minute),
      Second: int(fields.second),
      Nanosecond: int(fields.nanosecond),
      Unix: int(this.seconds),
      UnixMilli: int(floorDivide(nanoseconds, MILLISECOND)),
      UnixMicro: int(floorDivide(nanoseconds, 1000n)),
      UnixNano: int(BigInt.asIntN(64, nanoseconds)),
      UTC: define([], () => new Time(nanoseconds)),
      Local: define([], () => new Time(nanoseconds)),
      IsZero: define([], () => nanoseconds === ZERO),
      String: define([], () => this.toString()),
      Format: define(["string"], ([layout], { budget }) => this.format(layout, budget)),
      Before: since((span) => span < 0n),
      After: since((span) => span > 0n),
      Equal: since((span) => span === 0n),
      Sub: since((span) => new Duration(span)),
      Add: define(["any"], ([span]) => this.add(asSpan(span))),
      Truncate: define(["any"], ([unit]) =>
        asSpan(unit) > 0n ? this.add(-((nanoseconds - ZERO) % asSpan(unit))) : this,
      ),
      AddDate: define(["int", "int", "int"], ([years, months, days]) => {
        const shown = (Number(this.seconds) + zone.offset) * 1000;
        const moved = new Date(shown).setUTCFullYear(
          fields.year + Number(years),
          fields.month - 1 + Number(months),
          fields.day + Number(days),
        );
        if (Number.isNaN(moved)) throw new TemplateError("the time is out of range");
        return this.add(BigInt(moved - shown) * MILLISECOND);
      }),
    };
  }
}
