/** Go's time layouts, which spell out how to write Mon Jan 2 15:04:05 MST 2006. */
import { MILLISECOND, SECOND } from "./duration.ts";
import { UTC, type Zone } from "./zones.ts";

export interface Moment {
  /** Since the epoch. */
  readonly nanoseconds: bigint;
  readonly zone: Zone;
}

export const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

const TOKEN =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|002|0[1-6]|15|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?!\d))/;

export function floorDivide(a: bigint, b: bigint): bigint {
  return a / b - (a % b < 0n ? 1n : 0n);
}

type Field = "year" | "month" | "day" | "yearDay" | "weekday" | "hour" | "minute" | "second" | "nanosecond";

/** What a calendar and a clock show in the moment's zone. */
export function timeFieldsOf({ nanoseconds, zone }: Moment): Record<Field, number> {
  const seconds = floorDivide(nanoseconds, SECOND);
  const date = new Date((Number(seconds) + zone.offset) * 1000);
  return {
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    yearDay: (date.getTime() - new Date(date).setUTCMonth(0, 1)) / 86_400_000 + 1,
    weekday: date.getUTCDay(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(nanoseconds - seconds * SECOND),
  };
}

/** Tokens that stand for a number: its field, width and padding. */
const numeric: Readonly<Record<string, readonly [Field | "shortYear" | "hour12", number, string]>> = {
  "2006": ["year", 4, "0"],
  "06": ["shortYear", 2, "0"],
  "01": ["month", 2, "0"],
  "1": ["month", 2, ""],
  "02": ["day", 2, "0"],
  _2: ["day", 2, " "],
  "2": ["day", 2, ""],
  "002": ["yearDay", 3, "0"],
  __2: ["yearDay", 3, " "],
  "15": ["hour", 2, "0"],
  "03": ["hour12", 2, "0"],
  "3": ["hour12", 2, ""],
  "04": ["minute", 2, "0"],
  "4": ["minute", 2, ""],
  "05": ["second", 2, "0"],
  "5": ["second", 2, ""],
};

function namesFor(token: string): string[] {
  return (token.startsWith("Jan") ? MONTHS : WEEKDAYS).map((name) => (token.length === 3 ? name.slice(0, 3) : name));
}

function formatOffset(token: string, offset: number): string {
  if (offset === 0 && token.startsWith("Z")) return "Z";
  const size = Math.abs(offset);
  const parts = [size / 3600, (size / 60) % 60, size % 60].map((part) => String(Math.floor(part)).padStart(2, "0"));
  return (offset < 0 ? "-" : "+") + token.slice(1).replace(/\d\d/g, () => parts.shift() ?? "");
}

export function formatTime(moment: Moment, layout: string): string {
  const fields = timeFieldsOf(moment);
  const numbers = { ...fields, shortYear: fields.year % 100, hour12: fields.hour % 12 || 12 };
  const { offset, abbreviation } = moment.zone;
  return layout.replace(new RegExp(TOKEN, "g"), (token) => {
    const [field, width = 0, padding] = numeric[token] ?? [];
    if (field) return String(numbers[field]).padStart(width, padding);
    if (token === "MST") return abbreviation || formatOffset("-0700", offset);
    if (/^[JM]/.test(token)) return namesFor(token)[token.startsWith("J") ? fields.month - 1 : fields.weekday] ?? "";
    if (/^p/i.test(token)) return fields.hour >= 12 ? token : token === "PM" ? "AM" : "am";
    if (/^[-Z]/.test(token)) return formatOffset(token, offset);
    const fraction =
      token.charAt(0) +
      String(fields.nanosecond)
        .padStart(9, "0")
        .slice(0, token.length - 1);
    return token.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
  });
}

/** What a token accepts. Seconds may bring a fraction that the layout does not mention. */
function patternOf(token: string, next: string): string {
  const [field, width, padding] = numeric[token] ?? [];
  const fraction = field === "second" && !/^[.,]/.test(next) ? String.raw`(?:[.,]\d+)?` : "";
  if (field)
    return `${padding === " " ? " *" : ""}\\d{${padding === "0" && field !== "hour" ? width : 1},${width}}${fraction}`;
  if (token === "MST") return String.raw`[A-Z]{3,5}|[-+]\d+`;
  if (/^[JM]/.test(token)) return namesFor(token).join("|");
  if (/^p/i.test(token)) return "[ap]m";
  if (/^[-Z]/.test(token)) return `${token.startsWith("Z") ? "Z|" : ""}[-+]${token.slice(1).replace(/\d/g, "\\d")}`;
  return token.endsWith("9") ? String.raw`(?:[.,]\d+)?` : `[.,]\\d{${token.length - 1}}`;
}

/** Text without an offset is in UTC. */
export function parseTime(layout: string, text: string): Moment | undefined {
  const read: Partial<Record<Field | "shortYear" | "hour12", number>> = {};
  let [rest, zone, afternoon] = [text, UTC, false];
  const take = (pattern: string, flags = ""): string | undefined => {
    const found = new RegExp(`^(?:${pattern})`, flags).exec(rest)?.[0];
    rest = rest.slice(found?.length ?? 0);
    return found;
  };
  // Splitting on a capture leaves literal text at the even positions.
  const pieces = layout.split(TOKEN);
  for (const [index, token] of pieces.entries()) {
    const isLiteral = index % 2 === 0;
    const found = isLiteral
      ? take(token.replace(/[^\w ]/g, "\\$&").replace(/ +/g, " +"))
      : take(patternOf(token, pieces[index + 2] ?? ""), "i");
    if (found === undefined) return undefined;
    if (isLiteral) continue;
    const [whole, fraction] = found.split(/[.,]/);
    if (fraction) read.nanosecond = Number(fraction.slice(0, 9).padEnd(9, "0"));
    const [field] = numeric[token] ?? [];
    if (field) read[field] = Number(whole);
    else if (token === "MST") zone = { ...zone, abbreviation: found };
    else if (token.startsWith("Jan"))
      read.month = MONTHS.findIndex((name) => name.toLowerCase().startsWith(found.toLowerCase())) + 1;
    else if (/^p/i.test(token)) afternoon = /^p/i.test(found);
    else if (/^[-Z]/.test(token)) {
      const size = (found.match(/\d\d/g) ?? []).reduce((sum, part, at) => sum + Number(part) * 60 ** (2 - at), 0);
      if (size > 0) zone = { offset: found.startsWith("-") ? -size : size, abbreviation: "" };
    }
  }
  const { shortYear, hour12, month = 1, day = 1, yearDay, minute = 0, second = 0, nanosecond = 0 } = read;
  const year = read.year ?? (shortYear === undefined ? 0 : shortYear + (shortYear >= 69 ? 1900 : 2000));
  const hour = read.hour ?? ((hour12 ?? 0) % 12) + (afternoon ? 12 : 0);
  const date = new Date(0);
  date.setUTCFullYear(year, yearDay === undefined ? month - 1 : 0, yearDay ?? day);
  const exists = date.getUTCFullYear() === year && (yearDay !== undefined || date.getUTCMonth() === month - 1);
  if (rest !== "" || !exists || hour > 23 || (hour12 ?? 0) > 12 || minute > 59 || second > 59) return undefined;
  return {
    nanoseconds: BigInt(date.setUTCHours(hour, minute, second - zone.offset)) * MILLISECOND + BigInt(nanosecond),
    zone,
  };
}
