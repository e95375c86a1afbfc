import { LRUCache } from "lru-cache";
import { ReconcileError } from "../api/failure.ts";
import type { Clock } from "../runtime/clock.ts";

/** How long a failure is the answer, so that a thousand clusters that need one broken thing cause one request. */
export const failureMemoryMs = 5000;

/** Finding this out again is dear, and seldom gives another answer. */
const tooLargeMemoryMs = 60_000;

const maxEntries = 1000;

/** Results of slow work by key, within a bound on their size. Callers who ask at the same time share the work. */
export class Memo<T> {
  readonly #results: LRUCache<string, { readonly value: T; readonly at: number }>;
  readonly #failures = new LRUCache<string, { readonly error: unknown; readonly at: number }>({ max: maxEntries });
  readonly #running = new Map<string, Promise<T>>();

  constructor(
    private readonly clock: Clock,
    maxSize: number,
    sizeOf: (value: T) => number = () => 1,
  ) {
    this.#results = new LRUCache({ maxSize, sizeCalculation: ({ value }) => Math.max(sizeOf(value), 1) });
  }

  async get(key: string, load: () => Promise<T>, maxAgeMs = Number.POSITIVE_INFINITY): Promise<T> {
    const result = this.#results.get(key);
    if (result && this.#isYounger(result, maxAgeMs)) return result.value;
    const failure = this.#failures.get(key);
    if (failure && this.#isYounger(failure, memoryOf(failure.error))) throw failure.error;
    const running = this.#running.get(key) ?? this.#load(key, load).finally(() => this.#running.delete(key));
    this.#running.set(key, running);
    return running;
  }

  forget(key: string): void {
    this.#results.delete(key);
    this.#failures.delete(key);
  }

  async #load(key: string, load: () => Promise<T>): Promise<T> {
    try {
      const value = await load();
      this.#results.set(key, { value, at: this.clock.now() });
      return value;
    } catch (error) {
      this.#failures.set(key, { error, at: this.clock.now() });
      throw error;
    }
  }

  /** The distance counts either way, or setting the system's time back would keep a failure for as long. */
  #isYounger({ at }: { readonly at: number }, ageMs: number): boolean {
    return Math.abs(this.clock.now() - at) < ageMs;
  }
}

function memoryOf(error: unknown): number {
  return error instanceof ReconcileError && error.reason === "TooLarge" ? tooLargeMemoryMs : failureMemoryMs;
}
