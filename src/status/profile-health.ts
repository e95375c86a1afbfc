/** Sums up the health of a profile's workloads over its clusters. */
import { unlessEmpty } from "../api/json.ts";
import type { StatusCondition } from "../api/resources/common.ts";
import type { ProfileStatus } from "../api/resources/profile.ts";
import { counted } from "../api/wording.ts";
import { UPDATING, withWorkloadHealth, type WorkloadHealth, workloadHealthIn } from "../api/workload-health.ts";
import type { ClusterStatus } from "./cluster-status.ts";
import { describeGroup, failureGroup, groupsOf } from "./groups.ts";

/** Until every cluster has been looked at, what was degraded is taken to be so still. */
export function profileHealth(
  conditions: readonly StatusCondition[],
  matched: readonly ClusterStatus[],
  isComplete: boolean,
  previous: ProfileStatus | undefined,
  now: string,
): Pick<ProfileStatus, "conditions" | "health" | "degraded"> {
  const showing = (health: WorkloadHealth | undefined) =>
    withWorkloadHealth(conditions, health, previous?.conditions, now);
  if (!isComplete && previous?.degraded)
    return {
      conditions: showing(workloadHealthIn(previous.conditions)),
      health: previous.health,
      degraded: previous.degraded,
    };

  const all = matched.map(({ cluster, health = UPDATING }) => ({ cluster, condition: health }));
  const degraded = all.filter(({ condition }) => condition.reason === "Degraded");
  const unknown = all.filter(({ condition }) => condition.reason !== "Degraded" && condition.reason !== "Healthy");
  const healthy = all.length - degraded.length - unknown.length;
  const groups = groupsOf(degraded);
  const [worst] = degraded.length > 0 ? groups : groupsOf(unknown);
  const progress = `${healthy} of ${counted(all.length, "cluster")} healthy`;
  return {
    conditions: showing({
      reason: worst?.condition.reason ?? "Healthy",
      message: worst ? `${progress}. ${describeGroup(worst)}` : progress,
    }),
    health: { healthy, degraded: degraded.length, unknown: unknown.length },
    degraded: unlessEmpty(groups.map(failureGroup)),
  };
}
