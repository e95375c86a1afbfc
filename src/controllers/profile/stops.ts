/** A halt and a hold on withdrawals have to outlast a restore that drops status. */
import { z } from "zod";
import { canonicalJson, digestsIn } from "../../api/digest.ts";
import { profileIdOf, profileKey } from "../../api/identity.ts";
import { parseJson } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import type { Profile, ProfileStatus } from "../../api/resources/profile.ts";
import { rolloutRecord, withdrawalRecord } from "../../api/resources/rollout-status.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { ProfileVersion } from "../../revision/profile-version.ts";
import { isStopped } from "../../rollout/member.ts";
import type { Profiles } from "./profiles.ts";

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
  const rollout = stop.rollout && {
    ...stop.rollout,
    lastGood: lastGood ? stop.rollout.lastGood : undefined,
    version: undefined,
    lastGoodVersion: undefined,
  };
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
