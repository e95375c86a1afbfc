/** The agent's side of its ClusterAgent. It is online from the controller's answer to `hello` until a call fails. */
import { once } from "node:events";
import { messageOf, ReconcileError } from "../api/failure.ts";
import { keyOf } from "../api/object.ts";
import { type AgentSpec, type AgentStatus, type ClusterAgent, clusterAgents } from "../api/resources/cluster-agent.ts";
import { CachedClient } from "../kube/cached-client.ts";
import type { KubeClient } from "../kube/client.ts";
import { isConflict } from "../kube/errors.ts";
import type { AccountName } from "../kube/tokens.ts";
import { backoffOf, timingsOf } from "../manager/options.ts";
import { Channel, NoReplyError } from "../pull/channel.ts";
import { type Hub, type HubArguments, type HubMethod, type HubResults, PROTOCOL } from "../pull/protocol.ts";
import type { Clock } from "../runtime/clock.ts";
import { Controller, type Result } from "../runtime/controller.ts";
import { leases } from "../runtime/lease-lock.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { AgentOptions } from "./options.ts";

interface Dependencies {
  /** For the hub. */
  readonly client: KubeClient;
  readonly account: AccountName;
  readonly clusterID: string;
  readonly health: () => AgentStatus["health"];
  /** Answers the controller's calls. */
  readonly handle: (method: string, args: unknown) => Promise<unknown>;
}

/** Finding claimants waits for other profiles to render. */
const PATIENCE: Partial<Record<HubMethod, number>> = { claimants: 3, cachedClaimants: 3, summaryOf: 3 };

export class HubLink implements Hub {
  /** Fires when `orders` may have changed. */
  readonly changes = new Listeners<[]>();
  /** Fires after each attempt to get online. */
  readonly attempts = new Listeners<[isOnline: boolean]>();
  /** Tells the hub's time, in which deadlines and windows are given. */
  readonly clock: Clock;
  readonly #agents: CachedClient<ClusterAgent>;
  readonly #channel: Channel;
  readonly #writer: Controller;
  readonly #heartbeat: Controller;
  #isOnline = false;
  #problem = "it has not answered yet";
  #offsetMs = 0;

