/** What passes between the main thread and a worker. */
import type { Failure } from "../../api/failure.ts";
import type { StringMap } from "../../api/object.ts";

/** Sets of files that many jobs read, by a key that changes with their content. A worker is sent each set once. */
export type SharedFiles = ReadonlyMap<string, StringMap>;

export interface Call {
  /** The URL of a module, and the function that it exports. */
  readonly module: string;
  readonly name: string;
  readonly args: readonly unknown[];
}

export interface Request extends Call {
  readonly add: SharedFiles;
  readonly drop: readonly string[];
}

export type Outcome = { readonly value: unknown } | { readonly failure: Failure } | { readonly error: unknown };

/** `tookMs` leaves out the time for starting the worker and loading the module. */
export type Reply = Outcome & { readonly tookMs: number };

/** Sent ahead of the reply when the module had to be loaded first. */
export const LOADED = "loaded";
