import { type Jobs, OverrunError, Pool } from "../runtime/pool/pool.ts";
import { moduleUrl } from "../runtime/pool/thread.ts";
import { atLine, ChanceRefused, ScriptError } from "./error.ts";
import type { Job, JobResult, LuaInput } from "./job.ts";
import { defaultLimits, memoryExceeded, type ScriptLimits } from "./limits.ts";
import type * as Runner from "./run.ts";

export { type ScriptLimits, type LuaInput, ChanceRefused, ScriptError };

/** An ordinary script needs a few milliseconds. */
const TRIAL_MS = 100;
/** A script is stopped inside its thread. Only if that fails is the thread ended. */
const GRACE_MS = 60_000;
const IDLE_MS = 60_000;

/** Told the running time of each attempt. */
type Meter = (tookMs: number) => void;

/**
 * Runs untrusted Lua and CEL within limits, off the main thread.
 *
 * Every call first gets a short trial on one thread. One that needs longer starts over on a second thread with the
 * whole time limit, which is safe because scripts have no effects. So an endless script holds up a quick one for the
 * length of a trial, even if it is the same script with other input. Threads start on first use, and end when idle.
 *
 * Input is JSON data, and must not change until the call settles. A call rejects with `ScriptError` if the script is at
 * fault, and with another error if it could not be run.
 */
export class Scripts {
  private readonly limits: ScriptLimits;
  private readonly quick: ScriptThread;
  private readonly slow: ScriptThread;

  /** `extension` is a file whose `luaModules()` gives Lua further modules to `require`. */
  constructor(limits: Partial<ScriptLimits> = {}, { extension }: { readonly extension?: URL } = {}) {
    this.limits = { ...defaultLimits, ...limits };
    for (const [name, value] of Object.entries(this.limits))
      if (!Number.isFinite(value) || value <= 0) throw new RangeError(`${name} must be a positive number`);
    this.quick = new ScriptThread({ ...this.limits, timeMs: Math.min(TRIAL_MS, this.limits.timeMs) }, extension);
    this.slow = new ScriptThread(this.limits, extension);
  }

  /** Runs `source`, calls its global `evaluate(...args)` and returns the result as JSON data. */
  lua(source: string, input: LuaInput, meter?: Meter): Promise<unknown> {
    return this.run({ language: "lua", source, ...input }, meter);
  }

  /** Returns the value of `rule` as JSON data. Whole numbers among the variables are of type `int`. */
  cel(rule: string, variables: Record<string, unknown>): Promise<unknown> {
    return this.run({ language: "cel", source: rule, variables });
  }

  /** Calls that are under way, and later ones, reject. */
  async close(): Promise<void> {
    await Promise.all([this.quick.close(), this.slow.close()]);
  }

  private async run(job: Job, meter?: Meter): Promise<unknown> {
    const trial = await this.quick.run(job, meter);
    const outcome = trial.type === "timedOut" ? await this.slow.run(job, meter) : trial;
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

/** One thread that sources share in turn, so a job waits for one run of each other source, however many they queue. */
class ScriptThread {
  readonly #pool: Pool;
  readonly #jobs: Jobs<typeof Runner>;

  constructor(
    private readonly limits: ScriptLimits,
    private readonly extension: URL | undefined,
  ) {
    // A last resort, with room for the interpreters and for copies of the data. Each language counts for itself.
    const heapMb = 128 + Math.ceil((4 * limits.memoryBytes) / 2 ** 20);
    this.#pool = new Pool({ threads: 1, heapMb, deadlineMs: limits.timeMs + GRACE_MS, idleMs: IDLE_MS });
    this.#jobs = this.#pool.jobsOf(moduleUrl("./run", import.meta.url));
  }

  async run(job: Job, onDone: Meter | undefined): Promise<JobResult> {
    const options = { subject: "a script", owner: job.source, onDone };
    try {
      return await this.#jobs("run", [job, this.limits, this.extension?.href], options);
    } catch (error) {
      if (!(error instanceof OverrunError)) throw error;
      return error.exceeded === "heap"
        ? { type: "failed", message: memoryExceeded(this.limits) }
        : { type: "timedOut" };
    }
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}
