/** Finds the objects that Sveltos has put in one cluster for a profile. It keeps no list of them, only of their kinds. */
import { ReconcileError } from "../../api/failure.ts";
import type { Pair } from "../../api/identity.ts";
import type { GroupVersionKind, KubeObject, ResourceType } from "../../api/object.ts";
import { type InventoryEntry, RELEASE_TYPE, type SummaryStatus } from "../../api/resources/cluster-summary.ts";
import { about } from "../../apply/errors.ts";
import type { Inventory } from "../../apply/inventory.ts";
import { isOurs, ownershipKeys } from "../../apply/ownership/metadata.ts";
import type { Target } from "../../apply/target.ts";
import { ApiError } from "../../kube/errors.ts";
import { modernised } from "./legacy.ts";

/** `recorded` is where to look if a kind may not be listed. Any other doubt throws. */
export async function surveyObjects(
  target: Target,
  kinds: readonly DeployedKind[],
  recorded: Inventory,
): Promise<InventoryEntry[]> {
  const entries: InventoryEntry[] = [];
  for (const kind of kinds) {
    const subject = `looking for each ${kind.kind} that Sveltos deployed${target.isLocal ? " in the management cluster" : ""}`;
    entries.push(...(await about(subject, () => surveyKind(target, kind, recorded))));
  }
  return entries;
}

async function surveyKind(target: Target, deployed: DeployedKind, recorded: Inventory): Promise<InventoryEntry[]> {
  const { featureID } = deployed;
  const { pair, isLocal } = target;
  const type = await target.discovery.resolveAnyVersion(deployed);
  // The objects of a kind went with its CRD.
  if (!type) return [];
  const { group, version, kind } = type;
  const ofFeature = recorded.filter((entry) => entry.featureID === featureID);
  return (await candidates(target, type, featureID, ofFeature))
    .filter((object) => wasDeployedFor(object, pair, isLocal))
    .map(({ metadata: { namespace, name } }) => ({
      featureID,
      group,
      version,
      kind,
      namespace,
      name,
      ...(isLocal && { local: true }),
    }));
}

async function candidates(
  { client, pair, isLocal }: Target,
  type: ResourceType,
  featureID: string,
  recorded: Inventory,
): Promise<KubeObject[]> {
  // A Profile has no business in the management cluster outside its namespace.
  const namespace = isLocal ? pair.profile.namespace : undefined;
  if (namespace && !type.namespaced) return [];
  try {
    const labelSelector = `${ownershipKeys.reason}=${featureID}`;
    return (await client.list(type, { namespace, labelSelector, metadataOnly: true })).items;
  } catch (error) {
    // Sveltos listed with its own rights, so a tenant has never needed any beyond the objects that it deploys.
    if (!(error instanceof ApiError && error.code === 403) || recorded.length === 0) throw error;
  }
  const found: KubeObject[] = [];
  for (const entry of recorded) {
    const isHere = Boolean(entry.local) === isLocal && (!namespace || entry.namespace === namespace);
    if (!isHere || entry.group !== type.group || entry.kind !== type.kind) continue;
    const live = await client.find(type, entry, { metadataOnly: true });
    if (live) found.push(live);
  }
  return found;
}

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
