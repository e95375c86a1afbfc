/** Time as a dependency, so that tests can move it by hand. */

export interface Clock {
  /** Milliseconds since the epoch. It jumps when the system's time is set, so use `after` for deadlines. */
  now(): number;
  /** Calls back once, never synchronously. The function it returns cancels that. */
  after(ms: number, callback: () => void): () => void;
}

/** Node runs a timer that is set for longer than this at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, callback) {
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer =
        left > MAX_TIMEOUT_MS
          ? setTimeout(wait, MAX_TIMEOUT_MS, left - MAX_TIMEOUT_MS)
          : setTimeout(callback, Math.max(left, 0));
    };
    wait(ms);
    return () => clearTimeout(timer);
  },
};

/** Resolves after `ms`, or as soon as the signal aborts. It never rejects, so check the signal afterwards. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal?.addEventListener("abort", wake);
  });
}

/** RFC 3339 in whole seconds, as the API server stores it. */
export function timestamp(clock: Clock): string {
  return timestampOf(clock.now());
}

export function timestampOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");
}
