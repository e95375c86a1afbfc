/** ClusterConfiguration: what all profiles together have put on one cluster. */
import { z } from "zod";
import { list, nonEmpty, optional, type Shape, stringMap, text, dateTime, uncheckedList } from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { deploymentType, featureID } from "./common.ts";

const resource = z.object({
  group: z.string().describe("The object's API group; empty for the core group."),
  version: nonEmpty("Its API version."),
  kind: nonEmpty("Its kind."),
  namespace: text("Its namespace, if it has one."),
  name: nonEmpty("Its name."),
  deploymentType,
  lastAppliedTime: dateTime("When it was first applied, or last applied with a change."),
});

const chart = z.object({
  repoURL: nonEmpty("The chart's repository."),
  releaseName: nonEmpty("The release's name."),
  namespace: text("The release's namespace."),
  chartVersion: z.string().describe("The chart's version."),
  appVersion: text("The version of the application in it."),
  icon: text("The address of the chart's icon."),
  lastAppliedTime: dateTime("When it was last installed or upgraded.").nonoptional(),
});

const feature = z.object({
  featureID,
  resources: uncheckedList(resource, "The deployed objects."),
  charts: list(chart, "The deployed Helm releases."),
});

const profileEntry = z.object({
  // The capital is Sveltos's, and its clients read it.
  Features: list(feature, "What the profile has deployed, by feature."),
  assignment: stringMap("The revision that the cluster was given, from which a deleted ClusterSummary is restored."),
  unlisted: text(
    "Set where the profile's objects do not fit under Features: the digest of their list, which is stored.",
  ),
});

export type ProfileEntry = Shape<typeof profileEntry>;

const configurationStatus = z.object({
  clusterProfileResources: list(
    profileEntry.extend({ clusterProfileName: z.string().describe("The ClusterProfile's name.") }),
    "An entry for each ClusterProfile that matches the cluster.",
  ),
  profileResources: list(
    profileEntry.extend({ profileName: z.string().describe("The Profile's name.") }),
    "An entry for each Profile that matches the cluster.",
  ),
});

export type ConfigurationStatus = Shape<typeof configurationStatus>;

export const clusterConfigurationSchema = z.object({
  status: optional(configurationStatus, "What each profile has deployed."),
});

export interface ClusterConfiguration extends KubeObject {
  readonly status?: ConfigurationStatus;
}

export const clusterConfigurations: ResourceType<ClusterConfiguration> = {
  group: "config.projectsveltos.io",
  version: "v1beta1",
  kind: "ClusterConfiguration",
  plural: "clusterconfigurations",
  namespaced: true,
};
