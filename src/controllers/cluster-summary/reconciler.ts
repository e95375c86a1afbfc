import { type Condition, conditionIn, isFailure, isReady, type Reason } from "../../api/conditions.ts";
import {
  contentFailureOf,
  desiredStateOf,
  isProvisioned,
  observedConditionOf,
  withNotes,
} from "../../api/desired-state.ts";
import { type ClusterId, clusterKey, type Pair, pairOf } from "../../api/identity.ts";
import { annotations } from "../../api/labels.ts";
import { hasAnnotation } from "../../api/metadata.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { Attempt, Superseded } from "../../apply/attempt.ts";
import type { ApplyResult } from "../../apply/context.ts";
import { deadlineOf } from "../../apply/deadline.ts";
import { withdraw } from "../../apply/deletion/withdraw.ts";
import { concede, deploy, resumeDeployment, verify } from "../../apply/deploy.ts";
import { pendingIn } from "../../apply/inventory.ts";
import { hasPending } from "../../apply/ownership/claims.ts";
import { rivalsOf } from "../../apply/ownership/neighbours.ts";
import {
  blocked,
  currentConditionOf,
  describeDependencies,
  type Report,
  showDependencies,
} from "../../apply/summary-status.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Watches } from "../../cluster/watches.ts";
import { sameJson } from "../../kube/equal.ts";
import type { Revision } from "../../revision/revision.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { onAccessChange, type WorkloadAccess } from "../shared/workload.ts";
import { isFinal, nextWork, withDeadline, type Work } from "./decide.ts";
import { Waits } from "./waits.ts";

interface Dependencies extends WorkloadAccess {
  readonly watches: Watches;
  /** Told of a cluster that did not answer. */
  readonly suspect: (cluster: ClusterId) => void;
  /** Told of each reconcile that went to a cluster, with the summary as that reconcile left it. */
  readonly onPerformed?: (summary: ClusterSummary, tookMs: number) => void;
}

/** How often to look again at a hold that might end without an event. */
const SECOND_LOOK_MS = 30_000;

const CURED_BY_NEIGHBOURS: readonly (Reason | undefined)[] = ["OwnershipConflict", "UnknownKind", "HelmFailed"];

