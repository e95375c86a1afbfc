/** The kinds that Fleetwright serves. `npm run crds` writes crds/ from this list, and the controller checks it at start. */
import { labels } from "../labels.ts";
import { classifierReports, classifierReportSchema, classifiers, classifierSchema } from "../resources/classifier.ts";
import { clusterAgents, clusterAgentSchema } from "../resources/cluster-agent.ts";
import { clusterConfigurations, clusterConfigurationSchema } from "../resources/cluster-configuration.ts";
import { clusterPromotions, clusterPromotionSchema } from "../resources/cluster-promotion.ts";
import { clusterReports, clusterReportSchema } from "../resources/cluster-report.ts";
import { clusterSets, clusterSetSchema, sets } from "../resources/cluster-set.ts";
import { clusterSummaries, clusterSummarySchema } from "../resources/cluster-summary.ts";
import {
  eventReports,
  eventReportSchema,
  eventSources,
  eventSourceSchema,
  eventTriggers,
  eventTriggerSchema,
} from "../resources/event-trigger.ts";
import {
  clusterHealthChecks,
  clusterHealthCheckSchema,
  healthCheckReports,
  healthCheckReportSchema,
  healthChecks,
  healthCheckSchema,
} from "../resources/health-check.ts";
import { clusterProfiles, profiles, profileSchema } from "../resources/profile.ts";
import { rolloutPolicies, rolloutPolicySchema } from "../resources/rollout-policy.ts";
import { sveltosClusters, sveltosClusterSchema } from "../resources/sveltos-cluster.ts";
import type { Definition, PrinterColumn } from "./generate.ts";

function column(name: string, jsonPath: string, type: PrinterColumn["type"] = "string"): PrinterColumn {
  return { name, type, jsonPath };
}

function wide(name: string, jsonPath: string, type?: PrinterColumn["type"]): PrinterColumn {
  return { ...column(name, jsonPath, type), priority: 1 };
}

function label(key: string): string {
  return `.metadata.labels['${key.replaceAll(".", "\\.")}']`;
}

function featureStatus(featureID: string): string {
  return `.status.featureSummaries[?(@.featureID=="${featureID}")].status`;
}

const READY = '.status.conditions[?(@.type=="Ready")]';
const healthy = column("Healthy", '.status.conditions[?(@.type=="Healthy")].status');
const age = column("Age", ".metadata.creationTimestamp", "date");

const profileColumns = [
  column("Ready", `${READY}.status`),
  column("Reason", `${READY}.reason`),
  column("Matched", ".status.clusters.matched", "integer"),
  column("Up-to-date", ".status.clusters.ready", "integer"),
  column("Failed", ".status.clusters.failed", "integer"),
  healthy,
  wide("Wave", ".status.rollout.waveName"),
  wide("Policy", ".status.policy"),
  wide("Updating", ".status.clusters.updating", "integer"),
  wide("Waiting", ".status.clusters.waiting", "integer"),
  wide("Unreachable", ".status.clusters.unreachable", "integer"),
  wide("Paused", ".status.clusters.paused", "integer"),
  age,
  wide("Message", `${READY}.message`),
];

const setColumns = [
  column("Ready", `${READY}.status`),
  column("Max", ".spec.maxReplicas", "integer"),
  column("Message", `${READY}.message`),
  age,
];

function readyColumns(...others: readonly PrinterColumn[]): PrinterColumn[] {
  const state = [column("Ready", `${READY}.status`), column("Reason", `${READY}.reason`)];
  return [...state, ...others, age, wide("Message", `${READY}.message`)];
}

const reportColumns = [column("Cluster", ".spec.clusterName"), age];

