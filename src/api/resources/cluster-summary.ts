/** ClusterSummary: one profile on one cluster, with what it should run and what it does. */
import { z } from "zod";
import {
  atomicList,
  atomicObject,
  bareFlag,
  bytes,
  integer,
  keyedList,
  list,
  nonEmpty,
  optional,
  type Shape,
  text,
  dateTime,
  uncheckedList,
} from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { secretReference } from "../spec/references.ts";
import { conditions, featureID, observedGeneration } from "./common.ts";
import { profileSpec } from "./profile.ts";

export type FeatureID = Shape<typeof featureID>;

const summarySpec = atomicObject({
  clusterNamespace: z.string().describe("The cluster's namespace."),
  clusterName: z.string().describe("The cluster's name."),
  clusterType: z.string().describe("Sveltos for a SveltosCluster, Capi for a Cluster API Cluster."),
  clusterProfileSpec: optional(profileSpec, "The profile's spec as this cluster was given it."),
});

export type SummarySpec = Shape<typeof summarySpec>;

const featureSummary = z.object({
  featureID,
  status: optional(
    z.enum(["Provisioning", "Provisioned", "Failed", "FailedNonRetriable", "Removing", "Removed", "AgentRemoving"]),
    "Where the feature stands.",
  ),
  hash: bytes("Identifies the content that this entry is about."),
  consecutiveFailures: integer("Failures since the last success."),
  failureReason: text("A fixed word for the last failure."),
  failureMessage: text("The last failure in full."),
  lastAppliedTime: dateTime("When the feature was last applied."),
  resourceSummaryDeployed: bareFlag("Whether a Sveltos drift agent was told about the feature."),
  deployedGroupVersionKind: list(z.string(), "Superseded by deployedGVKs."),
});

export type FeatureSummary = Shape<typeof featureSummary>;

const inventoryEntry = z.object({
  featureID,
  group: z.string().describe("The object's API group; empty for the core group."),
  version: z.string().describe("Its API version."),
  kind: z.string().describe("Its kind."),
  namespace: text("Its namespace, if it has one."),
  name: z.string().describe("Its name."),
  local: bareFlag("Whether it is in the management cluster, from a reference with deploymentType Local."),
  pending: bareFlag("Set while it is changing hands: it waits here for the next revision, or another owner has it."),
  chart: optional(
    z.object({
      repoURL: z.string().describe("The chart's repository."),
      chartVersion: z.string().describe("Its version."),
      appVersion: text("The version of the application in it."),
      icon: text("The address of its icon."),
    }),
    "For a Helm release: the chart that is deployed, or until there is one, the chart that is being installed.",
  ),
});

export type InventoryEntry = Shape<typeof inventoryEntry>;

/** How the inventory lists a Helm release. No API serves this type. */
export const RELEASE_TYPE = { group: "helm.sh", version: "v1", kind: "Release" } as const;

export function isRelease({ group, kind }: Pick<InventoryEntry, "group" | "kind">): boolean {
  return group === RELEASE_TYPE.group && kind === RELEASE_TYPE.kind;
}

const deployedKinds = z.object({
  featureID,
  deployedGroupVersionKind: list(z.string(), "Each as Kind.version.group."),
});

const releaseSummary = z.object({
  releaseName: nonEmpty("The release's name."),
  releaseNamespace: nonEmpty("The release's namespace."),
  status: z.enum(["Managing", "Conflict"]).describe("Whether this summary or another owns the release."),
  conflictMessage: text("Who owns it instead."),
  failureMessage: text("The last failure."),
  repoURL: text("The chart's repository."),
  repositoryName: text("That repository's name."),
  credentialsSecretRef: optional(secretReference, "That repository's credentials."),
  chartName: text("The deployed chart."),
  chartVersion: text("Its version."),
  valuesHash: bytes("Identifies the deployed values."),
  patchesHash: bytes("Identifies the deployed patches."),
  needsRedeploy: bareFlag("Whether the release has drifted."),
  latestVersion: text("The chart's newest version."),
  latestPatchVersion: text("Its newest version within the deployed minor version."),
  lastCheckedTime: dateTime("When those two were looked up."),
});

export type ReleaseSummary = Shape<typeof releaseSummary>;

const jobRun = z.object({
  attempt: z.string().describe("Identifies the attempt that it is for."),
  namespace: z.string().describe("The Job's namespace."),
  name: z.string().describe("Its name."),
  startTime: z.string().meta({ description: "When its timeout began.", format: "date-time" }),
  result: optional(z.enum(["Complete", "Failed"]), "Set once it has ended, and before it is deleted."),
  message: text("Why it failed."),
});

export type JobRun = Shape<typeof jobRun>;

export const summaryStatus = atomicObject({
  observedGeneration,
  conditions,
  revision: text("The revision that this status is about."),
  attempt: integer("The fleetwright.io/attempt annotation that this status is about."),
  stage: optional(z.enum(["Started", "Applied", "Healthy"]), "How far that attempt has come."),
  preview: optional(
    z.object({
      id: z.string().describe("Which request for a preview this is the result of."),
      reason: z.string().describe("Previewed, or why there is no preview."),
      message: z.string().describe("What would change, in brief. The ClusterReport has it in full."),
      changes: integer("How many objects and releases would be created, changed or deleted, or could not be."),
    }),
    "The outcome of a dry run, or of the comparison that comes before taking over from Sveltos.",
  ),
  contested: text("Set while repairs of drift keep being undone: the object, and the field manager that does it."),
  unrepaired: text("Set while drift cannot be looked for or put back: the object, and what is in the way."),
  workloads: optional(
    z.object({
      total: z.int().describe("The objects whose health is followed."),
      unhealthy: z.int().describe("Those among them that are not ready."),
      images: atomicList(z.string(), "The container images in the revision's objects, as the cluster has them."),
    }),
    "What the cluster runs. Absent where the revision has no workload.",
  ),
  recoveryTime: dateTime("When Healthy last went from False to True. A soak starts again then."),
  retrigger: text("The last projectsveltos.io/retrigger annotation that was acted on."),
  inventory: uncheckedList(
    inventoryEntry,
    "Objects and Helm releases that may exist in the cluster. Each is listed before it is applied.",
  ),
  featureSummaries: keyedList(featureSummary, "featureID", "The state of each feature."),
  deployedGVKs: keyedList(deployedKinds, "featureID", "The kinds that each feature has deployed."),
  helmReleaseSummaries: atomicList(releaseSummary, "The state of each Helm release."),
  dependencies: text("The state of the profiles in dependsOn."),
  failureMessage: text("A failure that belongs to no one feature."),
  nextReconcileTime: dateTime("When the next try is due."),
  reconciliationSuspended: bareFlag("Whether the summary or its cluster is paused."),
  suspensionReason: text("Why it is paused."),
  jobChecks: list(jobRun, "The Jobs that the checks of this attempt have run."),
});

export type SummaryStatus = Shape<typeof summaryStatus>;

export const clusterSummarySchema = z.object({
  // Sveltos lets it be absent, but such a summary names no cluster and nothing could be done with it.
  spec: summarySpec.describe("The cluster, and what it was given."),
  status: optional(summaryStatus, "What has become of it."),
});

export interface ClusterSummary extends KubeObject {
  readonly spec: SummarySpec;
  readonly status?: SummaryStatus;
}

export const clusterSummaries: ResourceType<ClusterSummary> = {
  group: "config.projectsveltos.io",
  version: "v1beta1",
  kind: "ClusterSummary",
  plural: "clustersummaries",
  namespaced: true,
};
