/** What a ClusterPromotion's triggers say about the rollout of its profile. Every function is pure. */
import { clip, type Condition, conditionIn, conditionsFor, isFailure, isReady } from "../../api/conditions.ts";
import { digestOf } from "../../api/digest.ts";
import { unlessEmpty } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import { type Draft, isTerminating } from "../../api/object.ts";
import type { ClusterPromotion, PromotionStatus, Stage, StageStatus } from "../../api/resources/cluster-promotion.ts";
import { isCurrent, type Profile } from "../../api/resources/profile.ts";
import type { RolloutRecord } from "../../api/resources/rollout-status.ts";
import { cronOccurrence } from "../../cluster/cron.ts";
import { runIdOf } from "../../rollout/approval.ts";
import { timestampOf } from "../../runtime/clock.ts";
import { checksProfileFor, hasChecks, stepsOf, wavesOf } from "./profiles.ts";

export interface Decision {
  readonly condition: Condition;
  /** The profile that runs the current stage's checks, if it should exist. */
  readonly checks?: Draft<Profile>;
  /** The approval to put on the profile. */
  readonly approval?: string;
  /** The stages whose `approved` has been used, or was for another rollout. */
  readonly spent: readonly string[];
  readonly until?: number;
}

/** Undefined while the profile's status is not about its present spec. */
export function decidePromotion(
  promotion: ClusterPromotion,
  profile: Profile,
  checks: Profile | undefined,
  now: number,
): Decision | undefined {
  const condition = isCurrent(profile) ? conditionIn(profile.status?.conditions) : undefined;
  const record = profile.status?.rollout;
  if (!condition) return undefined;
  const { stages } = promotion.spec;
  const spent = stages.filter((_, index) => record && isSpent(promotion, index, record)).map(({ name }) => name);
  const awaited = record?.awaitingApproval;
  const stage = stages[stages.findIndex(({ name }) => name === awaited?.wave) - 1];
  if (!awaited || !stage) return { condition, spent };

  const wanted = hasChecks(stage) ? checksProfileFor(promotion, stage, awaited.id) : undefined;
  // While a source cannot be read, say, the profile has something else to tell.
  if (condition.reason !== "AwaitingPromotion") return { condition, spent, checks: wanted };
  const waiting = (what: string, until?: number): Decision => ({
    condition: { reason: "AwaitingPromotion", message: `stage ${stage.name} is deployed, and waits for ${what}` },
    checks: wanted,
    spent,
    until,
  });
  const result =
    wanted && checks && isRunOf(wanted, checks) && isCurrent(checks)
      ? conditionIn(checks.status?.conditions)
      : undefined;
  if (wanted && !isReady(result)) {
    const message = `the checks of stage ${stage.name}, in ClusterProfile ${wanted.metadata.name}: ${result?.message}`;
    return { ...waiting("its checks"), ...(result && isFailure(result) && { condition: { ...result, message } }) };
  }
  const { manual } = stage.trigger ?? {};
  if (manual && (!manual.approved || spent.includes(stage.name))) return waiting("trigger.manual.approved");
  const opening = openingOf(stage, now);
  if (opening) return waiting(`its promotionWindow, which opens at ${timestampOf(opening)}`, opening);
  return { ...waiting("the next stage to begin"), approval: awaited.id };
}

export function isRunOf(wanted: Draft<Profile> | undefined, checks: Profile): boolean {
  const [asked, running] = [wanted, checks].map((each) => each?.metadata.annotations?.[annotations.checksFor]);
  return asked === running && !isTerminating(checks);
}

function isSpent({ spec: { stages }, status }: ClusterPromotion, index: number, record: RolloutRecord): boolean {
  const { name, trigger: { manual } = {} } = stages[index] ?? {};
  const next = stages[index + 1];
  if (!next || !manual?.approved || manual.automaticReset === false) return false;
  const givenDuring = status?.stages?.find((each) => each.name === name)?.approvedRollout ?? runIdOf(record);
  return (
    givenDuring !== runIdOf(record) || record.phase === "Complete" || record.approved?.includes(next.name) === true
  );
}

/** Undefined while the window is open, or if there is none. */
function openingOf(stage: Stage, now: number): number | undefined {
  const window = stepsOf(stage).promotionWindow;
  const next = window && cronOccurrence(window.from, now, "next");
  return window && next && next <= cronOccurrence(window.to, now, "next") ? next : undefined;
}

export function promotionStatus(
  promotion: ClusterPromotion,
  record: RolloutRecord | undefined,
  condition: Condition,
  now: string,
): PromotionStatus {
  const { metadata, spec, status: before = {} } = promotion;
  const observedGeneration = metadata.generation ?? 0;
  const conditions = conditionsFor(condition, observedGeneration, before.conditions, now);
  if (!record) return { ...before, observedGeneration, conditions };

  const rollout = runIdOf(record);
  const gate = spec.stages.findIndex(({ name }) => name === record.awaitingApproval?.wave);
  const current = gate > 0 ? gate - 1 : Math.min(record.wave ?? 0, spec.stages.length - 1);
  const isDeployed = gate > 0 || record.soakUntil !== undefined || record.phase === "Complete";
  const stages = spec.stages.flatMap(({ name, trigger }, index): StageStatus[] => {
    const known = before.stages?.find((each) => each.name === name);
    const approvedRollout = trigger?.manual?.approved ? (known?.approvedRollout ?? rollout) : undefined;
    if (index > current) return approvedRollout ? [{ name, approvedRollout }] : [];
    const last = before.rollout === rollout ? known : undefined;
    const description = index < current ? "promoted" : clip(condition.message);
    const times = {
      lastUpdateReconciledTime: last?.lastUpdateReconciledTime ?? now,
      lastSuccessfulAppliedTime: last?.lastSuccessfulAppliedTime ?? (index < current || isDeployed ? now : undefined),
      lastStatusCheckTime: last?.currentStatusDescription === description ? last.lastStatusCheckTime : now,
    };
    const failureMessage = index === current && isFailure(condition) ? description : undefined;
    return [{ name, approvedRollout, failureMessage, currentStatusDescription: description, ...times }];
  });
  const hashOf = (value: unknown): string => Buffer.from(digestOf(value)).toString("base64");
  return {
    observedGeneration,
    conditions,
    rollout,
    currentStageName: stages[current]?.name,
    lastPromotionTime: stages[current]?.lastUpdateReconciledTime,
    profileSpecHash: hashOf(spec.profileSpec),
    stagesHash: hashOf(wavesOf(promotion)),
    stages: unlessEmpty(stages),
  };
}

export function withoutApprovals(promotion: ClusterPromotion, names: readonly string[]): ClusterPromotion {
  const stages = promotion.spec.stages.map((stage) =>
    names.includes(stage.name)
      ? { ...stage, trigger: { manual: { ...stage.trigger?.manual, approved: false } } }
      : stage,
  );
  return { ...promotion, spec: { ...promotion.spec, stages } };
}
