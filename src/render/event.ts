/** Has a worker render a trigger's templates. Events that ask at the same moment share a job. */
import { ReconcileError } from "../api/failure.ts";
import { renderPool } from "../runtime/pool/pool.ts";
import { moduleUrl } from "../runtime/pool/thread.ts";
import type * as EventJobs from "./event/jobs.ts";
import type { Rendered, Task, TaskResult } from "./event/jobs.ts";

export type { Rendered, Text } from "./event/jobs.ts";

const inWorker = renderPool.jobsOf<typeof EventJobs>(moduleUrl("./event/jobs", import.meta.url));

const MAX_TASKS = 50;

interface Batch {
  readonly tasks: Task[];
  readonly results: Promise<TaskResult[]>;
}

/** By subject, which takes turns in the pool with other triggers and profiles. */
const open = new Map<string, Batch>();

export async function renderForEvent(subject: string, task: Task, now: number): Promise<readonly Rendered[]> {
  if (!task.texts.some(({ text }) => text.includes("{{"))) return task.texts.map(({ text }) => ({ text }));
  const known = open.get(subject);
  const batch = known && known.tasks.length < MAX_TASKS ? known : start(subject, now);
  const index = batch.tasks.push(task) - 1;
  const result = (await batch.results)[index] as TaskResult;
  if ("outputs" in result) return result.outputs;
  throw new ReconcileError(result.failure.reason, result.failure.message);
}

function start(subject: string, now: number): Batch {
  const tasks: Task[] = [];
  const results = new Promise((resolve) => setImmediate(resolve)).then(() => {
    if (open.get(subject)?.tasks === tasks) open.delete(subject);
    return inWorker("renderTasks", [tasks, now], { subject });
  });
  open.set(subject, { tasks, results });
  return { tasks, results };
}
