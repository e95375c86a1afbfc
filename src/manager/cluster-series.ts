/** What has happened on each cluster, under Sveltos's names. A count lives as long as the summary that it is about. */
import { type ClusterId, clusterKey, type Pair, pairKey, pairOf, profileIdOf, profileKey } from "../api/identity.ts";
import type { ClusterSummary, FeatureID, FeatureSummary } from "../api/resources/cluster-summary.ts";
import type { ChangeListener } from "../kube/reflector.ts";
import type { Clock } from "../runtime/clock.ts";
import { type Family, formatLabels, type Sample } from "../runtime/exposition.ts";
import type { Caches } from "./caches.ts";
import { seriesLabels } from "./overview-series.ts";

/** Few, because each is a series for every cluster. */
const BUCKETS = [1, 10, 60];

type Result = "success" | "failure";

const results: Partial<Record<NonNullable<FeatureSummary["status"]>, Result>> = {
  Provisioned: "success",
  Removed: "success",
  Failed: "failure",
  FailedNonRetriable: "failure",
};

interface Tally extends Record<Result | "drifts", number> {
  lastSuccessMs?: number;
}

interface Durations {
  readonly labels: string;
  readonly buckets: number[];
  sum: number;
  count: number;
}

type ByFeature<T> = Partial<Record<FeatureID, T>>;

interface Dependencies extends Pick<Caches, "profiles"> {
  readonly summaries: Pick<Caches["summaries"], "list" | "byIndex"> & {
    onChange(listener: ChangeListener<ClusterSummary>): void;
  };
  readonly clock: Clock;
}

export class ClusterSeries {
  readonly #byPair = new Map<string, ByFeature<Tally>>();
  readonly #byCluster = new Map<string, ByFeature<Durations>>();
  readonly #repairsByProfile = new Map<string, number>();

