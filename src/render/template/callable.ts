import type { Budget } from "./budget.ts";
import { Opaque, type Value, type ValueMap } from "./values.ts";

interface Kinds {
  string: string;
  int: bigint;
  float: number;
  bool: boolean;
  /** Nil arrives as an empty map. */
  map: ValueMap;
  /** Nil arrives as an empty list. */
  list: Value[];
  any: Value;
}

export type Kind = keyof Kinds;
export type Arguments<P extends readonly Kind[]> = { -readonly [I in keyof P]: Kinds[P[I]] };

export interface CallContext {
  /**
   * The interpreter charges for one pass over each string and list that a call takes or returns. A function charges
   * for any other work, and for a result that can be much larger than its arguments, before it builds it.
   */
  readonly budget: Budget;
  /** Milliseconds since the epoch, the same for the whole run. */
  readonly now: number;
  /** This run's own copy, by identifier: later calls see an edit. */
  readonly resources: ValueMap;
  /** Whether stubs stand in for impure functions. */
  readonly probe: boolean;
  /** Varies what the stubs of random functions give. */
  readonly salt?: string;
  /** Stands between a template and its random functions. */
  readonly draws?: { call(callable: Callable, reuse: Reuse, args: Value[], context: CallContext): Value };
}

/**
 * A function or method. Its arguments have been counted and checked against their kinds. It fails by throwing a
 * `TemplateError`; the message of any other error is withheld, because libraries quote their input.
 */
export interface Callable {
  readonly params: readonly Kind[];
  /** The kind of any further arguments. */
  readonly rest?: Kind;
  readonly call: (args: Value[], context: CallContext) => Value;
  /** Marks a function of chance or time, and stands in for it in a probe: cheap, deterministic and of the same shape. */
  readonly stub?: (args: Value[], context: CallContext) => Value;
  /** Marks a random function. */
  readonly reuse?: Reuse;
}

/** One text in the result of a random function. A certificate has two, the second being its key. */
export interface Part {
  readonly text: string;
  /** A regular expression that any result for the same arguments would fit. */
  readonly pattern: string;
}

/** Undefined for a part that has not been found. */
export type Remains = readonly (string | undefined)[];

export interface Reuse<A = Value[]> {
  readonly partsOf: (result: Value, args: A) => Part[];
  /** Undefined if they do not suit the arguments, as a hash does not suit another password. */
  readonly restore: (remains: Remains, args: A, context: CallContext) => Value | undefined;
}

/** A value that has methods, such as a time. */
export abstract class Receiver extends Opaque {
  abstract method(name: string): Callable | undefined;
}

export type Functions = ReadonlyMap<string, Callable>;

/** `define(["int", "string"], ([count, text], { budget }) => …)` */
export function define<const P extends readonly Kind[]>(
  params: P,
  call: (args: Arguments<P>, context: CallContext) => Value,
): Callable {
  return { params, call: call as Callable["call"] };
}

/** `variadic(["string"], "any", ([format, ...values], { budget }) => …)` */
export function variadic<const P extends readonly Kind[], R extends Kind>(
  params: P,
  rest: R,
  call: (args: [...Arguments<P>, ...Kinds[R][]], context: CallContext) => Value,
): Callable {
  return { params, rest, call: (args, context) => call(args as [...Arguments<P>, ...Kinds[R][]], context) };
}

/** `impure(define(["int"], random), define(["int"], constant))` */
export function impure(real: Callable, stub: Callable): Callable {
  return { ...real, stub: stub.call };
}
