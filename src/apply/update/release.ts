/** Helm sends a plain server-side apply, so what would be in its way is found with a dry run, and cleared beforehand. */
import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import { sameJson } from "../../kube/equal.ts";
import { ApiError } from "../../kube/errors.ts";
import type { WantedRelease } from "../../revision/revision.ts";
import { rounded } from "../helm/documents.ts";
import { HELM_MANAGER, manifestKey, manifestsOf, placeInNamespace, withHelmOwnership } from "../helm/objects.ts";
import { readHistory } from "../helm/records.ts";
import { entryKey } from "../inventory.ts";
import type { Ownership, Want } from "../ownership/ownership.ts";
import type { Target } from "../target.ts";
import { isAppliedBy } from "./field-sets.ts";
import { updating } from "./update.ts";

type Member = Want & { readonly manifest: Manifest; readonly ownership: Ownership };

/** `sent` has what Helm will be given in the place of each rendered manifest. */
export async function prepareUpdates(
  target: Target,
  release: WantedRelease,
  members: readonly Member[],
  sent: ReadonlyMap<Manifest, Manifest | undefined>,
): Promise<void> {
  const existing = members.filter(({ live }) => live);
  if (existing.length === 0) return;
  const { latest } = await readHistory(target.client, release);
  const { installOptions, upgradeOptions } = release.options ?? {};
  // An upgrade with `force` replaces each object whole.
  if (upgradeOptions?.force && latest?.status === "deployed") return;
  const recorded = await placeInNamespace(target, await manifestsOf(release, latest), release);
  const before = new Map(recorded.map((manifest) => [manifestKey(manifest), manifest]));
  const adopts = (latest?.status === "deployed" ? upgradeOptions : installOptions)?.takeOwnership;

  await target.client.concurrency.map(existing, async ({ manifest: rendered, live, entry, ownership }) => {
    const previous = before.get(entryKey(entry));
    const wanted = sent.get(rendered);
    const type = await target.discovery.resolve(groupVersionKindOf(rendered));
    if (!wanted || !type || (ownership.type === "foreign" && !previous && !adopts)) return;
    const placed = rounded({ ...wanted, metadata: { ...wanted.metadata, namespace: entry.namespace } });
    const isUntouched = live?.metadata.managedFields?.every(
      (each) => each.subresource || isAppliedBy(each, HELM_MANAGER),
    );
    if (isUntouched && latest?.status === "deployed" && sameJson(withoutFilename(placed), previous)) return;

    const manifest = withHelmOwnership(withoutFilename(placed), release);
    const options = { fieldManager: HELM_MANAGER, dryRun: true, metadataOnly: true };
    await updating(target, { type, manifest, fieldManager: HELM_MANAGER, previous }, live, () =>
      target.client.apply(type, manifest, options),
    ).catch((error: unknown) => {
      // Helm will meet the same refusal and report it, unless a hook or an earlier object puts things right.
      if (!(error instanceof ApiError) || ![400, 403, 404, 422, 500].includes(error.code)) throw error;
    });
  });
}

/** Helm marks each object with its template's name for the post-renderer, and takes that off again. */
function withoutFilename(manifest: Manifest): Manifest {
  const { "postrenderer.helm.sh/postrender-filename": _, ...rest } = manifest.metadata.annotations ?? {};
  return {
    ...manifest,
    metadata: { ...manifest.metadata, annotations: Object.keys(rest).length > 0 ? rest : undefined },
  };
}
