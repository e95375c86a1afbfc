import { keyOf } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { isNotFound } from "../../kube/errors.ts";
import type { Result } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { type Inspected, WatchLoop, type WatchLoopDependencies } from "../shared/watch-loop.ts";
import { Inspection, type InspectionDependencies } from "./inspection.ts";
import { RepairBackoff } from "./repair-backoff.ts";

/** Puts back what is edited or deleted in a cluster, for summaries in `ContinuousWithDriftDetection`. */
export class DriftReconciler {
  readonly #watchLoop: WatchLoop;
  readonly #repairs = new Map<string, RepairBackoff>();

  constructor(
    private readonly deps: WatchLoopDependencies & InspectionDependencies,
    private readonly env: ReconcilerEnv,
  ) {
    this.#watchLoop = new WatchLoop(deps, env, {
      name: "drift",
      covers: detectsDrift,
      inspect: (inspected) => this.#inspect(inspected),
      dismiss: (key) => this.#dismiss(key),
    });
  }

  get isIdle(): boolean {
    return this.#watchLoop.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#watchLoop.run(signal);
  }

  async #inspect(inspected: Inspected): Promise<Result> {
    const { backoff } = this.deps;
    const { clock } = this.env;
    const { metadata, status } = inspected.context.attempt.summary;
    const key = keyOf(metadata);
    const repairs = this.#repairs.get(key) ?? new RepairBackoff(backoff, clock.now(), status?.contested);
    this.#repairs.set(key, repairs);
    const inspection = new Inspection(this.deps, this.env, inspected, repairs);
    await inspection.run();
    if (inspection.isUnfinished) {
      await this.#report(key, repairs.status(clock.now()).complaint);
      return { retry: true };
    }
    return this.#conclude(key, repairs);
  }

  /** The backoff of a release outlasts the deployments that repair it, during which its summary is not looked after. */
  async #dismiss(key: string): Promise<Result> {
    const summary = this.deps.summaries.get(key);
    const repairs = this.#repairs.get(key);
    if (summary && repairs && detectsDrift(summary)) {
      const { complaint } = repairs.status(this.env.clock.now());
      await this.#report(key, complaint);
      return complaint === undefined ? undefined : { requeueAfterMs: this.deps.backoff.maxMs };
    }
    this.#repairs.delete(key);
    return this.#report(key, undefined);
  }

  async #conclude(key: string, repairs: RepairBackoff): Promise<Result> {
    const { clock } = this.env;
    const { complaint, nextAt } = repairs.status(clock.now());
    await this.#report(key, complaint);
    return nextAt === undefined
      ? undefined
      : { requeueAfterMs: Math.max(nextAt - clock.now(), this.deps.backoff.baseMs) };
  }

  async #report(key: string, contested: string | undefined): Promise<void> {
    const { summaries } = this.deps;
    const { events } = this.env;
    const summary = summaries.get(key);
    if (!summary || summary.status?.contested === contested) return;
    try {
      await summaries.updateStatus(summary, ({ status }) => ({ ...status, contested }));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    if (contested) events.record(summary, "Warning", "DriftContested", contested);
  }
}

function detectsDrift({ spec }: ClusterSummary): boolean {
  return spec.clusterProfileSpec?.syncMode === "ContinuousWithDriftDetection";
}
