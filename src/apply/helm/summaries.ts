/** How a release appears in a summary's status. */
import { clip, type Condition, isFailure } from "../../api/conditions.ts";
import { canonicalJson, sha256 } from "../../api/digest.ts";
import { type InventoryEntry, RELEASE_TYPE, type ReleaseSummary } from "../../api/resources/cluster-summary.ts";
import type { Release, WantedRelease } from "../../revision/revision.ts";
import { withoutLogin } from "../../source/download.ts";

export function releaseEntry(release: Release): InventoryEntry {
  const entry = { featureID: "Helm", ...RELEASE_TYPE, namespace: release.namespace, name: release.name } as const;
  if (release.action === "Uninstall") return entry;
  const { repositoryURL, version, appVersion, icon } = release.chart;
  return { ...entry, chart: { repoURL: withoutLogin(repositoryURL), chartVersion: version, appVersion, icon } };
}

export function deployedSummary({ namespace, name, chart, values, patches }: WantedRelease): ReleaseSummary {
  return {
    releaseName: name,
    releaseNamespace: namespace,
    status: "Managing",
    repoURL: withoutLogin(chart.repositoryURL),
    repositoryName: chart.repositoryName,
    chartName: chart.name,
    chartVersion: chart.version,
    valuesHash: hashOf(values),
    patchesHash: patches?.length ? hashOf(patches.map(({ patch, target }) => ({ patch, target }))) : undefined,
  };
}

/** For a release that is not as wanted yet. It goes on naming the chart that was last deployed. */
export function unfinishedSummary(
  { namespace, name }: Release,
  previous: ReleaseSummary | undefined,
  problem?: Condition,
): ReleaseSummary {
  const named = { releaseName: name, releaseNamespace: namespace };
  if (problem?.reason === "OwnershipConflict")
    return { ...named, status: "Conflict", conflictMessage: problem.message };
  const failureMessage = problem ? (isFailure(problem) ? clip(problem.message) : undefined) : previous?.failureMessage;
  return { ...previous, ...named, status: "Managing", conflictMessage: undefined, failureMessage };
}

export function isAbout(
  summary: ReleaseSummary,
  release: { readonly namespace?: string; readonly name: string },
): boolean {
  return summary.releaseName === release.name && summary.releaseNamespace === release.namespace;
}

function hashOf(value: unknown): string {
  return Buffer.from(sha256(canonicalJson(value)), "hex").toString("base64");
}
