/** Finds the objects of a release whose records are gone, as they are once its Namespace has been deleted. */
import type { KubeObject, ResourceType } from "../../api/object.ts";
import { ApiError, isUnauthorized } from "../../kube/errors.ts";
import type { ApplyContext } from "../context.ts";
import { entryFor, isBuiltInGroup, type RemovalCandidate } from "../inventory.ts";
import { inStages } from "../stages.ts";
import { HELM_MANAGER, helmKeys, isPartOf } from "./objects.ts";
import type { History, ReleaseName } from "./records.ts";
import { isAbout } from "./summaries.ts";

/** In the order of their removal. Empty unless this summary has deployed the release, and it has no record now. */
export async function remainsOf(
  { attempt, target: { client, discovery } }: ApplyContext,
  { namespace, name }: ReleaseName,
  { heads }: History,
): Promise<RemovalCandidate[]> {
  const release = { namespace, name };
  // Otherwise what bears its name was left by somebody else.
  const wasDeployed = attempt.releases.some((summary) => isAbout(summary, release) && summary.chartVersion);
  if (heads.length > 0 || !wasDeployed) return [];

  const list = async (type: ResourceType, within?: string): Promise<KubeObject[]> => {
    try {
      const scope = { namespace: within, labelSelector: `${helmKeys.managedBy}=Helm`, metadataOnly: true };
      return (await client.list(type, scope)).items;
    } catch (error) {
      if (!(error instanceof ApiError) || isUnauthorized(error)) throw error;
      // A tenant may see no further than the release's namespace.
      if (error.code === 403) return type.namespaced && !within ? list(type, namespace) : [];
      // A broken extension must not hold up the removal for good.
      if (isBuiltInGroup(type.group) && (error.code >= 500 || error.code === 429)) throw error;
      return [];
    }
  };
  const { types } = await discovery.storedTypes();
  const listed = (await client.concurrency.map(types, (type) => list(type))).flat();
  // Controllers and people copy labels and annotations to other objects, which Helm has then never written.
  const members = listed.filter(
    (live) => isPartOf(live, release) && live.metadata.managedFields?.some(({ manager }) => manager === HELM_MANAGER),
  );
  return inStages(members, (live) => ({ ...live }))
    .flatMap(({ items }) => items)
    .reverse()
    .map((live) => ({ ...entryFor("Helm", live), release }));
}
