/** Checks on a cluster's objects: those that gate a profile, and those that gate the cluster itself. */
import { z } from "zod";
import { list, nonEmpty, optional, rules, type Shape, text } from "../crd/fields.ts";
import { featureID, labelSelector } from "../resources/common.ts";
import { secretReference } from "./references.ts";

const labelFilters = list(
  z.object({
    key: z.string().describe("The label to test."),
    operation: z.enum(["Equal", "Different", "Has", "DoesNotHave"]).describe("How to test it."),
    value: text("What Equal and Different compare with."),
  }),
  "Look only at objects that pass all of these.",
);

const evaluateCEL = list(
  z.object({
    name: z.string().describe("Names the rule in messages."),
    rule: z.string().describe("A boolean CEL expression over the variable resource."),
  }),
  "An object passes when any of these is true.",
);

const metricSource = z.object({
  url: nonEmpty("The server's address."),
  path: text("The path of its query API; by default api/v1/query."),
  secretRef: optional(secretReference, "A Secret in the matched cluster with token, or username and password."),
});

const metricQuery = z.object({
  name: nonEmpty("The result's key in the script's metrics table."),
  query: nonEmpty("PromQL that yields one value."),
});

const jobCheck = z.object({
  jobRef: z
    .object({
      kind: z.enum(["Secret", "ConfigMap"]).describe("The source's kind."),
      namespace: z.string().describe("The source's namespace."),
      name: nonEmpty("The source's name."),
    })
    .describe("The source that holds the Job's manifest."),
  timeout: text("How long the Job may take, such as 5m."),
});

export type JobCheck = Shape<typeof jobCheck>;

export const CHECK_LISTS = ["preDeployChecks", "validateHealths", "preDeleteChecks", "postDeleteChecks"] as const;

export const check = z
  .object({
    name: z.string().describe("Names the check in messages; it selects no object."),
    featureID,
    group: text("The API group of the objects to look at."),
    version: text("Their API version."),
    kind: text("Their kind."),
    namespace: text("Their namespace; empty means all."),
    labelFilters,
    script: text("Lua whose evaluate function returns a table with healthy and, optionally, message."),
    evaluateCEL,
    metricSource: optional(metricSource, "The Prometheus-compatible server that answers metricQueries."),
    metricQueries: list(metricQuery, "Instant queries whose results the script can read."),
    jobCheck: optional(jobCheck, "Run a Job, and pass when it completes. Excludes script and evaluateCEL."),
  })
  .meta(
    rules({
      rule: "!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))",
      message: "a check with jobCheck takes neither script nor evaluateCEL",
    }),
  );

export type Check = Shape<typeof check>;
export type LabelFilters = NonNullable<Check["labelFilters"]>;

export const resourceSelector = z.object({
  group: z.string().describe("The API group of the objects to collect."),
  version: z.string().describe("Their API version."),
  kind: nonEmpty("Their kind."),
  namespace: text("Their namespace; empty means all."),
  name: text("Collect only the object of this name."),
  selector: optional(labelSelector, "Collect only objects with matching labels."),
  labelFilters,
  evaluate: text("Lua that says whether to collect an object."),
  evaluateCEL,
});

export type ResourceSelector = Shape<typeof resourceSelector>;

export const clusterCheck = z.object({
  name: z.string().describe("Names the check in messages."),
  resourceSelectors: z.array(resourceSelector).describe("The objects to collect from the cluster."),
  condition: z.string().describe("Lua that judges the collected objects together."),
});

export type ClusterCheck = Shape<typeof clusterCheck>;
