import { once, setMaxListeners } from "node:events";
import type { Logger } from "pino";
import { ReconcileError } from "../api/failure.ts";
import { ApiError, ConnectionError } from "../kube/errors.ts";
import { type Backoff, defaultBackoff } from "./backoff.ts";
import type { Clock } from "./clock.ts";
import { type GroupOf, type Pace, type Priority, type Result, WorkQueue } from "./queue.ts";

export type { Priority, Result };

/** `retry` when the reconcile asked for one, `error` when it threw. */
export type ReconcileOutcome = "success" | "retry" | "error";

export type ObservedController = Pick<Controller, "name" | "depth">;

export interface ControllerObserver {
  onStart(controller: ObservedController): void;
  onStop?(controller: ObservedController): void;
  onTake(controller: string, waitedMs: number): void;
  onReconcile(controller: string, outcome: ReconcileOutcome, tookMs: number): void;
}

export interface ControllerOptions {
  readonly name: string;
  readonly log: Logger;
  readonly clock: Clock;
  readonly concurrency: number;
  /** The signal aborts when the controller stops. A throw counts as `{ retry: true }`. */
  readonly reconcile: (key: string, signal: AbortSignal) => Promise<Result>;
  /**
   * A reconcile that takes longer gives up its worker and goes on in the background. The requeue or retry that follows
   * starts there, so a hanging cluster holds up a worker only once. While reconciles that succeed are slow too, the
   * cause is load, which more reconciles would only add to, and patience stretches up to tenfold.
   */
  readonly patienceMs?: number;
  /** The least time between the starts of two reconciles for one key. */
  readonly minIntervalMs?: number;
  /** For reconciles that cost less when they run side by side. */
  readonly groupOf?: GroupOf;
  readonly backoff?: Backoff;
  readonly observer?: ControllerObserver;
}

/** Background reconciles per worker. Without a limit, an overloaded API server would be sent ever more at once. */
const BACKGROUND_PER_WORKER = 16;
/** How many of those may go to keys known to be slow. The rest is room for reconciles that overrun unexpectedly. */
const SLOW_PER_WORKER = 8;
const MAX_STRETCH = 10;
/** An idle reconcile waits for no I/O. A fleet's worth in a row would hold up every response and Lease renewal. */
const STARTS_BETWEEN_YIELDS = 32;

/** Runs `reconcile` for each enqueued key, never twice at once for one key. */
export class Controller {
  readonly name: string;
  readonly #queue: WorkQueue;
  readonly #reconciles = new Set<Promise<void>>();
  /** Keys whose reconcile holds a worker. */
  readonly #working = new Set<string>();
  /** Those among them that have overrun, and wait for room in the background. */
  readonly #overdue = new Set<string>();
  /** Keys whose reconcile started in the background. */
  readonly #slow = new Set<string>();
  #signal?: AbortSignal;
  #isDispatchDue = false;
  #startsSinceYield = 0;
  /** A moving average of how long a successful reconcile takes. */
  #usualMs = 0;

