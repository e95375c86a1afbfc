/** The ClusterProfiles that a ClusterPromotion comes to. One for all stages, so that an edit to a source obeys them too. */
import { canonicalJson, digestOf } from "../../api/digest.ts";
import { parseDuration } from "../../api/duration.ts";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { annotations, inheritedLabels } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import type { Draft } from "../../api/object.ts";
import type { ClusterPromotion, Stage } from "../../api/resources/cluster-promotion.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { WaveSpec } from "../../api/resources/rollout-policy.ts";
import { compileSelector } from "../../api/selector.ts";
import { cronOccurrence } from "../../cluster/cron.ts";
import { sameJson } from "../../kube/equal.ts";

/** The stages' checks run only for a feature that has a reference. No object can have this name. */
const NO_CONTENT = { kind: "ConfigMap", name: "no content", optional: true } as const;

export function stepsOf({ trigger }: Stage): NonNullable<NonNullable<Stage["trigger"]>["auto"]> {
  return trigger?.auto ?? trigger?.manual ?? {};
}

export function hasChecks(stage: Stage): boolean {
  const { preHealthCheckDeployment = [], postDelayHealthChecks = [] } = stepsOf(stage);
  return preHealthCheckDeployment.length + postDelayHealthChecks.length > 0;
}

export function checksProfileName({ metadata }: ClusterPromotion): string {
  return `${metadata.name}-checks`;
}

export function isMadeFor({ metadata }: ClusterPromotion, profile: Profile): boolean {
  return profile.metadata.annotations?.[annotations.promotion] === metadata.name;
}

/** A trigger that takes more than time is a manual wave, which the reconciler approves. Throws `InvalidSpec`. */
export function wavesOf({ spec: { stages } }: ClusterPromotion): WaveSpec[] {
  return stages.map((stage, index) => {
    const field = `spec.stages[${index}]`;
    const { name, clusterSelector } = stage;
    const { delay, promotionWindow } = index < stages.length - 1 ? stepsOf(stage) : {};
    compileSelector(clusterSelector, `${field}.clusterSelector`);
    if (delay && parseDuration(delay) === undefined)
      throw new ReconcileError(
        "InvalidSpec",
        `${field}: the delay ${JSON.stringify(delay)} is not a duration such as 2h`,
      );
    try {
      for (const cron of Object.values(promotionWindow ?? {})) cronOccurrence(cron, 0, "next");
    } catch (error) {
      throw new ReconcileError("InvalidSpec", `${field}: promotionWindow is not cron: ${messageOf(error)}`);
    }
    const before = stages[index - 1];
    const isGated = before && (before.trigger?.manual || stepsOf(before).promotionWindow || hasChecks(before));
    return { name, clusterSelector, soak: delay || undefined, approval: isGated ? "Manual" : "Automatic" };
  });
}

/** The profile as it should be. Annotations that others have put on it, such as a pause or an undo, stay. */
export function profileFor(promotion: ClusterPromotion, current: Profile | undefined): Profile | Draft<Profile> {
  const { metadata, spec } = promotion;
  const stages = canonicalJson(wavesOf(promotion));
  const wanted = draft(promotion, metadata.name, { [annotations.stages]: stages }, spec.profileSpec);
  if (!current) return wanted;
  const before = current.metadata.annotations ?? {};
  // The stages are no part of the profile's generation, so its status needs this to show that it has seen them.
  const sync = before[annotations.stages] !== stages && { [annotations.sync]: digestOf([stages, metadata.generation]) };
  const merged = { ...before, ...wanted.metadata.annotations, ...sync };
  const own = withMetadata(current, { labels: wanted.metadata.labels, annotations: merged });
  return sameJson(current.spec, spec.profileSpec) ? own : { ...own, spec: spec.profileSpec };
}

/** It exists while one rollout waits to leave the stage, so each rollout is checked afresh. */
export function checksProfileFor(promotion: ClusterPromotion, stage: Stage, approvalId: string): Draft<Profile> {
  const { name, clusterSelector } = stage;
  const { preHealthCheckDeployment = [], postDelayHealthChecks = [] } = stepsOf(stage);
  const spec = {
    policyRefs: preHealthCheckDeployment.length > 0 ? preHealthCheckDeployment : [NO_CONTENT],
    validateHealths: postDelayHealthChecks.map((check) => ({ ...check, featureID: "Resources" as const })),
  };
  const stages = canonicalJson([{ name, clusterSelector }]);
  const notes = { [annotations.stages]: stages, [annotations.checksFor]: digestOf([approvalId, stages, spec]) };
  return draft(promotion, checksProfileName(promotion), notes, spec);
}

/** With no owner reference, which would let Kubernetes delete it after a restore, or against the user's wish. */
function draft(
  { metadata }: ClusterPromotion,
  name: string,
  notes: Readonly<Record<string, string>>,
  spec: Profile["spec"],
): Draft<Profile> {
  return {
    metadata: {
      name,
      labels: inheritedLabels(metadata.labels),
      annotations: { ...notes, [annotations.promotion]: metadata.name },
    },
    spec,
  };
}
