/** RolloutPolicy: limits that hold across profiles. */
import { z } from "zod";
import { atomicList, flag, nonEmpty, optional, rules, type Shape, text, dateTime } from "../crd/fields.ts";
import { DURATION_PATTERN } from "../duration.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { notification, notificationRecord } from "../spec/notifications.ts";
import { conditions, labelSelector, observedGeneration } from "./common.ts";
import { slots } from "./rollout-status.ts";

const duration = z.string().max(32).meta({ pattern: DURATION_PATTERN });

export const wave = z.object({
  name: nonEmpty("Names the wave in status and Events.").max(63),
  clusterSelector: labelSelector.describe("A cluster belongs to the first wave that selects it. Empty selects all."),
  soak: optional(duration, "How long the wave must have been healthy before the next begins."),
  approval: optional(
    z.enum(["Automatic", "Manual"]),
    'With Manual, it begins only after "fleetwright rollout promote".',
  ),
});

export type WaveSpec = Shape<typeof wave>;

const policySpec = z.object({
  profileSelector: optional(labelSelector, "Selects profiles of both kinds by label. Empty selects every profile."),
  maxConcurrent: optional(z.int().min(1), "How many updates may be in flight across all of those profiles."),
  maxPerTopology: optional(
    z.object({
      key: nonEmpty("A cluster label. Clusters without it count as one group."),
      max: z.int().min(1).describe("How many updates may be in flight for each of its values."),
    }),
    "A second cap, for each group of clusters.",
  ),
  minInterval: optional(duration, "The least time between the starts of two updates."),
  waves: optional(z.array(wave).max(32), "Groups of clusters that update in this order. Other clusters go last.").meta(
    rules({ rule: "self.all(a, self.exists_one(b, b.name == a.name))", message: "waves must have different names" }),
  ),
  waitForWorkloads: flag("An update is healthy only once the workloads that it deploys are ready.", true),
  progressDeadline: duration.default("10m").describe("An update that is not healthy after this long has failed."),
  maxFailures: z.int().min(0).default(0).describe("How many failed clusters a rollout tolerates."),
  onFailure: z
    .enum(["Halt", "Rollback"])
    .default("Halt")
    .describe("Halt starts no more clusters. Rollback also returns those already touched to their last good revision."),
  notifications: atomicList(
    notification,
    "Whom to tell when a rollout stops, ends or waits, or a profile is degraded.",
  ),
  maxWithdrawals: z
    .union([z.int(), z.string()])
    .optional()
    .meta({
      description:
        "How many clusters a profile may leave within ten minutes without approval: a count or a percentage. " +
        "By default half of them, or two if that is more.",
      pattern: "^(100|[0-9]{1,2})%$",
      "x-kubernetes-int-or-string": true,
      ...rules({ rule: "type(self) == string || self >= 0", message: "must not be negative" }),
    }),
});

export type PolicySpec = Shape<typeof policySpec>;

const policyStatus = z.object({
  observedGeneration,
  conditions,
  slots,
  inFlight: optional(z.int(), "How many slots are taken."),
  lastStartTime: dateTime("When the latest slot was given."),
  lastProfile: text("To which profile. The turn passes to the next."),
  notifications: optional(notificationRecord, "What has been said, and what is yet to be delivered."),
});

export type PolicyStatus = Shape<typeof policyStatus>;

export const rolloutPolicySchema = z.object({
  spec: policySpec.describe("How the selected profiles may change their clusters."),
  status: optional(policyStatus, "Who holds the slots."),
});

export interface RolloutPolicy extends KubeObject {
  readonly spec: PolicySpec;
  readonly status?: PolicyStatus;
}

export const rolloutPolicies: ResourceType<RolloutPolicy> = {
  group: "fleetwright.io",
  version: "v1alpha1",
  kind: "RolloutPolicy",
  plural: "rolloutpolicies",
  namespaced: false,
};
