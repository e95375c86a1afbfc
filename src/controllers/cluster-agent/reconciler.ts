import { ReconcileError } from "../../api/failure.ts";
import { clusterKey, pairOf } from "../../api/identity.ts";
import { isTerminating, keyOf } from "../../api/object.ts";
import type { AgentSpec, ClusterAgent } from "../../api/resources/cluster-agent.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import type { RegisteredCluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import { isNotFound } from "../../kube/errors.ts";
import { revoke } from "../../pull/access.ts";
import { Channel } from "../../pull/channel.ts";
import { clusterView } from "../../pull/views.ts";
import type { Backoff } from "../../runtime/backoff.ts";
import { sleep } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { type Agents, clusterIdOf } from "./agents.ts";
import { AgentService, answer, type ServiceDependencies } from "./service.ts";

interface Dependencies extends ServiceDependencies {
  readonly agents: Agents;
  readonly clusters: Clusters;
  readonly backoff: Backoff;
}

/** Most calls are answered within this, and their replies then share a write with the changes that they made. */
const GATHER_MS = 30;

/** Keeps each ClusterAgent's spec current, has its agent's calls answered, and revokes it once its cluster is gone. */
export class ClusterAgentReconciler {
  readonly #controller: Controller;
  /** By the UID of the ClusterAgent. */
  readonly #channels = new Map<string, Channel>();

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { agents, clusters, summaries, backoff } = deps;
    const reconcile = (key: string): Promise<Result> => this.#reconcile(key);
    this.#controller = new Controller({ ...env, name: "agent", concurrency: 32, reconcile, backoff });
    agents.onChange((current, previous) => {
      if (previous && previous.metadata.uid !== current?.metadata.uid) this.#close(previous);
      const agent = current ?? previous;
      for (const each of agent ? agents.concernedBy(clusterIdOf(agent)) : []) this.#enqueue(each);
    });
    clusters.changes.add((...change) => {
      for (const agent of agents.concernedBy(...change)) this.#enqueue(agent);
    });
    summaries.onChange((current, previous) => this.#onSummary(current ?? previous));
  }

  get isIdle(): boolean {
    return this.#controller.isIdle && [...this.#channels.values()].every(({ isIdle }) => isIdle);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { agents, channels } = this.deps;
    channels.channelTo = (cluster) => {
      const agent = agents.of(cluster);
      return agent && this.#channelOf(agent);
    };
    for (const agent of agents.list()) this.#enqueue(agent);
    await this.#controller.run(signal);
    channels.channelTo = () => undefined;
    const handling = [...this.#channels.values()].map((channel) => channel.handled());
    for (const agent of agents.list()) this.#close(agent);
    await Promise.all(handling);
  }

  #onSummary(summary: ClusterSummary | undefined): void {
    const { agents } = this.deps;
    const pair = summary && pairOf(summary);
    for (const agent of pair ? agents.byIndex("cluster", clusterKey(pair.cluster)) : []) this.#enqueue(agent);
  }

  #enqueue({ metadata }: ClusterAgent): void {
    this.#controller.enqueue(keyOf(metadata));
  }

  async #reconcile(key: string): Promise<Result> {
    const { agents } = this.deps;
    const agent = agents.get(key);
    if (!agent) return;
    if (!agents.clusterOf(agent)) return this.#revokeIfOrphaned(agent);
    const channel = this.#channelOf(agent);
    channel.receive(agent.status, agent.spec);
    const gathered = new AbortController();
    await Promise.race([channel.handled(), sleep(this.env.clock, GATHER_MS, gathered.signal)]);
    gathered.abort();
    try {
      await agents.update(agent, (current) => {
        const cluster = agents.clusterOf(current);
        return (
          cluster && { ...current, spec: { ...this.#specFor(current, cluster), ...channel.outgoing(current.spec) } }
        );
      });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  #specFor(agent: ClusterAgent, cluster: RegisteredCluster): AgentSpec {
    const { agents, summaries } = this.deps;
    const versions = summaries
      .byIndex("cluster", cluster.key)
      .map(({ metadata }) => [metadata.name, metadata.resourceVersion] as const);
    return {
      ...agent.spec,
      cluster: JSON.stringify(clusterView(cluster.object)),
      refusal: agents.refusalOf(agent)?.message,
      summaries: Object.fromEntries(versions),
    };
  }

  #channelOf(agent: ClusterAgent): Channel {
    const { uid } = agent.metadata;
    const handle = (method: string, args: unknown): Promise<unknown> => {
      const cluster = this.deps.agents.clusterOf(agent);
      if (!cluster) throw new ReconcileError("APIError", "the cluster is no longer registered");
      return answer(new AgentService(this.deps, this.env, agent, cluster), method, args);
    };
    const channel =
      this.#channels.get(uid) ?? new Channel({ handle, onChange: () => this.#enqueue(agent), clock: this.env.clock });
    this.#channels.set(uid, channel);
    return channel;
  }

  #close({ metadata: { uid } }: ClusterAgent): void {
    this.#channels.get(uid)?.failAll(new Error("it is no longer served"));
    this.#channels.delete(uid);
  }

  /** Only a person at the cluster can undo this. A list, unlike a get, fails where the kind is briefly not served. */
  async #revokeIfOrphaned(agent: ClusterAgent): Promise<void> {
    const { client, agents } = this.deps;
    const { clusterNamespace: namespace, clusterName: name, clusterUID } = agent.spec;
    const { items } = await client.list(sveltosClusters, { namespace, fieldSelector: `metadata.name=${name}` });
    if (items.some((each) => each.metadata.uid === clusterUID && !isTerminating(each))) return;
    await revoke(client, agent);
    await agents.fetch(agent.metadata);
    this.env.log.info(
      { cluster: keyOf({ namespace, name }), agent: agent.metadata.name },
      "revoked the agent of a cluster that is gone",
    );
  }
}
