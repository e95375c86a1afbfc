/** What a profile's conditions say about its rollout, beyond what its clusters say. */
import type { Condition } from "../api/conditions.ts";
import { annotations } from "../api/labels.ts";
import { keyOf } from "../api/object.ts";
import type { ProfileStatus } from "../api/resources/profile.ts";
import { firstFew } from "../api/wording.ts";
import { describeCurrent } from "../rollout/history.ts";
import { isStopped, isTouched } from "../rollout/member.ts";
import { describeEmptyWaves } from "../rollout/policy.ts";
import { isGoverned, type ProfileSnapshot } from "../rollout/snapshot.ts";
import { isCleared } from "../rollout/withdrawals.ts";
import type { ClusterStatus } from "./cluster-status.ts";
import type { ClusterStatuses } from "./cluster-status-cache.ts";

const MAX_NAMED = 5;

/** Why nothing more will happen until a person acts, if that is so. */
export function stoppageOf(
  snapshot: ProfileSnapshot,
  status: ProfileStatus,
  clusterStatuses: readonly ClusterStatus[],
): Condition | undefined {
  const { rollout, withdrawals: { held } = {} } = status;
  if (held) {
    const which = named(
      clusterStatuses.filter(
        ({ member }) => member?.withdrawal && !isCleared(status.withdrawals, member.update?.uid ?? ""),
      ),
    );
    const remedy = `undo the change, or approve exactly these with the annotation ${annotations.approve}=${held.id}`;
    const cause = held.byDefault
      ? "the profile would leave more than half of its clusters"
      : "withdrawals exceed maxWithdrawals";
    const message = `${cause}, so ${held.count} are held (${which}); ${remedy}`;
    return { reason: "WithdrawalHeld", message };
  }
  if (!rollout || !isStopped(rollout) || snapshot.content.type !== "resolved") return undefined;

  const name = describeCurrent(rollout, status.history);
  const remedy = `To go on, change the profile or its sources, or give it a new ${annotations.retry} annotation`;
  const told = (what: string): string => `${name} ${what}. ${remedy}. ${rollout.cause}`;
  if (rollout.phase === "Halted") return { reason: "RolloutHalted", message: told("has halted") };
  if (rollout.phase === "RollingBack") return { reason: "RollingBack", message: told("is being rolled back") };

  const touched = clusterStatuses.filter(({ matched, member }) => matched && isTouched(member?.update, rollout));
  const exceptions = Object.entries({
    "no earlier good revision on": touched.filter(({ member }) => !member?.update?.terms?.fallback),
    "paused or unreachable:": touched.filter(({ member }) => member?.update?.terms?.fallback),
    "still unhealthy:": clusterStatuses.filter(
      ({ member: { update } = {} }) => update?.terms?.purpose === "rollback" && update.state === "failed",
    ),
  }).flatMap(([why, some]) => (some.length > 0 ? [`${why} ${named(some)}`] : []));
  return {
    reason: "RolledBack",
    message: told(`was rolled back${exceptions.length > 0 ? ` (${exceptions.join("; ")})` : ""}`),
  };
}

/** The wave and the clusters in flight, as a clause to follow the count of ready clusters. */
export function activityOf(
  snapshot: ProfileSnapshot,
  status: ProfileStatus,
  clusterStatuses: readonly ClusterStatus[],
): string {
  if (!isGoverned(snapshot, status)) return "";
  const { phase, waveName } = status.rollout ?? {};
  const busy = clusterStatuses.filter(({ matched, member }) => matched && member?.update?.state === "busy");
  const wave = phase === "Progressing" && waveName ? `, wave ${waveName}` : "";
  const members = clusterStatuses.flatMap(({ matched, member }) => (matched ? [member?.wave] : []));
  const empty = describeEmptyWaves(snapshot.policy, members);
  return wave + (busy.length > 0 ? `, updating ${named(busy)}` : "") + (empty ? ` (${empty})` : "");
}

export function promotionOf({ id }: ProfileSnapshot, { rollout, history }: ProfileStatus): Condition | undefined {
  if (!rollout?.awaitingApproval) return undefined;
  const waits = `Wave ${rollout.awaitingApproval.wave} waits for approval of ${describeCurrent(rollout, history)}`;
  return { reason: "AwaitingPromotion", message: `${waits}; give it with "fleetwright rollout promote ${keyOf(id)}"` };
}

/** A rollout is not over while its last wave soaks, nor while it is unclear whether one will. */
export function soakOf(
  { policy }: ProfileSnapshot,
  { rollout }: ProfileStatus,
  { isCertain }: ClusterStatuses,
): Condition | undefined {
  if (!policy || rollout?.phase !== "Progressing") return undefined;
  if (rollout.soakUntil) return { reason: "AwaitingWave", message: `The wave soaks until ${rollout.soakUntil}` };
  return isCertain ? undefined : { reason: "Provisioning", message: "The rollout is moving on" };
}

function named(clusterStatuses: readonly ClusterStatus[]): string {
  return firstFew(clusterStatuses, MAX_NAMED, ({ cluster }) => keyOf(cluster));
}
