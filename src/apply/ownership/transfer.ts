/** Moves a live object to another owner. Only its metadata changes, so it keeps running as it is. */
import { ReconcileError } from "../../api/failure.ts";
import { type ProfileId, profileKey } from "../../api/identity.ts";
import type { KubeObject, ResourceType } from "../../api/object.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import { sameJson } from "../../kube/equal.ts";
import type { ApplyContext } from "../context.ts";
import { despiteRaces, failAtHome } from "../errors.ts";
import { HELM_MANAGER, helmKeys, releaseNamedOn } from "../helm/objects.ts";
import type { ReleaseName } from "../helm/records.ts";
import { describeEntry } from "../inventory.ts";
import { type Target, targetFor } from "../target.ts";
import { withManagerRenamed } from "./field-managers.ts";
import { disowning, FIELD_MANAGER, handingOver, ownerOf, type OwnershipPatch } from "./metadata.ts";
import type { Owner } from "./ownership.ts";

interface Live {
  readonly type: ResourceType;
  readonly live: KubeObject;
}

/** Makes the object this profile's, as part of `release` or else as a manifest. The caller holds its lock. */
export async function takeOver(
  context: ApplyContext,
  { type, live, entry }: Live & { readonly entry: InventoryEntry },
  to: { readonly tier?: number; readonly release?: ReleaseName },
  from: Owner | undefined,
): Promise<void> {
  const { client, pair, checkpoint } = await targetFor(context, entry);
  const previous = from?.profile ?? pair.profile;
  if (from?.profile && !entry.local)
    await notifyOwner(context, from.profile, from.release ? { ...entry, featureID: "Helm" } : entry);

  await despiteRaces(async () => {
    const current = await client.find(type, entry, { metadataOnly: true });
    if (!current) return;
    if (!sameJson(ownerMetadataOf(current), ownerMetadataOf(live))) {
      throw new ReconcileError(
        "OwnershipConflict",
        `${describeEntry(entry)} changed its owner while it was being taken over`,
      );
    }
    checkpoint();
    const patch = to.release
      ? intoRelease(current, to.release, previous)
      : outOfRelease(current, handingOver(current, pair, to.tier ?? DEFAULT_TIER, previous));
    await client.mergePatch(type, entry, patch);
  });
}

/** It comes before the taking, or a crash in between would leave the owner Ready without the object. */
export async function notifyOwner(
  { claims, neighbours, target }: Pick<ApplyContext, "claims" | "neighbours" | "target">,
  owner: ProfileId,
  entry: InventoryEntry,
): Promise<void> {
  if (profileKey(owner) === profileKey(target.pair.profile)) return;
  for (const summary of await claims.summariesOf(owner)) await neighbours.markPending(summary, entry).catch(failAtHome);
}

/** Takes an object out of its release, as one of this profile's own. It fails with a 409 if the object has changed. */
export async function detach({ client, pair }: Target, { type, live }: Live, tier = DEFAULT_TIER): Promise<void> {
  await client.mergePatch(type, live.metadata, outOfRelease(live, handingOver(live, pair, tier)));
}

function outOfRelease(live: KubeObject, { metadata }: OwnershipPatch): object {
  if (!releaseNamedOn(live)) return { metadata };
  const annotations = { ...metadata.annotations, [helmKeys.name]: null, [helmKeys.namespace]: null };
  return {
    metadata: { ...metadata, annotations, managedFields: withManagerRenamed(live, HELM_MANAGER, FIELD_MANAGER) },
  };
}

/** With this metadata, Helm adopts an object that exists. */
function intoRelease(live: KubeObject, { namespace, name }: ReleaseName, previous: ProfileId): object {
  const { metadata } = disowning(live, previous);
  return {
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, [helmKeys.managedBy]: "Helm" },
      annotations: { ...metadata.annotations, [helmKeys.name]: name, [helmKeys.namespace]: namespace },
      managedFields: withManagerRenamed(live, FIELD_MANAGER, HELM_MANAGER),
    },
  };
}

function ownerMetadataOf(live: KubeObject): unknown {
  return [live.metadata.uid, ownerOf(live), releaseNamedOn(live)];
}
