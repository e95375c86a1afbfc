import {
  type DesiredState,
  desiredStateOf,
  instructionOf,
  observedConditionOf,
  orderOf,
  previewAskedOf,
} from "../api/desired-state.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { isTerminating, keyOf } from "../api/object.ts";
import type { ClusterSummary, JobRun, ReleaseSummary } from "../api/resources/cluster-summary.ts";
import type { CachedClient } from "../kube/cached-client.ts";
import { sameJson } from "../kube/equal.ts";
import { isNotFound } from "../kube/errors.ts";
import { type Clock, timestamp } from "../runtime/clock.ts";
import { expiryOf } from "./deadline.ts";
import { type Inventory, pendingIn, union, without } from "./inventory.ts";
import { type AttemptStage, type Report, statusFor } from "./summary-status.ts";

/** Ends a reconcile whose summary now asks for something else. The change that caused it has queued another reconcile. */
export class Superseded extends Error {}

/** What deploying needs of the summaries. The controller has a cache of them, and an agent asks the controller. */
export type Summaries = Pick<
  CachedClient<ClusterSummary>,
  "get" | "list" | "byIndex" | "onChange" | "fetch" | "updateStatus"
>;

/** A replica's right to the summaries that it works on, and what it must know beside them. */
export interface Tenure {
  /** Reads the Lease live. */
  isHeld(): Promise<boolean>;
  /** Resolves once the neighbours that a reconcile may ask about are known. */
  prepare?(summary: ClusterSummary): Promise<void>;
}

type Notes = Pick<Report, "inventory" | "releases" | "jobs">;

/** One reconcile's hold on a summary. Nothing that it reports can be taken for the status of another attempt. */
export class Attempt {
  readonly desired: DesiredState;
  readonly #request: unknown;
  #summary: ClusterSummary;
  #stage: AttemptStage | undefined;
  #notes: Notes = {};
  #tenure: Tenure | undefined;

  constructor(
    summary: ClusterSummary,
    private readonly summaries: Pick<Summaries, "get" | "fetch" | "updateStatus">,
    private readonly clock: Clock,
    private readonly signal: AbortSignal,
  ) {
    this.#summary = summary;
    this.#request = requestIn(summary);
    this.desired = desiredStateOf(summary);
  }

  /** As of this reconcile's last write. */
  get summary(): ClusterSummary {
    return this.#summary;
  }

  get inventory(): Inventory {
    return this.#notes.inventory ?? this.#summary.status?.inventory ?? [];
  }

  get releases(): readonly ReleaseSummary[] {
    return this.#notes.releases ?? this.#summary.status?.helmReleaseSummaries ?? [];
  }

  get jobs(): readonly JobRun[] {
    return this.#notes.jobs ?? this.#summary.status?.jobChecks ?? [];
  }

  /** Like `reach`. What is noted is not on record until then. */
  note(notes: Notes): void {
    this.#notes = { ...this.#notes, ...notes };
  }

  /** Costs no write of its own: it goes out with the next report, whatever that says. */
  reach(stage: AttemptStage): void {
    this.#stage = stage;
  }

  async report(report: Report): Promise<void> {
    try {
      const notes = this.#notes;
      const full = { stage: this.#stage, ...notes, ...report };
      const known = this.#summary.status?.inventory ?? [];
      this.#summary = await this.summaries.updateStatus(this.#summary, (current) => {
        // A neighbour may have handed something over since this reconcile last looked.
        const received = without(pendingIn(current.status?.inventory), pendingIn(known));
        const inventory = full.inventory && union(full.inventory, received);
        return statusFor(this.#unlessSuperseded(current), { ...full, inventory }, timestamp(this.clock));
      });
      // More may have been noted during the write, if it was about a Helm that was running meanwhile.
      if (this.#notes === notes) this.#notes = {};
    } catch (error) {
      throw isNotFound(error) ? new Superseded() : error;
    }
  }

  /** Puts the inventory on record now, under the condition that stands. */
  list(inventory: Inventory): Promise<void> {
    const condition = observedConditionOf(this.#summary) ?? {
      reason: "Provisioning",
      message: "the revision is being applied",
    };
    return this.report({ condition, inventory });
  }

  checkpoint(): void {
    this.#unlessSuperseded(this.summaries.get(keyOf(this.#summary.metadata)));
  }

  async restOn(tenure: Tenure): Promise<void> {
    this.#tenure = tenure;
    await tenure.prepare?.(this.#summary);
  }

  /** Like `checkpoint`, with live reads of the summary and the Lease. Nothing is removed from a cluster on the word of a cache. */
  async confirm(): Promise<void> {
    this.#unlessSuperseded(await this.summaries.fetch(this.#summary.metadata));
    if ((await this.#tenure?.isHeld()) === false) throw new Superseded();
  }

  #unlessSuperseded(current: ClusterSummary | undefined): ClusterSummary {
    if (this.signal.aborted || !current || !sameJson(requestIn(current), this.#request)) throw new Superseded();
    return current;
  }
}

function requestIn(summary: ClusterSummary): unknown {
  const { attempt, assignment } = desiredStateOf(summary);
  return {
    uid: summary.metadata.uid,
    attempt,
    revision: assignment?.revision,
    isHeld: instructionOf(summary).type === "held",
    order: orderOf(summary),
    preview: previewAskedOf(summary),
    // Another controller that believes it leads may have reported this, and the slot is then gone.
    hasExpired: expiryOf(summary) !== undefined,
    retrigger: summary.metadata.annotations?.[annotations.retrigger],
    paused: hasAnnotation(summary, annotations.paused),
    terminating: isTerminating(summary),
  };
}
