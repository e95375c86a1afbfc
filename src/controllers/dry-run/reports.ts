/** Keeps a ClusterReport for each summary that asks for a preview, and for no other. */
import { previewAskedOf } from "../../api/desired-state.ts";
import { ReconcileError } from "../../api/failure.ts";
import { clusterKey, type Pair, pairOf } from "../../api/identity.ts";
import { labels } from "../../api/labels.ts";
import { withMetadata } from "../../api/metadata.ts";
import { clusterLabels, profileLabels, reportNames } from "../../api/names.ts";
import { keyOf, type StringMap } from "../../api/object.ts";
import type { ClusterReport, ReportStatus } from "../../api/resources/cluster-report.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { isConflict } from "../../kube/errors.ts";

export class Reports {
  constructor(
    private readonly reports: CachedClient<ClusterReport>,
    private readonly summaries: Pick<CachedClient<ClusterSummary>, "byIndex">,
  ) {}

  async write(summary: ClusterSummary, pair: Pair, status: ReportStatus): Promise<void> {
    const ownerReferences = summary.metadata.ownerReferences?.filter(({ kind }) => kind === pair.profile.kind);
    const found = this.find(pair) ?? (await this.#create(pair, ownerReferences));
    // A profile that was deleted and created again must not lose its report to the garbage collector.
    const owned = await this.reports.update(found, (current) => withMetadata(current, { ownerReferences }));
    await this.reports.updateStatus(owned, () => status);
  }

  /** Calls back with a summary whose report has been deleted, until the function returned is called. */
  onLoss(listener: (summary: ClusterSummary) => void): () => void {
    return this.reports.onChange((current, previous) => {
      const summary = !current && previous && this.summaryOf(previous);
      if (summary) listener(summary);
    });
  }

  find(pair: Pair): ClusterReport | undefined {
    const { namespace } = pair.cluster;
    return reportNames(pair)
      .map((name) => this.reports.get(keyOf({ namespace, name })))
      .find((report) => report && isAbout(report, pair));
  }

  /** The summary whose preview the report shows, if it still asks for one. */
  summaryOf(report: ClusterReport): ClusterSummary | undefined {
    const { metadata, spec } = report;
    const type = metadata.labels?.[labels.clusterType] === "Capi" ? "Capi" : "Sveltos";
    const cluster = clusterKey({ type, namespace: metadata.namespace ?? "", name: spec?.clusterName ?? "" });
    return this.summaries.byIndex("cluster", cluster).find((summary) => {
      const pair = pairOf(summary);
      return pair && previewAskedOf(summary) && isAbout(report, pair) && reportNames(pair).includes(metadata.name);
    });
  }

  async deleteIfUnwanted(key: string): Promise<void> {
    const report = this.reports.get(key);
    if (report && !this.summaryOf(report)) await this.reports.delete(report);
  }

  async #create(pair: Pair, ownerReferences: ClusterReport["metadata"]["ownerReferences"]): Promise<ClusterReport> {
    const { namespace, name: clusterName } = pair.cluster;
    for (const name of reportNames(pair)) {
      const metadata = { namespace, name, labels: labelsFor(pair), ownerReferences };
      const report = await this.reports
        .create({ metadata, spec: { clusterNamespace: namespace, clusterName } })
        .catch((error: unknown) => {
          if (isConflict(error)) return this.reports.fetch(metadata);
          throw error;
        });
      if (report && isAbout(report, pair)) return report;
    }
    throw new ReconcileError("APIError", `other ClusterReports have taken ${reportNames(pair).join(" and ")}`);
  }
}

function labelsFor({ profile, cluster }: Pair): StringMap {
  return { ...profileLabels(profile), ...clusterLabels(cluster) };
}

function isAbout({ metadata, spec }: ClusterReport, pair: Pair): boolean {
  const hasLabels = Object.entries(labelsFor(pair)).every(([key, value]) => metadata.labels?.[key] === value);
  return hasLabels && spec?.clusterName === pair.cluster.name;
}
