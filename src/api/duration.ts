/** Durations as Kubernetes writes them, such as `90s` or `1h30m`. */
import { counted } from "./wording.ts";

const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const TERM = "([0-9]+(?:\\.[0-9]+)?)(ns|us|µs|ms|s|m|h)";

export const DURATION_PATTERN = `^(0|(${TERM})+)$`;

/** In milliseconds; undefined if it is not a duration. */
export function parseDuration(text: string): number | undefined {
  if (!new RegExp(DURATION_PATTERN).test(text)) return undefined;
  const terms = [...text.matchAll(new RegExp(TERM, "g"))];
  return terms.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** The inverse of `parseDuration`, in whole seconds. */
export function formatDuration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const terms = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(terms).reduce((text, [unit, amount]) => (amount > 0 ? text + amount + unit : text), "") || "0s";
}

const SPOKEN_UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

/** For a message: rounded down, in the largest unit of which there are two. */
export function describeDuration(ms: number): string {
  const [unit, size] = SPOKEN_UNITS.find(([, each]) => ms >= 2 * each) ?? ["second", 1000];
  return counted(Math.floor(ms / size), unit);
}
