/** Compares the objects of a release with the cluster, applying and deleting as Helm does. */
import { describeObject, groupVersionKindOf, type Manifest } from "../../api/object.ts";
import type { Secrecy } from "../../api/redaction.ts";
import type { Revision } from "../../revision/revision.ts";
import type { ApplyContext } from "../context.ts";
import { readMembers } from "../helm/guard.ts";
import { HELM_MANAGER, manifestKey, placeInNamespace, withHelmOwnership } from "../helm/objects.ts";
import type { ReleaseName } from "../helm/records.ts";
import type { ChartRendering, RenderRequest } from "../helm/rendering.ts";
import { withCreatedAnnotation } from "../ownership/metadata.ts";
import { definitionOf } from "../provisions.ts";
import type { Target } from "../target.ts";
import { withoutCededFields } from "../update/ceded.ts";
import type { ObjectChange } from "./change.ts";
import { withOwnerChange } from "./objects.ts";
import { type DryRunResult, tryApply, unchecked } from "./trial.ts";

export interface ReleaseComparison extends RenderRequest {
  readonly rendering: ChartRendering;
  /** The objects of the release as it is. */
  readonly deployed: readonly Manifest[];
  readonly secrecy: Secrecy;
}

export async function compareRelease(
  context: ApplyContext,
  revision: Revision,
  comparison: ReleaseComparison,
): Promise<ObjectChange[]> {
  const { target } = context;
  const { release, rendering } = comparison;
  const company = [...comparison.company, ...rendering.definitions, ...rendering.objects];
  const placed = (manifests: readonly Manifest[]): Promise<Manifest[]> =>
    placeInNamespace(target, manifests, release, company);
  const [objects, deployed] = [await placed(rendering.objects), await placed(comparison.deployed)];
  const before = new Map(deployed.map((manifest) => [manifestKey(manifest), manifest]));
  const full = { ...comparison, company };

  const changes = await target.client.concurrency.map(rendering.definitions, async (definition) =>
    changeOf(definition, release, await tryObject(target, full, definition, undefined)),
  );
  const inCluster = new Map(
    (await readMembers(context, revision, release, objects)).map((each) => [each.manifest, each]),
  );
  const { installOptions, upgradeOptions } = release.options ?? {};
  const adopts = (comparison.operation === "install" ? installOptions : upgradeOptions)?.takeOwnership;
  const resultFor = async (object: Manifest): Promise<DryRunResult> => {
    const { ownership, live } = inCluster.get(object) ?? {};
    const old = before.get(manifestKey(object));
    if (ownership?.type === "refuse") return { action: "Conflict", message: ownership.condition.message };
    if (ownership?.type === "yield") return { action: "No Action", message: "left to its owner" };
    if (ownership?.type === "foreign" && !adopts && !old) {
      return { action: "Error", message: "it exists and is no part of the release; takeOwnership would adopt it" };
    }
    const manifest = withCreatedAnnotation(
      withHelmOwnership(withoutCededFields(object, live, HELM_MANAGER), release),
      live,
    );
    return withOwnerChange(await tryObject(target, full, manifest, old), ownership);
  };
  const applied = await target.client.concurrency.map(objects, async (object) =>
    changeOf(object, release, await resultFor(object)),
  );
  return [...changes, ...applied];
}

async function tryObject(
  target: Target,
  { operation, release, company, ...comparison }: ReleaseComparison,
  manifest: Manifest,
  before: Manifest | undefined,
): Promise<DryRunResult> {
  const gvk = groupVersionKindOf(manifest);
  const subject = describeObject(manifest.kind, manifest.metadata);
  const secrecy = manifest.kind === "Secret" && !target.showsSecrets ? "all" : comparison.secrecy;
  const type = await target.discovery.resolve(gvk);
  if (!type && definitionOf(company, gvk)) return unchecked(manifest, secrecy, "CRD");
  if (!type) return { action: "Error", message: `the cluster does not serve ${gvk.kind} in ${manifest.apiVersion}` };
  const createsNamespace =
    operation === "install" &&
    manifest.metadata.namespace === release.namespace &&
    (release.options?.installOptions?.createNamespace ?? true);
  const trial = { type, manifest, subject, secrecy, company, createsNamespace, previous: before };
  return tryApply(target, { ...trial, fieldManager: HELM_MANAGER });
}

function changeOf(manifest: Manifest, release: ReleaseName, result: DryRunResult): ObjectChange {
  const { namespace, name } = manifest.metadata;
  const object = { ...groupVersionKindOf(manifest), namespace, name };
  const owner = { namespace: release.namespace, name: release.name };
  return { type: "object", feature: "Helm", object, release: owner, ...result };
}
