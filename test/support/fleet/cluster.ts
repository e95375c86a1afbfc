/** A registered cluster. As an Admin it reaches the workload server, in the fleet's target namespace. */
import type { ClusterId } from "../../../src/api/identity.ts";
import { type SveltosCluster, sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { Admin } from "../admin.ts";
import { eventually } from "../eventually.ts";
import type { ApiServer } from "../planes.ts";
import type { FaultProxy } from "../proxy.ts";
import type { TestAgent } from "./agent.ts";

export class TestCluster extends Admin {
  readonly server: ApiServer;

  constructor(
    readonly id: ClusterId,
    /** The way to this cluster, of the controller or of its agent. */
    readonly proxy: FaultProxy,
    private readonly management: Admin,
    target: string,
    private readonly ownAgent?: TestAgent,
  ) {
    super(proxy.server.client, target);
    this.server = proxy.server;
  }

  get name(): string {
    return this.id.name;
  }

  get agent(): TestAgent {
    if (!this.ownAgent) throw new Error(`${this.name} is not in pull mode`);
    return this.ownAgent;
  }

  get secretName(): string {
    return `${this.name}-sveltos-kubeconfig`;
  }

  /** Its SveltosCluster. */
  registration(): Promise<SveltosCluster> {
    return this.management.get(sveltosClusters, this.name, this.id.namespace);
  }

  /** A merge patch of its SveltosCluster. */
  edit(patch: object): Promise<SveltosCluster> {
    return this.management.patch(sveltosClusters, this.name, patch, this.id.namespace);
  }

  /** Sets the labels given, and removes those given as null. */
  relabel(labels: Readonly<Record<string, string | null>>): Promise<SveltosCluster> {
    return this.edit({ metadata: { labels } });
  }

  /** Replaces the kubeconfig in its Secret. */
  async setKubeconfig(kubeconfig: string): Promise<void> {
    await this.management.patch("Secret", this.secretName, { stringData: { kubeconfig } }, this.id.namespace);
  }

  /** Deletes its SveltosCluster and then its Secret, so that the name can be registered again. */
  async deregister(): Promise<void> {
    await this.management.delete(sveltosClusters, this.name, this.id.namespace);
    if (!this.ownAgent) await this.management.delete("Secret", this.secretName, this.id.namespace);
  }

  /** Waits until the controller's probe has come to this condition. */
  probed(connectionStatus: "Healthy" | "Down" = "Healthy"): Promise<SveltosCluster> {
    return eventually(async () => {
      const cluster = await this.registration();
      if (cluster.status?.connectionStatus === connectionStatus) return cluster;
      throw new Error(`${this.name} is not ${connectionStatus}: ${JSON.stringify(cluster.status)}`);
    });
  }
}
