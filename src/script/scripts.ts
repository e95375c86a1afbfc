import { atLine, ChanceRefused, ScriptError } from "./error.ts";
import type { Job, JobResult, LuaInput } from "./job.ts";
import { defaultLimits, type ScriptLimits } from "./limits.ts";
import { Thread } from "./thread.ts";

export { type ScriptLimits, type LuaInput, ChanceRefused, ScriptError };

/** An ordinary script needs a few milliseconds. */
const TRIAL_MS = 100;

/**
 * Runs untrusted Lua and CEL within limits, off the main thread.
 *
 * Every call first gets a short trial on one thread. One that needs longer starts over on a second thread with the
 * whole time limit, which is safe because scripts have no effects. So an endless script holds up a quick one for the
 * length of a trial, even if it is the same script with other input. Threads start on first use, and an idle one does
 * not keep the process alive.
 *
 * Input is JSON data, and must not change until the call settles. A call rejects with `ScriptError` if the script is at
 * fault, and with another error if it could not be run.
 */
export class Scripts {
  private readonly limits: ScriptLimits;
  private readonly quick: Rotation;
  private readonly slow: Rotation;

  /** `extension` is a file whose `luaModules()` gives Lua further modules to `require`. */
  constructor(limits: Partial<ScriptLimits> = {}, { extension }: { readonly extension?: URL } = {}) {
    this.limits = { ...defaultLimits, ...limits };
    for (const [name, value] of Object.entries(this.limits))
      if (!Number.isFinite(value) || value <= 0) throw new RangeError(`${name} must be a positive number`);
    this.quick = new Rotation(
      new Thread({ ...this.limits, timeMs: Math.min(TRIAL_MS, this.limits.timeMs) }, extension?.href),
    );
    this.slow = new Rotation(new Thread(this.limits, extension?.href));
  }

  /** Runs `source`, calls its global `evaluate(...args)` and returns the result as JSON data. */
  lua(source: string, input: LuaInput): Promise<unknown> {
    return this.run({ language: "lua", source, ...input });
  }

  /** Returns the value of `rule` as JSON data. Whole numbers among the variables are of type `int`. */
  cel(rule: string, variables: Record<string, unknown>): Promise<unknown> {
    return this.run({ language: "cel", source: rule, variables });
  }

  /** Calls that are under way, and later ones, reject. */
  async close(): Promise<void> {
    await Promise.all([this.quick.close(), this.slow.close()]);
  }

  private async run(job: Job): Promise<unknown> {
    const trial = await this.quick.run(job);
    const outcome = trial.type === "timedOut" ? await this.slow.run(job) : trial;
    switch (outcome.type) {
      case "returned":
        return outcome.value;
      case "failed":
        throw new ScriptError(outcome.message);
      case "chanceRefused":
        throw new ChanceRefused("the script uses a random value or the time");
      case "timedOut":
        throw new ScriptError(atLine(outcome.line, `exceeded the time limit of ${this.limits.timeMs} ms`));
    }
  }
}

interface Waiting {
  readonly job: Job;
  readonly resolve: (outcome: JobResult) => void;
  readonly reject: (error: unknown) => void;
}

/** Shares a thread between sources in turn, so a job waits for one run of each other source, however many they queue. */
class Rotation {
  /** By source, in the order of their turns. */
  private readonly queues = new Map<string, Waiting[]>();
  private busy = false;
  private closed = false;

  constructor(private readonly thread: Thread) {}

  run(job: Job): Promise<JobResult> {
    return new Promise((resolve, reject) => {
      const queue = this.queues.get(job.source) ?? [];
      queue.push({ job, resolve, reject });
      this.queues.set(job.source, queue);
      if (!this.busy) void this.drain();
    });
  }

  /** Rejects the running job and all others, now and later. */
  close(): Promise<void> {
    this.closed = true;
    return this.thread.stop();
  }

  private async drain(): Promise<void> {
    this.busy = true;
    // Iterating a Map also visits what is added meanwhile.
    for (const [source, queue] of this.queues) {
      const next = queue.shift();
      if (this.closed) next?.reject(new Error("the script thread has stopped"));
      else if (next) await this.thread.run(next.job).then(next.resolve, next.reject);
      this.queues.delete(source);
      if (queue.length > 0) this.queues.set(source, queue);
    }
    this.busy = false;
  }
}
