/** The one place where a state of affairs becomes the conditions `Ready`, `Reconciling` and `Stalled`. */
import { type Failure, type FailureReason, isFailureReason, isRetriable } from "./failure.ts";
import type { StatusCondition } from "./resources/common.ts";
import { shorten } from "./wording.ts";

type TrueCondition = "Ready" | "Reconciling" | "Stalled" | "none";

/** Reasons that are not failures, each with the condition that is true while it holds. */
const progressReasons = {
  Provisioned: "Ready",
  NoMatchingClusters: "Ready",
  Previewed: "Ready",
  Enforced: "Ready",
  Evaluated: "Ready",
  Evaluating: "Reconciling",
  Provisioning: "Reconciling",
  Previewing: "Reconciling",
  AwaitingSet: "Reconciling",
  AwaitingHealth: "Reconciling",
  AwaitingRelease: "Reconciling",
  AwaitingJob: "Reconciling",
  AwaitingSlot: "Reconciling",
  AwaitingWave: "Reconciling",
  AwaitingRollout: "Reconciling",
  AwaitingDependency: "Reconciling",
  AwaitingDependents: "Reconciling",
  AwaitingApproval: "Reconciling",
  AwaitingPromotion: "Reconciling",
  AwaitingRevision: "Reconciling",
  RevisionOutdated: "Reconciling",
  ClusterNotReady: "Reconciling",
  AwaitingDeletion: "Reconciling",
  Withdrawing: "Reconciling",
  Withdrawn: "none",
  Uninstalling: "none",
  Paused: "none",
  Undone: "none",
} as const satisfies Record<string, TrueCondition>;

export type ProgressReason = keyof typeof progressReasons;
export type Reason = ProgressReason | FailureReason;

export const progressReasonNames = Object.keys(progressReasons) as readonly ProgressReason[];

export interface Condition {
  readonly reason: Reason;
  readonly message: string;
}

/** Far below the schema's limit: a message is repeated in three conditions and in its profile's status. */
const MAX_MESSAGE = 2000;

export function clip(message: string): string {
  return shorten(message, MAX_MESSAGE);
}

export function isFailure(condition: Condition): condition is Failure {
  return !Object.hasOwn(progressReasons, condition.reason);
}

export function isReason(text: string): text is Reason {
  return Object.hasOwn(progressReasons, text) || isFailureReason(text);
}

export function isReady(condition: Condition | undefined): boolean {
  return condition !== undefined && trueCondition(condition) === "Ready";
}

function trueCondition(condition: Condition): TrueCondition {
  if (isFailure(condition)) return isRetriable(condition) ? "Reconciling" : "Stalled";
  return progressReasons[condition.reason as ProgressReason];
}

/** Equal to `previous` when nothing changed, so that the result can be compared to skip a write. */
export function conditionsFor(
  condition: Condition,
  observedGeneration: number,
  previous: readonly StatusCondition[] | undefined,
  now: string,
): StatusCondition[] {
  return (["Ready", "Reconciling", "Stalled"] as const).map((type) => {
    const status = type === trueCondition(condition) ? "True" : "False";
    const before = previous?.find((each) => each.type === type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : now;
    return {
      type,
      status,
      reason: condition.reason,
      message: clip(condition.message),
      observedGeneration,
      lastTransitionTime,
    };
  });
}

/** The inverse of `conditionsFor`. */
export function conditionIn(conditions: readonly StatusCondition[] | undefined): Condition | undefined {
  const ready = conditions?.find(({ type }) => type === "Ready");
  return ready && { reason: ready.reason as Reason, message: ready.message };
}
