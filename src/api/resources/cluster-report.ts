/** ClusterReport: what a profile in DryRun would change on one cluster. */
import { z } from "zod";
import { bareFlag, list, nonEmpty, optional, type Shape, text, dateTime } from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { deploymentType } from "./common.ts";

const resourceReport = z.object({
  resource: z
    .object({
      group: z.string().describe("The object's API group; empty for the core group."),
      version: nonEmpty("Its API version."),
      kind: nonEmpty("Its kind."),
      namespace: text("Its namespace, if it has one."),
      name: nonEmpty("Its name."),
      deploymentType: optional(deploymentType.unwrap(), "Local for an object in the management cluster."),
      lastAppliedTime: dateTime("When it was last applied."),
      ignoreForConfigurationDrift: bareFlag("Whether it is exempt from drift repair."),
    })
    .describe("The object."),
  action: optional(
    z.enum(["No Action", "Create", "Update", "Delete", "Conflict", "Error"]),
    "What would happen to it.",
  ),
  message: text("The difference, with Secret values masked, or the cause of a conflict or error."),
});

export type ResourceReport = Shape<typeof resourceReport>;

const releaseReport = z.object({
  // The misleading name is Sveltos's, and its clients read it.
  chartName: nonEmpty("The release's name."),
  releaseNamespace: nonEmpty("The release's namespace."),
  chartVersion: z.string().describe("The chart's version."),
  action: optional(
    z.enum(["No Action", "Install", "Upgrade", "Update Values", "Delete", "Conflict"]),
    "What would happen to it.",
  ),
  message: text("What would change, or the cause of a conflict."),
});

export type ReleaseReport = Shape<typeof releaseReport>;

const reportSpec = z.object({
  clusterNamespace: z.string().describe("The cluster's namespace."),
  clusterName: z.string().describe("The cluster's name."),
});

export const reportStatus = z.object({
  resourceReports: list(resourceReport, "The objects of policyRefs."),
  kustomizeResourceReports: list(resourceReport, "The objects of kustomizationRefs."),
  releaseReports: list(releaseReport, "The releases of helmCharts."),
  helmResourceReports: list(resourceReport, "The objects in those releases."),
});

export type ReportStatus = Shape<typeof reportStatus>;

export const clusterReportSchema = z.object({
  spec: optional(reportSpec, "The cluster that this is about."),
  status: optional(reportStatus, "What leaving DryRun would do."),
});

export interface ClusterReport extends KubeObject {
  readonly spec?: Shape<typeof reportSpec>;
  readonly status?: ReportStatus;
}

export const clusterReports: ResourceType<ClusterReport> = {
  group: "config.projectsveltos.io",
  version: "v1beta1",
  kind: "ClusterReport",
  plural: "clusterreports",
  namespaced: true,
};
