/** Keeps the event loop turning while many reconciles each have a few milliseconds of work. */
import { setImmediate } from "node:timers/promises";

const BUSY_MS = 20;

let pass: { readonly startedAt: number; readonly ended: Promise<void> } | undefined;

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