  constructor(private readonly options: ControllerOptions) {
    const { name, clock, backoff = defaultBackoff, minIntervalMs = 0, groupOf, observer } = options;
    this.name = name;
    this.#queue = new WorkQueue({
      clock,
      backoff,
      minIntervalMs,
      groupOf,
      onReady: () => this.#dispatchSoon(),
      onTake: (waitedMs) => observer?.onTake(name, waitedMs),
    });
  }

  /** How many keys are owed a reconcile that has not started. */
  get depth(): number {
    return this.#queue.depth;
  }

  /** No reconcile is running or owed. Requeues and retries may still be pending. */
  get isIdle(): boolean {
    return this.depth === 0 && this.#reconciles.size === 0;
  }

  /** Promises a reconcile that starts after this call, replacing any pending requeue or retry. It may precede `run`. */
  enqueue(key: string, priority: Priority = "change"): void {
    this.#queue.add(key, priority);
  }

  /** Resolves once the signal has aborted and the reconciles in flight have ended. */
  async run(signal: AbortSignal): Promise<void> {
    if (this.#signal) throw new Error(`the ${this.name} controller has already been run`);
    this.#signal = signal;
    // Every request of every reconcile listens to it, which Node would report as a leak.
    setMaxListeners(0, signal);
    this.options.observer?.onStart(this);
    this.#dispatchSoon();
    if (!signal.aborted) await once(signal, "abort");
    this.#queue.close();
    await Promise.all(this.#reconciles);
    this.options.observer?.onStop?.(this);
  }

  /** Deferred, so that a reconcile never starts in the middle of the store update or the loop that enqueued it. */
  #dispatchSoon(): void {
    if (this.#isDispatchDue) return;
    this.#isDispatchDue = true;
    const dispatch = (): void => {
      this.#isDispatchDue = false;
      if (this.#signal && !this.#signal.aborted) this.#dispatch(this.#signal);
    };
    if (this.#startsSinceYield < STARTS_BETWEEN_YIELDS) return queueMicrotask(dispatch);
    this.#startsSinceYield = 0;
    setImmediate(dispatch);
  }

  #dispatch(signal: AbortSignal): void {
    const { concurrency } = this.options;
    const hasBackgroundRoom = (): boolean =>
      this.#reconciles.size - this.#working.size < concurrency * BACKGROUND_PER_WORKER;

    for (const key of this.#overdue) {
      if (!hasBackgroundRoom()) break;
      this.#overdue.delete(key);
      this.#working.delete(key);
    }
    this.#startWhile(() => this.#working.size < concurrency, "regular", signal);
    this.#startWhile(() => this.#slow.size < concurrency * SLOW_PER_WORKER && hasBackgroundRoom(), "slow", signal);
  }

  #startWhile(hasRoom: () => boolean, pace: Pace, signal: AbortSignal): void {
    while (hasRoom()) {
      const key = this.#queue.take(pace);
      if (key === undefined) return;
      this.#startsSinceYield++;
      this.#start(key, pace, signal);
    }
  }

  #start(key: string, lane: Pace, signal: AbortSignal): void {
    const { clock, patienceMs } = this.options;
    let pace: Pace = "regular";
    const onOverrun = (): void => {
      pace = "slow";
      if (lane === "regular") this.#overdue.add(key);
      this.#dispatchSoon();
    };
    const stretched = patienceMs && Math.min(Math.max(patienceMs, 3 * this.#usualMs), patienceMs * MAX_STRETCH);
    const cancelPatience = stretched === undefined ? undefined : clock.after(stretched, onOverrun);
    const startedAt = clock.now();

    (lane === "regular" ? this.#working : this.#slow).add(key);
    const running = this.#attempt(key, signal).then((result) => {
      cancelPatience?.();
      const tookMs = clock.now() - startedAt;
      // One that outlasts all patience was waiting for a timeout, which says nothing about load.
      const isTypical = tookMs < (patienceMs ?? 0) * MAX_STRETCH && !(result && "retry" in result);
      if (isTypical) this.#usualMs += (tookMs - this.#usualMs) / 16;
      this.#reconciles.delete(running);
      for (const keys of [this.#working, this.#overdue, this.#slow]) keys.delete(key);
      this.#queue.finish(key, result, pace);
      this.#dispatchSoon();
    });
    this.#reconciles.add(running);
  }

  async #attempt(key: string, signal: AbortSignal): Promise<Result> {
    const { name, reconcile, observer, clock, log } = this.options;
    const startedAt = clock.now();
    try {
      const result = await reconcile(key, signal);
      observer?.onReconcile(name, result && "retry" in result ? "retry" : "success", clock.now() - startedAt);
      return result;
    } catch (error) {
      // Stopping cuts requests short, which is nobody's failure.
      if (signal.aborted) return;
      if (isExpected(error)) log.warn({ controller: name, key, error: error.message }, "reconcile failed; will retry");
      else log.error({ controller: name, key, err: error }, "reconcile failed unexpectedly; will retry");
      observer?.onReconcile(name, "error", clock.now() - startedAt);
      return { retry: true };
    }
  }
}

function isExpected(error: unknown): error is Error {
  return error instanceof ApiError || error instanceof ConnectionError || error instanceof ReconcileError;
}
