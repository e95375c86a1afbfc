/** The time by which an update under a RolloutPolicy must be healthy. */
import type { Condition } from "../api/conditions.ts";
import { desiredStateOf, instructionOf, observedConditionOf, stageOf } from "../api/desired-state.ts";
import { type Failure, ReconcileError } from "../api/failure.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import { updateOf } from "../rollout/member.ts";
import type { Clock } from "../runtime/clock.ts";

/** Undefined where none applies. A repair of what has been healthy is no update, and has all the time it needs. */
export function deadlineOf(summary: ClusterSummary): number | undefined {
  const isUpdate = instructionOf(summary).type === "deploy" && stageOf(summary) !== "Healthy";
  return isUpdate ? desiredStateOf(summary).terms?.deadline : undefined;
}

export function isOverdue(summary: ClusterSummary, now: number): boolean {
  return now >= (deadlineOf(summary) ?? Infinity);
}

/** An agent takes a last look at the deadline. This is for its report to arrive. */
const AGENT_GRACE_MS = 30_000;

export function agentDeadlineOf(summary: ClusterSummary): number {
  return (deadlineOf(summary) ?? Infinity) + AGENT_GRACE_MS;
}

/** The controller ends an update that an agent keeps open, which would otherwise hold its slot for good. */
export function missedByAgent(summary: ClusterSummary, now: number): Failure | undefined {
  const isMissed = now >= agentDeadlineOf(summary) && updateOf(summary).state === "busy";
  return isMissed ? expired(observedConditionOf(summary)) : undefined;
}

/** This condition frees a slot, so nothing but a new attempt undoes it: not even a retrigger. */
export function expiryOf(summary: ClusterSummary): Condition | undefined {
  const observed = observedConditionOf(summary);
  return observed?.reason === "ProgressDeadlineExceeded" ? observed : undefined;
}

/** Gives `work` a signal that also aborts at the deadline. One that has passed already is left to the caller. */
export async function untilDeadline<R>(
  summary: ClusterSummary,
  clock: Clock,
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<R>,
): Promise<R> {
  const left = (deadlineOf(summary) ?? 0) - clock.now();
  if (left <= 0) return work(stop);
  const abort = new AbortController();
  const onStop = (): void => abort.abort(stop.reason);
  if (stop.aborted) onStop();
  stop.addEventListener("abort", onStop);
  const cancel = clock.after(left, () => {
    const { reason, message } = expired({ reason: "Provisioning", message: "Helm had not finished" });
    abort.abort(new ReconcileError(reason, message));
  });
  try {
    return await work(abort.signal);
  } finally {
    cancel();
    stop.removeEventListener("abort", onStop);
  }
}

export function expired(lastProblem: Condition | undefined): Failure {
  const message = `not healthy within the progress deadline: ${lastProblem?.message ?? "the update had not started"}`;
  return { reason: "ProgressDeadlineExceeded", message };
}
