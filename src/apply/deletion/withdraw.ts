/** Takes a profile off a cluster: check, remove, check again. */
import { type Order, stageOf } from "../../api/desired-state.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Revision } from "../../revision/revision.ts";
import { type ApplyContext, type ApplyResult, summarize } from "../context.ts";
import { runChecks } from "../health/checks.ts";
import type { Hold } from "../health/hold.ts";
import { clearEarlierJobs } from "../health/jobs.ts";
import { withdrawalOf } from "../plan.ts";
import { blocked, currentConditionOf, featuresOf, WITHDRAWN } from "../summary-status.ts";
import { confirmAndPrune } from "./prune.ts";

/** `last` is the revision that the summary last had. */
export async function withdraw(context: ApplyContext, order: Order, last?: Revision): Promise<ApplyResult> {
  const { attempt } = context;
  const { summary } = attempt;
  const checks = order === "WithdrawPolicies" ? summary.spec.clusterProfileSpec : undefined;
  const features = featuresOf(summary);

  // Asked only until removal begins, which may well take away the very objects that they look at.
  const before =
    (await clearEarlierJobs(context)) ??
    (stageOf(summary) ? undefined : await runChecks(context, "preDeleteChecks", checks, features, last));
  if (before) return waiting(before);
  if (!isRetry(summary)) {
    const condition = { reason: "Withdrawing", message: "the profile is leaving this cluster" } as const;
    await attempt.report({ condition, stage: "Started" });
  }

  const problems = await confirmAndPrune(context, withdrawalOf(attempt.inventory, order, last));
  if (problems.length > 0) return { condition: blocked(summarize(problems)) };

  const after = await runChecks(context, "postDeleteChecks", checks, features, last);
  return after ? waiting(after) : { condition: WITHDRAWN };
}

/** A retry goes on showing what blocked the last try. */
function isRetry(summary: ClusterSummary): boolean {
  const reason = currentConditionOf(summary)?.reason;
  return stageOf(summary) !== undefined && (reason === "WithdrawalBlocked" || reason === "Withdrawing");
}

function waiting(hold: Hold): ApplyResult {
  return { condition: hold.isPending ? { reason: "Withdrawing", message: hold.message } : blocked(hold), hold };
}
