/** ClusterPromotion: one profile spec, taken through stages. */
import { z } from "zod";
import {
  bareFlag,
  bytes,
  dateTime,
  flag,
  keyedList,
  list,
  nonEmpty,
  optional,
  rules,
  type Shape,
  text,
} from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { check } from "../spec/checks.ts";
import { policyRef } from "../spec/references.ts";
import { conditions, labelSelector, observedGeneration } from "./common.ts";
import { profileSpec } from "./profile.ts";

const steps = {
  delay: text("How long the stage must have been deployed, such as 2h."),
  preHealthCheckDeployment: list(policyRef, "Deployed to the stage's clusters after the delay, until it is left."),
  postDelayHealthChecks: list(check, "Must then pass on each of them."),
};

const trigger = z
  .object({
    auto: optional(
      z.object({
        ...steps,
        promotionWindow: optional(
          z.object({ from: nonEmpty("When it opens, as cron."), to: nonEmpty("When it closes, as cron.") }),
          "When the next stage may begin.",
        ),
      }),
      "Go on without a person.",
    ),
    manual: optional(
      z.object({
        ...steps,
        approved: bareFlag("Set it to let the next stage begin."),
        automaticReset: flag("Clear approved once it has been used, or another rollout has begun.", true),
      }),
      "Go on once a person approves.",
    ),
  })
  .meta(rules({ rule: "has(self.auto) != has(self.manual)", message: "set exactly one of auto and manual" }));

const stage = z.object({
  name: nonEmpty("Names the stage.").max(63),
  clusterSelector: labelSelector.describe("A cluster belongs to the first stage that selects it."),
  trigger: optional(trigger, "What it takes to leave this stage. The last stage's is not used."),
});

export type Stage = Shape<typeof stage>;

const promotionSpec = z.object({
  profileSpec: profileSpec
    .omit({ clusterSelector: true, clusterRefs: true, setRefs: true, extraLabels: true, extraAnnotations: true })
    .describe("What to deploy."),
  stages: z
    .array(stage)
    .min(1)
    .max(32)
    .meta({
      description: "Groups of clusters, in the order in which they are updated.",
      ...rules({
        rule: "self.all(a, self.exists_one(b, b.name == a.name))",
        message: "stages must have different names",
      }),
    }),
  preserveClusterProfilesOnDelete: bareFlag("Leave the ClusterProfile, and all that it deploys, when this is deleted."),
});

const stageStatus = z.object({
  name: z.string().describe("The stage."),
  failureMessage: text("What is failing in it."),
  lastUpdateReconciledTime: dateTime("When the current rollout reached it."),
  lastSuccessfulAppliedTime: dateTime("When it had that rollout."),
  lastStatusCheckTime: dateTime("When its description last changed."),
  currentStatusDescription: text("Where it stands."),
  approvedRollout: text("The rollout during which approved was set."),
});

export type StageStatus = Shape<typeof stageStatus>;

const promotionStatus = z.object({
  observedGeneration,
  conditions,
  rollout: text("The rollout that the stages below speak of."),
  currentStageName: text("The stage that is being deployed, or whose trigger is awaited."),
  lastPromotionTime: dateTime("When that stage began."),
  profileSpecHash: bytes("Identifies spec.profileSpec."),
  stagesHash: bytes("Identifies the stages."),
  stages: keyedList(stageStatus, "name", "The stages that the current rollout has reached."),
});

export type PromotionStatus = Shape<typeof promotionStatus>;

export const clusterPromotionSchema = z.object({
  spec: promotionSpec.describe("What to deploy, and through which stages."),
  status: optional(promotionStatus, "How far it has come."),
});

export interface ClusterPromotion extends KubeObject {
  readonly spec: Shape<typeof promotionSpec>;
  readonly status?: PromotionStatus;
}

export const clusterPromotions: ResourceType<ClusterPromotion> = {
  group: "config.projectsveltos.io",
  version: "v1beta1",
  kind: "ClusterPromotion",
  plural: "clusterpromotions",
  namespaced: false,
};
