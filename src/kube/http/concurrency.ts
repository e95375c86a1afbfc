/** How much is asked of one API server at once. It shrinks when the server answers 429, and recovers as it succeeds. */
import pLimit from "p-limit";

const MAX_PER_SERVER = 32;
/** The rest stays free, so that a job whose tasks hang does not reduce the next one to a task at a time. */
const MAX_SHARE = 0.75;
/** Shared out among the jobs of all servers, so that hundreds of clusters at once do not each hold a full set. */
const MAX_PER_PROCESS = 256;

let jobsInProcess = 0;

export class Concurrency {
  #limit = MAX_PER_SERVER;
  #jobs = 0;
  #tasks = 0;
  #cuts = 0;
  #successes = 0;
  #resends: ReturnType<typeof pLimit> | undefined;

  get limit(): number {
    return Math.floor(this.#limit);
  }

  /** Grows for as long as the server gets work done. */
  get successes(): number {
    return this.#successes;
  }

  /**
   * Runs a job: one task for each item, started in order, with results in order. Jobs share the limit equally, and each
   * may always run one task, so none waits for another and a task may itself start a job.
   *
   * After a task throws, no more are started. It settles only once none is running, with the earliest item's error.
   */
  async map<T, R>(items: readonly T[], task: (item: T) => Promise<R>): Promise<R[]> {
    const results: R[] = [];
    let failure: { readonly index: number; readonly error: unknown } | undefined;
    let next = 0;
    let running = 0;
    const weight = Number(items.length > 1);
    this.#jobs += weight;
    jobsInProcess += weight;
    await new Promise<void>((resolve) => {
      const run = async (index: number): Promise<void> => {
        running++;
        this.#tasks++;
        try {
          results[index] = await task(items[index] as T);
        } catch (error) {
          if (!failure || index < failure.index) failure = { index, error };
        }
        running--;
        this.#tasks--;
        fill();
      };
      const fill = (): void => {
        while (next < items.length && this.#admits(running)) {
          if (failure) break;
          void run(next++);
        }
        if (running === 0) resolve();
      };
      fill();
    });
    this.#jobs -= weight;
    jobsInProcess -= weight;
    if (failure) throw failure.error;
    return results;
  }

  /** Sends one request and learns from its answer. Those that were throttled before take turns within the limit. */
  pace<R extends { readonly status: number }>(send: () => Promise<R>, wasThrottled: boolean): Promise<R> {
    const learn = async (): Promise<R> => {
      const cuts = this.#cuts;
      const response = await send();
      if (response.status < 300 || response.status === 404) {
        this.#successes++;
        this.#resize(this.#limit + 1 / this.#limit);
      } else if (response.status === 429 && cuts === this.#cuts) {
        // The requests that were under way together count as one refusal.
        this.#cuts++;
        this.#resize(this.#limit / 2);
      }
      return response;
    };
    return wasThrottled ? (this.#resends ??= pLimit(this.limit))(learn) : learn();
  }

  #resize(limit: number): void {
    this.#limit = Math.min(Math.max(limit, 1), MAX_PER_SERVER);
    if (this.#resends && this.#resends.concurrency !== this.limit) this.#resends.concurrency = this.limit;
  }

  #admits(running: number): boolean {
    const share = Math.min(this.limit * MAX_SHARE, this.limit / this.#jobs, MAX_PER_PROCESS / jobsInProcess);
    return running === 0 || (running < share && this.#tasks < this.limit);
  }
}
