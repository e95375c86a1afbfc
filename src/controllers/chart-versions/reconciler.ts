import { digestOf } from "../../api/digest.ts";
import { messageOf } from "../../api/failure.ts";
import { type Pair, pairOf } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterSummary, ReleaseSummary } from "../../api/resources/cluster-summary.ts";
import { desiredStateOf } from "../../api/desired-state.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { BlobReader } from "../../revision/blob-store.ts";
import { chartRequestOf } from "../../revision/references.ts";
import type { Revision, WantedRelease } from "../../revision/revision.ts";
import { sleep, timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { ChartRequest } from "../../source/chart.ts";
import type { Charts } from "../../source/charts.ts";
import { newerVersions } from "../../source/charts/versions.ts";
import { describeUrl } from "../../source/download.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";

interface Dependencies {
  readonly summaries: CachedClient<ClusterSummary>;
  readonly revisions: BlobReader<Revision>;
  readonly charts: Pick<Charts, "versions">;
  readonly chartCheckIntervalMs: number;
}

/** A release that has just been deployed waits for no more than this share of the interval. */
const ROUNDS = 60;

/** Notes on each release whether its chart has a newer version. It upgrades nothing, and writes only what has changed. */
export class ChartVersionReconciler {
  failures = 0;
  lastRunAt: number | undefined;
  readonly #controller: Controller;
  /** For one interval, so that a fleet asks a repository once. Undefined where that failed. */
  #offers = new Map<string, Promise<readonly string[] | undefined>>();
  readonly #unchecked = new Set<string>();

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    this.#controller = new Controller({
      ...env,
      name: "chart-versions",
      concurrency: 5,
      reconcile: (key) => this.#reconcile(key),
    });
    deps.summaries.onChange((current) => {
      const isNew = current?.status?.helmReleaseSummaries?.some(
        ({ status, lastCheckedTime }) => status === "Managing" && !lastCheckedTime,
      );
      if (current && isNew && deps.chartCheckIntervalMs > 0) this.#unchecked.add(keyOf(current.metadata));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { summaries, chartCheckIntervalMs } = this.deps;
    const { clock } = this.env;
    const running = this.#controller.run(signal);
    for (let round = 0; chartCheckIntervalMs > 0; round++) {
      await sleep(clock, chartCheckIntervalMs / ROUNDS, signal);
      if (signal.aborted) break;
      if (round % ROUNDS === 0) {
        [this.#offers, this.lastRunAt] = [new Map(), clock.now()];
        for (const { metadata, status } of summaries.list())
          if (status?.helmReleaseSummaries) this.#unchecked.add(keyOf(metadata));
      }
      for (const key of this.#unchecked) this.#controller.enqueue(key);
      this.#unchecked.clear();
    }
    await running;
  }

  /** Addresses come from the stored revision and never from the status, which an agent may have written. */
  async #reconcile(key: string): Promise<Result> {
    const { summaries, revisions } = this.deps;
    const summary = summaries.get(key);
    const pair = summary && pairOf(summary);
    const digest = summary && desiredStateOf(summary).assignment?.revision;
    if (!summary || !pair || !digest) return;
    const offered = new Map<string, { readonly name: string; readonly versions: readonly string[] }>();
    for (const release of (await revisions.find(digest))?.releases ?? []) {
      const request = release.action === "Install" && requestFor(pair, summary, release);
      const versions = request && (await this.#versionsOf(request));
      if (versions) offered.set(keyOf(release), { name: release.chart.name, versions });
    }
    const checked = (release: ReleaseSummary): ReleaseSummary => {
      const { releaseNamespace: namespace, releaseName: name, chartName, chartVersion = "", lastCheckedTime } = release;
      const offer = offered.get(keyOf({ namespace, name }));
      if (release.status !== "Managing" || !offer || offer.name !== chartName) return release;
      const next = { ...release, ...newerVersions(chartVersion, offer.versions) };
      return lastCheckedTime && sameJson(next, release)
        ? release
        : { ...next, lastCheckedTime: timestamp(this.env.clock) };
    };
    await summaries
      .updateStatus(
        summary,
        ({ status }) => status && { ...status, helmReleaseSummaries: status.helmReleaseSummaries?.map(checked) },
      )
      .catch((error: unknown) => {
        if (!isNotFound(error)) throw error;
      });
  }

  #versionsOf(request: ChartRequest): Promise<readonly string[] | undefined> {
    const key = digestOf(request);
    const versions =
      this.#offers.get(key) ??
      this.deps.charts.versions(request).catch((error: unknown) => {
        this.failures++;
        this.env.log.warn(
          { chart: request.name, repository: describeUrl(request.repositoryURL) },
          `cannot look for newer versions: ${messageOf(error)}`,
        );
        return undefined;
      });
    this.#offers.set(key, versions);
    return versions;
  }
}

/** Undefined for a chart from Git or Flux, which has no list of versions. */
function requestFor(
  { profile, cluster }: Pair,
  { spec }: ClusterSummary,
  { chart, name }: WantedRelease,
): ChartRequest | undefined {
  const { repositoryURL } = chart;
  if (!/^(https?|oci):\/\//i.test(repositoryURL)) return undefined;
  // Where the address is a template, it is not known here which entry's credentials are meant for it.
  const entries = spec.clusterProfileSpec?.helmCharts?.filter((each) => each.repositoryURL === repositoryURL) ?? [];
  const entry = entries.find(({ releaseName }) => releaseName === name) ?? entries[0];
  const chartName = entry?.releaseName === name && !entry.chartName?.includes("{{") ? entry.chartName : chart.name;
  const asked = { ...entry, repositoryURL, chartName, chartVersion: "", releaseName: name, releaseNamespace: "" };
  return chartRequestOf({ profile, clusterNamespace: cluster.namespace }, asked);
}
