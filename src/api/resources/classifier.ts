/** Classifier labels clusters by what they are, and ClassifierReport says whether one matches. */
import { z } from "zod";
import { bytes, integer, list, optional, type Shape, text } from "../crd/fields.ts";
import type { KubeObject } from "../object.ts";
import { resourceSelector } from "../spec/checks.ts";
import { conditions, objectReference, observedGeneration } from "./common.ts";
import { clusterInfo, deploymentStatus, libraryType, phase, reportedCluster } from "./reports.ts";

const versionConstraint = z.object({
  version: z.string().describe("A Kubernetes version, such as 1.34.0."),
  comparison: z
    .enum(["Equal", "NotEqual", "GreaterThan", "LessThan", "GreaterThanOrEqualTo", "LessThanOrEqualTo"])
    .describe("How the cluster's version must compare with it."),
});

export type VersionConstraint = Shape<typeof versionConstraint>;

const resourceConstraint = z.object({
  resourceSelectors: z.array(resourceSelector).describe("Without the script, each of these must find an object."),
  aggregatedClassification: text("Lua that is given all the objects, and decides alone."),
});

export type ResourceConstraint = Shape<typeof resourceConstraint>;

const managedLabels = list(z.string(), "The keys that it has put on the cluster.");
const unmanagedLabels = list(
  z.object({ key: z.string().describe("The key."), failureMessage: text("Who has it.") }),
  "The keys that another classifier has there.",
);

export const classifierSchema = z.object({
  spec: optional(
    z.object({
      classifierLabels: z
        .array(z.object({ key: z.string().describe("The label's key."), value: z.string().describe("Its value.") }))
        .describe("Put on a cluster while all constraints hold there."),
      kubernetesVersionConstraints: list(versionConstraint, "On the cluster's Kubernetes version."),
      deployedResourceConstraint: optional(resourceConstraint, "On what runs in the cluster."),
    }),
    "Which clusters get which labels.",
  ),
  status: optional(
    z.object({
      observedGeneration,
      conditions,
      matched: integer("How many clusters match."),
      clusterInfo: list(clusterInfo, "Superseded by ClassifierReports. Not written."),
      machingClusterStatuses: list(
        z.object({
          clusterRef: objectReference.describe("The cluster."),
          managedLabels,
          unManagedLabels: unmanagedLabels,
        }),
        "Superseded by ClassifierReports. Not written.",
      ),
    }),
    "What has become of it.",
  ),
});

export type Classifier = KubeObject & Shape<typeof classifierSchema>;

export const classifiers = libraryType<Classifier>("Classifier", false);

export const classifierReportSchema = z.object({
  spec: optional(
    z.object({
      ...reportedCluster,
      classifierName: z.string().describe("The Classifier."),
      match: z.boolean().describe("Whether all of its constraints hold."),
    }),
    "What one Classifier found in one cluster.",
  ),
  status: optional(
    z.object({
      managedLabels,
      unmanagedLabels,
      phase,
      deploymentStatus,
      hash: bytes("Kept for Sveltos."),
      failureMessage: text("Kept for Sveltos."),
    }),
    "Which labels it has there.",
  ),
});

export type ClassifierReport = KubeObject & Shape<typeof classifierReportSchema>;

export const classifierReports = libraryType<ClassifierReport>("ClassifierReport", true);
