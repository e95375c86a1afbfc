/** What HealthCheckReport, EventReport and ClassifierReport share, and how their owners list clusters. */
import { z } from "zod";
import { optional, type Shape, text } from "../crd/fields.ts";
import { SVELTOS_CLUSTER_GROUP } from "../identity.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { objectReference } from "./common.ts";

export const reportedCluster = {
  clusterNamespace: z.string().describe("The cluster's namespace."),
  clusterName: z.string().describe("The cluster's name."),
  clusterType: z.string().describe("Sveltos for a SveltosCluster, Capi for a Cluster API Cluster."),
};

export const phase = optional(
  z.enum(["WaitingForDelivery", "Delivering", "Processed"]),
  "How far Sveltos's agent has delivered it. Fleetwright has no such step.",
);

export const deploymentStatus = optional(
  z.enum(["Provisioning", "Provisioned", "Failed", "FailedNonRetriable", "Removing", "Removed"]),
  "Where it stands on the cluster.",
);

export const clusterInfo = z.object({
  cluster: objectReference.describe("The cluster."),
  hash: z.string().meta({ description: "Identifies the spec that this is about.", format: "byte" }),
  status: deploymentStatus,
  failureMessage: text("What is failing."),
});

export type ClusterInfo = Shape<typeof clusterInfo>;

export interface Report extends KubeObject {
  readonly spec?: { readonly clusterNamespace: string; readonly clusterName: string; readonly clusterType: string };
}

export function libraryType<T extends KubeObject>(kind: string, namespaced: boolean): ResourceType<T> {
  return { group: SVELTOS_CLUSTER_GROUP, version: "v1beta1", kind, plural: `${kind.toLowerCase()}s`, namespaced };
}
