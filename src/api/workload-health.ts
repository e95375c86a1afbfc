/** The condition `Healthy`, which keeps following the workloads after `Ready` has said that they were deployed. */
import { clip } from "./conditions.ts";
import type { StatusCondition } from "./resources/common.ts";

const statuses = {
  Healthy: "True",
  Degraded: "False",
  Updating: "Unknown",
  NotWatched: "Unknown",
  NotVisible: "Unknown",
} as const;

const healthReasons = Object.keys(statuses) as readonly WorkloadHealth["reason"][];

export interface WorkloadHealth {
  readonly reason: keyof typeof statuses;
  readonly message: string;
}

export const HEALTHY: WorkloadHealth = { reason: "Healthy", message: "no workload is in trouble" };
export const UPDATING: WorkloadHealth = { reason: "Updating", message: "its revision has not been healthy yet" };
export const NOT_WATCHED: WorkloadHealth = { reason: "NotWatched", message: "its workloads are not waited for" };

export function notVisible(why: string): WorkloadHealth {
  return { reason: "NotVisible", message: `its workloads cannot be seen: ${why}` };
}

export function workloadHealthIn(conditions: readonly StatusCondition[] | undefined): WorkloadHealth | undefined {
  const { reason, message = "" } = conditions?.find(({ type }) => type === "Healthy") ?? {};
  const known = healthReasons.find((each) => each === reason);
  return known && { reason: known, message };
}

/** `conditions` with this as their `Healthy`. `previous` has the time of its last transition. */
export function withWorkloadHealth(
  conditions: readonly StatusCondition[],
  health: WorkloadHealth | undefined,
  previous: readonly StatusCondition[] | undefined,
  now: string,
): StatusCondition[] {
  const others = conditions.filter(({ type }) => type !== "Healthy");
  if (!health) return others;
  const status = statuses[health.reason];
  const before = previous?.find(({ type }) => type === "Healthy");
  const lastTransitionTime = before?.status === status ? before.lastTransitionTime : now;
  const { observedGeneration } = others[0] ?? {};
  const { reason, message } = health;
  return [
    ...others,
    { type: "Healthy", status, reason, message: clip(message), observedGeneration, lastTransitionTime },
  ];
}
