import type { Clock } from "../../runtime/clock.ts";

/** How many reports all profiles together may make in one interval. Fifty at full rate took half of an API server. */
const REPORTS_PER_INTERVAL = 4;

/** Spaces out reports of mere progress: those of one snapshot by the interval, and those of many by taking turns. */
export class Cadence<ProfileSnapshot extends object> {
  readonly #reportedAt = new WeakMap<ProfileSnapshot, number>();
  readonly #mutex = new WeakMap<ProfileSnapshot, number>();
  #nextTurn = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly intervalMs: number,
  ) {}

  hasReported(snapshot: ProfileSnapshot): boolean {
    return this.#reportedAt.has(snapshot);
  }

  noteReport(snapshot: ProfileSnapshot): void {
    this.#reportedAt.set(snapshot, this.clock.now());
    this.#mutex.delete(snapshot);
  }

  /** How long the snapshot's next report must wait. Once its own interval is over, asking books it a turn. */
  waitMs(snapshot: ProfileSnapshot): number {
    const reportedAt = this.#reportedAt.get(snapshot);
    if (reportedAt === undefined) return 0;
    const now = this.clock.now();
    const restMs = reportedAt + this.intervalMs - now;
    return restMs > 0 ? restMs : Math.max((this.#mutex.get(snapshot) ?? this.#book(snapshot, now)) - now, 0);
  }

  #book(snapshot: ProfileSnapshot, now: number): number {
    const turn = Math.max(now, this.#nextTurn);
    this.#nextTurn = turn + this.intervalMs / REPORTS_PER_INTERVAL;
    this.#mutex.set(snapshot, turn);
    return turn;
  }
}
