/** Cron expressions as robfig/cron writes them, which is what Sveltos and Kubernetes read. */
import { CronExpressionParser } from "cron-parser";

const SECOND_MS = 1000;
const DAY_MS = 86_400_000;

/** How far a zone's clocks are ahead of UTC at a moment, in milliseconds. */
type Offset = (time: number) => number;

/**
 * The nearest occurrence after or before `time`, which counts by its whole second. Throws if the text is not usable.
 *
 * The parser is given clock readings as if they were UTC, because its own `next` and `prev` disagree about the days on
 * which clocks change.
 */
export function cronOccurrence(text: string, time: number, direction: "next" | "prev"): number {
  const [prefix = "", zone] = /^(?:CRON_)?TZ=(\S*)\s*/.exec(text) ?? [];
  const fields = text.slice(prefix.length).replace(/^@midnight$/, "@daily");
  if (fields.startsWith("@every")) throw new Error("@every names no time of day");
  // The parser would pad a short expression, and read the first of six fields as seconds.
  if (!fields.startsWith("@") && fields.split(/\s+/).length !== 5) throw new Error("it must have five fields");

  const offset = offsetIn(zone);
  const from = time - (time % SECOND_MS);
  const offsets = offsetsAround(from, offset);
  const currentDate = new Date(from + (direction === "next" ? Math.min(...offsets) : Math.max(...offsets)));
  // Without a seed, an `H` would stand for a different time at each reading.
  const readings = CronExpressionParser.parse(fields, { currentDate, tz: "UTC", hashSeed: text });
  for (;;) {
    const moment = whenClocksReach(readings[direction]().getTime(), offset);
    if (direction === "next" ? moment > from : moment < from) return moment;
  }
}

/** `Local` is UTC as well, so that every replica of the controller gives the same answer. */
function offsetIn(timeZone: string | undefined): Offset {
  if (!timeZone || timeZone === "Local") return () => 0;
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  return (time) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(time)) ?? [];
    return (sign === "-" ? -60 : 60) * (Number(hours) * 60 + Number(minutes)) * SECOND_MS;
  };
}

function offsetsAround(time: number, offset: Offset): number[] {
  return [offset(time - DAY_MS), offset(time + DAY_MS)];
}

/** The first moment at which clocks show this or later: a skipped time comes with the change, a repeated one once. */
function whenClocksReach(reading: number, offset: Offset): number {
  const offsets = offsetsAround(reading, offset);
  const isReached = (time: number): boolean => time + offset(time) >= reading;
  let [early, late] = [reading - Math.max(...offsets), reading - Math.min(...offsets)];
  if (isReached(early)) return early;
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (isReached(middle)) late = middle;
    else early = middle;
  }
  return late;
}
