/** What one cluster may do next, given how far its rollout has come. Slots are a separate matter. */
import type { Condition } from "../api/conditions.ts";
import type { Terms } from "../api/desired-state.ts";
import type { RolloutRecord } from "../api/resources/rollout-status.ts";
import { unapprovedUpTo } from "./approval.ts";
import { isStopped, isTouched, type Member, type Update } from "./member.ts";
import type { Policy } from "./policy.ts";
import { needsRun } from "./progress.ts";

export interface Start {
  readonly type: "start";
  /** `same` is what it has been assigned already. */
  readonly content: "current" | "lastGood" | "fallback" | "same";
  readonly purpose: Terms["purpose"];
  readonly run?: number;
}

export type Directive =
  /** It has the current revision. `until` says when to ask again. */
  | { readonly type: "stay"; readonly until?: number }
  | { readonly type: "wait"; readonly condition: Condition; readonly until?: number }
  | Start;

export interface Circumstances {
  readonly record: RolloutRecord;
  readonly policy: Policy | undefined;
  readonly now: number;
  /** How long a failed update that halted nothing rests before it is admitted again. */
  readonly retryDelayMs: number;
}

type Subject = Pick<Member, "position" | "wave" | "update">;

export function directiveFor(member: Subject, circumstances: Circumstances): Directive {
  const { record, policy } = circumstances;
  const { update } = member;
  if (isStopped(record)) {
    const isRollback = record.phase !== "Halted" && isTouched(update, record);
    if (isRollback && update?.terms?.fallback) return { type: "start", content: "fallback", purpose: "rollback" };
    const message = isRollback ? "it has no earlier good revision to return to" : "the rollout has halted";
    return heldBack(member, circumstances, { reason: "AwaitingRollout", message });
  }
  if (hasCurrent(member)) return followUp(member, circumstances);

  if (record.phase === "Complete") {
    if (policy && needsRun(member)) return { type: "wait", condition: STARTING };
    return { type: "start", content: "current", purpose: "update" };
  }
  const gate = unapprovedUpTo(member.wave, record, policy);
  // A cluster in trouble goes first whatever its wave: it has the least to lose, and it holds a slot.
  // One that is only being repaired is not in trouble, or drift would carry a change past the canary.
  const isUnfinished = update?.state === "failed" || (update?.state === "busy" && !update.hasSucceeded);
  const isInTrouble = isUnfinished && update.terms?.purpose !== "join";
  const isOpen = member.wave <= (record.wave ?? 0) && !record.soakUntil;
  if (!gate && (isOpen || isInTrouble || !policy))
    return { type: "start", content: "current", purpose: "update", run: record.run };
  return heldBack(member, circumstances, awaitingWave(record));
}

function awaitingWave({ waveName, soakUntil, awaitingApproval }: RolloutRecord): Condition {
  if (awaitingApproval) return { reason: "AwaitingWave", message: `wave ${awaitingApproval.wave} waits for approval` };
  return {
    reason: "AwaitingWave",
    message: `wave ${waveName} ${soakUntil ? `soaks until ${soakUntil}` : "goes first"}`,
  };
}

export const STARTING: Condition = { reason: "AwaitingRevision", message: "the rollout is starting" };

function hasCurrent({ position, update }: Subject): boolean {
  return position === "current" && update?.state !== "held";
}

/** For a cluster that has the current revision. */
function followUp({ update, wave }: Subject, circumstances: Circumstances): Directive {
  const { record, policy, now } = circumstances;
  if (!policy || !update) return { type: "stay" };
  if (update.state === "failed") {
    const run = update.terms?.run;
    const counts = run !== undefined && record.phase === "Progressing";
    const until = counts && run !== record.run ? now : retryTime(update, circumstances);
    if (now < until) return { type: "stay", until };
    return { type: "start", content: "current", purpose: "update", run: counts ? record.run : undefined };
  }
  // A soak proves nothing unless someone looks at the end of it.
  const isSoaking = wave === record.wave && update.state === "healthy" && isTouched(update, record);
  const isVerified = update.terms?.purpose === "verify" && !update.isDegraded;
  if (!record.soakUntil || !isSoaking || isVerified) return { type: "stay" };
  const until = Date.parse(record.soakUntil);
  return now < until ? { type: "stay", until } : { type: "start", content: "same", purpose: "verify", run: record.run };
}

function heldBack(member: Subject, circumstances: Circumstances, condition: Condition): Directive {
  const { record, now } = circumstances;
  const { update } = member;
  if (!update || update.state === "unassigned") {
    const isProven = record.lastGood !== undefined && !(record.lastGood === record.id && isStopped(record));
    return isProven ? { type: "start", content: "lastGood", purpose: "join" } : { type: "wait", condition };
  }
  // What it was given is no part of the rollout that is held back, so it may be tried again.
  const isUnrelated = !isTouched(update, record) && update.terms?.run === undefined;
  const again: Start = { type: "start", content: "same", purpose: update.terms?.purpose ?? "update" };
  if (isUnrelated && update.state === "held") return again;
  const until = isUnrelated && update.state === "failed" ? retryTime(update, circumstances) : undefined;
  if (until !== undefined && now >= until) return again;
  return hasCurrent(member) && record.phase === "Halted" ? { type: "stay", until } : { type: "wait", condition, until };
}

/** Only a missed deadline can pass with time. */
function retryTime({ since, terms }: Update, { retryDelayMs }: Circumstances): number {
  return terms && since + 1000 > terms.deadline ? since + retryDelayMs : Infinity;
}
