/** The pin that `rollout undo` puts on a profile. It lasts until the spec or a source is seen to have changed. */
import { shortDigest } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { profileKey } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import type { Undo } from "../../api/resources/profile.ts";
import { sameJson } from "../../kube/equal.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import { type ProfileVersion, versionDigest } from "../../revision/profile-version.ts";
import type { Reader } from "../../revision/references.ts";
import type { Content } from "../../rollout/snapshot.ts";

interface Present extends Pick<ProfileVersion, "profile" | "spec"> {
  /** Undefined if a shared source cannot be read. Going back must not need it. */
  readonly resolved: ProfileVersion | undefined;
}

export async function isPinned(
  { target, inputs }: Undo,
  { profile, spec, resolved }: Present,
  versions: BlobStore<ProfileVersion>,
  reader: Pick<Reader, "source">,
): Promise<boolean> {
  if (resolved && target === inputs) return false;
  if (resolved && versionDigest(resolved) === inputs) return true;
  const undone = await ownVersion(versions, profile, inputs);
  if (!undone || !sameJson(undone.spec, spec)) return false;
  const isSame = (key: string, digest: string | undefined): boolean => undone.sources[key]?.digest === digest;
  if (!Object.entries(resolved?.sources ?? {}).every(([key, source]) => isSame(key, source?.digest))) return false;
  for (const [key, id] of Object.entries(undone.own ?? {})) {
    // One that is gone has most likely left with its cluster.
    const source = await reader.source(id).catch(() => undefined);
    if (source && !isSame(key, source.digest)) return false;
  }
  return true;
}

export async function pinnedContent(
  { target: digest }: Undo,
  profile: ProfileVersion["profile"],
  versions: BlobStore<ProfileVersion>,
): Promise<Content> {
  const version = await ownVersion(versions, profile, digest);
  if (version) return { type: "resolved", version, digest, isUndo: true };
  const message = `the annotation ${annotations.undo} names ${shortDigest(digest)}, which is no stored rollout of this profile`;
  throw new ReconcileError("InvalidSpec", message);
}

/** Whoever can annotate a profile must not get at the stored contents of another. */
async function ownVersion(
  versions: BlobStore<ProfileVersion>,
  profile: ProfileVersion["profile"],
  digest: string,
): Promise<ProfileVersion | undefined> {
  const version = await versions.find(digest);
  return version && profileKey(version.profile) === profileKey(profile) ? version : undefined;
}