  constructor(
    private readonly deps: Dependencies,
    private readonly options: AgentOptions,
  ) {
    const { client, account, handle } = deps;
    const { clock, log } = options;
    const loop = { concurrency: 1, backoff: backoffOf(options), clock, log };
    this.clock = { now: () => clock.now() + this.#offsetMs, after: (ms, callback) => clock.after(ms, callback) };
    this.#agents = new CachedClient(client, clusterAgents, { ...account, log });
    this.#channel = new Channel({ handle, onChange: () => this.report(), clock });
    this.#writer = new Controller({ ...loop, name: "report", reconcile: () => this.#write() });
    this.#heartbeat = new Controller({ ...loop, name: "heartbeat", reconcile: (_key, signal) => this.#beat(signal) });
    this.#agents.onChange((current) => {
      if (current && this.#isOurs(current)) this.#channel.receive(current.spec, current.status);
      if (!this.#isOnline) return;
      this.report();
      this.changes.notify();
    });
  }

  get isOnline(): boolean {
    return this.#isOnline;
  }

  /** Undefined while offline, since what was last seen may be out of date. */
  get orders(): AgentSpec | undefined {
    return this.#isOnline ? this.#agent?.spec : undefined;
  }

  get isIdle(): boolean {
    return this.#writer.isIdle && this.#channel.isIdle;
  }

  /** Brings the ClusterAgent's status up to date. */
  report(): void {
    this.#writer.enqueue("status");
  }

  async call<M extends HubMethod>(method: M, args: HubArguments<M>): Promise<HubResults[M]> {
    if (!this.#isOnline) throw this.offline();
    try {
      return await this.#ask(method, args);
    } catch (error) {
      if (!(error instanceof NoReplyError)) throw error;
      this.#goOffline(error);
      throw this.offline();
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#heartbeat.enqueue("hub");
    const running = [this.#agents, this.#writer, this.#heartbeat].map((each) => each.run(signal));
    if (!signal.aborted) await once(signal, "abort");
    this.#isOnline = false;
    this.#channel.failAll(this.offline());
    await Promise.all([...running, this.#channel.handled()]);
  }

  get #agent(): ClusterAgent | undefined {
    return this.#agents.synced ? this.#agents.get(keyOf(this.deps.account)) : undefined;
  }

  #isOurs({ status }: ClusterAgent): boolean {
    return (status?.clusterID ?? this.deps.clusterID) === this.deps.clusterID;
  }

  async #ask<M extends HubMethod>(method: M, args: HubArguments<M>): Promise<HubResults[M]> {
    const { callTimeoutMs } = timingsOf(this.options);
    // It may be only our watch that is silent.
    const look = (): void => void this.#agents.fetch(this.deps.account).catch(() => {});
    const cancel = this.options.clock.after(callTimeoutMs / 6, look);
    try {
      return (await this.#channel.call(method, args, callTimeoutMs * (PATIENCE[method] ?? 1))) as HubResults[M];
    } finally {
      cancel();
    }
  }

  async #beat(signal: AbortSignal): Promise<Result> {
    const { client, account } = this.deps;
    const wasOnline = this.#isOnline;
    try {
      if (!wasOnline) await this.#greet(signal);
      const renewTime = new Date(this.clock.now()).toISOString().replace("Z", "000Z");
      await client.mergePatch(leases, account, { spec: { renewTime } });
    } catch (error) {
      if (!signal.aborted) this.#goOffline(error);
    }
    if (!wasOnline) this.attempts.notify(this.#isOnline);
    return this.#isOnline ? { requeueAfterMs: timingsOf(this.options).heartbeatMs } : { retry: true };
  }

  async #greet(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.options;
    if (!(await this.#agents.fetch(this.deps.account))) throw new Error("its ClusterAgent has been deleted");
    if (!this.#agents.synced) await Promise.race([this.#agents.whenSynced(), once(signal, "abort")]);
    signal.throwIfAborted();
    const sentAt = clock.now();
    const { now } = await this.#ask("hello", {});
    // A time within the round trip proves no difference.
    this.#offsetMs = now - Math.min(Math.max(now, sentAt), clock.now());
    this.#isOnline = true;
    log.info({ server: this.deps.client.server, agent: this.deps.account.name }, "connected to the hub");
    this.changes.notify();
  }

  async #write(): Promise<Result> {
    const { clusterID, health } = this.deps;
    const agent = this.#agent;
    if (!agent || (!this.#isOnline && this.#channel.isIdle)) return;
    try {
      await this.#agents.updateStatus(agent, (current) => {
        // The first cluster to write keeps the registration. Two would undo each other's reports.
        if (!this.#isOurs(current))
          throw new Error("another cluster has joined with these manifests; register this one under its own name");
        const own = { version: this.options.version, protocol: PROTOCOL, clusterID };
        return { ...own, health: health() ?? current.status?.health, ...this.#channel.outgoing(current.status) };
      });
    } catch (error) {
      if (isConflict(error)) return { retry: true };
      this.#goOffline(error);
    }
  }

  #goOffline(cause: unknown): void {
    const wasOnline = this.#isOnline;
    const problem = cause instanceof OfflineError ? this.#problem : messageOf(cause);
    if (wasOnline || problem !== this.#problem)
      this.options.log.warn({ error: problem }, "cut off from the hub; keeping to the last revisions");
    this.#problem = problem;
    this.#isOnline = false;
    this.#channel.failAll(this.offline());
    if (!wasOnline) return;
    this.#heartbeat.enqueue("hub");
    this.changes.notify();
  }

  offline(): OfflineError {
    return new OfflineError("APIError", `the agent was cut off from the controller: ${this.#problem}`);
  }
}

export class OfflineError extends ReconcileError {}
