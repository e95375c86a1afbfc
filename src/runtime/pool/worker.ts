/** The entry point of every worker. It is sent one job at a time, and loads each module on first use. */
import { parentPort } from "node:worker_threads";
import { ReconcileError } from "../../api/failure.ts";
import { LOADED, type Outcome, type Reply, type Request } from "./messages.ts";
import { sharedFiles } from "./shared-files.ts";

type Module = Readonly<Record<string, (...args: readonly unknown[]) => unknown>>;

const modules = new Map<string, Module>();

async function serve({ module, name, args, add, drop }: Request): Promise<void> {
  for (const key of drop) sharedFiles.delete(key);
  for (const [key, files] of add) sharedFiles.set(key, files);
  if (!modules.has(module)) {
    modules.set(module, (await import(module)) as Module);
    parentPort?.postMessage(LOADED);
  }
  const startedAt = performance.now();
  const outcome = await outcomeOf(() => modules.get(module)?.[name]?.(...args));
  parentPort?.postMessage({ ...outcome, tookMs: performance.now() - startedAt } satisfies Reply);
}

async function outcomeOf(work: () => unknown): Promise<Outcome> {
  try {
    return { value: await work() };
  } catch (error) {
    // Cloning an error would lose its reason.
    return error instanceof ReconcileError ? { failure: { reason: error.reason, message: error.message } } : { error };
  }
}

// A rejection is no fault of the job's input. It ends the worker, whose owner reports it.
parentPort?.on("message", (request: Request) => void serve(request));
