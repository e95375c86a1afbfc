/** Results as text: a line for each run, and a Markdown table of medians for each case. */
import { isDeepStrictEqual } from "node:util";
import { figureNames, figures, format } from "./figures.ts";
import { floorLabel, type Observation, ownLabel, type Run, type Series, type Size, seriesOf } from "./results.ts";

export function describeSize(size: Size): string {
  return Object.entries(size)
    .map(([dimension, value]) => `--${dimension}=${value}`)
    .join(" ");
}

export function describeRun(run: Observation): string {
  const values = figureNames.flatMap((name) => {
    const value = run.figures[name];
    return value === undefined ? [] : `${figures[name].heading} ${format(name, value)}`;
  });
  return `${run.label}${run.step ? `, ${run.step}` : ""}${stopped(run)}: ${values.join("; ")}`;
}

/** A column that no row fills is left out. */
export function table(runs: readonly Run[]): string {
  const all = seriesOf(runs);
  const figureColumns = figureNames.map((name): Column => {
    const cell = ({ figures: { [name]: spread } }: Series): string | undefined =>
      spread && format(name, spread.median, spread.least, spread.most);
    return [figures[name].heading, cell];
  });
  const candidates: Column[] = [
    ["Clusters", ({ size }) => size.clusters.toLocaleString("en")],
    ["Profiles", ({ size }) => size.profiles?.toLocaleString("en")],
    ["Objects", ({ size }) => size.objects?.toLocaleString("en")],
    ["Delay", ({ size }) => (size.delay === undefined ? undefined : `${size.delay} ms`)],
    ["Step", ({ step }) => step],
    ["Who", (series) => series.label + stopped(series)],
    ["Runs", ({ runs: count }) => String(count)],
    ...figureColumns.slice(0, 1),
    [`× ${floorLabel}`, (series) => ratio(series, floorLabel, all)],
    [`× ${ownLabel}`, (series) => ratio(series, ownLabel, all)],
    ...figureColumns.slice(1),
  ];
  const columns = candidates.filter(([, cell]) => all.some((series) => cell(series) !== undefined));
  const rows = all.map((series) => columns.map(([, cell]) => cell(series) ?? "–"));
  return [columns.map(([heading]) => heading), columns.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

type Column = readonly [heading: string, cell: (series: Series) => string | undefined];

/** Of the median times. */
function ratio(series: Series, label: string, all: readonly Series[]): string | undefined {
  if (series.label === label || series.label === floorLabel) return undefined;
  const base = all.find(
    (other) => other.label === label && other.step === series.step && isDeepStrictEqual(other.size, series.size),
  );
  if (!series.figures.seconds || !base?.figures.seconds || base.unfinished) return undefined;
  return `${series.unfinished ? "over " : ""}${(series.figures.seconds.median / base.figures.seconds.median).toFixed(2)}`;
}

function stopped({ unfinished }: Pick<Observation, "unfinished">): string {
  return unfinished ? ` (stopped with ${unfinished.done} of ${unfinished.total} done)` : "";
}
