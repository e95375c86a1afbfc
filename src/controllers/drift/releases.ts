/** What a release's records say about drift, and how the ClusterSummaryReconciler is made to undo it. */
import { isReady } from "../../api/conditions.ts";
import type { Pair } from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Summaries } from "../../apply/attempt.ts";
import { isOwnedBy, ownerIn, recordLabels, runOf } from "../../apply/helm/labels.ts";
import { planRelease } from "../../apply/helm/plan.ts";
import { type History, relabel } from "../../apply/helm/records.ts";
import { currentConditionOf } from "../../apply/summary-status.ts";
import type { WantedRelease } from "../../revision/revision.ts";
import type { Inspected } from "../shared/watch-loop.ts";

export type ReleaseState =
  | { readonly type: "intact" }
  | { readonly type: "drifted"; readonly cause: string }
  /** Somebody's Helm is at work on it. */
  | { readonly type: "busy" }
  | { readonly type: "taken" };

export function releaseStateOf(pair: Pair, release: WantedRelease, history: History, now: number): ReleaseState {
  const { latest } = history;
  if (!latest || latest.status === "uninstalled") return { type: "drifted", cause: "uninstalled" };
  if (ownerIn(latest.labels) && !isOwnedBy(latest.labels, pair)) return { type: "taken" };
  const { type } = planRelease(pair, release, history, now);
  if (type === "wait") return { type: "busy" };
  const isAsWanted = type === "none" || type === "test" || type === "adopt";
  return isAsWanted && !isByAnother(history)
    ? { type: "intact" }
    : { type: "drifted", cause: "changed by another Helm" };
}

/**
 * Helm copies our labels to a record that it writes for somebody else, and the copy gives that record away: it names
 * the run that wrote an earlier version, or for an adopted release, repeats what only the adopted record was given.
 */
function isByAnother({ heads, latest }: History): boolean {
  if (!latest || runOf(latest)) return false;
  if (latest.labels[recordLabels.run] !== undefined) return true;
  return heads.slice(0, -1).some(({ labels }) => labels[recordLabels.inputs] !== undefined);
}

/** A failed deployment has retries and a limit of its own, which must not be reset. */
export function isAtRest(summary: ClusterSummary): boolean {
  const observed = currentConditionOf(summary);
  return isReady(observed) || observed?.reason === "CheckFailed" || observed?.reason === "AwaitingHealth";
}

export async function redeploy(
  { context, checkpoint }: Inspected,
  summaries: Summaries,
  { latest }: History,
): Promise<void> {
  checkpoint();
  // Values that were added by hand would otherwise pass for the chart's own, and nothing would be upgraded.
  if (latest?.status === "deployed") await relabel(context.target.client, latest, { [recordLabels.inputs]: "drifted" });
  // A feature without its hash is deployed again, also by a controller that starts after this one has crashed.
  await summaries.updateStatus(context.attempt.summary, ({ status }) => {
    checkpoint();
    const featureSummaries = status?.featureSummaries?.map((feature) =>
      feature.featureID === "Helm" ? { ...feature, hash: undefined } : feature,
    );
    return { ...status, featureSummaries };
  });
}
