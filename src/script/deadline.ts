import { createContext, Script } from "node:vm";
import { ScriptError } from "./error.ts";
import type { JobResult } from "./job.ts";

const MAX_MESSAGE_LENGTH = 1000;

/**
 * Stops synchronous work from outside. Unlike an interpreter's instruction hook, this reaches into a backtracking
 * pattern, and nothing in the work can catch it. No `finally` block of the work runs either.
 */
export class Deadline {
  private readonly context = createContext({});
  private readonly call = new Script("work()");

  constructor(private readonly timeMs: number) {}

  run(work: () => unknown): JobResult {
    this.context.work = work;
    try {
      return { type: "returned", value: this.call.runInContext(this.context, { timeout: Math.ceil(this.timeMs) }) };
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return { type: "timedOut" };
      const message = error instanceof ScriptError ? error.message : `the interpreter stopped: ${String(error)}`;
      return { type: "failed", message: message.slice(0, MAX_MESSAGE_LENGTH).toWellFormed() };
    } finally {
      this.context.work = undefined;
    }
  }
}
