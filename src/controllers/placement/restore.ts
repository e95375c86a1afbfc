/** A backup brings everything back with another UID, and perhaps without status. */
import { z } from "zod";
import { desiredStateOf, nextAttempt, withDesiredState } from "../../api/desired-state.ts";
import { canonicalJson, digestsIn } from "../../api/digest.ts";
import { profileIdOf, profileKey } from "../../api/identity.ts";
import { parseJson } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import { groupVersionKindOf } from "../../api/object.ts";
import { type ClusterSummary, type InventoryEntry, RELEASE_TYPE } from "../../api/resources/cluster-summary.ts";
import type { Profile, ProfileStatus } from "../../api/resources/profile.ts";
import { rolloutRecord, withdrawalRecord } from "../../api/resources/rollout-status.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { ProfileVersion } from "../../revision/profile-version.ts";
import type { Revision } from "../../revision/revision.ts";
import { isStopped } from "../../rollout/member.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { Assigner } from "./assigner.ts";
import type { Records } from "./cluster-summary.ts";

/** A cluster that was merely re-created under its name leaves a summary that has a status, and the same profile as owner. */
export function seemsRestored(summary: ClusterSummary, cluster: Cluster, profile: Profile): boolean {
  const { assignment } = desiredStateOf(summary);
  const isOwned = summary.metadata.ownerReferences?.some(({ uid }) => uid === profile.metadata.uid);
  return (
    assignment !== undefined &&
    assignment.clusterUid !== cluster.uid &&
    (summary.status?.attempt === undefined || !isOwned)
  );
}

type Stop = Pick<ProfileStatus, "rollout" | "withdrawals">;

/** Copies a halt, and a hold on withdrawals, to where a backup without status still has them. */
export function withStopOnRecord(profile: Profile): Profile | undefined {
  const { rollout, withdrawals: { held } = {} } = profile.status ?? {};
  const halt = rollout && isStopped(rollout) ? { ...rollout, failed: rollout.failed?.slice(0, MAX_FAILED) } : undefined;
  const stop: Stop = { rollout: halt, withdrawals: held && { held } };
  const { [annotations.stopped]: recorded, ...others } = profile.metadata.annotations ?? {};
  const text = halt || held ? canonicalJson(stop) : undefined;
  if (text === recorded || isUnreported(profile)) return undefined;
  return withMetadata(profile, { annotations: { ...others, ...(text && { [annotations.stopped]: text }) } });
}

/** The way back from `withStopOnRecord`, for a profile that has had no status yet. */
export async function restoreStop(
  profiles: Profiles,
  versions: BlobStore<ProfileVersion>,
  profile: Profile,
): Promise<Profile> {
  const text = isUnreported(profile) ? profile.metadata.annotations?.[annotations.stopped] : undefined;
  const stop = text === undefined ? undefined : stopSchema.safeParse(parseJson(Buffer.from(text))).data;
  if (!stop) return profile;

  // The annotation may have been copied from another profile, whose stored contents are none of this one's business.
  const id = profileIdOf(profile);
  const [halted, lastGood] = await Promise.all(
    [stop.rollout?.id, stop.rollout?.lastGood].map(async (digest) => {
      const stored = digest && digestsIn(digest)[0] === digest ? await versions.find(digest) : undefined;
      return stored && profileKey(stored.profile) === profileKey(id);
    }),
  );
  if (halted === false) return profile;
  const rollout = stop.rollout && { ...stop.rollout, lastGood: lastGood ? stop.rollout.lastGood : undefined };
  return profiles
    .of(id)
    .updateStatus(profile, (current) => (isUnreported(current) ? { ...current.status, ...stop, rollout } : undefined));
}

function isUnreported({ status }: Profile): boolean {
  return status?.conditions === undefined;
}

/** Annotations have 256 kB between them. */
const MAX_FAILED = 100;

const stopSchema = z.object({ rollout: rolloutRecord.optional(), withdrawals: withdrawalRecord.optional() });

/**
 * Ties a restored summary to its cluster again, held at the revision it had, if the cluster is still at the same
 * address. The stamp comes last, so that a crash in between leaves a summary that is reattached again.
 */
export async function reattach(
  {
    records,
    assigner,
    snapshot,
  }: { readonly records: Records; readonly assigner: Assigner; readonly snapshot: ProfileSnapshot },
  summary: ClusterSummary,
  cluster: Cluster,
): Promise<void> {
  const { assignment } = desiredStateOf(summary);
  if (assignment?.endpoint !== cluster.endpoint) return;
  const revision = await assigner.stored(assignment);
  const inventory = revision ? inventoryOf(revision) : [];
  const seeded = await records.summaries.updateStatus(summary, ({ status }) =>
    status?.inventory || inventory.length === 0 ? undefined : { ...status, inventory },
  );
  await records.summaries.update(seeded, (current) =>
    seemsRestored(current, cluster, snapshot.profile) ? reattached(current, cluster, snapshot.profile) : undefined,
  );
}

function reattached(summary: ClusterSummary, { uid }: Cluster, { status }: Profile): ClusterSummary {
  const { assignment, terms, preview } = desiredStateOf(summary);
  return withDesiredState(summary, {
    attempt: nextAttempt(summary),
    assignment: assignment && { ...assignment, clusterUid: uid },
    held: true,
    preview,
    // Without the record of the rollout, runs are numbered afresh, and a fallback may have been left behind long ago.
    terms:
      status?.rollout && isStopped(status.rollout)
        ? terms
        : terms?.purpose === "rollback"
          ? { ...terms, run: undefined }
          : undefined,
  });
}

function inventoryOf({ objects, releases = [] }: Revision): InventoryEntry[] {
  return [
    ...objects.map(({ feature, manifest, local }): InventoryEntry => {
      const { namespace, name } = manifest.metadata;
      return { featureID: feature, ...groupVersionKindOf(manifest), namespace: namespace || undefined, name, local };
    }),
    ...releases
      .filter(({ action }) => action === "Install")
      .map(({ namespace, name }): InventoryEntry => ({ featureID: "Helm", ...RELEASE_TYPE, namespace, name })),
  ];
}
