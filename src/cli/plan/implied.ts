/** What follows for profiles from the given files, beyond the profiles that are in them. */
import { randomUUID } from "node:crypto";
import { causeOf } from "../../api/cause.ts";
import { annotations } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import { apiVersionOf, isTerminating, keyOf } from "../../api/object.ts";
import { type ClusterPromotion, clusterPromotions } from "../../api/resources/cluster-promotion.ts";
import { clusterProfiles, type Profile, profiles } from "../../api/resources/profile.ts";
import { isMadeFor, profileFor } from "../../controllers/promotion/profiles.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import { CliError } from "../common/errors.ts";
import type { Edit } from "./edits.ts";

/** The profile that the controller would keep for each given ClusterPromotion. */
export async function promotedProfiles(client: KubeClient, edits: readonly Edit[]): Promise<Edit[]> {
  const promotions = edits.flatMap(({ type, after }) =>
    type === clusterPromotions ? [after as ClusterPromotion] : [],
  );
  return Promise.all(
    promotions.map(async (promotion): Promise<Edit> => {
      const { name } = promotion.metadata;
      const before = await client.find(clusterProfiles, { name });
      if (before && !isMadeFor(promotion, before))
        throw new CliError(`ClusterProfile ${name} exists, and is not ClusterPromotion ${name}'s`);
      const wanted = profileFor(promotion, before);
      const metadata = { uid: randomUUID(), generation: 1, ...wanted.metadata };
      const after = {
        ...wanted,
        apiVersion: apiVersionOf(clusterProfiles),
        kind: "ClusterProfile",
        metadata,
      } as Profile;
      const action = !before ? "created" : sameJson(before, after) ? "unchanged" : "configured";
      return { type: clusterProfiles, before, after, action };
    }),
  );
}

/** The profiles with these labels that the files no longer have. With a namespace, only its Profiles count among those. */
export async function prunedProfiles(
  client: KubeClient,
  edits: readonly Edit[],
  scope: { readonly labelSelector: string; readonly namespace?: string },
): Promise<Edit[]> {
  const given = new Set(edits.map(({ type, after }) => `${type.kind}/${keyOf(after.metadata)}`));
  const pruned: Edit[] = [];
  for (const type of [clusterProfiles, profiles]) {
    for (const before of (
      await client.list(type, { ...scope, namespace: type.namespaced ? scope.namespace : undefined })
    ).items) {
      if (given.has(`${type.kind}/${keyOf(before.metadata)}`) || isTerminating(before) || causeOf(before)) continue;
      const name = before.metadata.annotations?.[annotations.promotion];
      const promotion = name === undefined ? undefined : await client.find(clusterPromotions, { name });
      if (promotion && (promotion.spec.preserveClusterProfilesOnDelete || given.has(`ClusterPromotion/${name}`)))
        continue;
      const after = withMetadata(before, { deletionTimestamp: new Date().toISOString() });
      pruned.push({ type, before, after, action: "deleted" });
    }
  }
  return pruned;
}
