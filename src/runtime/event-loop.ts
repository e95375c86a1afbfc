/** Keeps the event loop turning while many reconciles each have a few milliseconds of work. */
import { performance } from "node:perf_hooks";
import { setImmediate } from "node:timers/promises";

const BUSY_MS = 10;
const SAMPLE_MS = 2000;
const BUSY_SHARE = 0.5;

let pass: { readonly startedAt: number; readonly ended: Promise<void> } | undefined;
let sample = { totals: performance.eventLoopUtilization(), isBusy: false };

/** Whether the loop has lately been working for more than half of the time. */
export function isLoopBusy(): boolean {
  const { idle, active, utilization } = performance.eventLoopUtilization(sample.totals);
  if (idle + active >= SAMPLE_MS)
    sample = { totals: performance.eventLoopUtilization(), isBusy: utilization > BUSY_SHARE };
  return sample.isBusy;
}

/**
 * Runs `work` at once, unless such work has filled this pass of the event loop. Yielding after each piece would not do:
 * whatever has yielded comes back in the same pass.
 */
export async function whenLoopHasRoom<R>(work: () => R | Promise<R>): Promise<R> {
  while (pass && performance.now() - pass.startedAt > BUSY_MS) await pass.ended;
  pass ??= {
    startedAt: performance.now(),
    ended: setImmediate().then(() => {
      pass = undefined;
    }),
  };
  return work();
}
