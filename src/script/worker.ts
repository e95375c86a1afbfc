/** The entry point of a script thread. It is sent one job at a time, and loads each language on first use. */
import { parentPort, workerData } from "node:worker_threads";
import type { CelRunner } from "./cel.ts";
import type { Job, JobResult } from "./job.ts";
import type { LuaRunner } from "./lua/runner.ts";
import type { Setup } from "./thread.ts";

function serve({ limits, extension }: Setup): void {
  let lua: LuaRunner | undefined;
  let cel: CelRunner | undefined;

  async function run(job: Job): Promise<JobResult> {
    if (job.language === "lua") {
      lua ??= new (await import("./lua/runner.ts")).LuaRunner(limits, extension);
      return lua.run(job);
    }
    cel ??= new (await import("./cel.ts")).CelRunner(limits);
    return cel.run(job);
  }

  // A rejection is no fault of the script. It ends the thread, whose owner reports it.
  parentPort?.on("message", (job: Job) => void run(job).then((outcome) => parentPort?.postMessage(outcome)));
}

serve(workerData as Setup);