  /** These do not grow with the number of clusters. */
  readonly totals: readonly Family[] = [
    {
      name: "fleetwright_drift_repairs_total",
      type: "counter",
      help: "Objects and releases of the profile that were put back.",
      samples: () =>
        this.deps.profiles
          .list()
          .map(profileIdOf)
          .map((id) => [formatLabels(seriesLabels(id)), this.#repairsByProfile.get(profileKey(id)) ?? 0]),
    },
  ];

  readonly families: readonly Family[] = [
    {
      name: "projectsveltos_reconcile_duration_seconds",
      type: "histogram",
      help: "How long the passes that carried the feature to the cluster took.",
      samples: () => this.#perCluster(histogram),
    },
    {
      name: "projectsveltos_reconcile_operations_total",
      type: "counter",
      help: "Passes that carried the feature to the cluster.",
      samples: () => this.#perCluster(({ labels, count }) => [[labels, count]]),
    },
    {
      name: "projectsveltos_reconcile_outcome_total",
      type: "counter",
      help: "Passes that left the feature provisioned or removed, or failed.",
      samples: () =>
        this.#perPair((labels, tally) =>
          (["success", "failure"] as const).flatMap((status): Sample[] =>
            tally?.[status] ? [[`${labels},status="${status}"`, tally[status]]] : [],
          ),
        ),
    },
    {
      name: "projectsveltos_total_drifts",
      type: "counter",
      help: "Objects and releases that had drifted and were put back.",
      samples: () => this.#perPair((labels, tally) => (tally?.drifts ? [[labels, tally.drifts]] : [])),
    },
    {
      name: "projectsveltos_reconcile_consecutive_failures",
      type: "gauge",
      help: "Failures since the last success.",
      samples: () => this.#perPair((labels, _tally, feature) => [[labels, feature.consecutiveFailures ?? 0]]),
    },
    {
      name: "projectsveltos_reconcile_last_success_timestamp_seconds",
      type: "gauge",
      help: "When the feature was last deployed successfully.",
      samples: () =>
        this.#perPair((labels, tally, { status, lastAppliedTime = "" }) => {
          // What an earlier leader did is known only from the status.
          const ms = tally?.lastSuccessMs ?? (status === "Provisioned" ? Date.parse(lastAppliedTime) : Number.NaN);
          return Number.isNaN(ms) ? [] : [[labels, Math.floor(ms / 1000)]];
        }),
    },
  ];

  constructor(private readonly deps: Dependencies) {
    const { summaries, profiles } = deps;
    summaries.onChange((current, previous) => {
      const pair = !current && previous && pairOf(previous);
      if (!pair) return;
      if (!this.#exists(pair)) this.#byPair.delete(pairKey(pair));
      const cluster = clusterKey(pair.cluster);
      if (summaries.byIndex("cluster", cluster).length === 0) this.#byCluster.delete(cluster);
    });
    profiles.onChange((id, current) => {
      if (!current) this.#repairsByProfile.delete(profileKey(id));
    });
  }

  onPerformed(summary: ClusterSummary, tookMs: number): void {
    const pair = pairOf(summary);
    if (!pair || !this.#exists(pair)) return;
    for (const { featureID, status } of summary.status?.featureSummaries ?? []) {
      this.#time(pair.cluster, featureID, Math.max(tookMs, 0) / 1000);
      const result = status && results[status];
      if (!result) continue;
      const tally = this.#tally(pair, featureID);
      tally[result]++;
      if (result === "success") tally.lastSuccessMs = this.deps.clock.now();
    }
  }

  onRepair(pair: Pair, feature: FeatureID): void {
    if (!this.#exists(pair) || !this.deps.profiles.get(pair.profile)) return;
    this.#tally(pair, feature).drifts++;
    const profile = profileKey(pair.profile);
    this.#repairsByProfile.set(profile, (this.#repairsByProfile.get(profile) ?? 0) + 1);
  }

  /** A reconcile can outlive its summary, and nothing would then remove what it counted. */
  #exists(pair: Pair): boolean {
    return this.deps.summaries.byIndex("pair", pairKey(pair)).length > 0;
  }

  #tally(pair: Pair, feature: FeatureID): Tally {
    return (featuresIn(this.#byPair, pairKey(pair))[feature] ??= { success: 0, failure: 0, drifts: 0 });
  }

  #time(cluster: ClusterId, feature: FeatureID, seconds: number): void {
    const durations = (featuresIn(this.#byCluster, clusterKey(cluster))[feature] ??= {
      labels: `${clusterLabels(cluster)},feature="${feature}"`,
      buckets: BUCKETS.map(() => 0),
      sum: 0,
      count: 0,
    });
    BUCKETS.forEach((bound, i) => {
      if (seconds <= bound) durations.buckets[i] = (durations.buckets[i] ?? 0) + 1;
    });
    durations.sum += seconds;
    durations.count++;
  }

  *#perCluster(read: (durations: Durations) => Sample[]): Generator<Sample> {
    // A copy, since an entry that went and came back during the scrape would be visited twice.
    for (const features of Array.from(this.#byCluster.values())) yield* Object.values(features).flatMap(read);
  }

  *#perPair(read: (labels: string, tally: Tally | undefined, feature: FeatureSummary) => Sample[]): Generator<Sample> {
    // A restored backup can hold two summaries for one pair, and a series may appear only once.
    const seen = new Set<string>();
    for (const summary of this.deps.summaries.list()) {
      const pair = pairOf(summary);
      if (!pair) continue;
      const key = pairKey(pair);
      if (seen.has(key)) continue;
      seen.add(key);
      const labels = `${clusterLabels(pair.cluster)},${formatLabels(seriesLabels(pair.profile))}`;
      for (const feature of summary.status?.featureSummaries ?? []) {
        yield* read(`${labels},feature="${feature.featureID}"`, this.#byPair.get(key)?.[feature.featureID], feature);
      }
    }
  }
}

function featuresIn<T>(all: Map<string, ByFeature<T>>, key: string): ByFeature<T> {
  const features = all.get(key) ?? {};
  all.set(key, features);
  return features;
}

function clusterLabels({ type, namespace, name }: ClusterId): string {
  return formatLabels({ cluster_type: type, cluster_namespace: namespace, cluster_name: name });
}

function histogram({ labels, buckets, sum, count }: Durations): Sample[] {
  return [
    ...buckets.map((within, i): Sample => [`${labels},le="${BUCKETS[i]}"`, within, "_bucket"]),
    [`${labels},le="+Inf"`, count, "_bucket"],
    [labels, sum, "_sum"],
    [labels, count, "_count"],
  ];
}
