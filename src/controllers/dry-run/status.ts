/** What a summary's status says about its preview. */
import { clip, type Condition, conditionIn, conditionsFor } from "../../api/conditions.ts";
import { desiredStateOf, isInherited } from "../../api/desired-state.ts";
import type { ClusterSummary, SummaryStatus } from "../../api/resources/cluster-summary.ts";
import { type Change, describeChange, detailsOf, isDifference } from "../../apply/preview/change.ts";

export interface PreviewResult extends Condition {
  readonly changes?: number;
}

const MAX_EXCERPT = 1000;

export function resultOf(changes: readonly Change[]): PreviewResult {
  const differences = changes.filter(isDifference);
  // What stands in the way matters most, and an object's diff says more than its release's.
  const first =
    differences.find(({ action }) => action === "Error" || action === "Conflict") ??
    differences.find(({ type, action, diff }) => type === "object" && action === "Update" && diff) ??
    differences[0];
  if (!first) return { reason: "Previewed", message: "nothing would change", changes: 0 };
  const actions = differences.map(({ action }) => action);
  const counts = [...new Set(actions)].sort().map((action) => {
    return `${actions.filter((each) => each === action).length} ${action}`;
  });
  const details = detailsOf(first);
  const excerpt = details.length > MAX_EXCERPT ? `${details.slice(0, MAX_EXCERPT).toWellFormed()}…` : details;
  const message = `${counts.join(", ")}; ${first.action} ${describeChange(first)}${excerpt && `:\n${excerpt}`}`;
  return { reason: "Previewed", message, changes: differences.length };
}

export function statusWithPreview(
  summary: ClusterSummary,
  id: string,
  result: PreviewResult,
  now: string,
): SummaryStatus {
  const { metadata, status } = summary;
  const preview = { id, reason: result.reason, message: clip(result.message), changes: result.changes };
  // The conditions of the others speak of what the cluster runs, which a preview does not change.
  if (desiredStateOf(summary).assignment || isInherited(summary)) return { ...status, preview };
  return { ...status, preview, conditions: conditionsFor(result, metadata.generation ?? 0, status?.conditions, now) };
}

/** Conditions that came from the preview go with it, or `Ready` would be true of a cluster that runs nothing. */
export function statusWithoutPreview({ status }: ClusterSummary): SummaryStatus | undefined {
  if (!status?.preview) return undefined;
  const shown = conditionIn(status.conditions);
  const isOurs = shown?.reason === status.preview.reason && shown.message === status.preview.message;
  return { ...status, preview: undefined, conditions: isOurs ? undefined : status.conditions };
}
