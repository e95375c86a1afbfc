/** Registers a fleet's clusters, each behind a proxy in front of a workload server. */
import pLimit from "p-limit";
import type { ClusterId } from "../../../src/api/identity.ts";
import type { StringMap } from "../../../src/api/object.ts";
import { registerCluster } from "../../../src/sandbox/install.ts";
import type { Admin } from "../admin.ts";
import { type ApiServer, workloadServer, workloadServerCount } from "../planes.ts";
import { FaultProxy } from "../proxy.ts";
import { type AgentSurroundings, TestAgent } from "./agent.ts";
import { TestCluster } from "./cluster.ts";

export interface ClusterOptions {
  /** Where its SveltosCluster goes. The fleet's namespace by default. */
  readonly namespace?: string;
  /** The next shared workload server by default. */
  readonly server?: ApiServer;
  /** A proxy to share with other clusters. */
  readonly proxy?: FaultProxy;
  /** In place of a working one. */
  readonly kubeconfig?: string;
  /** In pull mode, with an agent that is running. The fleet's option by default. */
  readonly pull?: boolean;
}

export class TestClusters {
  readonly proxies: FaultProxy[] = [];
  readonly agents: TestAgent[] = [];
  readonly #clusters = new Map<string, TestCluster>();
  #nextServer = 0;

  constructor(
    private readonly management: Admin,
    private readonly fleetLabels: StringMap,
    private readonly target: string,
    private readonly surroundings: AgentSurroundings,
  ) {}

  get(name: string): TestCluster {
    const cluster = this.#clusters.get(name);
    if (!cluster) throw new Error(`the fleet has no cluster called ${name}`);
    return cluster;
  }

  /** A name that was used before keeps its proxy, and so its server, unless the options say otherwise. */
  async add(name: string, labels: StringMap, options: ClusterOptions): Promise<TestCluster> {
    const { namespace = this.management.namespace, server } = options;
    const earlier = server ? undefined : this.#clusters.get(name);
    const proxy = options.proxy ?? earlier?.proxy ?? (await this.startProxy(server));
    const { kubeconfig = proxy.kubeconfig() } = options;
    const registration = { namespace, name, labels: { ...this.fleetLabels, ...labels }, kubeconfig };
    const id = { type: "Sveltos", namespace, name } as const;
    const agent = options.pull ? await this.#startAgent(id, proxy, registration.labels) : undefined;
    if (!agent) await registerCluster(this.management.client, registration);
    const cluster = new TestCluster(id, proxy, this.management, this.target, agent);
    this.#clusters.set(name, cluster);
    return cluster;
  }

  async addMany(count: number, labels: StringMap, prefix: string): Promise<TestCluster[]> {
    const proxies = await Promise.all(Array.from({ length: workloadServerCount }, () => this.startProxy()));
    const names = Array.from({ length: count }, (_, index) => `${prefix}-${String(index).padStart(3, "0")}`);
    return pLimit(16).map(names, (name, index) => this.add(name, labels, { proxy: proxies[index % proxies.length] }));
  }

  async startProxy(server?: ApiServer): Promise<FaultProxy> {
    const proxy = await FaultProxy.start(server ?? (await workloadServer(this.#nextServer++)));
    this.proxies.push(proxy);
    return proxy;
  }

  async #startAgent(id: ClusterId, own: FaultProxy, labels: StringMap): Promise<TestAgent> {
    await this.agents.findLast((each) => each.id.name === id.name)?.stop();
    const agent = new TestAgent(
      id,
      await FaultProxy.start(this.surroundings.management.server),
      own,
      this.surroundings,
    );
    this.agents.push(agent);
    await agent.register(labels);
    await agent.start();
    return agent;
  }
}
