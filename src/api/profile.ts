/** ClusterProfile and Profile, which differ only in scope. */
import { z } from "zod";
import { conditions, objectReference } from "./common.ts";
import { atomicList, bareFlag, bytes, list, optional, type Shape, text, timestamp } from "./fields.ts";
import type { KubeObject, ResourceType } from "./object.ts";
import { type ProfileSpec, profileSpec } from "./profile-spec.ts";
import { pastRollout, rolloutRecord, withdrawalRecord } from "./rollout-status.ts";
import { slots } from "./slot.ts";

const clusterCounts = z.object({
  matched: z.int().describe("Clusters that the profile matches."),
  ready: z.int().describe("Those that run their current revision."),
  updating: z.int().describe("Those being deployed to."),
  waiting: z.int().describe("Those that cannot start yet."),
  failed: z.int().describe("Those where rendering or deploying failed."),
  unreachable: z.int().describe("Those that do not answer."),
  paused: z.int().describe("Those that are paused."),
});

export type ClusterCounts = Shape<typeof clusterCounts>;

const failureGroup = z.object({
  reason: z.string().describe("A fixed word for the cause."),
  message: z.string().describe("The cause in full."),
  count: z.int().describe("How many clusters it holds for."),
  clusters: z.array(z.string()).describe("Their names. The list may be cut short; count is exact."),
});

export type FailureGroup = Shape<typeof failureGroup>;

const clustersAtVersion = z.object({
  hash: bytes("Identifies the version of the profile."),
  clusters: list(objectReference, "The clusters."),
});

const failedCluster = z.object({
  clusterRef: objectReference.describe("The cluster."),
  failureMessage: z.string().describe("What went wrong."),
  lastFailureTime: timestamp("When it went wrong."),
});

const profileStatus = z.object({
  observedGeneration: z.int().default(-1).meta({
    description: "The metadata.generation that this describes; -1 before the first pass.",
    format: "int64",
  }),
  observedSync: text("The fleetwright.io/sync annotation that this status answers."),
  conditions,
  rollout: optional(rolloutRecord, "The version of the profile that clusters are being brought to."),
  history: atomicList(pastRollout, "The last ten rollouts, newest first."),
  policy: text("The RolloutPolicy that applies."),
  slots,
  withdrawals: optional(withdrawalRecord, "The withdrawals that have been allowed and held."),
  clusters: optional(clusterCounts, "Exact counts of the matched clusters, by state."),
  failures: list(failureGroup, "What is failing, grouped by cause."),
  waiting: list(failureGroup, "What clusters are waiting for, grouped by cause."),
  matchingClusters: list(objectReference, "The matched clusters, sorted. The list stops at 1,000."),
  updatingClusters: optional(clustersAtVersion, "Clusters that are taking the current version."),
  updatedClusters: optional(clustersAtVersion, "Clusters that have taken the current version."),
  failedClusters: list(failedCluster, "Clusters that failed, one by one."),
  dependenciesHash: bytes("Identifies the clusters that dependent profiles need this one on."),
  reconciliationSuspended: bareFlag("Whether the profile is paused."),
  suspensionReason: text("Why it is paused."),
});

export type ProfileStatus = Shape<typeof profileStatus>;

export const profileSchema = z.object({
  spec: optional(profileSpec, "What to deploy, and to which clusters."),
  // Without this default, tools that compare generations take a profile that we have not seen yet for a settled one.
  status: profileStatus.default({ observedGeneration: -1 }).describe("How far the matched clusters have come."),
});

export interface Profile extends KubeObject {
  readonly kind: "ClusterProfile" | "Profile";
  readonly spec?: ProfileSpec;
  readonly status?: ProfileStatus;
}

export const clusterProfiles: ResourceType<Profile> = {
  group: "config.projectsveltos.io",
  version: "v1beta1",
  kind: "ClusterProfile",
  plural: "clusterprofiles",
  namespaced: false,
};

export const profiles: ResourceType<Profile> = {
  ...clusterProfiles,
  kind: "Profile",
  plural: "profiles",
  namespaced: true,
};
