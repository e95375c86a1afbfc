/** The two cases in which a cluster is compared before, or instead of, being changed: DryRun and taking over. */
import type { Condition } from "../../api/conditions.ts";
import { desiredStateOf, isInherited, type Preview, previewOf, withPreview } from "../../api/desired-state.ts";
import { shortDigest } from "../../api/digest.ts";
import { annotations } from "../../api/labels.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ContentSpec } from "../../revision/profile-version.ts";
import { updateOf } from "../../rollout/member.ts";
import { isDryRun, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { PREVIEWING } from "../../status/cluster-status.ts";
import type { Proposal } from "./assigner.ts";
import { held, started, withContent } from "./cluster-summary.ts";
import { keep, type PlacementResult, type PlacementScope, type Placing } from "./scope.ts";

const UNDELETABLE: Condition = {
  reason: "Paused",
  message: "the profile was deleted in DryRun, which removes nothing; give it another syncMode to go on",
};

/** A preview takes no slot and is never the revision that the cluster is meant to run. */
export async function dryRun(scope: Placing, existing: ClusterSummary | undefined): Promise<PlacementResult> {
  const { snapshot, pair, cluster, records, assigner, reader } = scope;
  // First, so that nothing is deployed or repaired even if there turns out to be nothing to preview.
  const still = await keep(scope, existing, frozen);
  if (cluster.obstacle) return { summary: still, condition: cluster.obstacle, position: "away" };
  const proposal = await assigner.propose(snapshot, cluster, still, reader);
  await assigner.store(proposal);
  const { assignment, spec } = proposal;
  const blank =
    still ??
    (await records.create(snapshot.profile, pair, {
      spec,
      desired: { type: "preview", attempt: 0, preview: assignment, suspended: { type: "unassigned" } },
    }));
  const summary = await request(scope, blank, assignment, spec);
  return { summary, condition: previewOf(summary) ?? PREVIEWING, position: "away" };
}

/** Puts back the spec that goes with the revision which the cluster runs. */
export async function endDryRun(scope: Placing, summary: ClusterSummary): Promise<ClusterSummary> {
  const { snapshot, cluster, records, assigner } = scope;
  const { type, assignment } = desiredStateOf(summary);
  const shown = summary.spec.clusterProfileSpec;
  if (isDryRun(snapshot) || isInherited(summary) || (type !== "preview" && shown?.syncMode !== "DryRun"))
    return summary;
  const spec = assignment ? (await assigner.proposeAgain(assignment, cluster, summary)).spec : shown;
  const syncMode = spec?.syncMode === "DryRun" ? "Continuous" : spec?.syncMode;
  return records.summaries.update(summary, (current) =>
    withContent(withPreview(current, undefined), { ...spec, syncMode }),
  );
}

/**
 * For a summary that Sveltos left. Where nothing differs, the revision is assigned as a baseline, without a slot since
 * nothing will change. Returns the summary instead of an outcome once its differences have been approved.
 */
export async function adopt(
  scope: Placing,
  inherited: ClusterSummary,
  proposal: Proposal,
): Promise<PlacementResult | ClusterSummary> {
  await scope.assigner.store(proposal);
  const summary = await request(scope, inherited, proposal.assignment, proposal.spec);
  const condition = objectionTo(scope, summary);
  if (condition) return { summary, condition, position: "behind" };
  if (previewOf(summary)?.changes) return summary;
  const baseline = (current: ClusterSummary): ClusterSummary =>
    isInherited(current) && previewOf(current)?.changes === 0 ? started(current, proposal) : current;
  return { summary: await keep(scope, summary, baseline), condition: PREVIEWING, position: "current" };
}

/** Why no order to withdraw may be given yet. An inherited summary has no inventory until it has been previewed. */
export async function previewWithdrawal(scope: PlacementScope, before: ClusterSummary): Promise<Condition | undefined> {
  const { snapshot } = scope;
  const isDeleted = isTerminating(snapshot.profile);
  if (isDryRun(snapshot)) {
    const summary = await request(scope, (await keep(scope, before, frozen)) ?? before, "withdrawal");
    return isDeleted ? UNDELETABLE : (previewOf(summary) ?? PREVIEWING);
  }
  if (!isInherited(before)) return undefined;
  const objection = objectionTo(scope, await request(scope, before, "withdrawal"));
  return isDeleted && objection?.reason === "AdoptionBlocked" ? undefined : objection;
}

function objectionTo({ snapshot }: PlacementScope, summary: ClusterSummary): Condition | undefined {
  const preview = previewOf(summary);
  if (preview?.reason !== "Previewed") return preview ?? PREVIEWING;
  const rollout = rolloutOf(snapshot);
  if (!preview.changes || (rollout && snapshot.profile.metadata.annotations?.[annotations.adopt] === rollout))
    return undefined;
  const remedy = `read its ClusterReport, then approve with the annotation ${annotations.adopt}=${rollout ?? "ROLLOUT"}`;
  return { reason: "AdoptionBlocked", message: `it differs from what Sveltos deployed; ${remedy}. ${preview.message}` };
}

function rolloutOf({ content }: ProfileSnapshot): string | undefined {
  return content.type === "resolved" ? shortDigest(content.digest) : undefined;
}

async function request(
  scope: PlacementScope,
  summary: ClusterSummary,
  preview: Preview,
  spec?: ContentSpec,
): Promise<ClusterSummary> {
  const ask = (current: ClusterSummary): ClusterSummary => {
    const assigned = withPreview(current, preview);
    return spec ? withContent(assigned, spec) : assigned;
  };
  return (await keep(scope, summary, ask)) ?? summary;
}

/** Calls off an update or a withdrawal that is under way, and with the mode, the repair of drift. */
function frozen(summary: ClusterSummary): ClusterSummary {
  const { state } = updateOf(summary);
  const still = state === "busy" || state === "withdrawing" ? held(summary) : summary;
  return withContent(still, { ...summary.spec.clusterProfileSpec, syncMode: "DryRun" });
}
