import { stageOf } from "../../api/desired-state.ts";
import { messageOf } from "../../api/failure.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { notVisible, workloadHealthIn } from "../../api/workload-health.ts";
import { Superseded } from "../../apply/attempt.ts";
import { healthFields, waitsForWorkloads } from "../../apply/summary-status.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { timestamp } from "../../runtime/clock.ts";
import type { Result } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { type Inspected, WatchLoop, type WatchLoopDependencies } from "../shared/watch-loop.ts";
import type { WatchSet } from "../shared/watch-set.ts";
import { type Finding, Workloads } from "./workloads.ts";

interface Dependencies extends WatchLoopDependencies {
  /** A watch would hold open a connection that there is no memory for. */
  readonly mayWatch: (client: KubeClient) => boolean;
  readonly healthDelayMs: number;
  readonly pollIntervalMs: number;
}

interface Following {
  readonly waits: boolean;
  workloads?: Workloads;
  /** Since when the cluster has differed from what the summary says. */
  differsSince?: number;
}

/** Keeps each summary's `Healthy` true to its workloads. A change counts only once it has lasted. */
export class HealthReconciler {
  readonly #watchLoop: WatchLoop;
  /** An entry goes with its watches, when the revision or the connection changes. */
  readonly #following = new WeakMap<WatchSet, Following>();

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    this.#watchLoop = new WatchLoop(deps, env, {
      name: "health",
      isReadOnly: true,
      minIntervalMs: deps.healthDelayMs / 15,
      covers: (summary) => stageOf(summary) === "Healthy" && !isSettled(summary),
      newsOf: (summary) => [workloadHealthIn(summary.status?.conditions)?.reason ?? null, waitsForWorkloads(summary)],
      inspect: (inspected) => this.#inspect(inspected),
    });
  }

  get isIdle(): boolean {
    return this.#watchLoop.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#watchLoop.run(signal);
  }

  async #inspect(inspected: Inspected): Promise<Result> {
    const { mayWatch, healthDelayMs, pollIntervalMs } = this.deps;
    const { attempt, target } = inspected.context;
    const { summary } = attempt;
    const following = this.#followingOf(inspected.watchSet("health"), waitsForWorkloads(summary));
    const watches = mayWatch(target.client);
    const found = await this.#look(inspected, following, watches);
    if (!found) return;

    const isUnseen = found.health.reason === "NotVisible";
    const poll = following.workloads?.isFollowing && !watches ? { requeueAfterMs: pollIntervalMs } : undefined;
    const next = isUnseen ? { retry: true as const } : poll;
    const now = this.env.clock.now();
    const change = changeBetween(summary, found);
    following.differsSince = change === "damped" ? (following.differsSince ?? now) : undefined;
    const waitMs = (following.differsSince ?? -Infinity) + healthDelayMs - now;
    if (waitMs > 0) return isUnseen ? next : { requeueAfterMs: waitMs };
    if (change !== "none") await this.#report(inspected, found);
    following.differsSince = undefined;
    return next;
  }

  #followingOf(watchSet: WatchSet, waits: boolean): Following {
    const known = this.#following.get(watchSet);
    if (known?.waits === waits) return known;
    watchSet.close();
    const following = { waits };
    this.#following.set(watchSet, following);
    return following;
  }

  async #look(inspected: Inspected, following: Following, watches: boolean): Promise<Finding | undefined> {
    try {
      following.workloads ??= await Workloads.of(inspected);
      return await following.workloads.look(inspected, watches);
    } catch (error) {
      inspected.checkpoint();
      if (error instanceof Superseded) throw error;
      return { health: notVisible(messageOf(error)), workloads: inspected.context.attempt.summary.status?.workloads };
    }
  }

  async #report({ context, checkpoint }: Inspected, { health, workloads }: Finding): Promise<void> {
    const { events, clock } = this.env;
    const { summary } = context.attempt;
    try {
      await this.deps.summaries.updateStatus(summary, ({ status = {} }) => {
        checkpoint();
        return { ...status, ...healthFields(status, status.conditions, health, timestamp(clock)), workloads };
      });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    if (health.reason === "Degraded") events.record(summary, "Warning", health.reason, health.message);
  }
}

/** Most of a large fleet's summaries may have nothing that runs, and then need not even their revision loaded. */
function isSettled(summary: ClusterSummary): boolean {
  const { conditions, inventory = [], workloads } = summary.status ?? {};
  const isFine = workloadHealthIn(conditions)?.reason === (waitsForWorkloads(summary) ? "Healthy" : "NotWatched");
  const mayRun = inventory.some(({ group, kind }) =>
    group === "" ? /^(Pod|Replication|Persistent)/.test(kind) : !group.endsWith(".k8s.io"),
  );
  return isFine && !workloads && !mayRun;
}

/** A message that only quotes other figures of the same object is no change, or a crashing Pod would keep rewriting it. */
function changeBetween({ status = {} }: ClusterSummary, { health, workloads }: Finding): "none" | "damped" | "now" {
  const before = workloadHealthIn(status.conditions);
  const subjectOf = (message = ""): string | undefined => message.split(" is not ready")[0];
  const isSame =
    before?.reason === health.reason &&
    (health.reason !== "Degraded" ||
      (subjectOf(before.message) === subjectOf(health.message) &&
        status.workloads?.unhealthy === workloads?.unhealthy));
  if (isSame) return sameJson(status.workloads, workloads) ? "none" : "now";
  return before?.reason === "Healthy" || before?.reason === "Degraded" ? "damped" : "now";
}
