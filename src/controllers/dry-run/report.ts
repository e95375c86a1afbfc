/** What a preview comes to: a ClusterReport's status, small enough for the API server to store, and the summary's. */
import { clip, type Condition, conditionIn, conditionsFor } from "../../api/conditions.ts";
import { desiredStateOf, isInherited } from "../../api/desired-state.ts";
import { unlessEmpty } from "../../api/json.ts";
import type { ReleaseReport, ReportStatus, ResourceReport } from "../../api/resources/cluster-report.ts";
import type { ClusterSummary, FeatureID, SummaryStatus } from "../../api/resources/cluster-summary.ts";
import {
  type Change,
  describeChange,
  detailsOf,
  isDifference,
  type ObjectChange,
  type ReleaseChange,
} from "../../apply/preview/change.ts";

const MAX_ENTRIES = 2000;
/** In bytes of JSON. */
const MAX_MESSAGE = 16 * 1024;
const MAX_MESSAGES = 512 * 1024;
const CUT = "\n… (cut short)";

export function reportOf(changes: readonly Change[]): ReportStatus {
  const kept = new Set(changes.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, MAX_ENTRIES));
  const shown = changes.filter((change) => kept.has(change));
  const share = shareOf(shown.map((change) => sizeOf(detailsOf(change))));
  const messageOf = (change: Change): string | undefined => cut(detailsOf(change), share) || undefined;
  const resources = (feature: FeatureID): readonly ResourceReport[] | undefined =>
    unlessEmpty(
      shown.flatMap((each) =>
        each.type === "object" && each.feature === feature ? [resourceReport(each, messageOf(each))] : [],
      ),
    );
  const releases = shown.flatMap((each) => (each.type === "release" ? [releaseReport(each, messageOf(each))] : []));
  return {
    resourceReports: resources("Resources"),
    kustomizeResourceReports: resources("Kustomize"),
    helmResourceReports: resources("Helm"),
    releaseReports: unlessEmpty(releases),
  };
}

/** Where not all fit, what can do harm is shown first. */
function rankOf(change: Change): number {
  if (!isDifference(change)) return 2;
  return change.type === "release" || !["Create", "Update"].includes(change.action) ? 0 : 1;
}

/** The most that one message may take. Short ones stay whole, and the long ones share the rest. */
function shareOf(sizes: readonly number[]): number {
  let left = MAX_MESSAGES;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.min(Math.floor(left / (sizes.length - index)), MAX_MESSAGE);
    if (size > share) return share;
    left -= size;
  }
  return MAX_MESSAGE;
}

function cut(text: string, limit: number): string {
  if (sizeOf(text) <= limit) return text;
  let start = text.slice(0, limit);
  while (sizeOf(start + CUT) > limit) start = start.slice(0, Math.floor(start.length * 0.9));
  return start.toWellFormed() + CUT;
}

function sizeOf(text: string): number {
  return Buffer.byteLength(JSON.stringify(text));
}

function resourceReport({ object, action }: ObjectChange, message: string | undefined): ResourceReport {
  const { group, version, kind, namespace, name, local } = object;
  const deploymentType = local ? "Local" : undefined;
  return { resource: { group, version, kind, namespace, name, deploymentType }, action, message };
}

function releaseReport(change: ReleaseChange, message: string | undefined): ReleaseReport {
  const { release, chartVersion = "", action } = change;
  const identity = { chartName: release.name, releaseNamespace: release.namespace, chartVersion };
  // The schema, which is Sveltos's, has no such action for a release.
  return action === "Error" ? { ...identity, message: `Error: ${message}` } : { ...identity, action, message };
}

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
