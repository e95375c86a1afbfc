/** What the plan for each object of `policyRefs` and `kustomizationRefs` comes to. */
import { describeProfile } from "../../api/identity.ts";
import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import type { RevisionObject } from "../../revision/revision.ts";
import type { ApplyContext } from "../context.ts";
import { describeRelease } from "../helm/records.ts";
import { FIELD_MANAGER } from "../ownership/metadata.ts";
import type { Ownership } from "../ownership/ownership.ts";
import { type Apply, type Step, subjectOf } from "../plan.ts";
import { definitionOf, isNamespaced } from "../provisions.ts";
import { targetFor } from "../target.ts";
import type { ObjectChange } from "./change.ts";
import { type DryRunResult, tryApply, unchecked } from "./trial.ts";

export interface PreviewScope {
  /** Everything that the same deployment applies to the object's cluster. */
  readonly company: readonly Manifest[];
  /** Which of the object's values, present or future, must not be shown. */
  readonly secrecyFor: (object: RevisionObject) => Secrecy;
}

export async function previewStep(
  context: ApplyContext,
  step: Step,
  surroundings: PreviewScope,
): Promise<ObjectChange> {
  const { object } = step;
  if (step.action === "apply") {
    return changeOf(object, step.manifest, withOwnerChange(await tryStep(context, step, surroundings), step.ownership));
  }

  const { reason, message } = step.condition;
  const { manifest } = object;
  const gvk = groupVersionKindOf(manifest);
  // A deployment applies its objects again after a chart has brought their CRD.
  const definition = reason === "UnknownKind" ? definitionOf(surroundings.company, gvk) : undefined;
  const { discovery } = await targetFor(context, object);
  const hasNamespace = definition ? isNamespaced(definition) : (await discovery.resolve(gvk))?.namespaced;
  const written = manifest.metadata.namespace;
  const namespace = hasNamespace === undefined ? written : hasNamespace ? written || "default" : undefined;
  const placed = { ...manifest, metadata: { ...manifest.metadata, namespace } };
  if (definition) return changeOf(object, placed, unchecked(placed, surroundings.secrecyFor(object), "CRD"));
  return changeOf(object, placed, { action: reason === "OwnershipConflict" ? "Conflict" : "Error", message });
}

async function tryStep(
  context: ApplyContext,
  step: Apply,
  { company, secrecyFor }: PreviewScope,
): Promise<DryRunResult> {
  const { object, type, manifest, live } = step;
  if (step.awaitsDefinition) {
    if (!live) return unchecked(manifest, secrecyFor(object), "CRD");
    return { action: "Update", message: `not compared, since the cluster is yet to serve ${manifest.apiVersion}` };
  }
  return tryApply(await targetFor(context, object), {
    type,
    manifest,
    fieldManager: FIELD_MANAGER,
    subject: subjectOf(object),
    secrecy: secrecyFor(object),
    replaces: object.force,
    createsNamespace: !object.skipNamespaceCreation,
    company,
  });
}

/** Ownership metadata alone is no change, but a new owner is. */
export function withOwnerChange(result: DryRunResult, ownership: Ownership | undefined): DryRunResult {
  const from = ownership?.type === "take" ? ownership.from : undefined;
  if (!from?.profile || result.action === "Error") return result;
  const owner = (from.release ? `${describeRelease(from.release)} of ` : "") + describeProfile(from.profile);
  return {
    ...result,
    action: "Update",
    message: [`taken over from ${owner}`, result.message].filter(Boolean).join("; "),
  };
}

function changeOf({ feature, local }: RevisionObject, manifest: Manifest, result: DryRunResult): ObjectChange {
  const { namespace, name } = manifest.metadata;
  return { type: "object", feature, object: { ...groupVersionKindOf(manifest), namespace, name, local }, ...result };
}
