/** Finds what a profile has in a cluster by its ownership metadata alone, for a summary that has no record of it. */
import { labelValue } from "../../api/names.ts";
import type { KubeObject, ResourceType } from "../../api/object.ts";
import { secrets } from "../../api/resources/builtin.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import { ApiError, isUnauthorized } from "../../kube/errors.ts";
import { about } from "../errors.ts";
import { ownerLabels, recordLabels } from "../helm/labels.ts";
import { releaseEntry } from "../helm/summaries.ts";
import { entryFor, union } from "../inventory.ts";
import type { Target } from "../target.ts";
import { clusterAnnotation, FIELD_MANAGER, isOwnedByProfile, ownershipKeys } from "./metadata.ts";

/** As deployed objects and releases name them, which is not in the same way. */
export interface EarlierRegistrations {
  readonly objects: readonly string[];
  readonly releases: readonly string[];
}

/**
 * Takes what was deployed through this registration and the `earlier` ones, or through any if none is known. It skips
 * what may not be listed: an object that it misses merely stays.
 */
export async function survey(
  { client, discovery, pair }: Target,
  earlier: EarlierRegistrations,
): Promise<InventoryEntry[]> {
  const { profile } = pair;
  const own = { objects: clusterAnnotation(pair), releases: ownerLabels(pair)[recordLabels.ownerCluster] };
  const isKnown = (kind: keyof EarlierRegistrations, registration?: string): boolean =>
    earlier[kind].length === 0 || [own[kind], ...earlier[kind]].includes(registration);
  const list = async (type: ResourceType, labelSelector: string): Promise<KubeObject[]> => {
    try {
      return (await client.list(type, { labelSelector, metadataOnly: true })).items;
    } catch (error) {
      if (error instanceof ApiError && !isUnauthorized(error)) return [];
      throw error;
    }
  };
  // Controllers copy labels and annotations to what they create, but not the record of who applied them.
  const isOurs = (live: KubeObject): boolean =>
    isOwnedByProfile(live, profile) &&
    isKnown("objects", live.metadata.annotations?.[ownershipKeys.cluster]) &&
    live.metadata.annotations?.[ownershipKeys.deploymentType] !== "Local" &&
    (live.metadata.managedFields ?? []).some(({ manager }) => manager === FIELD_MANAGER);

  const { types } = await about("looking for what the profile left", () => discovery.storedTypes());
  const listed = await about("looking for what the profile left", () =>
    client.concurrency.map(types, (type) => list(type, ownershipKeys.reason)),
  );
  const objects = listed
    .flat()
    .filter(isOurs)
    .map((live) =>
      entryFor(live.metadata.labels?.[ownershipKeys.reason] === "Kustomize" ? "Kustomize" : "Resources", live),
    );

  const owner = `${recordLabels.ownerName}=${labelValue(profile.name)},${recordLabels.ownerNamespace}=${profile.namespace ?? ""}`;
  const records = await about("looking for the profile's releases", () => list(secrets, `owner=helm,${owner}`));
  const releases = records
    .filter(({ metadata }) => isKnown("releases", metadata.labels?.[recordLabels.ownerCluster]))
    .map(({ metadata: { namespace = "", labels } }) =>
      releaseEntry({ action: "Uninstall", namespace, name: labels?.name ?? "" }),
    );
  return union([], [...objects, ...releases]);
}
