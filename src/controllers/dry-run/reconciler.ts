import pLimit from "p-limit";
import { isFailure } from "../../api/conditions.ts";
import {
  desiredStateOf,
  isInherited,
  previewAskedOf,
  previewIdOf,
  previewOf,
  withNotes,
} from "../../api/desired-state.ts";
import { type Pair, pairOf } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { Superseded } from "../../apply/attempt.ts";
import type { ApplyContext } from "../../apply/context.ts";
import { previewChanges } from "../../apply/preview/changes.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { sameJson } from "../../kube/equal.ts";
import { ConnectionError, isNotFound } from "../../kube/errors.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import type { Adopter } from "../adoption/adopter.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { onAccessChange, type WorkloadAccess } from "../shared/workload.ts";
import { type PreviewResult, reportOf, resultOf, statusWithoutPreview, statusWithPreview } from "./report.ts";
import type { Reports } from "./reports.ts";

interface Dependencies extends WorkloadAccess {
  readonly reports: Pick<Reports, "write" | "onLoss">;
  readonly adopter: Adopter;
  readonly previewIntervalMs: number;
}

const TAKEOVER_PAUSED: PreviewResult = { reason: "Paused", message: "the takeover waits until the pause ends" };

/** Gives each summary that asks for a preview a ClusterReport and `status.preview`. */
export class DryRunReconciler {
  readonly #controller: Controller;
  readonly #stopListening: () => void;
  /** Previews share Helm's places with deployments, and take one at most. */
  readonly #inTurn = pLimit(1);

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { summaries, reports, backoff } = deps;
    const { clock, log, observer } = env;
    this.#controller = new Controller({
      name: "preview",
      concurrency: 4,
      patienceMs: 2000,
      reconcile: (key, signal) => this.#reconcile(key, signal),
      backoff,
      clock,
      log,
      observer,
    });
    summaries.onChange((current, previous) => this.#onSummary(current, previous));
    this.#stopListening = reports.onLoss(({ metadata }) => this.#controller.enqueue(keyOf(metadata)));
    onAccessChange(deps, (summary) => {
      if (isConcerned(summary)) this.#controller.enqueue(keyOf(summary.metadata));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const summary of this.deps.summaries.list().filter(isConcerned)) {
      this.#controller.enqueue(keyOf(summary.metadata), previewOf(summary) ? "resync" : "change");
    }
    await this.#controller.run(signal);
    this.#stopListening();
  }

  #onSummary(current: ClusterSummary | undefined, previous: ClusterSummary | undefined): void {
    if (sameJson(requestIn(current), requestIn(previous))) return;
    if (current) this.#controller.enqueue(keyOf(current.metadata));
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<Result> {
    try {
      return await this.#attend(this.deps.summaries.get(key), signal);
    } catch (error) {
      // The summary may be gone, or the change that superseded the reconcile may be none that we listen for.
      if (error instanceof Superseded || isNotFound(error)) return { retry: true };
      throw error;
    }
  }

  async #attend(summary: ClusterSummary | undefined, signal: AbortSignal): Promise<Result> {
    const { summaries, clusters, previewIntervalMs } = this.deps;
    const { events, clock } = this.env;
    const pair = summary && pairOf(summary);
    if (!summary || !pair) return;
    const decision = decidePreview(summary, clusters.get(pair.cluster));
    if (decision.type === "clear") await summaries.updateStatus(summary, statusWithoutPreview);
    if (decision.type !== "compare") return;

    const { id, cluster } = decision;
    const result = cluster.obstacle ?? (await this.#compare(summary, pair, cluster, signal));
    await summaries.updateStatus(summary, (current) =>
      previewIdOf(current) === id ? statusWithPreview(current, id, result, timestamp(clock)) : undefined,
    );
    if (isFailure(result) && summary.status?.preview?.reason !== result.reason) {
      events.record(summary, "Warning", result.reason, result.message);
    }
    if (cluster.obstacle) return;
    // Spread out, or the previews of a fleet would come due together for ever.
    return isFailure(result) ? { retry: true } : { requeueAfterMs: previewIntervalMs * (0.8 + 0.4 * Math.random()) };
  }

  async #compare(summary: ClusterSummary, pair: Pair, cluster: Cluster, signal: AbortSignal): Promise<PreviewResult> {
    const { revisions, contexts } = this.deps;
    const { log } = this.env;
    const { assignment } = desiredStateOf(summary);
    const preview = previewAskedOf(summary);
    const adopter = isInherited(summary) ? this.deps.adopter : undefined;
    let context: ApplyContext | undefined;
    try {
      const revision = typeof preview === "object" ? await revisions.load(preview.revision) : undefined;
      const current = assignment && (await revisions.find(assignment.revision));
      context = await contexts.begin(summary, cluster, signal);
      if (adopter) context = await contexts.begin(await this.#survey(adopter, context), cluster, signal);
      const options = { current, takeover: isInherited(summary), inTurn: this.#inTurn };
      const changes = await previewChanges(context, revision, options);
      context.attempt.checkpoint();
      await this.deps.reports.write(summary, pair, reportOf(changes));

      if (!adopter || summary.spec.clusterProfileSpec?.syncMode === "DryRun") return resultOf(changes);
      // "Previewed" would let the takeover go ahead, without its baseline, the moment that the pause ends.
      if (cluster.paused || hasAnnotation(summary, annotations.paused)) return TAKEOVER_PAUSED;
      await adopter.baseline(context, revision, changes);
      return resultOf(changes);
    } catch (error) {
      if (error instanceof Superseded || signal.aborted) throw new Superseded();
      if (error instanceof ConnectionError && error.server === context?.target.client.server) {
        return { reason: "ClusterUnreachable", message: error.message };
      }
      const failure = failureOf(error);
      const fields = { err: error, summary: keyOf(summary.metadata) };
      if (failure.reason === "InternalError") log.error(fields, "previewing failed");
      return failure;
    }
  }

  async #survey(adopter: Adopter, context: ApplyContext): Promise<ClusterSummary> {
    const found = await adopter.survey(context);
    const inventory = found.length > 0 ? found : undefined;
    return this.deps.summaries.updateStatus(context.attempt.summary, (current) => {
      if (!isInherited(current) || previewIdOf(current) !== previewIdOf(context.attempt.summary))
        throw new Superseded();
      return { ...current.status, inventory };
    });
  }
}

type PreviewDecision =
  { readonly type: "none" | "clear" } | { readonly type: "compare"; readonly id: string; readonly cluster: Cluster };

function decidePreview(summary: ClusterSummary, cluster: Cluster | undefined): PreviewDecision {
  const id = previewIdOf(summary);
  if (id === undefined) return { type: "clear" };
  const isOurs = cluster && !cluster.terminating && (!cluster.hasAgent || cluster.obstacle);
  return isOurs ? { type: "compare", id, cluster } : { type: "none" };
}

function isConcerned(summary: ClusterSummary): boolean {
  return desiredStateOf(summary).type === "preview" || summary.status?.preview !== undefined;
}

/** Leaves out the status, so that writing a result does not ask for another. */
function requestIn(summary: ClusterSummary | undefined): unknown {
  if (!summary || !isConcerned(summary)) return undefined;
  const { metadata } = withNotes(summary, { waiting: undefined });
  return [metadata.uid, metadata.generation, metadata.labels, metadata.annotations];
}
