/** A summary's inventory as its ClusterConfiguration shows it, and the way back for a summary that was deleted. */
import type { ProfileEntry } from "../api/cluster-configuration.ts";
import { type ClusterSummary, type InventoryEntry, isRelease, RELEASE_TYPE } from "../api/cluster-summary.ts";
import { unlessEmpty } from "../api/json.ts";
import { assignmentAnnotations, desiredStateOf } from "../api/stamp.ts";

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
