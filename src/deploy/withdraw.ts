/** Takes a profile off a cluster: check, remove, check again. */
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { type Order, stageOf } from "../api/stamp.ts";
import type { Revision } from "../revision/revision.ts";
import { runChecks } from "./health/checks.ts";
import type { Hold } from "./health/hold.ts";
import { type Outcome, type Pass, summarize } from "./pass.ts";
import { confirmAndPrune } from "./prune.ts";
import { withdrawalOf } from "./revision-plan.ts";
import { featuresOf, standingAnswer } from "./status.ts";
import { blocked, WITHDRAWN } from "./work.ts";

/** `last` is the revision that the summary last had. */
export async function withdraw(pass: Pass, order: Order, last?: Revision): Promise<Outcome> {
  const { attempt } = pass;
  const { summary } = attempt;
  const checks = order === "WithdrawPolicies" ? summary.spec.clusterProfileSpec : undefined;
  const features = featuresOf(summary);

  // Asked only until removal begins, which may well take away the very objects that they look at.
  const before = stageOf(summary) ? undefined : await runChecks(pass, "preDeleteChecks", checks, features);
  if (before) return waiting(before);
  if (!isRetry(summary)) {
    const verdict = { reason: "Withdrawing", message: "the profile is leaving this cluster" } as const;
    await attempt.report({ verdict, stage: "Started" });
  }

  const problems = await confirmAndPrune(pass, withdrawalOf(attempt.inventory, order, last));
  if (problems.length > 0) return { verdict: blocked(summarize(problems)) };

  const after = await runChecks(pass, "postDeleteChecks", checks, features);
  return after ? waiting(after) : { verdict: WITHDRAWN };
}

/** A retry goes on showing what blocked the last try. */
function isRetry(summary: ClusterSummary): boolean {
  return stageOf(summary) !== undefined && standingAnswer(summary)?.reason === "WithdrawalBlocked";
}

function waiting(hold: Hold): Outcome {
  return { verdict: blocked(hold), hold };
}
