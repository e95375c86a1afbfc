import type { Job, JobResult } from "./job.ts";
import type { Thread } from "./thread.ts";

interface Waiting {
  readonly job: Job;
  readonly resolve: (outcome: JobResult) => void;
  readonly reject: (error: unknown) => void;
}

/** Shares a thread between sources in turn, so a job waits for one run of each other source, however many they queue. */
export class Rotation {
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
