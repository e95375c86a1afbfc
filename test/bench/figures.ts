/** Everything that a case can measure, in the order of a table's columns. */

interface Unit {
  readonly symbol: string;
  readonly scale: number;
  readonly digits: number;
}

const plain: Unit = { symbol: "", scale: 1, digits: 0 };
const fraction: Unit = { ...plain, digits: 2 };
const seconds: Unit = { symbol: " s", scale: 1, digits: 2 };
const milliseconds: Unit = { symbol: " ms", scale: 1e-3, digits: 0 };
const kilobytes: Unit = { symbol: " kB", scale: 1e3, digits: 1 };
const megabytes: Unit = { symbol: " MB", scale: 1e6, digits: 0 };

/** Times are recorded in seconds, and sizes in bytes. */
export const figures = {
  seconds: { heading: "Time", unit: seconds },
  shareOfFirst: { heading: "× first deployment", unit: { ...plain, digits: 3 } },
  timesUsual: { heading: "× usual", unit: fraction },
  typical: { heading: "Median", unit: milliseconds },
  p95: { heading: "95th percentile", unit: milliseconds },
  longest: { heading: "Longest", unit: milliseconds },
  cpuSeconds: { heading: "CPU", unit: seconds },
  cores: { heading: "Cores", unit: fraction },
  peakBytes: { heading: "Peak memory", unit: megabytes },
  residentBytes: { heading: "Resident memory", unit: megabytes },
  heapBytes: { heading: "Heap", unit: megabytes },
  stall: { heading: "Longest stall", unit: milliseconds },
  receivedBytes: { heading: "Data", unit: kilobytes },
  hubReads: { heading: "Hub reads", unit: plain },
  hubWrites: { heading: "Hub writes", unit: plain },
  hubBytes: { heading: "Written to the hub", unit: kilobytes },
  workloadReads: { heading: "Workload reads", unit: plain },
  workloadWrites: { heading: "Workload writes", unit: plain },
  storedBytes: { heading: "Stored in Secrets", unit: { ...megabytes, digits: 2 } },
  storedSecrets: { heading: "Stored Secrets", unit: plain },
  largestBytes: { heading: "Largest record", unit: kilobytes },
  sockets: { heading: "Sockets", unit: plain },
  watches: { heading: "Watches", unit: plain },
} as const;

export type FigureName = keyof typeof figures;
export type Figures = { readonly [Name in FigureName]?: number };

export const figureNames = Object.keys(figures) as FigureName[];

/** As in `1.20 s (1.10–1.45)`. The range is left out if it would repeat the value. */
export function format(name: FigureName, value: number, least = value, most = value): string {
  const { symbol, scale, digits } = figures[name].unit;
  const text = (number: number): string =>
    (number / scale).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return `${text(value)}${symbol}${text(least) === text(most) ? "" : ` (${text(least)}–${text(most)})`}`;
}
