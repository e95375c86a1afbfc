/** ClusterProfile and Profile, which differ only in scope. The spec is Sveltos's and gains no fields, so a profile can move there and back. */
import { z } from "zod";
import {
  atomicList,
  bareFlag,
  bytes,
  flag,
  integer,
  keyedList,
  list,
  optional,
  type Shape,
  stringMap,
  text,
  uncheckedList,
  dateTime,
} from "../crd/fields.ts";
import { annotations } from "../labels.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { check } from "../spec/checks.ts";
import { helmChart } from "../spec/helm.ts";
import { driftExclusion, patch } from "../spec/patches.ts";
import { kustomizationRef, policyRef, templateResourceRef, tier, valueSource } from "../spec/references.ts";
import { conditions, labelSelector, objectReference } from "./common.ts";
import { pastRollout, rolloutRecord, slots, withdrawalRecord } from "./rollout-status.ts";

export const profileSpec = z.object({
  clusterSelector: optional(labelSelector, "Selects clusters by label. An empty selector selects none."),
  clusterRefs: list(objectReference, "Clusters to match by name, besides those selected."),
  setRefs: list(z.string(), "ClusterSets, or for a Profile Sets, whose chosen clusters also match."),

  policyRefs: atomicList(policyRef, "Sources of plain manifests."),
  helmCharts: atomicList(helmChart, "Helm releases, in the order in which they are installed."),
  kustomizationRefs: atomicList(kustomizationRef, "Sources to build with Kustomize."),
  templateResourceRefs: keyedList(templateResourceRef, "identifier", "Objects that templates can read."),
  patches: atomicList(patch, "Patches for the rendered objects."),
  patchesFrom: atomicList(valueSource, "Sources of more patches, one for each key."),
  extraLabels: stringMap("Labels for every deployed object. Deprecated in favour of patches."),
  extraAnnotations: stringMap("Annotations for every deployed object. Deprecated in favour of patches."),

  syncMode: z
    .enum(["OneTime", "Continuous", "ContinuousWithDriftDetection", "DryRun"])
    .default("Continuous")
    .describe(
      "OneTime deploys to each cluster once. Continuous follows the profile and its sources. " +
        "ContinuousWithDriftDetection also undoes changes made in the cluster. DryRun only reports.",
    ),
  stopMatchingBehavior: z
    .enum(["WithdrawPolicies", "LeavePolicies"])
    .default("WithdrawPolicies")
    .describe("Whether content is removed or left when a cluster stops matching or the profile is deleted."),
  maxUpdate: z.union([z.int(), z.string()]).optional().meta({
    description: "How many clusters may update at once: a count, or a percentage such as 20%. 0 means no limit.",
    pattern: "^((100|[0-9]{1,2})%|[0-9]+)$",
    "x-kubernetes-int-or-string": true,
  }),
  dependsOn: list(z.string(), "Profiles of the same kind that must be provisioned on a cluster first."),
  tier: tier("Of two profiles that want the same object or release, the lower tier wins."),
  continueOnConflict: flag("After an object that another profile owns, go on with the rest."),
  continueOnError: flag("After an object that fails to apply, go on with the rest."),
  maxConsecutiveFailures: integer("Stop retrying on a cluster after this many failures in a row."),
  driftExclusions: atomicList(driftExclusion, "Fields that may be changed in the cluster without being put back."),
  reloader: flag("Restart a deployed workload when a ConfigMap or Secret that it mounts changes."),

  preDeployChecks: atomicList(check, "Must pass before anything is applied."),
  validateHealths: atomicList(check, "Must pass before a cluster counts as provisioned."),
  preDeleteChecks: atomicList(check, "Must pass before anything is removed."),
  postDeleteChecks: atomicList(check, "Must pass before a removal counts as complete."),
});

export type ProfileSpec = Shape<typeof profileSpec>;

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
  clusters: uncheckedList(objectReference, "The clusters."),
});

const failedCluster = z.object({
  clusterRef: objectReference.describe("The cluster."),
  failureMessage: z.string().describe("What went wrong."),
  lastFailureTime: dateTime("When it went wrong."),
});

const profileStatus = z.object({
  observedGeneration: z.int().default(-1).meta({
    description: "The metadata.generation that this describes; -1 before the first reconcile.",
    format: "int64",
  }),
  observedSync: text("The fleetwright.io/sync annotation that this status is about."),
  conditions,
  rollout: optional(rolloutRecord, "The version of the profile that clusters are being brought to."),
  history: atomicList(pastRollout, "The last ten rollouts, newest first."),
  policy: text("The RolloutPolicy that applies."),
  slots,
  withdrawals: optional(withdrawalRecord, "The withdrawals that have been allowed and held."),
  clusters: optional(clusterCounts, "Exact counts of the matched clusters, by state."),
  failures: list(failureGroup, "What is failing, grouped by cause."),
  health: optional(
    z.object({
      healthy: z.int().describe("Clusters whose workloads are ready now."),
      degraded: z.int().describe("Those where one has stopped being ready."),
      unknown: z.int().describe("Those that are updating, cannot be seen or are not watched."),
    }),
    "Exact counts of the matched clusters, by the health of their workloads.",
  ),
  degraded: list(failureGroup, "What is degraded, grouped by cause."),
  waiting: list(failureGroup, "What clusters are waiting for, grouped by cause."),
  matchingClusters: uncheckedList(objectReference, "The matched clusters, sorted. The list stops at 1,000."),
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

/** Whether the status speaks of the present spec, and of sources at least as new as the last request to read them. */
export function isCurrent({ metadata, status }: Profile): boolean {
  const isSynced = status?.observedSync === metadata.annotations?.[annotations.sync];
  return isSynced && status?.observedGeneration === metadata.generation;
}

/** The annotation by which `rollout undo` pins an earlier rollout without editing a spec or a source. */
export interface Undo {
  /** The stored rollout to run. */
  readonly target: string;
  /** The rollout that the spec and sources give. The pin ends once they give another. */
  readonly inputs: string;
}

export function undoValue({ target, inputs }: Undo): string {
  return `${target}@${inputs}`;
}

export function undoIn({ metadata }: KubeObject): Undo | undefined {
  const [, target, inputs] =
    /^(v\d+-[0-9a-f]{40})@(v\d+-[0-9a-f]{40})$/.exec(metadata.annotations?.[annotations.undo] ?? "") ?? [];
  return target && inputs ? { target, inputs } : undefined;
}
