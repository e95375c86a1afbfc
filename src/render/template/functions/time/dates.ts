import { TemplateError } from "../../budget.ts";
import { type CallContext, define, impure } from "../../callable.ts";
import type { Value } from "../../values.ts";
import { ofTime } from "../chance.ts";
import type { FunctionFamily } from "../family.ts";
import { parseDecimal } from "../numbers.ts";
import { Duration, formatDuration, HOUR, MILLISECOND, MINUTE, parseGoDuration, SECOND } from "./duration.ts";
import { floorDivide, parseTime } from "./layout.ts";
import { asTime, Time, ZERO } from "./time.ts";
import { UTC, zoneAt } from "./zones.ts";

const HTML_DATE = "2006-01-02";
const ZONE_STEPS = 1000;
const DAY = 24n * HOUR;
const roundUnits = Object.entries({ y: 365n * DAY, mo: 30n * DAY, d: DAY, h: HOUR, m: MINUTE, s: SECOND });

function present({ now }: CallContext): Time {
  return new Time(BigInt(Math.floor(now)) * MILLISECOND);
}

/** Sprig takes anything but a time or an int as the present, even a timestamp in a string. */
function timeOrPresent(value: Value, context: CallContext): Time {
  return value instanceof Time ? value : typeof value === "bigint" ? new Time(value * SECOND) : present(context);
}

function formatIn(layout: string, value: Value, zoneName: string, context: CallContext): string {
  const time = timeOrPresent(value, context);
  const zone = zoneAt(zoneName, new Date(Number(time.seconds) * 1000));
  if (zone !== UTC || zoneName.length > "Local".length) context.budget.spendSteps(ZONE_STEPS);
  return new Time(time.nanoseconds, zone).format(layout, context.budget);
}

function since(value: Value, context: CallContext): bigint {
  return new Duration(present(context).nanoseconds - timeOrPresent(value, context).nanoseconds).nanoseconds;
}

function read(layout: string, text: string, { budget }: CallContext): Time | undefined {
  budget.spendSteps(20 * layout.length);
  const moment = parseTime(layout, text);
  return moment && new Time(moment.nanoseconds, moment.zone);
}

function roundDuration(value: Value, context: CallContext): string {
  const span =
    typeof value === "string" ? parseGoDuration(value) : value instanceof Time ? since(value, context) : value;
  const size = typeof span !== "bigint" ? 0n : span < 0n ? -span : span;
  const [name, unit] = roundUnits.find(([, length]) => size > length) ?? [];
  return unit ? `${size / unit}${name}` : "0s";
}

function refuse(problem: string): never {
  throw new TemplateError(problem);
}

const dateInZone = ofTime(
  define(["string", "any", "string"], ([layout, time, zone], context) => formatIn(layout, time, zone, context)),
);
const dateModify = define(["string", "any"], ([span, time]) => asTime(time).add(parseGoDuration(span) ?? 0n));
const mustDateModify = define(["string", "any"], ([span, time]) =>
  asTime(time).add(parseGoDuration(span) ?? refuse("the duration is not valid")),
);

export const dateFunctions: FunctionFamily = {
  now: ofTime(define([], (_, context) => present(context))),
  date: ofTime(define(["string", "any"], ([layout, time], context) => formatIn(layout, time, "", context))),
  dateInZone,
  date_in_zone: dateInZone,
  htmlDate: ofTime(define(["any"], ([time], context) => formatIn(HTML_DATE, time, "", context))),
  htmlDateInZone: ofTime(
    define(["any", "string"], ([time, zone], context) => formatIn(HTML_DATE, time, zone, context)),
  ),
  dateModify,
  date_modify: dateModify,
  mustDateModify,
  must_date_modify: mustDateModify,
  toDate: define(["string", "string"], ([layout, text], context) => read(layout, text, context) ?? new Time(ZERO)),
  mustToDate: define(
    ["string", "string"],
    ([layout, text], context) => read(layout, text, context) ?? refuse("the text is not a time in that layout"),
  ),
  unixEpoch: define(["any"], ([time]) => String(asTime(time).seconds)),
  ago: ofTime(
    define(["any"], ([time], context) =>
      String(new Duration(floorDivide(since(time, context) + SECOND / 2n, SECOND) * SECOND)),
    ),
  ),
  duration: define(["any"], ([value]) => {
    const seconds = typeof value === "string" ? parseDecimal(value) : typeof value === "bigint" ? value : 0n;
    return formatDuration(BigInt.asIntN(64, seconds * SECOND));
  }),
  durationRound: impure(
    define(["any"], ([value], context) => roundDuration(value, context)),
    // Rounded against a fixed clock, times that are months apart would look alike.
    define(["any"], ([value], context) =>
      value instanceof Time ? `${value.seconds}s` : roundDuration(value, context),
    ),
  ),
};
