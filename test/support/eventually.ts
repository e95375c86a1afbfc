import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a busy machine. A test that passes never waits it out. */
export const patienceMs = 30_000;

/**
 * Calls `check` until it stops throwing, and returns its result. Out of time, it throws the last error. It asks less often
 * the longer it has waited, since most checks are requests that compete with the work they wait for.
 */
export async function eventually<T>(check: () => T | Promise<T>, timeout = patienceMs): Promise<T> {
  const start = performance.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      const waited = performance.now() - start;
      if (waited >= timeout) throw error;
      await sleep(Math.min(25 + waited / 6, 300));
    }
  }
}