export const definitions: readonly Definition[] = [
  {
    type: clusterProfiles,
    description: "Content for every cluster that it matches, in any namespace.",
    schema: profileSchema,
    shortNames: ["cprof"],
    columns: profileColumns,
  },
  {
    type: profiles,
    description: "Content for the clusters that it matches in its own namespace, from sources in that namespace.",
    schema: profileSchema,
    shortNames: ["prof"],
    columns: profileColumns,
  },
  {
    type: clusterSummaries,
    description: "One profile on one cluster. The controller writes it.",
    schema: clusterSummarySchema,
    shortNames: ["csum"],
    columns: [
      column("Cluster", ".spec.clusterName"),
      column("Ready", `${READY}.status`),
      column("Reason", `${READY}.reason`),
      healthy,
      age,
      wide("HelmCharts", featureStatus("Helm")),
      wide("KustomizeRefs", featureStatus("Kustomize")),
      wide("PolicyRefs", featureStatus("Resources")),
      wide("Message", `${READY}.message`),
    ],
  },
  {
    type: clusterConfigurations,
    description: "What all profiles have deployed to one cluster. The controller writes it.",
    schema: clusterConfigurationSchema,
    shortNames: ["cconf"],
    columns: [column("Cluster", label(labels.clusterName)), column("Type", label(labels.clusterType)), age],
  },
  {
    type: clusterReports,
    description: "What a profile in DryRun would change on one cluster. The controller writes it.",
    schema: clusterReportSchema,
    shortNames: ["crep"],
    columns: reportColumns,
  },
  {
    type: clusterSets,
    description: "Picks a number of clusters in any namespace, for ClusterProfiles, and replaces those that fail.",
    schema: clusterSetSchema,
    shortNames: ["cset"],
    columns: setColumns,
  },
  {
    type: sets,
    description: "Picks a number of clusters in its own namespace, for Profiles, and replaces those that fail.",
    schema: clusterSetSchema,
    shortNames: ["lset"],
    columns: setColumns,
  },
  {
    type: sveltosClusters,
    description:
      "A cluster that profiles can match, reached through a kubeconfig Secret, a cloud identity or an agent.",
    schema: sveltosClusterSchema,
    shortNames: ["scluster"],
    columns: [
      column("Ready", ".status.ready", "boolean"),
      column("Connection", ".status.connectionStatus"),
      column("Version", ".status.version"),
      age,
      wide("Paused", ".spec.paused", "boolean"),
      wide("Message", ".status.failureMessage"),
    ],
  },
  {
    type: clusterPromotions,
    description: "Content that goes through stages of clusters, each behind a trigger.",
    schema: clusterPromotionSchema,
    shortNames: ["cprom"],
    columns: readyColumns(column("Stage", ".status.currentStageName")),
  },
  {
    type: healthChecks,
    description: "Says which objects of a cluster to look at, and which of them are healthy.",
    schema: healthCheckSchema,
    shortNames: ["hcheck"],
    columns: [age],
  },
  {
    type: clusterHealthChecks,
    description: "Runs checks on the clusters that it selects, and sends a message when they change.",
    schema: clusterHealthCheckSchema,
    shortNames: ["chc"],
    columns: readyColumns(healthy),
  },
  {
    type: healthCheckReports,
    description: "What one HealthCheck found in one cluster. The controller writes it.",
    schema: healthCheckReportSchema,
    shortNames: ["hcrep"],
    columns: reportColumns,
  },
  {
    type: eventSources,
    description: "Says which objects of a cluster an EventTrigger reacts to.",
    schema: eventSourceSchema,
    shortNames: ["esrc"],
    columns: [age],
  },
  {
    type: eventTriggers,
    description: "Makes ClusterProfiles for the objects that an EventSource finds.",
    schema: eventTriggerSchema,
    shortNames: ["etrig"],
    columns: readyColumns(column("Profiles", ".status.profiles", "integer")),
  },
  {
    type: eventReports,
    description: "What one EventSource found in one cluster. The controller writes it.",
    schema: eventReportSchema,
    shortNames: ["erep"],
    columns: reportColumns,
  },
  {
    type: classifiers,
    description: "Labels clusters by their Kubernetes version and by what runs in them.",
    schema: classifierSchema,
    shortNames: ["clsf"],
    columns: readyColumns(column("Matched", ".status.matched", "integer")),
  },
  {
    type: classifierReports,
    description: "Whether one cluster matches one Classifier. The controller writes it.",
    schema: classifierReportSchema,
    shortNames: ["clrep"],
    columns: [column("Match", ".spec.match", "boolean"), ...reportColumns],
  },
  {
    type: clusterAgents,
    description: "Where the controller and the agent of a cluster in pull mode talk. The register command creates it.",
    schema: clusterAgentSchema,
    shortNames: ["cagent"],
    columns: [
      column("Cluster-namespace", ".spec.clusterNamespace"),
      column("Cluster", ".spec.clusterName"),
      column("Version", ".status.version"),
      age,
    ],
  },
  {
    type: rolloutPolicies,
    description: "Limits on how the profiles that it selects may change their clusters.",
    schema: rolloutPolicySchema,
    shortNames: ["rpol"],
    columns: [
      column("Ready", `${READY}.status`),
      column("Max", ".spec.maxConcurrent", "integer"),
      column("In-flight", ".status.inFlight", "integer"),
      column("On-failure", ".spec.onFailure"),
      age,
      wide("Message", `${READY}.message`),
    ],
  },
];
