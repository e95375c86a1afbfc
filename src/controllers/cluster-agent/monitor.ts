import { clusterKey, parseClusterKey } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterAgent } from "../../api/resources/cluster-agent.ts";
import { isRegistered } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { timestampOf } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { Lease } from "../../runtime/lease-lock.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { acceptHealth, SILENCE_STEPS_MS } from "./accept.ts";
import { type Agents, clusterIdOf } from "./agents.ts";

interface Dependencies {
  readonly agents: Agents;
  readonly heartbeats: CachedClient<Lease>;
  readonly clusters: Clusters;
  /** How long an agent may be silent. */
  readonly graceMs: number;
}

/**
 * Keeps the health of each cluster in pull mode, from what its agent reports and when it was last heard. That time is
 * ours, taken when its Lease or its status changes, so an agent's clock plays no part.
 */
export class AgentMonitor {
  readonly #controller: Controller;
  /** By the name of the ClusterAgent. */
  readonly #heardAt = new Map<string, number>();

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { agents, heartbeats, clusters } = deps;
    const reconcile = (key: string): Promise<Result> => this.#reconcile(key);
    this.#controller = new Controller({ ...env, name: "heartbeat", concurrency: 16, reconcile });
    heartbeats.onChange((current) => this.#hear(current && agents.get(keyOf(current.metadata))));
    agents.onChange((current, previous) => {
      const reportOf = ({ status }: ClusterAgent): unknown => ({ ...status, calls: undefined, replies: undefined });
      if (current && !sameJson(current.status, previous?.status)) this.#hear(current);
      if (previous && !current) this.#heardAt.delete(previous.metadata.name);
      if (!sameJson(current && reportOf(current), previous && reportOf(previous))) this.#enqueue(current ?? previous);
    });
    clusters.changes.add((id, current, previous) => {
      if (current?.hasAgent) this.#controller.enqueue(current.key);
      for (const agent of agents.concernedBy(id, current, previous)) this.#enqueue(agent);
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    for (const { key, hasAgent } of this.deps.clusters.list()) if (hasAgent) this.#controller.enqueue(key);
    return this.#controller.run(signal);
  }

  /** A heartbeat that is on time costs no reconcile. */
  #hear(agent: ClusterAgent | undefined): void {
    if (!agent) return;
    const now = this.env.clock.now();
    const wasSilent = now - (this.#heardAt.get(agent.metadata.name) ?? -Infinity) >= this.deps.graceMs;
    this.#heardAt.set(agent.metadata.name, now);
    if (wasSilent) this.#enqueue(agent);
  }

  #enqueue(agent: ClusterAgent | undefined): void {
    if (agent) this.#controller.enqueue(clusterKey(clusterIdOf(agent)));
  }

  async #reconcile(key: string): Promise<Result> {
    const { agents, clusters, graceMs } = this.deps;
    const cluster = clusters.get(parseClusterKey(key));
    if (!isRegistered(cluster) || !cluster.hasAgent || cluster.terminating) return;
    const agent = agents.of(cluster);
    const since = agent?.status && (await this.#lastHeard(agent, cluster.object.status?.agentLastReportTime));
    const ms = since === undefined ? 0 : this.env.clock.now() - since;
    const silence = since !== undefined && ms >= graceMs ? { since, ms } : undefined;
    const contact = { status: agent?.status, refusal: agent && agents.refusalOf(agent), silence };
    const health = acceptHealth(cluster.name, clusters.healthOf(cluster), contact, graceMs);
    try {
      await clusters.recordHealth(cluster, { ...health, agentLastReportTime: silence && timestampOf(silence.since) });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    const nextStep = [graceMs, ...SILENCE_STEPS_MS].find((step) => step > ms);
    return since === undefined || nextStep === undefined ? undefined : { requeueAfterMs: nextStep - ms };
  }

  /** A new leader goes by what its predecessor recorded, and gives an agent that was not silent its full time. */
  async #lastHeard({ metadata }: ClusterAgent, recorded = ""): Promise<number> {
    const { heartbeats, graceMs } = this.deps;
    const now = this.env.clock.now();
    const last = this.#heardAt.get(metadata.name) ?? (Date.parse(recorded) || now);
    this.#heardAt.set(metadata.name, last);
    // It may be our watch that is silent. What the read finds comes back through the cache.
    if (now - last >= graceMs) await heartbeats.fetch(metadata);
    return this.#heardAt.get(metadata.name) ?? last;
  }
}
