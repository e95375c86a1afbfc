/** What the runs found, as `--json` saves it, and the medians over them. */
import type { Figures } from "./figures.ts";

export const ownLabel = "Fleetwright";
export const floorLabel = "floor";

export interface Size {
  readonly clusters: number;
  readonly profiles?: number;
  /** In each profile. */
  readonly objects?: number;
  /** Milliseconds added to each round trip to a workload cluster. */
  readonly delay?: number;
}

export interface Observation {
  /** `Fleetwright`, `floor`, `kubectl` or a peer's label. */
  readonly label: string;
  /** Where a run has several. */
  readonly step?: string;
  readonly figures: Figures;
  /** Set if the time limit stopped the clock. */
  readonly unfinished?: { readonly done: number; readonly total: number };
}

export interface Run extends Observation {
  readonly case: string;
  readonly size: Size;
}

export interface Results {
  readonly machine: string;
  readonly runs: Run[];
}

export interface Spread {
  readonly median: number;
  readonly least: number;
  readonly most: number;
}

/** The runs of one thing. If any of them was stopped, its time is only a lower bound. */
export interface Series extends Omit<Run, "figures"> {
  readonly runs: number;
  readonly figures: { readonly [Name in keyof Figures]?: Spread };
}

export function spreadOf(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const median = (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
  return { median, least: sorted[0]!, most: sorted.at(-1)! };
}

/** In order of first appearance. */
export function seriesOf(runs: readonly Run[]): Series[] {
  const groups = new Map<string, Run[]>();
  for (const run of runs) {
    const key = JSON.stringify([run.case, run.size, run.step, run.label]);
    groups.set(key, [...(groups.get(key) ?? []), run]);
  }
  return [...groups.values()].map((group) => {
    const names = new Set(group.flatMap(({ figures }) => Object.keys(figures) as (keyof Figures)[]));
    const spreads = [...names].flatMap((name) => {
      const values = group.flatMap(({ figures }) => figures[name] ?? []);
      return values.length > 0 ? [[name, spreadOf(values)]] : [];
    });
    const unfinished = group.find((run) => run.unfinished)?.unfinished;
    return { ...group[0]!, unfinished, runs: group.length, figures: Object.fromEntries(spreads) };
  });
}
