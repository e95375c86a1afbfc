/** Schemas that several kinds share. */
import { z } from "zod";
import { atomicList, atomicObject, keyedList, type Shape, stringMap, text } from "../crd/fields.ts";

/** How many clusters a status lists. A write costs the API server 150 ms at this size, and fails at ten times as many. */
export const MAX_LISTED = 1000;

export const labelSelector = atomicObject({
  matchLabels: stringMap("Labels that must all be present with these values."),
  matchExpressions: atomicList(
    z.object({
      key: z.string().describe("The label to test."),
      operator: z.string().describe("In, NotIn, Exists or DoesNotExist."),
      values: atomicList(z.string(), "At least one for In and NotIn; none for Exists and DoesNotExist."),
    }),
    "Requirements that must all hold.",
  ),
});

export type LabelSelector = Shape<typeof labelSelector>;

export const objectReference = atomicObject({
  apiVersion: text("The object's group and version."),
  kind: text("The object's kind."),
  namespace: text("The object's namespace."),
  name: text("The object's name."),
  uid: text("Plays no part in finding the object."),
  resourceVersion: text("Plays no part in finding the object."),
  fieldPath: text("Plays no part in finding the object."),
});

export type ObjectReference = Shape<typeof objectReference>;

export const observedGeneration = z
  .int()
  .optional()
  .meta({ description: "The metadata.generation that this describes.", format: "int64" });

const each = z.object({
  type: z.string().max(316).describe("Ready, Reconciling, Stalled or Healthy."),
  status: z.enum(["True", "False", "Unknown"]).describe("Whether the condition holds."),
  reason: z.string().min(1).max(1024).describe("A fixed word for the cause."),
  message: z.string().max(32768).describe("The cause in full, and what to do about it."),
  observedGeneration,
  lastTransitionTime: z.string().meta({ description: "When status last changed.", format: "date-time" }),
});

export type StatusCondition = Shape<typeof each>;

export const conditions = keyedList(each, "type", "Ready, Reconciling and Stalled, and for some kinds Healthy.");

export const featureID = z
  .enum(["Resources", "Helm", "Kustomize"])
  .describe("Resources stands for policyRefs, Helm for helmCharts and Kustomize for kustomizationRefs.");

export const deploymentType = z
  .enum(["Local", "Remote"])
  .default("Remote")
  .describe("Remote is the matched cluster; Local is the management cluster.");
