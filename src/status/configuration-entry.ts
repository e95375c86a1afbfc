/** A profile's entry in a ClusterConfiguration's status. The two profile kinds are kept in two lists. */
import { assignmentAnnotations, desiredStateOf } from "../api/desired-state.ts";
import { type ClusterId, type ProfileId, profileKey } from "../api/identity.ts";
import { unlessEmpty } from "../api/json.ts";
import { annotations, labels } from "../api/labels.ts";
import { groupVersionKindOf, type OwnerReference } from "../api/object.ts";
import type {
  ClusterConfiguration,
  ConfigurationStatus,
  ProfileEntry,
} from "../api/resources/cluster-configuration.ts";
import { type ClusterSummary, type InventoryEntry, isRelease, RELEASE_TYPE } from "../api/resources/cluster-summary.ts";
import type { Revision } from "../revision/revision.ts";

export function entryOf({ status }: ClusterConfiguration, { kind, name }: ProfileId): ProfileEntry | undefined {
  const entry =
    kind === "Profile"
      ? status?.profileResources?.find(({ profileName }) => profileName === name)
      : status?.clusterProfileResources?.find(({ clusterProfileName }) => clusterProfileName === name);
  return entry && { Features: entry.Features, assignment: entry.assignment, unlisted: entry.unlisted };
}

/** Sets the entry, or removes it when given none. Entries keep their order. */
export function withEntry(
  status: ConfigurationStatus | undefined,
  { kind, name }: ProfileId,
  entry: ProfileEntry | undefined,
): ConfigurationStatus {
  if (kind === "Profile") {
    const named = entry && { ...entry, profileName: name };
    return { ...status, profileResources: put(status?.profileResources, (each) => each.profileName === name, named) };
  }
  const named = entry && { ...entry, clusterProfileName: name };
  const list = put(status?.clusterProfileResources, (each) => each.clusterProfileName === name, named);
  return { ...status, clusterProfileResources: list };
}

function put<T>(list: readonly T[] = [], isIt: (each: T) => boolean, item: T | undefined): T[] | undefined {
  const replacement = item ? [item] : [];
  const result = list.some(isIt)
    ? list.flatMap((each) => (isIt(each) ? replacement : [each]))
    : [...list, ...replacement];
  return result.length > 0 ? result : undefined;
}

export function profileOwners({ metadata }: ClusterConfiguration): readonly OwnerReference[] {
  return metadata.ownerReferences?.filter(({ kind }) => kind === "ClusterProfile" || kind === "Profile") ?? [];
}

/** The keys of every profile that has left a trace in it, as owner or in status. */
export function profileKeysOf(configuration: ClusterConfiguration): readonly string[] {
  return [...new Set([...ownerKeys(configuration), ...entryKeys(configuration)])];
}

/** The keys of the profiles that gained or lost their ownership or their entry between two versions. */
export function changedMembers(a: ClusterConfiguration | undefined, b: ClusterConfiguration | undefined): string[] {
  return [ownerKeys, entryKeys].flatMap((keysOf) => {
    const [before, after] = [new Set(a && keysOf(a)), new Set(b && keysOf(b))];
    return [...before, ...after].filter((key) => before.has(key) !== after.has(key));
  });
}

/** The keys of the profiles whose objects did not fit. */
export function unlistedMembers(configuration: ClusterConfiguration): string[] {
  const isUnlisted = ({ unlisted }: ProfileEntry): boolean => unlisted !== undefined;
  const { clusterProfileResources, profileResources } = configuration.status ?? {};
  const status = {
    clusterProfileResources: clusterProfileResources?.filter(isUnlisted),
    profileResources: profileResources?.filter(isUnlisted),
  };
  return entryKeys({ ...configuration, status });
}

function ownerKeys(configuration: ClusterConfiguration): string[] {
  return profileOwners(configuration).map(({ kind, name }) => memberKey(configuration, kind, name));
}

