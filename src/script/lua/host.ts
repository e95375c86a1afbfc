/** How a function written in TypeScript looks to those who write one for Lua. */
import type { ScriptLimits } from "../limits.ts";

/** Positions count from 1. An argument of the wrong type raises Lua's usual error. */
export interface LuaArguments {
  readonly count: number;
  readonly limits: ScriptLimits;
  /** A string as it is, one character to a byte. */
  bytes(position: number): string;
  /** A string, decoded as UTF-8. */
  text(position: number): string;
  integer(position: number, fallback?: number): number;
  /** Any value, as JSON data. */
  data(position: number): unknown;
  list(position: number): unknown[];
  callback(position: number): (argument: number) => unknown;
  /** Ends the run unless the script could hold this much. To be called before building something large. */
  reserve(bytes: number): void;
  /** To be called before using a random value or the time. It ends a run that may not. */
  noteChance(): void;
}

/**
 * Returns JSON data, in which a Buffer stands for a string of bytes and any other iterable for a list. A `ScriptError`
 * that it throws is raised in Lua. It must let all else pass, because Lua's own errors unwind as exceptions.
 */
export type HostFunction = (args: LuaArguments) => unknown;

export type HostModule = Readonly<Record<string, HostFunction>>;

/** Thrown by a host function to return `nil, message`. */
export class Refusal extends Error {}
