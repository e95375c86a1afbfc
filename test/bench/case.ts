/** What a benchmark case is given. */
import type { Observation, Size } from "./results.ts";

/** Another controller of the same API. */
export interface Peer {
  readonly label: string;
  readonly command: string;
  readonly args: readonly string[];
}

/** For one run of a case at one size. */
export interface Settings {
  readonly size: Size;
  /** At most this many real API servers stand behind the clusters. */
  readonly servers: number;
  /** Whether a comparison includes our controller, and the floor or kubectl. */
  readonly controller: boolean;
  readonly floor: boolean;
  readonly peers: readonly Peer[];
  /** Directories of the CRDs that peers need. */
  readonly peerCrds: readonly string[];
  readonly peerNamespace: string;
  /** Seconds that a controller gets for one change. */
  readonly timeLimit: number;
  /** Of churn. */
  readonly minutes: number;
  /** Where our controller leaves its CPU profiles. */
  readonly cpuProf?: string;
  /** Where the controllers' logs are kept. */
  readonly logs?: string;
  readonly progress: (message: string) => void;
  /** Prints and saves a result at once, so that a later failure does not lose it. */
  readonly record: (observation: Observation) => void;
}

export interface Case {
  readonly name: string;
  readonly description: string;
  /** What to run at, unless the command line gives other values. A case has no use for a dimension that it omits. */
  readonly sizes: { readonly [Dimension in keyof Size]: readonly number[] };
  /** What a reader of the table must know. */
  readonly notes: readonly string[];
  run(settings: Settings): Promise<void>;
}
