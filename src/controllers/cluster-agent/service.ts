/** Answers an agent's calls. Which cluster a call is about follows from the ClusterAgent that carries it, never from the call. */
import { z } from "zod";
import { previewAskedOf } from "../../api/desired-state.ts";
import { ReconcileError } from "../../api/failure.ts";
import { clusterKey, type Pair, pairOf, profileKey } from "../../api/identity.ts";
import { keyOf } from "../../api/object.ts";
import type { ClusterAgent } from "../../api/resources/cluster-agent.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import {
  type HubArguments,
  hubArguments,
  type HubMethod,
  type HubResults,
  type SentClaimant,
} from "../../pull/protocol.ts";
import { summaryView } from "../../pull/views.ts";
import type { Claimant, ClaimFinder } from "../../revision/claimant.ts";
import { recordedInventory } from "../adoption/adopter.ts";
import type { Reports } from "../dry-run/reports.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { acceptStatus } from "./accept.ts";
import type { AgentChannels } from "./channels.ts";
import type { SharedContent } from "./content.ts";

export interface ServiceDependencies {
  readonly client: KubeClient;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly claimFinder: ClaimFinder;
  readonly content: SharedContent;
  readonly reports: Reports;
  readonly channels: AgentChannels;
}

type Methods = { readonly [M in HubMethod]: (args: HubArguments<M>) => Promise<HubResults[M]> };

export async function answer(service: Methods, method: string, args: unknown): Promise<unknown> {
  if (!Object.hasOwn(hubArguments, method))
    throw new ReconcileError(
      "UnsupportedField",
      `the controller is older than the agent, and cannot answer "${method}"`,
    );
  const { data, error } = hubArguments[method as HubMethod].safeParse(args);
  if (error) throw new ReconcileError("APIError", `the controller refuses the agent's call: ${z.prettifyError(error)}`);
  return service[method as HubMethod](data as never);
}

export class AgentService implements Methods {
  constructor(
    private readonly deps: ServiceDependencies,
    private readonly env: ReconcilerEnv,
    private readonly agent: ClusterAgent,
    private readonly cluster: Cluster,
  ) {}

  async hello(): Promise<HubResults["hello"]> {
    this.deps.channels.news.notify(this.cluster);
    return { now: this.env.clock.now() };
  }

  async answerChanged({ id }: HubArguments<"answerChanged">): Promise<void> {
    this.deps.channels.news.notify(this.cluster, id);
  }

  async summary({ name, isLive }: HubArguments<"summary">): Promise<HubResults["summary"]> {
    const summary = (isLive ? undefined : this.#cached(name)) ?? (await this.#fetch(name));
    return { summary: summary && summaryView(summary) };
  }

  async updateStatus({
    name,
    resourceVersion,
    status,
  }: HubArguments<"updateStatus">): Promise<HubResults["updateStatus"]> {
    const current = this.#cached(name);
    if (current?.metadata.resourceVersion === resourceVersion) {
      try {
        const next = { ...current, status: acceptStatus(current, status, this.env.clock.now()) };
        return { summary: summaryView(await this.deps.summaries.replace(current, next, "status")), isWritten: true };
      } catch (error) {
        if (!isConflict(error) && !isNotFound(error)) throw error;
      }
    }
    return { ...(await this.summary({ name, isLive: true })), isWritten: false };
  }

  /** Clusters that name the same cause share one delay, which an agent must not use up for the others. */
  async claimants({ cause }: HubArguments<"claimants">): Promise<HubResults["claimants"]> {
    return this.#offer(await this.deps.claimFinder.claimantsOn(this.cluster, `${this.cluster.key} ${cause}`));
  }

  async cachedClaimants({ profile }: HubArguments<"cachedClaimants">): Promise<HubResults["cachedClaimants"]> {
    return this.#offer(await this.deps.claimFinder.cachedClaimants(this.cluster, profile));
  }

  async summaryOf({ profile }: HubArguments<"summaryOf">): Promise<HubResults["summaryOf"]> {
    const { claimFinder } = this.deps;
    const claimant = (await claimFinder.cachedClaimants(this.cluster, profile)).find(
      ({ pair }) => profileKey(pair.profile) === profileKey(profile),
    );
    if (!claimant) throw new ReconcileError("APIError", "that profile does not select this cluster");
    return { name: (await claimFinder.summaryOf(claimant)).metadata.name };
  }

  share({ revision }: HubArguments<"share">): Promise<HubResults["share"]> {
    const { content, summaries } = this.deps;
    return content.share(this.agent, () => summaries.byIndex("cluster", this.cluster.key), revision);
  }

  async report({ name, status }: HubArguments<"report">): Promise<void> {
    const { summary, pair } = this.#require(name);
    if (previewAskedOf(summary)) await this.deps.reports.write(summary, pair, status);
  }

  async recorded({ name }: HubArguments<"recorded">): Promise<HubResults["recorded"]> {
    return (await recordedInventory(this.deps.client, this.#require(name).pair)).filter(({ local }) => !local);
  }

  async event({ name, type, reason, message }: HubArguments<"event">): Promise<void> {
    this.env.events.record(this.#require(name).summary, type, reason, message);
  }

  #cached(name: string): ClusterSummary | undefined {
    return this.#ifOwn(this.deps.summaries.get(keyOf({ namespace: this.cluster.namespace, name })));
  }

  async #fetch(name: string): Promise<ClusterSummary | undefined> {
    return this.#ifOwn(await this.deps.summaries.fetch({ namespace: this.cluster.namespace, name }));
  }

  /** Another cluster's summary looks the same as none. */
  #ifOwn(summary: ClusterSummary | undefined): ClusterSummary | undefined {
    const pair = summary && pairOf(summary);
    return pair && clusterKey(pair.cluster) === this.cluster.key ? summary : undefined;
  }

  #require(name: string): { readonly summary: ClusterSummary; readonly pair: Pair } {
    const summary = this.#cached(name);
    const pair = summary && pairOf(summary);
    if (!summary || !pair) throw new ReconcileError("APIError", "the cluster has no such ClusterSummary");
    return { summary, pair };
  }

  #offer(claimants: readonly Claimant[]): SentClaimant[] {
    const { content } = this.deps;
    return claimants.map(({ pair: { profile }, summary, tier, next, isCurrent, revisions, namedReleases }) => ({
      profile,
      tier,
      isCurrent,
      namedReleases,
      summary: summary?.metadata.name,
      next: next && content.offer(this.agent, next),
      revisions: revisions.map((revision) => content.offer(this.agent, revision)),
    }));
  }
}
