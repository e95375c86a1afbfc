/** EventSource says which objects are events, EventTrigger what to deploy for them, and EventReport what was found. */
import { z } from "zod";
import {
  atomicList,
  bareFlag,
  bytes,
  flag,
  integer,
  list,
  nonEmpty,
  optional,
  rules,
  type Shape,
  text,
} from "../crd/fields.ts";
import type { KubeObject } from "../object.ts";
import { resourceSelector } from "../spec/checks.ts";
import { templateResourceRef } from "../spec/references.ts";
import { conditions, labelSelector, objectReference, observedGeneration } from "./common.ts";
import { profileSpec } from "./profile.ts";
import { clusterInfo, libraryType, phase, reportedCluster } from "./reports.ts";

const eventSourceSpec = z.object({
  resourceSelectors: list(resourceSelector, "The objects to collect from the cluster."),
  aggregatedSelection: text("Lua that is given all of them, and returns those that count."),
  collectResources: flag("Give templates the whole objects, and not only their names."),
  messagingMatchCriteria: list(
    z.object({
      subject: text("A regular expression for the NATS subject."),
      cloudEventSource: text("One for the CloudEvent's source."),
      cloudEventType: text("One for its type."),
      cloudEventSubject: text("One for its subject."),
    }),
    "CloudEvents from NATS. Not supported.",
  ),
});

export type EventSourceSpec = Shape<typeof eventSourceSpec>;

export const eventSourceSchema = z.object({ spec: optional(eventSourceSpec, "Which objects are events.") });

export type EventSource = KubeObject & Shape<typeof eventSourceSchema>;

export const eventSources = libraryType<EventSource>("EventSource", false);

export const eventReportSchema = z.object({
  spec: optional(
    z.object({
      ...reportedCluster,
      eventSourceName: z.string().describe("The EventSource."),
      matchingResources: atomicList(objectReference, "The objects that match."),
      resources: bytes("With collectResources: those objects as JSON, between lines of ---. Secrets are left out."),
      cloudEvents: list(z.string().meta({ format: "byte" }), "CloudEvents from NATS. Not written."),
    }),
    "What one EventSource found in one cluster.",
  ),
  status: optional(
    z.object({ phase, failureMessage: text("Not written. See the trigger's status.") }),
    "Kept for Sveltos.",
  ),
});

export type EventReport = KubeObject & Shape<typeof eventReportSchema>;

export const eventReports = libraryType<EventReport>("EventReport", true);

const generator = z.object({
  namespace: text("The source's namespace, as a template. Empty means the source cluster's."),
  name: nonEmpty("The source's name, as a template."),
  nameFormat: nonEmpty("A template for the name of the copy, which goes in the controller's namespace."),
  optional: flag("Make no copy of a source that is missing."),
});

/** What a trigger hands on to its profiles. */
export const triggerContent = profileSpec
  .omit({
    clusterSelector: true,
    clusterRefs: true,
    setRefs: true,
    continueOnError: true,
    maxConsecutiveFailures: true,
  })
  .extend({ templateResourceRefs: list(templateResourceRef, "Objects that the profile's templates can read.") });

const triggerSpec = triggerContent.extend({
  sourceClusterSelector: labelSelector.describe("The clusters to watch. An empty selector selects none."),
  clusterSetRefs: list(z.string(), "ClusterSets whose chosen clusters are watched too."),
  eventSourceName: nonEmpty("The EventSource, as a template over the source cluster."),
  oneForEvent: bareFlag("Make a profile for each matching object, and not one for all of a cluster's.").meta(
    rules({ rule: "self == oldSelf", message: "oneForEvent cannot be changed" }),
  ),
  destinationClusterSelector: optional(labelSelector, "Deploy to these clusters, and not to the source cluster."),
  destinationCluster: optional(objectReference, "Or to this one. Its fields are templates."),
  profileNameFormat: text("A template for the name of each profile."),
  configMapGenerator: list(generator, "ConfigMaps to render for each profile, for others to refer to."),
  secretGenerator: list(generator, "The same for Secrets."),
  cloudEventAction: z.string().default("Create").describe("What a CloudEvent does. Not supported."),
});

export type TriggerSpec = Shape<typeof triggerSpec>;

export const eventTriggerSchema = z.object({
  spec: optional(triggerSpec, "Where to watch, and what to deploy."),
  status: optional(
    z.object({
      observedGeneration,
      conditions,
      profiles: integer("How many ClusterProfiles it has."),
      matchingClusters: list(objectReference, "The source clusters. The list stops at 1,000."),
      destinationMatchingClusterRefs: list(objectReference, "The clusters that destinationClusterSelector selects."),
      clusterInfo: list(clusterInfo, "Where it stands for each source cluster, failures first."),
    }),
    "What has become of it.",
  ),
});

export type EventTrigger = KubeObject & Shape<typeof eventTriggerSchema>;

export const eventTriggers = libraryType<EventTrigger>("EventTrigger", false);
