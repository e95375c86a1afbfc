/** Runs a script in a worker. Each language is loaded on first use. */
import type { CelRunner } from "./cel.ts";
import type { Job, JobResult } from "./job.ts";
import type { ScriptLimits } from "./limits.ts";
import type { LuaRunner } from "./lua/runner.ts";

let lua: LuaRunner | undefined;
let cel: CelRunner | undefined;

/** All the jobs of one worker have the same `limits` and `extension`. */
export async function run(job: Job, limits: ScriptLimits, extension: string | undefined): Promise<JobResult> {
  if (job.language === "lua") {
    lua ??= new (await import("./lua/runner.ts")).LuaRunner(limits, extension);
    return lua.run(job);
  }
  cel ??= new (await import("./cel.ts")).CelRunner(limits);
  return cel.run(job);
}
