import { LRUCache } from "lru-cache";
import { ReconcileError } from "../../api/failure.ts";
import type { Call, Reply, SharedFiles } from "./messages.ts";
import { type Overrun, Thread, type ThreadLimits } from "./thread.ts";

export interface PoolOptions extends ThreadLimits {
  readonly threads: number;
}

export interface JobOptions {
  /** Leads the message if the job is stopped at a limit. */
  readonly subject: string;
  /** Whose turn the job takes. By default the subject's. */
  readonly owner?: string;
  readonly shared?: SharedFiles;
  readonly onDone?: (tookMs: number) => void;
}

/** Calls the functions of module `M` in a worker. Arguments and results are plain data, and are copied. */
export type Jobs<M> = <Name extends keyof M & string>(
  name: Name,
  args: M[Name] extends (...args: infer A) => unknown ? A : never,
  options: JobOptions,
) => Promise<M[Name] extends (...args: never[]) => infer R ? Awaited<R> : never>;

/** A job was stopped at the worker's heap limit or at the deadline. */
export class OverrunError extends ReconcileError {
  constructor(
    readonly exceeded: Overrun["exceeded"],
    message: string,
  ) {
    super("TooLarge", message);
  }
}

interface Job extends JobOptions {
  readonly call: Call;
  readonly owner: string;
  readonly resolve: (value: unknown) => void;
  readonly reject: (error: unknown) => void;
}

interface Running {
  readonly owner: string;
  /** How long it has run, or how long the last one like it took if that is more. */
  ms: number;
}

/** Waiting this long for a worker is worse than the memory that another takes. */
const HELD_UP_MS = 50;
/** Jobs that are known to take this long run one at a time, which leaves a worker for the quick ones. */
const LONG_MS = 500;

/**
 * Runs jobs on a bounded number of worker threads. Owners take turns, and none has two jobs running, so a job waits for
 * at most one job of each other owner, however many they queue.
 */
export class Pool {
  readonly #threads: readonly Thread[];
  /** By owner, in the order of their turns. */
  readonly #queues = new Map<string, Job[]>();
  readonly #running = new Map<Thread, Running>();
  /** How long the last job took, by function and owner. Quick ones are left out. */
  readonly #lastMs = new LRUCache<string, number>({ max: 1000 });
  #isClosed = false;

  constructor(private readonly options: PoolOptions) {
    this.#threads = Array.from({ length: options.threads }, () => new Thread(options));
  }

  /** A `ReconcileError` keeps its reason and message on the way back, but not its class. */
  jobsOf<M>({ href: module }: URL): Jobs<M> {
    const run = (name: string, args: readonly unknown[], options: JobOptions): Promise<unknown> =>
      new Promise((resolve, reject) => {
        if (this.#isClosed) throw new Error("the worker thread has stopped");
        const { subject, owner = subject } = options;
        const queue = this.#queues.get(owner) ?? [];
        queue.push({ ...options, owner, call: { module, name, args }, resolve, reject });
        this.#queues.set(owner, queue);
        this.#dispatch();
      });
    return run as Jobs<M>;
  }

  /** Jobs that are running or waiting, and later ones, reject. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { reject } of [...this.#queues.values()].flat()) reject(new Error("the worker thread has stopped"));
    this.#queues.clear();
    await Promise.all(this.#threads.map((thread) => thread.stop()));
  }

  #dispatch(): void {
    for (let thread = this.#freeThread(); thread; thread = this.#freeThread()) {
      const job = this.#takeNext();
      if (!job) return;
      void this.#run(thread, job);
    }
  }

  #freeThread(): Thread | undefined {
    const free = this.#threads.filter((thread) => !this.#running.has(thread));
    const isHeldUp = [...this.#running.values()].every(({ ms }) => ms >= HELD_UP_MS);
    // Quick jobs stay with the first worker, so that a further one falls idle again and ends.
    return isHeldUp ? (free.find(({ isStarted }) => isStarted) ?? free[0]) : undefined;
  }

  #takeNext(): Job | undefined {
    const running = [...this.#running.values()];
    const isLongRunning = running.some(({ ms }) => ms >= LONG_MS);
    for (const [owner, queue] of this.#queues) {
      const [job] = queue;
      if (!job || running.some((each) => each.owner === owner)) continue;
      if (isLongRunning && this.#expectedMs(job) >= LONG_MS) continue;
      queue.shift();
      if (queue.length === 0) this.#queues.delete(owner);
      return job;
    }
    return undefined;
  }

  #expectedMs(job: Job): number {
    return this.#lastMs.get(kindOf(job)) ?? 0;
  }

  async #run(thread: Thread, job: Job): Promise<void> {
    const { owner } = job;
    const running = { owner, ms: this.#expectedMs(job) };
    this.#running.set(thread, running);
    let ticker: NodeJS.Timeout | undefined;
    const onStart = (): void => {
      const startedAt = performance.now();
      ticker = setInterval(() => {
        running.ms = Math.max(running.ms, performance.now() - startedAt);
        this.#dispatch();
      }, HELD_UP_MS + 1);
    };
    try {
      const end = await thread.run(job.call, job.shared, onStart);
      if (end.tookMs >= HELD_UP_MS) this.#lastMs.set(kindOf(job), end.tookMs);
      else this.#lastMs.delete(kindOf(job));
      job.onDone?.(end.tookMs);
      job.resolve(this.#valueOf(end, job.subject));
    } catch (error) {
      job.reject(error);
    }
    clearInterval(ticker);
    this.#running.delete(thread);
    const queue = this.#queues.get(owner);
    if (queue && this.#queues.delete(owner)) this.#queues.set(owner, queue);
    this.#dispatch();
  }

  #valueOf(end: Reply | Overrun, subject: string): unknown {
    if ("value" in end) return end.value;
    if ("failure" in end) throw new ReconcileError(end.failure.reason, end.failure.message);
    if ("error" in end) throw end.error;
    const { heapMb, deadlineMs } = this.options;
    const limit = end.exceeded === "heap" ? `${heapMb} MiB of memory` : `${deadlineMs / 1000} s`;
    throw new OverrunError(end.exceeded, `${subject}: processing it takes more than ${limit}`);
  }
}

function kindOf({ call, owner }: Job): string {
  return `${call.name}/${owner}`;
}

/**
 * For all work whose cost a user's input decides. There is one for the process, since it is the process's memory that
 * it bounds. Its limits are a last resort: what can be counted is refused long before.
 */
export const renderPool = new Pool({ threads: 2, heapMb: 320, deadlineMs: 60_000, idleMs: 60_000 });
