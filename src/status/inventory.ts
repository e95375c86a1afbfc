/** Which chart and which image runs where, from what the summaries say. */
import { type ClusterId, clusterKey, pairOf } from "../api/identity.ts";
import { keyOf } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import { compareVersions, parseVersion } from "../source/semver.ts";

/** One version of one chart or image. */
export interface InventoryRow {
  readonly type: "chart" | "image";
  readonly name: string;
  readonly version: string;
  /** Of a chart. */
  readonly repository?: string;
  /** Set if its repository has a newer one. */
  readonly latestVersion?: string;
  readonly latestPatchVersion?: string;
  readonly profiles: readonly string[];
  readonly clusters: readonly ClusterId[];
}

export interface InventoryFilter {
  readonly type?: InventoryRow["type"];
  /** Part of the name or the version. */
  readonly text?: string;
  readonly isOutdated?: boolean;
  readonly profile?: string;
  readonly includes?: (cluster: ClusterId) => boolean;
}

type Item = Omit<InventoryRow, "profiles" | "clusters">;

/** Charts first, then by name, and the newest version first. */
export function inventoryOf(summaries: readonly ClusterSummary[], filter: InventoryFilter = {}): InventoryRow[] {
  const { type, text = "", isOutdated, profile, includes } = filter;
  const rows = new Map<
    string,
    { item: Item; readonly profiles: Set<string>; readonly clusters: Map<string, ClusterId> }
  >();
  for (const summary of summaries) {
    const items = itemsIn(summary);
    const pair = items.length > 0 ? pairOf(summary) : undefined;
    if (!pair || (profile && keyOf(pair.profile) !== profile) || includes?.(pair.cluster) === false) continue;
    for (const item of items) {
      const key = [item.type, item.name, item.version, item.repository].join(" ");
      const row = rows.get(key) ?? { item, profiles: new Set(), clusters: new Map() };
      rows.set(key, row);
      // A release that was deployed a moment ago has not been looked up yet.
      if (item.latestVersion) row.item = item;
      row.profiles.add(keyOf(pair.profile));
      row.clusters.set(clusterKey(pair.cluster), pair.cluster);
    }
  }
  const fits = (item: Item): boolean =>
    item.type === (type ?? item.type) &&
    (!isOutdated || item.latestVersion !== undefined) &&
    `${item.name}:${item.version}`.toLowerCase().includes(text.trim().toLowerCase());
  return [...rows.values()]
    .filter(({ item }) => fits(item))
    .map(({ item, profiles, clusters }) => ({
      ...item,
      profiles: [...profiles].sort(),
      clusters: [...clusters].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, cluster]) => cluster),
    }))
    .sort(inOrder);
}

function itemsIn({ status = {} }: ClusterSummary): Item[] {
  const charts = (status.helmReleaseSummaries ?? []).flatMap((release): Item[] => {
    const { chartName: name, chartVersion: version, repoURL: repository, latestVersion, latestPatchVersion } = release;
    return release.status === "Managing" && name && version
      ? [{ type: "chart", name, version, repository, latestVersion, latestPatchVersion }]
      : [];
  });
  const images = (status.workloads?.images ?? []).map((image): Item => {
    const [, name = image, version = "latest"] = /^([^@]+?)(?:[:@]([^/]+))?$/.exec(image) ?? [];
    return { type: "image", name, version };
  });
  return [...charts, ...images];
}

function inOrder(a: Item, b: Item): number {
  const [one, other] = [parseVersion(a.version), parseVersion(b.version)];
  const byVersion = one && other ? compareVersions(other, one) : b.version.localeCompare(a.version);
  return a.type.localeCompare(b.type) || a.name.localeCompare(b.name) || byVersion;
}
