/** Sveltos's series on charts that have a newer version. */
import { pairOf } from "../api/identity.ts";
import type { ChartVersionReconciler } from "../controllers/chart-versions/reconciler.ts";
import type { Family } from "../runtime/exposition.ts";
import type { Caches } from "./caches.ts";
import { gauge, seriesLabels } from "./overview-series.ts";

const NAME = "projectsveltos_outdated_helm_chart";

export function outdatedCharts({ summaries }: Caches): Family {
  return gauge(NAME, "1 for a release whose chart has a newer version.", () =>
    summaries.list().flatMap((summary) => {
      const outdated = summary.status?.helmReleaseSummaries?.filter(({ latestVersion }) => latestVersion) ?? [];
      const pair = outdated.length > 0 ? pairOf(summary) : undefined;
      if (!pair) return [];
      const { type, namespace, name } = pair.cluster;
      const place = {
        ...seriesLabels(pair.profile),
        cluster_type: type,
        cluster_namespace: namespace,
        cluster_name: name,
      };
      return outdated.map(
        ({ chartName, releaseNamespace, releaseName }) =>
          [
            { ...place, chart_name: chartName, release_namespace: releaseNamespace, release_name: releaseName },
            1,
          ] as const,
      );
    }),
  );
}

export function chartCheckSeries(checker: ChartVersionReconciler): Family[] {
  return [
    gauge(`${NAME}_check_last_run_timestamp_seconds`, "When repositories were last asked for newer versions.", () => [
      [{}, (checker.lastRunAt ?? 0) / 1000],
    ]),
    {
      ...gauge(`${NAME}_check_failures_total`, "How often one could not be asked.", () => [[{}, checker.failures]]),
      type: "counter",
    },
  ];
}
