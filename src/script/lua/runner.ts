import { Deadline } from "../deadline.ts";
import type { JobResult, LuaJob } from "../job.ts";
import type { ScriptLimits } from "../limits.ts";
import { Interpreter } from "./interpreter.ts";
import { moduleLoader } from "./modules.ts";
import { loadWasm } from "./wasm.ts";

export class LuaRunner {
  private readonly deadline: Deadline;
  private interpreter: Interpreter | undefined;

  constructor(
    private readonly limits: ScriptLimits,
    private readonly extension?: string,
  ) {
    this.deadline = new Deadline(limits.timeMs);
  }

  async run(job: LuaJob): Promise<JobResult> {
    const interpreter = (this.interpreter ??= new Interpreter(
      await loadWasm(),
      this.limits,
      await moduleLoader(this.extension),
    ));
    const outcome = this.deadline.run(() => interpreter.run(job));
    if (outcome.type === "timedOut" || !interpreter.usable) this.interpreter = undefined;
    // Whatever the outcome, since the script may have caught the refusal.
    if (interpreter.hasRefusedChance) return { type: "chanceRefused" };
    return outcome.type === "timedOut" ? { ...outcome, line: interpreter.line() } : outcome;
  }
}
