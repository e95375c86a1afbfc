import type { Clock } from "../../runtime/clock.ts";

/** How many reports all profiles together may make in one interval. Fifty at full rate took half of an API server. */
const REPORTS_PER_INTERVAL = 4;

/** Spaces out reports of mere progress: those of one snapshot by the interval, and those of many by taking turns. */
export class Cadence<ProfileSnapshot extends object> {
  readonly #restsUntil = new WeakMap<ProfileSnapshot, number>();
  readonly #turns = new WeakMap<ProfileSnapshot, number>();
  #nextTurn = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly intervalMs: number,
  ) {}

  hasReported(snapshot: ProfileSnapshot): boolean {
    return this.#restsUntil.has(snapshot);
  }

  /** A report that costs as much as several small ones is followed by as many intervals. */
  noteReport(snapshot: ProfileSnapshot, cost = 1): void {
    this.#restsUntil.set(snapshot, this.clock.now() + Math.max(cost, 1) * this.intervalMs);
    this.#turns.delete(snapshot);
  }

  /** How long the snapshot's next report must wait. Once its own interval is over, asking books it a turn. */
  waitMs(snapshot: ProfileSnapshot): number {
    const restsUntil = this.#restsUntil.get(snapshot);
    if (restsUntil === undefined) return 0;
    const now = this.clock.now();
    const restMs = restsUntil - now;
    return restMs > 0 ? restMs : Math.max((this.#turns.get(snapshot) ?? this.#book(snapshot, now)) - now, 0);
  }

  #book(snapshot: ProfileSnapshot, now: number): number {
    const turn = Math.max(now, this.#nextTurn);
    this.#nextTurn = turn + this.intervalMs / REPORTS_PER_INTERVAL;
    this.#turns.set(snapshot, turn);
    return turn;
  }
}
