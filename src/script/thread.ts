import { once } from "node:events";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import type { Job, JobResult } from "./job.ts";
import { memoryExceeded, type ScriptLimits } from "./limits.ts";

/** What a worker is told when it starts. */
export interface Setup {
  readonly limits: ScriptLimits;
  readonly extension: string | undefined;
}

function startWorker(setup: Setup): Worker {
  // A last resort, with room for the interpreters and for copies of the data. Each language counts for itself.
  const resourceLimits = { maxOldGenerationSizeMb: 128 + Math.ceil((4 * setup.limits.memoryBytes) / 2 ** 20) };
  const options = { workerData: setup, resourceLimits, execArgv: [] };
  if (import.meta.url.endsWith(".js")) return new Worker(new URL("./worker.js", import.meta.url), options);
  // Run from source. On Node 20, a thread does not inherit the loader that reads TypeScript.
  const loader = JSON.stringify(
    new URL("index.mjs", pathToFileURL(createRequire(import.meta.url).resolve("tsx/esm/api"))),
  );
  const entry = JSON.stringify(new URL("./worker.ts", import.meta.url));
  return new Worker(`import(${loader}).then((tsx) => tsx.register()).then(() => import(${entry}));`, {
    ...options,
    eval: true,
  });
}

/** Runs one job at a time on a worker that is started on demand, and again after it dies. */
export class Thread {
  private worker: Worker | undefined;

  constructor(
    private readonly limits: ScriptLimits,
    private readonly extension?: string,
  ) {}

  async run(job: Job): Promise<JobResult> {
    const worker = (this.worker ??= this.start());
    const done = new AbortController();
    worker.ref();
    try {
      worker.postMessage(job);
      const exit = once(worker, "exit", done).then(() => Promise.reject(new Error("the script thread has stopped")));
      const [outcome] = await Promise.race([once(worker, "message", done), exit]);
      return outcome as JobResult;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
      return { type: "failed", message: memoryExceeded(this.limits) };
    } finally {
      done.abort();
      // A worker that is being terminated must keep the process alive until it has gone.
      if (this.worker === worker) worker.unref();
    }
  }

  async stop(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    await worker?.terminate();
  }

  private start(): Worker {
    const worker = startWorker({ limits: this.limits, extension: this.extension });
    const forget = (): void => {
      if (this.worker === worker) this.worker = undefined;
    };
    return worker.on("error", forget).on("exit", forget);
  }
}
