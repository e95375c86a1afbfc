/** The cluster's ClusterSummaries, as the agent has them from the controller and keeps them for when it is cut off. */
import { desiredStateOf, stageOf } from "../api/desired-state.ts";
import { sha256 } from "../api/digest.ts";
import { summaryIndexes } from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { isTerminating, keyOf, type ObjectName } from "../api/object.ts";
import type { ClusterSummary, SummaryStatus } from "../api/resources/cluster-summary.ts";
import type { Summaries } from "../apply/attempt.ts";
import { conflictBackoff } from "../kube/cached-client.ts";
import { sameJson } from "../kube/equal.ts";
import { ApiError } from "../kube/errors.ts";
import { IndexedMap } from "../kube/indexed-map.ts";
import { KeyedMutex } from "../kube/keyed-mutex.ts";
import type { ChangeListener } from "../kube/reflector.ts";
import { deepFreeze } from "../kube/snapshot.ts";
import { backoffOf } from "../manager/options.ts";
import { Controller } from "../runtime/controller.ts";
import { Listeners } from "../runtime/listeners.ts";
import { type HubLink, OfflineError } from "./link.ts";
import type { AgentOptions } from "./options.ts";
import { StateStore } from "./state.ts";

interface Stored {
  readonly summary: ClusterSummary;
  /** Whether its status was written offline. */
  readonly isUnsent?: boolean;
}

/** Summaries are known by name here, since all are in the cluster's namespace on the hub. */
export class AgentSummaries implements Summaries {
  /** Fires when the controller has written a status, as it does while it takes the cluster for unreachable. */
  readonly overwrites = new Listeners<[]>();
  readonly #current = new IndexedMap<ClusterSummary>(summaryIndexes);
  readonly #stored = new Map<string, Stored>();
  readonly #listeners = new Set<ChangeListener<ClusterSummary>>();
  readonly #mutex = new KeyedMutex();
  readonly #state: StateStore<Stored>;
  readonly #controller: Controller;

