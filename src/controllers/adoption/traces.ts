/** Reads what Sveltos left behind: a summary's status, and the marks on an object. */
import { ReconcileError } from "../../api/failure.ts";
import type { Pair } from "../../api/identity.ts";
import type { GroupVersionKind, KubeObject } from "../../api/object.ts";
import { type InventoryEntry, RELEASE_TYPE, type SummaryStatus } from "../../api/resources/cluster-summary.ts";
import { isOurs, ownershipKeys } from "../../apply/ownership/metadata.ts";
import { modernised } from "./legacy.ts";

export interface DeployedKind extends GroupVersionKind {
  readonly featureID: "Resources" | "Kustomize";
}

/** Each kind once for each feature, under the last version that it was deployed in. */
export function deployedKinds({ deployedGVKs = [], featureSummaries = [] }: SummaryStatus): DeployedKind[] {
  const kinds = [...featureSummaries, ...deployedGVKs].flatMap(({ featureID, deployedGroupVersionKind = [] }) =>
    featureID === "Helm" ? [] : deployedGroupVersionKind.map((text) => ({ featureID, ...parseKind(text) })),
  );
  return [...new Map(kinds.map((each) => [`${each.featureID}/${each.group}/${each.kind}`, each])).values()];
}

function parseKind(text: string): GroupVersionKind {
  const [kind, version, ...group] = text.split(".");
  if (kind && version) return { group: group.join("."), version, kind };
  const message = `the ClusterSummary's status lists the kind "${text}", which is not Kind.version.group; correct or remove it`;
  throw new ReconcileError("InvalidSpec", message);
}

export function managedReleases({ helmReleaseSummaries = [] }: SummaryStatus): InventoryEntry[] {
  return helmReleaseSummaries
    .filter(({ status }) => status === "Managing")
    .map(({ releaseNamespace: namespace, releaseName: name, repoURL, chartVersion }) => ({
      featureID: "Helm",
      ...RELEASE_TYPE,
      namespace,
      name,
      ...(repoURL && chartVersion && { chart: { repoURL, chartVersion } }),
    }));
}

/** Whether Sveltos would have pruned the object for this pair. Its older releases kept the source's name in a label. */
export function wasDeployedFor(live: KubeObject, pair: Pair, isLocal: boolean): boolean {
  const { labels = {}, annotations = {} } = live.metadata;
  const deploymentType = isLocal ? "Local" : "Remote";
  return (
    (ownershipKeys.referenceName in annotations || ownershipKeys.referenceName in labels) &&
    (annotations[ownershipKeys.deploymentType] ?? deploymentType) === deploymentType &&
    isOurs(modernised(live), pair)
  );
}
