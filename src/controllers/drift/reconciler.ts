import { clip } from "../../api/conditions.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterSummary, SummaryStatus } from "../../api/resources/cluster-summary.ts";
import { summarize } from "../../apply/context.ts";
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
    const { failures, isComplete, isUnfinished } = inspection;
    const { complaint, nextAt } = repairs.status(clock.now());
    const standing = isComplete ? undefined : status?.unrepaired;
    const unrepaired = failures.length > 0 ? clip(summarize(failures).message) : standing;
    await this.#report(key, { contested: complaint, unrepaired });
    if (isUnfinished) return { retry: true };
    return nextAt === undefined ? undefined : { requeueAfterMs: Math.max(nextAt - clock.now(), backoff.baseMs) };
  }

  /** The backoff of a release outlasts the deployments that repair it, during which its summary is not looked after. */
  async #dismiss(key: string): Promise<Result> {
    const summary = this.deps.summaries.get(key);
    const repairs = this.#repairs.get(key);
    if (summary && repairs && detectsDrift(summary)) {
      const { complaint } = repairs.status(this.env.clock.now());
      await this.#report(key, { contested: complaint, unrepaired: summary.status?.unrepaired });
      return complaint === undefined ? undefined : { requeueAfterMs: this.deps.backoff.maxMs };
    }
    this.#repairs.delete(key);
    return this.#report(key, {});
  }

  async #report(
    key: string,
    { contested, unrepaired }: Pick<SummaryStatus, "contested" | "unrepaired">,
  ): Promise<void> {
    const { summaries } = this.deps;
    const { events } = this.env;
    const summary = summaries.get(key);
    const before = summary?.status ?? {};
    if (!summary || (before.contested === contested && before.unrepaired === unrepaired)) return;
    try {
      await summaries.updateStatus(summary, ({ status }) => ({ ...status, contested, unrepaired }));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    if (contested && contested !== before.contested) events.record(summary, "Warning", "DriftContested", contested);
  }
}

function detectsDrift({ spec }: ClusterSummary): boolean {
  return spec.clusterProfileSpec?.syncMode === "ContinuousWithDriftDetection";
}
