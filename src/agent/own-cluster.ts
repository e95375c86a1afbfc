/** The one cluster that an agent knows: its registration as the hub last showed it, and its health as probed from inside. */
import { ReconcileError } from "../api/failure.ts";
import { type ClusterId, clusterKey } from "../api/identity.ts";
import type { AgentSpec, AgentStatus } from "../api/resources/cluster-agent.ts";
import type { SveltosCluster } from "../api/resources/sveltos-cluster.ts";
import { shorten } from "../api/wording.ts";
import { type Cluster, fromSveltos } from "../cluster/cluster.ts";
import type { Clusters } from "../cluster/clusters.ts";
import { type Health, healthIn } from "../cluster/health.ts";
import { sameJson } from "../kube/equal.ts";
import { backoffOf } from "../manager/options.ts";
import { Controller } from "../runtime/controller.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { AgentOptions } from "./options.ts";
import { StateStore } from "./state.ts";

interface Stored {
  readonly view?: SveltosCluster;
  readonly refusal?: string;
  readonly health?: Health;
}

export class OwnCluster {
  readonly changes: Clusters["changes"] = new Listeners();
  /** For deploying. While something is in the way, the controller says so on the summaries, and the agent keeps out. */
  readonly whileUsable: Pick<Clusters, "get" | "changes"> = {
    changes: this.changes,
    get: (id) => {
      const cluster = this.get(id);
      return cluster?.obstacle ? undefined : cluster;
    },
  };
  readonly #state: StateStore<Stored>;
  readonly #saver: Controller;
  #known: Stored = {};

  constructor(
    private readonly now: () => number,
    options: AgentOptions,
  ) {
    const { clock, log } = options;
    this.#state = new StateStore(options, "cluster");
    // In the background, since what there is to store may be that the cluster does not answer.
    const reconcile = (): Promise<void> => this.#state.save(this.#known);
    this.#saver = new Controller({
      name: "cluster",
      concurrency: 1,
      reconcile,
      backoff: backoffOf(options),
      clock,
      log,
    });
  }

  get isIdle(): boolean {
    return this.#saver.isIdle;
  }

  get current(): Cluster | undefined {
    const { view, refusal } = this.#known;
    if (!view) return undefined;
    const status = { ...view.status, ...this.healthOf(), endpoint: view.status?.endpoint };
    const cluster = fromSveltos({ ...view, status }, this.now());
    return refusal ? { ...cluster, obstacle: { reason: "KubeconfigInvalid", message: refusal } } : cluster;
  }

  /** For the ClusterAgent's status. Undefined until the first probe. */
  get report(): AgentStatus["health"] {
    if (!this.#known.health) return undefined;
    const { ready, connectionStatus, connectionFailures, version, failureReason, failureMessage } = this.healthOf();
    return {
      ready,
      connectionStatus,
      connectionFailures,
      failureReason,
      version: version?.slice(0, 64),
      failureMessage: failureMessage && shorten(failureMessage, 2000),
    };
  }

  /** Throws unless the agent may touch it. */
  require(): Cluster {
    const cluster = this.current;
    if (cluster && !cluster.obstacle) return cluster;
    throw new ReconcileError("ClusterUnreachable", cluster?.obstacle?.message ?? "the agent has not joined yet");
  }

  async load(): Promise<void> {
    [this.#known = {}] = await this.#state.load();
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#saver.run(signal);
  }

  get(id: ClusterId): Cluster | undefined {
    return this.list().find(({ key }) => key === clusterKey(id));
  }

  list(): Cluster[] {
    const cluster = this.current;
    return cluster ? [cluster] : [];
  }

  healthOf(): Health {
    const { view, health } = this.#known;
    return healthIn({ ...health, ready: health?.ready || view?.status?.ready });
  }

  async recordHealth({ uid }: Cluster, health: Health): Promise<void> {
    if (uid === this.#known.view?.metadata.uid) this.#update({ ...this.#known, health });
  }

  follow({ cluster, refusal }: AgentSpec): void {
    if (!cluster) return;
    const view = JSON.parse(cluster) as SveltosCluster;
    const isSame = view.metadata.uid === this.#known.view?.metadata.uid;
    this.#update({ view, refusal, health: isSame ? this.#known.health : undefined });
  }

  #update(next: Stored): void {
    if (sameJson(next, this.#known)) return;
    const previous = this.current;
    this.#known = next;
    this.#saver.enqueue("state");
    const { current } = this;
    const isRenamed = previous !== undefined && previous.key !== current?.key;
    if (isRenamed) this.changes.notify(previous, undefined, previous);
    if (current) this.changes.notify(current, current, isRenamed ? undefined : previous);
  }
}
