/** SveltosCluster: a cluster registered by hand. */
import { z } from "zod";
import {
  atomicObject,
  bareFlag,
  bytes,
  flag,
  list,
  nonEmpty,
  optional,
  rules,
  type Shape,
  stringMap,
  text,
  dateTime,
} from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";
import { clusterCheck } from "../spec/checks.ts";

const aws = z.object({
  clusterName: nonEmpty("The EKS cluster's name."),
  region: text("Its region."),
  roleARN: text("A role to assume first."),
});

const gcp = z.object({
  clusterName: nonEmpty("The GKE cluster's name."),
  projectID: nonEmpty("Its project."),
  location: nonEmpty("Its region or zone."),
});

const azure = z.object({
  tenantID: nonEmpty("The identity's tenant."),
  clientID: nonEmpty("The identity's client ID."),
  clusterName: text("The AKS cluster's name."),
  subscriptionID: text("Its subscription."),
  resourceGroup: text("Its resource group."),
});

const providers = ["AWS", "GCP", "Azure"] as const;

const providerSettings = providers.map((provider) => ({
  rule: `has(self.${provider.toLowerCase()}) == (self.provider == '${provider}')`,
  message: `provider ${provider} needs ${provider.toLowerCase()}, and no other provider takes it`,
}));

const workloadIdentity = z
  .object({
    provider: z.enum(providers).describe("The cloud. Set the one of aws, gcp and azure that goes with it."),
    endpoint: nonEmpty("The address of the cluster's API server."),
    caSecretRef: optional(
      atomicObject({ name: z.string().default("").describe("The Secret's name.") }),
      "A Secret with the API server's certificate authority.",
    ),
    aws: optional(aws, "Settings for AWS."),
    gcp: optional(gcp, "Settings for GCP."),
    azure: optional(azure, "Settings for Azure."),
  })
  .meta(rules(...providerSettings));

export type WorkloadIdentity = Shape<typeof workloadIdentity>;

const tokenRenewal = z.object({
  renewTokenRequestInterval: z.string().describe("How often to renew, such as 1h."),
  tokenDuration: text("How long each token lasts."),
  saNamespace: text("The namespace of the ServiceAccount that the token is for."),
  saName: text("That ServiceAccount's name."),
  kubeconfigKeyName: text("The key under which the renewed kubeconfig is stored."),
});

export type TokenRenewal = Shape<typeof tokenRenewal>;

const activeWindow = z.object({
  from: nonEmpty("When the window opens, as a cron expression."),
  to: nonEmpty("When it closes, as a cron expression."),
});

const clusterSpec = z
  .object({
    kubeconfigName: text("The kubeconfig Secret in this namespace; by default NAME-sveltos-kubeconfig."),
    kubeconfigKeyName: text("The key in that Secret that holds the kubeconfig."),
    paused: bareFlag("Neither deploy to the cluster nor withdraw from it."),
    consecutiveFailureThreshold: z.int().default(3).describe("Failed probes in a row that make the cluster Down."),
    data: stringMap("Free-form facts about the cluster."),
    tokenRequestRenewalOption: optional(tokenRenewal, "Renew the kubeconfig's token regularly."),
    workloadIdentity: optional(workloadIdentity, "Sign in with a cloud identity. Excludes kubeconfigName."),
    activeWindow: optional(activeWindow, "Keep the cluster paused outside a recurring window."),
    readinessChecks: list(clusterCheck, "Must pass before the cluster is ready."),
    livenessChecks: list(clusterCheck, "Must keep passing for the cluster to be healthy."),
    pullMode: flag("An agent in the cluster fetches its content. Cannot be changed.").meta(
      rules({ rule: "self == oldSelf", message: "pullMode cannot be changed" }),
    ),
  })
  .meta(
    rules({
      rule: "!(has(self.kubeconfigName) && has(self.workloadIdentity))",
      message: "set at most one of kubeconfigName and workloadIdentity",
    }),
  );

export type SveltosClusterSpec = Shape<typeof clusterSpec>;

const clusterStatus = z.object({
  ready: bareFlag(
    "Whether the cluster has ever answered and passed its readiness checks. An outage shows in connectionStatus.",
  ),
  connectionStatus: optional(z.enum(["Healthy", "Down"]), "Whether the cluster answers now."),
  connectionFailures: z.int().default(0).describe("Failed probes in a row, counted up to the threshold."),
  version: text("The cluster's Kubernetes version."),
  endpoint: text("A digest of the address that last answered."),
  clusterID: text("The UID of the cluster's kube-system namespace, by which two registrations of it are recognised."),
  failureReason: text("A fixed word for why the cluster is Down."),
  failureMessage: text("Why the cluster is Down, which check is failing, or why its token is not renewed."),
  lastReconciledTokenRequestAt: text("When the token was last renewed."),
  tokenExpiresAt: dateTime("When the token that is being renewed runs out."),
  tokenRenewalFailure: text("Why the last renewal failed, until one succeeds."),
  nextPause: dateTime("When the active window next closes."),
  nextUnpause: dateTime("When the active window next opens."),
  activeWindowHash: bytes("Identifies the window that those two times come from."),
  activeWindowError: text("Why the window cannot be used. The cluster stays paused meanwhile."),
  agentLastReportTime: dateTime("Set while the cluster's agent is silent: when it last reported."),
});

export type SveltosClusterStatus = Shape<typeof clusterStatus>;

export const sveltosClusterSchema = z.object({
  spec: optional(clusterSpec, "How to reach the cluster."),
  status: optional(clusterStatus, "What probing it has found."),
});

export interface SveltosCluster extends KubeObject {
  readonly spec?: SveltosClusterSpec;
  readonly status?: SveltosClusterStatus;
}

export const sveltosClusters: ResourceType<SveltosCluster> = {
  group: "lib.projectsveltos.io",
  version: "v1beta1",
  kind: "SveltosCluster",
  plural: "sveltosclusters",
  namespaced: true,
};
