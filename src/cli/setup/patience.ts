/** Waiting for a cluster to get somewhere, and saying meanwhile what is awaited. */
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, ConnectionError } from "../../kube/errors.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { paint } from "../common/output.ts";

export type PollResult<T> = { readonly done: T } | { readonly awaiting: string; readonly advice?: string };

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;
/** A wait shorter than this is not worth a line. */
const QUIET_MS = 1000;

/** Looks until it is done. A server that is briefly away does not end the wait; any other error does. */
export async function waitFor<T>(io: Io, timeoutMs: number, look: () => Promise<PollResult<T>>): Promise<T> {
  const start = performance.now();
  let told: string | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS)) {
    const seen = await look().catch(asOutage);
    io.signal.throwIfAborted();
    if ("done" in seen) return seen.done;
    const elapsed = performance.now() - start;
    if (elapsed >= timeoutMs) {
      const advice = seen.advice ? `\n${seen.advice}` : "";
      throw new CliError(`timed out after ${timeoutMs / 1000} s waiting for ${seen.awaiting}${advice}`);
    }
    if (elapsed >= QUIET_MS && told !== seen.awaiting) {
      told = seen.awaiting;
      io.err.line(paint("dim", `Waiting for ${told}`));
    }
    await sleep(Math.min(pauseMs, timeoutMs - elapsed), undefined, { signal: io.signal });
  }
}

function asOutage(error: unknown): PollResult<never> {
  const isOutage = error instanceof ConnectionError || (error instanceof ApiError && error.code >= 500);
  if (isOutage) return { awaiting: `the API server: ${error.message}` };
  throw error;
}
