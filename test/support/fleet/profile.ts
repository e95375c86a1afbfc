/** A ClusterProfile or Profile, as a test follows it. */
import type { Reason } from "../../../src/api/conditions.ts";
import type { ProfileId } from "../../../src/api/identity.ts";
import type { ResourceType, StringMap } from "../../../src/api/object.ts";
import type { ClusterSummary } from "../../../src/api/resources/cluster-summary.ts";
import { clusterProfiles, type Profile, profiles } from "../../../src/api/resources/profile.ts";

/** The name of a ClusterProfile, or either kind of profile as it was returned. */
export type ProfileRef = string | Profile;

export interface ProfileOptions {
  readonly kind?: Profile["kind"];
  /** Of a Profile. The fleet's namespace by default. */
  readonly namespace?: string;
  /** Labels that the default selector requires as well. */
  readonly select?: StringMap;
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
}

export function idOf(profile: ProfileRef): ProfileId {
  if (typeof profile === "string") return { kind: "ClusterProfile", name: profile };
  return { kind: profile.kind, namespace: profile.metadata.namespace, name: profile.metadata.name };
}

export function typeOf({ kind }: Pick<ProfileId, "kind">): ResourceType<Profile> {
  return kind === "Profile" ? profiles : clusterProfiles;
}

/** The `Ready` condition, unless it speaks of an earlier generation. All three conditions share its reason. */
export function readyCondition({ metadata, status }: Profile | ClusterSummary) {
  return status?.conditions?.find((each) => each.type === "Ready" && each.observedGeneration === metadata.generation);
}

export function hasReason(object: Profile | ClusterSummary, reason: Reason): boolean {
  return readyCondition(object)?.reason === reason;
}
