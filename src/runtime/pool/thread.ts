import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import type { StringMap } from "../../api/object.ts";
import { type Call, LOADED, type Reply, type Request, type SharedFiles } from "./messages.ts";

export interface ThreadLimits {
  readonly heapMb: number;
  /** For one job. */
  readonly deadlineMs: number;
  /** A worker that has had no job for this long ends, and its memory is given back. */
  readonly idleMs: number;
}

/** The job was stopped, and the worker with it. */
export interface Overrun {
  readonly exceeded: "heap" | "deadline";
  readonly tookMs: number;
}

/** V8's default of 48 MB would be most of what a worker with small jobs takes. */
const YOUNG_GENERATION_MB = 6;
const SHARED_CHARACTERS = 24 * 2 ** 20;

/** The URL of the module at `path`, which has no extension, whether we run from dist/ or from source. */
export function moduleUrl(path: string, base: string): URL {
  return new URL(`${path}.${base.endsWith(".js") ? "js" : "ts"}`, base);
}

function startWorker({ heapMb }: ThreadLimits): Worker {
  const resourceLimits = { maxOldGenerationSizeMb: heapMb, maxYoungGenerationSizeMb: YOUNG_GENERATION_MB };
  const options = { resourceLimits, execArgv: [] };
  const entry = moduleUrl("./worker", import.meta.url);
  if (entry.href.endsWith(".js")) return new Worker(entry, options);
  // Run from source. On Node 20, a thread does not inherit the loader that reads TypeScript.
  const loader = JSON.stringify(
    new URL("index.mjs", pathToFileURL(createRequire(import.meta.url).resolve("tsx/esm/api"))),
  );
  const program = `import(${loader}).then((tsx) => tsx.register()).then(() => import(${JSON.stringify(entry)}));`;
  return new Worker(program, { ...options, eval: true });
}

interface Running {
  readonly resolve: (end: Reply | Overrun) => void;
  readonly reject: (error: unknown) => void;
  readonly onStart: () => void;
}

/** Runs one job at a time on a worker that is started on demand. Only a job keeps the process alive. */
export class Thread {
  #worker: Worker | undefined;
  #running: Running | undefined;
  #idle: NodeJS.Timeout | undefined;
  readonly #modules = new Set<string>();
  /** The sizes of the shared files that the worker holds, least recently used first. */
  readonly #held = new Map<string, number>();
  #heldCharacters = 0;

  constructor(private readonly limits: ThreadLimits) {}

  get isStarted(): boolean {
    return this.#worker !== undefined;
  }

  /** `onStart` is called once the worker is up and has loaded the module. */
  async run(call: Call, shared: SharedFiles | undefined, onStart: () => void): Promise<Reply | Overrun> {
    const worker = (this.#worker ??= this.#start());
    const { deadlineMs, idleMs } = this.limits;
    clearTimeout(this.#idle);
    worker.ref();
    const deadline = setTimeout(() => this.#abandon("deadline"), deadlineMs);
    try {
      return await new Promise((resolve, reject) => {
        this.#running = { resolve, reject, onStart };
        this.#send(worker, call, shared ?? new Map());
        if (this.#modules.has(call.module)) onStart();
        this.#modules.add(call.module);
      });
    } finally {
      clearTimeout(deadline);
      this.#running = undefined;
      if (this.#worker === worker) {
        worker.unref();
        this.#idle = setTimeout(() => void this.stop(), idleMs).unref();
      }
    }
  }

  /** A job that is running rejects. */
  async stop(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    this.#modules.clear();
    this.#held.clear();
    this.#heldCharacters = 0;
    clearTimeout(this.#idle);
    this.#running?.reject(new Error("the worker thread has stopped"));
    // A worker that is being terminated must keep the process alive until it has gone.
    worker?.ref();
    await worker?.terminate();
  }

  #send(worker: Worker, call: Call, shared: SharedFiles): void {
    const add = new Map([...shared].filter(([key]) => !this.#held.has(key)));
    const sizes = [...shared].map(([key, files]) => [key, this.#held.get(key) ?? sizeOf(files)] as const);
    let total = sizes.reduce((sum, [key, size]) => sum + (add.has(key) ? size : 0), this.#heldCharacters);
    const drop: string[] = [];
    for (const [key, size] of this.#held) {
      if (total <= SHARED_CHARACTERS) break;
      if (shared.has(key)) continue;
      drop.push(key);
      total -= size;
    }
    // First, since it throws for what cannot be cloned.
    worker.postMessage({ ...call, add, drop } satisfies Request);
    for (const key of [...drop, ...shared.keys()]) this.#held.delete(key);
    for (const [key, size] of sizes) this.#held.set(key, size);
    this.#heldCharacters = total;
  }

  #abandon(exceeded: Overrun["exceeded"]): void {
    this.#running?.resolve({ exceeded, tookMs: this.limits.deadlineMs });
    void this.stop();
  }

  #start(): Worker {
    const worker = startWorker(this.limits);
    const whileCurrent =
      <T>(listener: (event: T) => void) =>
      (event: T): void => {
        if (this.#worker === worker) listener(event);
      };
    const onMessage = (message: Reply | typeof LOADED): void =>
      message === LOADED ? this.#running?.onStart() : this.#running?.resolve(message);
    const onError = (error: NodeJS.ErrnoException): void => {
      if (error.code === "ERR_WORKER_OUT_OF_MEMORY") return this.#abandon("heap");
      this.#running?.reject(error);
      void this.stop();
    };
    return worker
      .on("message", whileCurrent(onMessage))
      .on("messageerror", whileCurrent(onError))
      .on("error", whileCurrent(onError))
      .on(
        "exit",
        whileCurrent(() => void this.stop()),
      );
  }
}

/** A set costs something even if it is empty, or the worker would hold any number of them. */
function sizeOf(files: StringMap): number {
  return Object.entries(files).reduce((sum, [name, text]) => sum + name.length + text.length, 1000);
}
