/** What the pure logic of a rollout knows about one cluster. */
import { isReady, type Reason } from "../api/conditions.ts";
import {
  desiredStateOf,
  instructionOf,
  nextAttempt,
  observedConditionOf,
  stageOf,
  type Terms,
} from "../api/desired-state.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { RolloutRecord } from "../api/resources/rollout-status.ts";
import { workloadHealthIn } from "../api/workload-health.ts";
import type { OwnSources } from "../revision/profile-version.ts";

/** What a summary says about the update that it was last given. */
export interface Update {
  readonly summary: string;
  readonly uid: string;
  /** The highest attempt that has been started or fenced. */
  readonly sequence: number;
  /** Only while `busy` may the cluster be changing for it. */
  readonly state: "unassigned" | "held" | "busy" | "healthy" | "failed" | "withdrawing";
  readonly terms?: Terms;
  /** The rollout that it comes from. */
  readonly rollout?: string;
  /** Whether it has ever been healthy. One that is busy after that is being repaired, and holds no slot. */
  readonly hasSucceeded: boolean;
  /** When it turned healthy or failed. */
  readonly since: number;
  readonly message?: string;
  readonly isDegraded?: boolean;
  /** When it last stopped being degraded. */
  readonly recoveredAt?: number;
}

export interface Member {
  /** Its key. */
  readonly cluster: string;
  readonly wave: number;
  readonly topology?: string;
  /**
   * How its desired state compares with the current rollout. `away` is paused or unreachable, and `broken` means that no
   * revision could be made for it.
   */
  readonly position: "current" | "behind" | "away" | "broken" | "leaving";
  readonly update?: Update;
  /** Digest of the sources that only it reads. */
  readonly sources?: string;
  /** Those sources, as it last read them. */
  readonly ownSources?: OwnSources;
  /** The revision that it would start now, if it had a slot. */
  readonly wants?: string;
  /** Set while it is about to lose all of its content, which the limit on withdrawals has a say in. */
  readonly withdrawal?: PendingWithdrawal;
  /** When it was first selected, if that was under the present version of the profile. */
  readonly joinedAt?: number;
}

export interface PendingWithdrawal {
  readonly since: number;
  /** A set's failover, or a prerequisite that follows its dependent out. The default limit is not about those. */
  readonly isRoutine?: boolean;
}

/** After these, nothing more is done for that attempt. */
const STOPPED: readonly Reason[] = ["ProgressDeadlineExceeded", "RetriesExhausted", "TooLarge"];

export function updateOf(summary: ClusterSummary): Update {
  const { name, uid } = summary.metadata;
  const state = stateOf(summary);
  const condition = summary.status?.conditions?.find(({ type }) => type === (state === "failed" ? "Stalled" : "Ready"));
  return {
    summary: name,
    uid,
    sequence: nextAttempt(summary) - 1,
    state,
    terms: desiredStateOf(summary).terms,
    rollout: desiredStateOf(summary).assignment?.rollout,
    hasSucceeded: stageOf(summary) === "Healthy",
    since: Date.parse(condition?.lastTransitionTime ?? "") || 0,
    message: condition?.message,
    isDegraded: workloadHealthIn(summary.status?.conditions)?.reason === "Degraded" || undefined,
    recoveredAt: Date.parse(summary.status?.recoveryTime ?? "") || undefined,
  };
}

function stateOf(summary: ClusterSummary): Update["state"] {
  const { type } = instructionOf(summary);
  const observed = observedConditionOf(summary);
  // Until the order shows in the status, what came before may still be being applied.
  if (type === "withdraw") return observed ? "withdrawing" : "busy";
  if (type !== "deploy") return type === "held" ? "held" : "unassigned";
  if (isReady(observed)) return "healthy";
  return observed && STOPPED.includes(observed.reason) ? "failed" : "busy";
}

/** Whether this rollout, or a retry of it, has changed the cluster. */
export function isTouched(update: Update | undefined, { firstRun = 0 }: RolloutRecord): boolean {
  return (update?.terms?.run ?? -1) >= firstRun;
}

export function isStopped({ phase }: RolloutRecord): boolean {
  return phase === "Halted" || phase === "RollingBack" || phase === "RolledBack";
}