function entryKeys(configuration: ClusterConfiguration): string[] {
  const { clusterProfileResources = [], profileResources = [] } = configuration.status ?? {};
  return [
    ...clusterProfileResources.map((each) => memberKey(configuration, "ClusterProfile", each.clusterProfileName)),
    ...profileResources.map((each) => memberKey(configuration, "Profile", each.profileName)),
  ];
}

function memberKey({ metadata: { namespace } }: ClusterConfiguration, kind: string, name: string): string {
  return profileKey(kind === "Profile" ? { kind, namespace, name } : { kind: "ClusterProfile", name });
}

export function clusterOf({ metadata }: ClusterConfiguration): ClusterId {
  return {
    type: metadata.name.startsWith("capi--") ? "Capi" : "Sveltos",
    namespace: metadata.namespace ?? "",
    name:
      metadata.annotations?.[annotations.cluster] ??
      metadata.labels?.[labels.clusterName] ??
      metadata.name.replace(/^(capi|sveltos)--/, ""),
  };
}

const NEVER = "1970-01-01T00:00:00Z";
const UNKNOWN_CHART = { repoURL: "unknown", chartVersion: "" };

/** Undefined for a summary that has nothing to tell yet, whose entry must therefore be left alone. */
export function configurationEntryOf(summary: ClusterSummary): ProfileEntry | undefined {
  const { assignment } = desiredStateOf(summary);
  if (!assignment) return undefined;
  const { inventory = [], featureSummaries = [] } = summary.status ?? {};
  const features = new Set([...featureSummaries, ...inventory].map(({ featureID }) => featureID));
  return {
    assignment: assignmentAnnotations(assignment),
    Features: [...features].map((feature) => {
      const lastAppliedTime = featureSummaries.find(({ featureID }) => featureID === feature)?.lastAppliedTime;
      const entries = inventory.filter(({ featureID }) => featureID === feature);
      const resources = entries
        .filter((entry) => !isRelease(entry))
        .map(({ group, version, kind, namespace, name, local }) => {
          const deploymentType = local ? ("Local" as const) : ("Remote" as const);
          return { group, version, kind, namespace, name, lastAppliedTime, deploymentType };
        });
      if (feature !== "Helm") return { featureID: feature, resources };
      // A chart must have a time, and one that is still being installed has none of its own.
      const time = lastAppliedTime ?? summary.metadata.creationTimestamp ?? NEVER;
      const charts = entries.filter(isRelease).map(({ namespace, name, chart = UNKNOWN_CHART }) => {
        return { ...chart, releaseName: name, namespace, lastAppliedTime: time };
      });
      return { featureID: feature, charts, resources: unlessEmpty(resources) };
    }),
  };
}

export function inventoryIn({ Features = [] }: ProfileEntry): InventoryEntry[] {
  return Features.flatMap(({ featureID, resources = [], charts = [] }) => [
    ...charts.map(({ releaseName, namespace, repoURL, chartVersion, appVersion, icon }) => ({
      featureID,
      ...RELEASE_TYPE,
      namespace,
      name: releaseName,
      chart: { repoURL, chartVersion, appVersion, icon },
    })),
    ...resources.map(({ group, version, kind, namespace, name, deploymentType }) => ({
      featureID,
      group,
      version,
      kind,
      namespace,
      name,
      ...(deploymentType === "Local" && { local: true }),
    })),
  ]);
}

export function inventoryOf({ objects, releases = [] }: Pick<Revision, "objects" | "releases">): InventoryEntry[] {
  return [
    ...objects.map(({ feature, manifest, local }): InventoryEntry => {
      const { namespace, name } = manifest.metadata;
      return { featureID: feature, ...groupVersionKindOf(manifest), namespace: namespace || undefined, name, local };
    }),
    ...releases
      .filter(({ action }) => action === "Install")
      .map(({ namespace, name }): InventoryEntry => ({ featureID: "Helm", ...RELEASE_TYPE, namespace, name })),
  ];
}
