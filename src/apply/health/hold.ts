/** Why a gate is shut. */
import type { LabelFilters } from "../../api/spec/checks.ts";
import type { Topic } from "../../cluster/watches.ts";

/** The objects whose change could end a wait. */
export interface Interest extends Topic {
  readonly name?: string;
  readonly labelFilters?: LabelFilters;
}

/** Every gate must open, so only the first thing that holds one shut needs watching. */
export interface Hold {
  readonly message: string;
  /** Absent where no watch could tell of a change, so that only polling helps. */
  readonly interest?: Interest;
  /** The hold might also end without an event, so it deserves a second look now and then. */
  readonly isDoubtful?: boolean;
  /** Its message may change without an event, as a Pod's trouble does, so it is polled as well. */
  readonly isChanging?: boolean;
  /** A check's Job is at work, so nothing has failed yet. */
  readonly isPending?: boolean;
  /** When time alone ends it. */
  readonly until?: number;
}
