/** The changes that placement makes to a summary's desired state. Every function is pure. */
import {
  deploysTheSame,
  desiredStateOf,
  type Instruction,
  instructionOf,
  nextAttempt,
  observedConditionOf,
  type Order,
  orderOf,
  stageOf,
  type Terms,
  withDesiredState,
} from "../../api/desired-state.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { RolloutRecord } from "../../api/resources/rollout-status.ts";
import type { ContentSpec } from "../../revision/profile-version.ts";
import type { Start } from "../../rollout/directive.ts";
import { isTouched, type Update, updateOf } from "../../rollout/member.ts";
import type { Policy } from "../../rollout/policy.ts";
import type { Proposal } from "./assigner.ts";

/** A cluster re-created under the same name has had no update, whatever its predecessor had. */
export function updateOn(clusterUid: string | undefined, summary: ClusterSummary): Update {
  const update = updateOf(summary);
  const { assignment } = desiredStateOf(summary);
  const isInherited = assignment && clusterUid !== undefined && assignment.clusterUid !== clusterUid;
  return isInherited ? { ...update, state: "unassigned", terms: undefined, hasSucceeded: false } : update;
}

/** Whether the cluster has been told to run the proposal. A missed deadline binds only while a policy does. */
export function carries(summary: ClusterSummary, { assignment }: Proposal, keepsDeadlines: boolean): boolean {
  const instruction = instructionOf(summary);
  const hasLapsed = !keepsDeadlines && observedConditionOf(summary)?.reason === "ProgressDeadlineExceeded";
  return instruction.type === "deploy" && deploysTheSame(instruction.assignment, assignment) && !hasLapsed;
}

export function started(summary: ClusterSummary, { assignment, spec }: Proposal, terms?: Terms): ClusterSummary {
  return withContent(
    withDesiredState(summary, { type: "deploy", attempt: nextAttempt(summary), assignment, terms }),
    spec,
  );
}

/** Notes that the revision it runs now stands for a newer rollout. The deploy half has nothing to do. */
export function renewed(summary: ClusterSummary, { assignment, spec }: Proposal): ClusterSummary {
  return withContent(
    withDesiredState(summary, { ...desiredStateOf(summary), type: "deploy", assignment, awaits: undefined }),
    spec,
  );
}

/** Calls off whatever the cluster was told last. The assignment stays, as a record of what may be there. */
export function held(summary: ClusterSummary, assignment = desiredStateOf(summary).assignment): ClusterSummary {
  const instruction: Instruction = assignment ? { type: "held", assignment } : { type: "unassigned" };
  return withDesiredState(summary, {
    ...instruction,
    attempt: nextAttempt(summary),
    terms: desiredStateOf(summary).terms,
  });
}

export function lifted(summary: ClusterSummary): ClusterSummary {
  const { type, assignment } = instructionOf(summary);
  return type === "held"
    ? withDesiredState(summary, { type: "deploy", attempt: nextAttempt(summary), assignment })
    : summary;
}

export function ordered(summary: ClusterSummary, order: Order): ClusterSummary {
  const { attempt, assignment, terms } = desiredStateOf(summary);
  const next = orderOf(summary) === order ? attempt : nextAttempt(summary);
  return withDesiredState(summary, { type: "withdraw", order, attempt: next, assignment, terms });
}

/** Takes back an update that has not touched its cluster yet, so that a cluster that is away takes no slot. */
export function recalled(summary: ClusterSummary): ClusterSummary {
  const { state, terms } = updateOf(summary);
  // A canary that goes away at the end of its soak is bad news, and has to miss its deadline.
  const isUntouched = state === "busy" && stageOf(summary) === undefined && terms?.purpose !== "verify";
  return isUntouched ? held(summary) : summary;
}

export function termsFor(
  { purpose, run }: Start,
  context: { policy: Policy; record: RolloutRecord; summary: ClusterSummary; update: Update; now: number },
): Terms {
  const { policy, record, summary, update, now } = context;
  const isProven = update.hasSucceeded && !isTouched(update, record);
  const fallback = isProven ? desiredStateOf(summary).assignment : update.terms?.fallback;
  return { purpose, run, deadline: now + policy.deadlineMs, waitForWorkloads: policy.waitForWorkloads, fallback };
}

export function withContent(summary: ClusterSummary, content: ContentSpec): ClusterSummary {
  const stopMatchingBehavior = summary.spec.clusterProfileSpec?.stopMatchingBehavior;
  return { ...summary, spec: { ...summary.spec, clusterProfileSpec: { ...content, stopMatchingBehavior } } };
}
