import type { Logger } from "pino";
import { previewAskedOf } from "../../api/desired-state.ts";
import { pairOf } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterReport } from "../../api/resources/cluster-report.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { Backoff } from "../../runtime/backoff.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Controller } from "../../runtime/controller.ts";
import { Reports } from "./reports.ts";

interface Dependencies {
  /** All of them: to a shard, every other shard's reports would look unwanted. */
  readonly summaries: CachedClient<ClusterSummary>;
  readonly reports: CachedClient<ClusterReport>;
  readonly backoff: Backoff;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Deletes the ClusterReports that no summary asks for. */
export class ReportSweeper {
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const { summaries, backoff, clock, log } = deps;
    const reports = new Reports(deps.reports, summaries);
    const reconcile = (key: string): Promise<void> => reports.deleteIfUnwanted(key);
    this.#controller = new Controller({ name: "reports", concurrency: 4, reconcile, backoff, clock, log });
    summaries.onChange((_current, previous) => {
      const pair = previous && previewAskedOf(previous) && pairOf(previous);
      if (pair) this.#enqueue(reports.find(pair));
    });
    deps.reports.onChange((current) => this.#enqueue(current));
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const report of this.deps.reports.list()) this.#enqueue(report);
    return this.#controller.run(signal);
  }

  #enqueue(report: ClusterReport | undefined): void {
    if (report) this.#controller.enqueue(keyOf(report.metadata));
  }
}
