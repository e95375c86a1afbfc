import { type Backoff, backoffMs } from "./backoff.ts";
import type { Clock } from "./clock.ts";

/** A requeue or retry comes back as a resync, unless it is given a priority. */
export type Result =
  void | { readonly requeueAfterMs: number; readonly priority?: Priority } | { readonly retry: true };

/** Keys whose last reconcile was slow wait in a lane of their own. */
export type Pace = "regular" | "slow";

interface Options {
  readonly clock: Clock;
  readonly backoff: Backoff;
  readonly minIntervalMs: number;
  readonly groupOf?: GroupOf;
  /** Called when a key may have become ready to take. */
  readonly onReady: () => void;
  /** Told how long each key that is taken has been owed its reconcile. */
  readonly onTake?: (waitedMs: number) => void;
}

interface Entry {
  /** Set while the key is owed a reconcile that has not started. */
  owed?: Priority;
  owedSince: number;
  isTaken: boolean;
  pace: Pace;
  failures: number;
  cancelRequeue?: () => void;
  /** Set until `minIntervalMs` has passed since the key was taken. */
  cancelRest?: () => void;
}

/** Decides when each key is due. A key is handed to one taker at a time, and forgotten once nothing more is due. */
export class WorkQueue {
  readonly #entries = new Map<string, Entry>();
  readonly #lanes: Readonly<Record<Pace, Lane>>;
  #depth = 0;
  #isClosed = false;

  constructor(private readonly options: Options) {
    this.#lanes = { regular: new Lane(options.groupOf), slow: new Lane(options.groupOf) };
  }

  /** How many keys are owed a reconcile. Those that wait for a requeue or a retry are not, yet. */
  get depth(): number {
    return this.#depth;
  }

  /** How many keys it holds any state for. */
  get size(): number {
    return this.#entries.size;
  }

  add(key: string, priority: Priority): void {
    if (this.#isClosed) return;
    const entry = this.#entries.get(key) ?? { owedSince: 0, isTaken: false, pace: "regular", failures: 0 };
    this.#entries.set(key, entry);
    entry.cancelRequeue?.();
    entry.cancelRequeue = undefined;
    if (!entry.owed) {
      this.#depth++;
      entry.owedSince = this.options.clock.now();
    }
    entry.owed = moreUrgent(entry.owed ?? priority, priority);
    this.#advance(key, entry);
  }

  /** The key is the caller's until it calls `finish`. */
  take(pace: Pace): string | undefined {
    const key = this.#lanes[pace].take();
    const entry = key === undefined ? undefined : this.#entries.get(key);
    if (key === undefined || !entry) return undefined;
    this.#depth--;
    entry.owed = undefined;
    entry.isTaken = true;
    const { clock, minIntervalMs, onTake } = this.options;
    onTake?.(clock.now() - entry.owedSince);
    if (minIntervalMs > 0) {
      entry.cancelRest = clock.after(minIntervalMs, () => {
        entry.cancelRest = undefined;
        this.#advance(key, entry);
      });
    }
    return key;
  }

  finish(key: string, result: Result, pace: Pace): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    entry.isTaken = false;
    entry.pace = pace;
    entry.failures = result && "retry" in result ? entry.failures + 1 : 0;
    if (result && !entry.owed) {
      const { clock, backoff } = this.options;
      const delayMs = "retry" in result ? backoffMs(backoff, entry.failures) : result.requeueAfterMs;
      const priority = "priority" in result ? result.priority : undefined;
      entry.cancelRequeue = clock.after(delayMs, () => this.add(key, priority ?? "resync"));
    }
    this.#advance(key, entry);
  }

  /** Drops every key and timer, and ignores whatever comes later. */
  close(): void {
    this.#isClosed = true;
    for (const entry of this.#entries.values()) {
      entry.cancelRequeue?.();
      entry.cancelRest?.();
    }
    this.#entries.clear();
    this.#depth = 0;
  }

  #advance(key: string, entry: Entry): void {
    if (entry.isTaken || entry.cancelRest) return;
    if (entry.owed) {
      this.#lanes[entry.pace].add(key, entry.owed);
      this.options.onReady();
    } else if (!entry.cancelRequeue) {
      this.#entries.delete(key);
    }
  }
}

/** Most urgent first. A new status concludes work that an earlier reconcile began. */
const priorities = ["status", "change", "resync"] as const;

export type Priority = (typeof priorities)[number];

function moreUrgent(one: Priority, other: Priority): Priority {
  return priorities.indexOf(one) <= priorities.indexOf(other) ? one : other;
}

/** Names the group of a key. When a key's turn comes, those of its group that are in line follow it at once. */
export type GroupOf = (key: string) => string;

/** How many keys of one priority may go ahead of the oldest that is less urgent. */
const MAX_OVERTAKES = 8;

interface Rank {
  readonly priority: Priority;
  readonly line: Line;
  overtakes: number;
}

/** Keys in line for a worker, each at most once. Urgent ones go first, but cannot keep the others waiting for ever. */
class Lane {
  readonly #ranks: readonly Rank[];

  constructor(groupOf: GroupOf = (key) => key) {
    this.#ranks = priorities.map((priority) => ({ priority, line: new Line(groupOf), overtakes: 0 }));
  }

  /** A key that is already in line keeps its place, unless this raises its priority. */
  add(key: string, priority: Priority): void {
    const held = this.#ranks.find(({ line }) => line.has(key));
    if (held && moreUrgent(held.priority, priority) === held.priority) return;
    held?.line.delete(key);
    this.#ranks[priorities.indexOf(priority)]?.line.add(key);
  }

  take(): string | undefined {
    return takeFrom(this.#ranks);
  }
}

function takeFrom([first, ...others]: readonly Rank[]): string | undefined {
  if (!first) return undefined;
  const key = first.overtakes < MAX_OVERTAKES ? first.line.shift() : undefined;
  first.overtakes = key !== undefined && others.some(({ line }) => !line.isEmpty) ? first.overtakes + 1 : 0;
  return key ?? takeFrom(others) ?? first.line.shift();
}

class Line {
  readonly #groups = new Map<string, Set<string>>();
  /** Kept, because a fresh iterator would step over every hole that earlier shifts left at the front. */
  readonly #front = this.#groups.entries();
  /** The group whose turn it is. Nothing joins it, or a busy group would never give way. */
  #leaving = new Set<string>();

  constructor(private readonly groupOf: GroupOf) {}

  get isEmpty(): boolean {
    return this.#leaving.size === 0 && this.#groups.size === 0;
  }

  has(key: string): boolean {
    return this.#leaving.has(key) || this.#groups.get(this.groupOf(key))?.has(key) === true;
  }

  add(key: string): void {
    const name = this.groupOf(key);
    this.#groups.set(name, (this.#groups.get(name) ?? new Set<string>()).add(key));
  }

  delete(key: string): void {
    this.#leaving.delete(key);
    const name = this.groupOf(key);
    const group = this.#groups.get(name);
    if (group?.delete(key) && group.size === 0) this.#groups.delete(name);
  }

  shift(): string | undefined {
    // An iterator that once runs off the end stays there.
    const next = this.#leaving.size === 0 && this.#groups.size > 0 ? this.#front.next().value : undefined;
    if (next) {
      const [name, group] = next;
      this.#groups.delete(name);
      this.#leaving = group;
    }
    const [key] = this.#leaving;
    if (key !== undefined) this.#leaving.delete(key);
    return key;
  }
}