/** Makes each cluster run the revision that its summary names, and reads no profile or source. */
export class ClusterSummaryReconciler {
  readonly #controller: Controller;
  readonly #dependencies: Controller;
  readonly #waits: Waits;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { summaries, backoff } = deps;
    const { clock, log, observer } = env;
    this.#controller = new Controller({
      name: "deploy",
      concurrency: 32,
      patienceMs: 500,
      reconcile: (key, signal) => this.#reconcile(key, signal),
      backoff,
      clock,
      log,
      observer,
    });
    this.#dependencies = new Controller({
      name: "dependencies",
      concurrency: 8,
      reconcile: (key) => showDependencies(summaries, key),
      clock,
      log,
      observer,
    });
    this.#waits = new Waits(deps.watches, clock, (key) => this.#controller.enqueue(key));
    summaries.onChange((current, previous) => this.#onSummary(current, previous));
    onAccessChange(deps, (summary, cause) => {
      if (cause === "availability" || !isReady(observedConditionOf(summary)))
        this.#controller.enqueue(keyOf(summary.metadata));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle && this.#dependencies.isIdle;
  }

  async run(signal: AbortSignal): Promise<void> {
    for (const summary of this.deps.summaries.list()) {
      this.#controller.enqueue(keyOf(summary.metadata), isReady(currentConditionOf(summary)) ? "resync" : "change");
    }
    await Promise.all([this.#controller.run(signal), this.#dependencies.run(signal)]);
    this.#waits.close();
  }

  #onSummary(current: ClusterSummary | undefined, previous: ClusterSummary | undefined): void {
    // Our own status writes must not come back as changes, or a failing summary would skip its backoff.
    const isNotified =
      current &&
      isReady(observedConditionOf(current)) &&
      isReady(previous && observedConditionOf(previous)) &&
      pendingIn(current.status?.inventory).length > pendingIn(previous?.status?.inventory).length;
    const hasNews = (read: (summary: ClusterSummary) => unknown): boolean =>
      !sameJson(current && read(current), previous && read(previous));
    if (current && (isNotified || !currentConditionOf(current) || hasNews(wishes) || hasNews(contentFailureOf))) {
      this.#controller.enqueue(keyOf(current.metadata));
    } else if (current && hasNews(describeDependencies)) {
      (desiredStateOf(current).assignment ? this.#dependencies : this.#controller).enqueue(keyOf(current.metadata));
    }
    if (previous && !current) this.#stopWaiting(keyOf(previous.metadata));
    if (current && previous) this.#wakeRivals(current, previous);
    const pair = previous && pairOf(previous);
    const isMovingOn = current && previous && desiredStateOf(current).awaits !== desiredStateOf(previous).awaits;
    if (pair && (!current || isMovingOn || (isProvisioned(current) && !isProvisioned(previous)))) {
      this.#wakeNeighbours(pair.cluster);
    }
  }

  /** A profile lists an object before it takes it over, and a next owner has it listed before it is handed over. */
  #wakeRivals(current: ClusterSummary, previous: ClusterSummary): void {
    const hasGrown = (current.status?.inventory?.length ?? 0) > (previous.status?.inventory?.length ?? 0);
    const observed = observedConditionOf(current);
    if (!hasGrown && observed?.reason === observedConditionOf(previous)?.reason) return;
    const rivals = rivalsOf(this.deps.summaries, current);
    const isConcerned = isReady(observed) ? rivals.length > 0 : hasGrown && observed?.reason === "OwnershipConflict";
    for (const { metadata } of isConcerned ? [current, ...rivals] : rivals) this.#controller.enqueue(keyOf(metadata));
  }

  /** A summary that finishes, leaves or waits to drop something may have freed an object or installed a CRD. */
  #wakeNeighbours(cluster: ClusterId): void {
    for (const { metadata, status } of this.deps.summaries.byIndex("cluster", clusterKey(cluster))) {
      // One whose condition is for an older desired state has a reconcile coming anyway, so the desired state need not be read.
      const reason = conditionIn(status?.conditions)?.reason;
      if (CURED_BY_NEIGHBOURS.includes(reason)) this.#controller.enqueue(keyOf(metadata));
    }
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<Result> {
    const { summaries, clusters, onPerformed } = this.deps;
    const { clock } = this.env;
    const startedAt = clock.now();
    const summary = summaries.get(key);
    const pair = summary && pairOf(summary);
    if (!summary || !pair) return this.#stopWaiting(key);
    const cluster = clusters.get(pair.cluster);
    let work = nextWork(summary, cluster, clock.now());
    if (work.type === "none") {
      this.#waits.watch(key, undefined);
      return this.#waits.alarm(key, work.until);
    }

    const attempt = new Attempt(summary, summaries, clock, signal);
    try {
      const review = work.type === "report" ? await this.#review(work.report, attempt, cluster, signal) : "stands";
      const revision = attempt.desired.assignment?.revision;
      if (review === "redeploy" && cluster && revision) work = { type: "deploy", cluster, revision };
      const planned = work.type === "report" ? work.report : await this.#perform(work, attempt, pair, signal);
      const outcome = typeof review === "string" ? planned : review;
      const condition = withDeadline(outcome.condition, summary, clock.now());
      await attempt.report({ ...outcome, condition, obstacle: cluster?.obstacle });
      this.#announce(summary, condition);
      if (work.type !== "report") onPerformed?.(attempt.summary, clock.now() - startedAt);
      // Nothing here tells when the profile's next revision changes, so what waits for it is looked at again.
      if (review !== "stands" || (isReady(condition) && hasPending(attempt.summary))) return { retry: true };
      // The summary may have gone during the write, and nothing would then end its wait.
      if (isFinal(condition, attempt.summary) || !summaries.get(key)) return this.#stopWaiting(key);
      this.#waits.alarm(key, deadlineOf(attempt.summary));
      return this.#await(key, work, outcome);
    } catch (error) {
      if (!(error instanceof Superseded)) throw error;
      // The next reconcile starts its own wait. There may be none, if another controller declared the deadline missed.
      this.#stopWaiting(key);
    }
  }

  #await(key: string, work: Work, { hold }: ApplyResult): Result {
    this.#waits.watch(key, hold?.interest);
    if (hold?.until !== undefined) return { requeueAfterMs: Math.max(hold.until - this.env.clock.now(), 1) };
    if (hold?.interest && !hold.isChanging) return hold.isDoubtful ? { requeueAfterMs: SECOND_LOOK_MS } : undefined;
    return work.type === "report" ? undefined : { retry: true };
  }

  #stopWaiting(key: string): void {
    this.#waits.watch(key, undefined);
    this.#waits.alarm(key, undefined);
  }

  /** Ready stands only while no other profile has taken anything, and nothing is held for a revision that never came. */
  async #review(
    { condition }: Report,
    attempt: Attempt,
    cluster: Cluster | undefined,
    signal: AbortSignal,
  ): Promise<ApplyResult | "stands" | "unknown" | "redeploy"> {
    const { summaries, contexts, revisions } = this.deps;
    const { assignment } = attempt.desired;
    if (!assignment || !cluster || cluster.obstacle || !isReady(condition)) return "stands";
    const isChangingHands = hasPending(attempt.summary);
    if (cluster.paused || hasAnnotation(attempt.summary, annotations.paused)) return "stands";
    if (!isChangingHands && rivalsOf(summaries, attempt.summary).length === 0) return "stands";
    try {
      const context = await contexts.connect(attempt, cluster, signal);
      const revision = await revisions.load(assignment.revision);
      if (isChangingHands && !(await context.claims.hasNewerRevision())) return "redeploy";
      return (await concede(context, revision)) ?? "stands";
    } catch (error) {
      if (failureOf(error).reason === "InternalError") throw error;
      return "unknown";
    }
  }

  async #perform(
    work: Exclude<Work, { type: "none" | "report" }>,
    attempt: Attempt,
    pair: Pair,
    signal: AbortSignal,
  ): Promise<ApplyResult> {
    const { contexts, revisions, suspect } = this.deps;
    const { log } = this.env;
    try {
      const context = await contexts.connect(attempt, work.cluster, signal);
      if (work.type === "withdraw") return await withdraw(context, work.order, await this.#lastRevision(attempt));
      const revision = await revisions.load(work.revision);
      const { summary } = attempt;
      const mayHaveLost =
        work.type === "resume" && (hasPending(summary) || rivalsOf(this.deps.summaries, summary).length > 0);
      const loss = mayHaveLost ? await concede(context, revision) : undefined;
      return loss ?? (await { deploy, resume: resumeDeployment, verify }[work.type](context, revision));
    } catch (error) {
      if (error instanceof Superseded) throw error;
      attempt.checkpoint();
      const failure = failureOf(error);
      if (failure.reason === "ClusterUnreachable" && work.cluster) suspect(pair.cluster);
      if (failure.reason === "InternalError")
        log.error({ err: error, summary: keyOf(attempt.summary.metadata) }, "deploying failed");
      return { condition: work.type === "withdraw" ? blocked(failure) : failure };
    }
  }

  /** A revision that has been lost must not keep a profile from leaving. */
  async #lastRevision({ desired: { assignment } }: Attempt): Promise<Revision | undefined> {
    return assignment && this.deps.revisions.find(assignment.revision);
  }

  #announce(before: ClusterSummary, condition: Condition): void {
    if (observedConditionOf(before)?.reason === condition.reason) return;
    const fields = { summary: keyOf(before.metadata), reason: condition.reason };
    this.env.log[isFailure(condition) ? "warn" : "debug"](fields, condition.message);
    if (isFailure(condition)) this.env.events.record(before, "Warning", condition.reason, condition.message);
  }
}

/** Everything that could call for work. */
function wishes(summary: ClusterSummary): unknown {
  const { metadata } = withNotes(summary, { fence: undefined, awaits: undefined, waiting: undefined });
  return [metadata.uid, metadata.generation, metadata.annotations, metadata.deletionTimestamp];
}
