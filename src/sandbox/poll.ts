/** Waiting for something that no watch reports, such as a server coming up. */
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../api/failure.ts";

interface PollOptions {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

const intervalMs = 50;

/** Repeats `attempt` until it stops throwing. Past the deadline, the error repeats the last reason. */
export async function poll<T>(attempt: () => Promise<T>, { timeoutMs = 60_000, signal }: PollOptions = {}): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      return await attempt();
    } catch (cause) {
      if (performance.now() > deadline) throw new Error(`after ${timeoutMs / 1000} s, ${messageOf(cause)}`, { cause });
    }
    await sleep(intervalMs, undefined, { signal });
  }
}