  constructor(
    private readonly hub: HubLink,
    options: AgentOptions,
  ) {
    const { clock, log } = options;
    this.#state = new StateStore(options, "summary");
    this.#controller = new Controller({
      name: "summaries",
      concurrency: 8,
      reconcile: (name) => this.#sync(name),
      backoff: backoffOf(options),
      clock,
      log,
    });
    hub.changes.add(() => {
      for (const name of this.#names()) if (!this.#isInStep(name)) this.#controller.enqueue(name);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle && this.#mutex.size === 0;
  }

  async load(): Promise<void> {
    for (const record of await this.#state.load()) {
      this.#stored.set(record.summary.metadata.name, record);
      this.#current.set(record.summary.metadata.name, deepFreeze(record.summary));
    }
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run(signal);
  }

  /** Resolves once each summary is as the controller last listed it. */
  async catchUp(): Promise<void> {
    await Promise.all(this.#names().map((name) => this.#sync(name)));
  }

  get(key: string): ClusterSummary | undefined {
    const summary = this.#current.get(key.slice(key.indexOf("/") + 1));
    return summary && keyOf(summary.metadata) === key ? summary : undefined;
  }

  list(): ClusterSummary[] {
    return this.#current.values();
  }

  /** With the versions that it would go back to. */
  all(): ClusterSummary[] {
    return [...this.list(), ...Array.from(this.#stored.values(), ({ summary }) => summary)];
  }

  byIndex(name: string, value: string): ClusterSummary[] {
    return this.#current.lookUp(name, value);
  }

  onChange(listener: ChangeListener<ClusterSummary>): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** A live read by the controller. It fails offline, and with it every deletion. */
  fetch({ name }: ObjectName): Promise<ClusterSummary | undefined> {
    return this.#mutex.take(name, () => this.#read(name, true));
  }

  /** For a summary that the controller has just named in an answer. */
  async named(name: string): Promise<ClusterSummary | undefined> {
    await this.#sync(name);
    if (!this.hub.isOnline) throw this.hub.offline();
    return this.#current.get(name);
  }

  /** Offline, only a repair goes on. An update could start or end without the slot that the controller holds for it. */
  updateStatus(
    { metadata: { name, uid } }: ClusterSummary,
    change: (current: ClusterSummary) => SummaryStatus | undefined,
  ): Promise<ClusterSummary> {
    return this.#mutex.take(name, async () => {
      for (let conflicts = 0; conflicts <= conflictBackoff.retries; conflicts++) {
        const current = this.#current.get(name);
        if (current?.metadata.uid !== uid) throw new ApiError({ code: 404, message: `${name} was deleted` });
        const status = change(current);
        if (status === undefined || sameJson(status, current.status)) return current;
        const next = { ...current, status };
        const written = await this.#send(next).catch(async (error: unknown) => {
          if (!(error instanceof OfflineError) || !isRepair(current)) throw error;
          await this.#keep(name, { summary: next, isUnsent: true });
          return next;
        });
        if (written) return written;
      }
      throw new ApiError({ code: 409, message: `ClusterSummary ${name} keeps changing` });
    });
  }

  #names(): string[] {
    const held = this.list().map(({ metadata }) => metadata.name);
    return [...new Set([...held, ...Object.keys(this.hub.orders?.summaries ?? {})])];
  }

  #isInStep(name: string): boolean {
    const { orders } = this.hub;
    const [current, stored] = [this.#current.get(name), this.#stored.get(name)];
    if (!orders) return current === stored?.summary;
    return !stored?.isUnsent && orders.summaries?.[name] === current?.metadata.resourceVersion;
  }

  #sync(name: string): Promise<void> {
    return this.#mutex.take(name, async () => {
      const { orders } = this.hub;
      const stored = this.#stored.get(name);
      if (this.#isInStep(name)) return;
      if (!orders) this.#show(name, stored?.summary);
      // What the summary deployed stays. Only an order to withdraw removes anything.
      else if (!orders.summaries?.[name]) await this.#keep(name, undefined);
      else if (stored?.isUnsent) await this.#send(stored.summary);
      else await this.#read(name, false);
    });
  }

  async #read(name: string, isLive: boolean): Promise<ClusterSummary | undefined> {
    const { summary } = await this.hub.call("summary", { name, isLive });
    const held = this.#current.get(name);
    // The same version has at most a status that is yet to be sent.
    if (summary?.metadata.resourceVersion === held?.metadata.resourceVersion) return held;
    await this.#accept(name, summary);
    return summary;
  }

  /** Undefined if the controller has a newer version, which then replaces ours. */
  async #send({
    metadata: { name, resourceVersion },
    status = {},
  }: ClusterSummary): Promise<ClusterSummary | undefined> {
    const { summary, isWritten } = await this.hub.call("updateStatus", { name, resourceVersion, status });
    await (isWritten ? this.#keep(name, summary && { summary }) : this.#accept(name, summary));
    return isWritten ? summary : undefined;
  }

  async #accept(name: string, summary: ClusterSummary | undefined): Promise<void> {
    const shown = (each: ClusterSummary | undefined): unknown => [each?.status?.conditions, each?.status?.preview];
    const held = this.#current.get(name);
    await this.#keep(name, summary && { summary });
    if (held && summary && !sameJson(shown(held), shown(summary))) this.overwrites.notify();
  }

  /** Stored before anything acts on it, or a restart could "repair" a new revision back to the old one. */
  async #keep(name: string, next: Stored | undefined): Promise<void> {
    const id = sha256(name).slice(0, 20);
    const last = this.#stored.get(name);
    if (!next) {
      await this.#state.remove(id);
      this.#stored.delete(name);
    } else if (last && isRepair(last.summary) && isYetToStart(next.summary)) {
      // If the agent is cut off now, it goes back to the revision that the cluster still runs.
      this.#stored.set(name, { summary: last.summary });
    } else {
      await this.#state.save(next, id);
      this.#stored.set(name, next);
    }
    this.#show(name, next?.summary);
    if (!this.#isInStep(name)) this.#controller.enqueue(name);
  }

  #show(name: string, summary: ClusterSummary | undefined): void {
    const previous = this.#current.get(name);
    this.#current.set(name, summary && deepFreeze(summary));
    for (const listener of summary === previous ? [] : this.#listeners) listener(summary, previous);
  }
}

function isDeploying(summary: ClusterSummary): boolean {
  const isStopped = isTerminating(summary) || hasAnnotation(summary, annotations.paused);
  return desiredStateOf(summary).type === "deploy" && !isStopped;
}

/** Whatever is done for it now only puts back a revision that has been healthy. */
function isRepair(summary: ClusterSummary): boolean {
  return isDeploying(summary) && stageOf(summary) === "Healthy";
}

function isYetToStart(summary: ClusterSummary): boolean {
  return isDeploying(summary) && stageOf(summary) === undefined;
}
