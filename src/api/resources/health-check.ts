/** HealthCheck says what is healthy, ClusterHealthCheck where to look and whom to tell, and HealthCheckReport what was found. */
import { z } from "zod";
import { bytes, flag, list, nonEmpty, optional, type Shape, text } from "../crd/fields.ts";
import type { KubeObject } from "../object.ts";
import { resourceSelector } from "../spec/checks.ts";
import { notification, notificationRecord, notificationSummary } from "../spec/notifications.ts";
import { conditions, labelSelector, objectReference, observedGeneration } from "./common.ts";
import { clusterInfo, libraryType, phase, reportedCluster } from "./reports.ts";

const healthCheckSpec = z.object({
  resourceSelectors: z.array(resourceSelector).describe("The objects to collect from the cluster."),
  evaluateHealth: nonEmpty("Lua that gives each of them a status."),
  collectResources: flag("Put the objects in the report. Secrets are left out."),
  evaluateIndependently: flag("Whether the script may be given the objects in batches. It is given all at once.", true),
});

export type HealthCheckSpec = Shape<typeof healthCheckSpec>;

export const healthCheckSchema = z.object({ spec: optional(healthCheckSpec, "What to look at, and how to judge it.") });

export interface HealthCheck extends KubeObject {
  readonly spec?: HealthCheckSpec;
}

export const healthChecks = libraryType<HealthCheck>("HealthCheck", false);

export const resourceStatus = z.object({
  objectRef: objectReference.describe("The object."),
  healthStatus: z.enum(["Healthy", "Progressing", "Degraded", "Suspended"]).describe("What the script made of it."),
  message: text("Why."),
  resource: bytes("The object as JSON, with collectResources."),
});

export type ResourceStatus = Shape<typeof resourceStatus>;

export const healthCheckReportSchema = z.object({
  spec: optional(
    z.object({
      ...reportedCluster,
      healthCheckName: z.string().describe("The HealthCheck."),
      resourceStatuses: list(resourceStatus, "What it found, trouble first."),
    }),
    "What one HealthCheck found in one cluster.",
  ),
  status: optional(z.object({ phase }), "Kept for Sveltos."),
});

export type HealthCheckReport = KubeObject & Shape<typeof healthCheckReportSchema>;

export const healthCheckReports = libraryType<HealthCheckReport>("HealthCheckReport", true);

const livenessCheck = z.object({
  name: z.string().describe("Names the check in status and messages."),
  type: z.enum(["Addons", "HealthCheck"]).describe("Addons asks that every profile be deployed and healthy."),
  livenessSourceRef: optional(objectReference, "For the type HealthCheck: the one to run, by name."),
});

export type LivenessCheck = Shape<typeof livenessCheck>;

const checkCondition = z.object({
  name: z.string().describe("The check."),
  type: z.string().describe("Its type and name, as TYPE:NAME."),
  status: z.string().describe("True, False or Unknown."),
  severity: text("Warning, unless it passes."),
  reason: text("A fixed word for the cause."),
  message: text("What is unhealthy."),
  lastTransitionTime: z.string().meta({ description: "When status last changed.", format: "date-time" }),
});

const clusterCondition = z.object({
  clusterInfo: clusterInfo.describe("The cluster."),
  conditions: list(checkCondition, "One for each check."),
  notificationSummaries: list(notificationSummary, "What became of each notification's last message."),
});

export type ClusterCondition = Shape<typeof clusterCondition>;

export const clusterHealthCheckSchema = z.object({
  spec: optional(
    z.object({
      clusterSelector: optional(labelSelector, "Selects clusters by label. An empty selector selects none."),
      livenessChecks: z.array(livenessCheck).describe("What must hold on each of them."),
      notifications: z.array(notification).describe("Whom to tell when that changes."),
    }),
    "Where to look, and whom to tell.",
  ),
  status: optional(
    z.object({
      observedGeneration,
      conditions,
      matchingClusters: list(objectReference, "The selected clusters. The list stops at 1,000."),
      clusterCondition: list(clusterCondition, "The result on each, failures first. The list may be cut short."),
      notifications: optional(notificationRecord, "What has been said, and what is yet to be delivered."),
    }),
    "What the checks have found.",
  ),
});

export type ClusterHealthCheck = KubeObject & Shape<typeof clusterHealthCheckSchema>;

export const clusterHealthChecks = libraryType<ClusterHealthCheck>("ClusterHealthCheck", false);
