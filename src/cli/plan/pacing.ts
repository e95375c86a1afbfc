/** What would pace a profile's changes, or hold them back. */
import { annotations } from "../../api/labels.ts";
import { isStopped } from "../../rollout/member.ts";
import type { Policy } from "../../rollout/policy.ts";
import { guardsWithdrawals, isDryRun, isPaced } from "../../rollout/snapshot.ts";
import { allowedWithdrawals } from "../../rollout/withdrawals.ts";
import type { Forecast } from "./forecast.ts";

export function pacingOf({ snapshot, clusters }: Forecast, matched: number): string[] {
  const { profile, policy, content, dependents = [] } = snapshot;
  const { maxUpdate, syncMode, dependsOn = [] } = profile.spec ?? {};
  const record = profile.status?.rollout;
  const isResolved = content.type === "resolved";
  const updates = clusters.some(({ fate }) => fate === "join" || fate === "update");
  const withdrawals = clusters.filter(({ isWithdrawal }) => isWithdrawal).length;
  const limit = policy?.maxWithdrawals;
  const allowed = guardsWithdrawals(snapshot, profile.status) ? allowedWithdrawals(limit, matched) : Infinity;
  const notes: [applies: unknown, note: string][] = [
    [
      snapshot.paused,
      `the profile is paused: no new spec is passed on, and no cluster joins or leaves, until the annotation ${annotations.profilePaused} goes`,
    ],
    [isDryRun(snapshot), "syncMode is DryRun: changes are reported, and none is made"],
    [syncMode === "OneTime", "syncMode is OneTime: a cluster that has been deployed to keeps what it has"],
    [isResolved && content.isUndo, 'the profile stays on the rollout that "rollout undo" pinned'],
    [
      isResolved && record?.id === content.digest && isStopped(record),
      'this rollout has halted; "rollout retry" starts it again',
    ],
    [updates && isPaced(snapshot), `maxUpdate is ${maxUpdate}: clusters take turns`],
    [updates && policy, policy ? describePolicy(policy) : ""],
    [updates && dependsOn.length > 0, `each cluster first waits for ${dependsOn.join(", ")}`],
    [
      updates && dependents.length > 0,
      `it also goes wherever these go: ${dependents.map(({ metadata }) => metadata.name).join(", ")}`,
    ],
    [
      withdrawals > allowed,
      `${withdrawals} withdrawals exceed ${limit === undefined ? "half of its clusters" : `maxWithdrawals (${limit})`}, and wait for "rollout approve"`,
    ],
    [
      withdrawals > 0 && profile.status?.withdrawals?.held,
      'earlier withdrawals wait for "rollout approve", and so will these',
    ],
  ];
  return notes.filter(([applies]) => applies).map(([, note]) => note);
}

function describePolicy({ name, waves, maxConcurrent, maxPerTopology, minIntervalMs, onFailure }: Policy): string {
  const terms = [
    waves.length > 0 && `waves ${waves.map((wave) => wave.name).join(" → ")}`,
    maxConcurrent !== undefined && `maxConcurrent ${maxConcurrent}`,
    maxPerTopology && `a limit for each ${maxPerTopology.key}`,
    minIntervalMs > 0 && `${minIntervalMs / 1000}s between starts`,
    `onFailure ${onFailure}`,
  ];
  return `RolloutPolicy ${name} applies: ${terms.filter(Boolean).join(", ")}`;
}
