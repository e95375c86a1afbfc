/** The agent of one cluster, in this process, with a proxy of its own to the hub. */
import { randomUUID } from "node:crypto";
import { loadAll } from "js-yaml";
import { Agent } from "../../../src/agent/agent.ts";
import type { AgentOptions } from "../../../src/agent/options.ts";
import type { ClusterId } from "../../../src/api/identity.ts";
import type { Manifest, StringMap } from "../../../src/api/object.ts";
import { type ClusterAgent, clusterAgents } from "../../../src/api/resources/cluster-agent.ts";
import { KubeClient } from "../../../src/kube/client.ts";
import { parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { Admin } from "../admin.ts";
import { cli } from "../cli.ts";
import { eventually } from "../eventually.ts";
import type { Logs } from "../logs.ts";
import { contentTools, type Management } from "../planes.ts";
import type { FaultProxy } from "../proxy.ts";
import { AGENT_NAMESPACE_PREFIX } from "../proxy/exchange.ts";
import { type ControllerOptions, testTimings } from "./controller.ts";

export interface AgentSurroundings {
  readonly management: Management;
  readonly logs: Logs;
  /** An agent takes the controller's clock and timings. */
  readonly options: ControllerOptions;
}

export class TestAgent {
  /** In its own cluster. Test servers are shared, so it is not the one in the manifests. */
  readonly home: Admin;
  #run: { agent: Agent; abort: AbortController; ended: Promise<void>; silence: () => void } | undefined;

  constructor(
    readonly id: ClusterId,
    /** Its way to the hub. */
    readonly proxy: FaultProxy,
    /** Its way to its own cluster. */
    readonly own: FaultProxy,
    private readonly surroundings: AgentSurroundings,
  ) {
    this.home = new Admin(own.server.client, AGENT_NAMESPACE_PREFIX + randomUUID());
  }

  get running(): Agent | undefined {
    return this.#run?.agent;
  }

  /** Runs `register --pull`, and applies the join Secret that it prints. */
  async register(labels: StringMap = {}, ...flags: string[]): Promise<Manifest[]> {
    const { name, namespace } = this.id;
    const labelling = Object.entries(labels).flatMap((label) => ["-l", label.join("=")]);
    const args = ["register", name, "-n", namespace, "--pull", "--image", "fleetwright", "--server", this.proxy.url];
    const { kubeconfigPath: kubeconfig } = this.surroundings.management.server;
    const { code, stdout, stderr } = await cli([...args, ...labelling, ...flags], { kubeconfig });
    if (code !== 0) throw new Error(stderr);
    const manifests = loadAll(stdout) as Manifest[];
    const secret = manifests.find(({ kind }) => kind === "Secret")!;
    await this.home.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: this.home.namespace } });
    await this.home.apply({ ...secret, metadata: { ...secret.metadata, namespace: this.home.namespace } });
    return manifests;
  }

  /** Its ClusterAgent. */
  async record(): Promise<ClusterAgent> {
    const { items } = await this.surroundings.management.server.client.list(clusterAgents);
    return items.find(({ spec }) => spec.clusterName === this.id.name)!;
  }

  async start(overrides: Partial<AgentOptions> = {}): Promise<void> {
    if (this.#run) throw new Error("the agent is already running");
    const { logs, options } = this.surroundings;
    const { clock = systemClock, timings: given, profileAllowedHosts, memoryLimitBytes } = options;
    const probe = { ...testTimings.probe, ...given?.probe };
    const timings = { ...testTimings, ...given, probe, ...overrides.timings };
    const client = new KubeClient(await parseKubeconfig(this.own.kubeconfig(), { trusted: false }));
    const log = logs.logger.child({ agent: this.id.name });
    const agent = new Agent({
      client,
      clock,
      log,
      profileAllowedHosts,
      memoryLimitBytes,
      version: "test",
      leaderElect: false,
      namespace: this.home.namespace,
      tools: options.tools ?? (await contentTools()),
      ...overrides,
      timings,
    });
    const abort = new AbortController();
    const ended = agent.run(abort.signal).finally(() => client.close());
    const silence = (): void => void (log.level = "silent");
    this.#run = { agent, abort, ended, silence };
    // Without a controller it would wait for a first answer, so this waits only until it asks.
    const before = this.proxy.connections;
    const hasStarted = eventually(() => {
      if (!agent.isReady && this.proxy.connections === before) throw new Error("the agent has not started");
    });
    await Promise.race([hasStarted, ended]);
  }

  async stop(): Promise<void> {
    const run = this.#run;
    this.#run = undefined;
    run?.abort.abort();
    await run?.ended;
  }

  /** A crash, and the restart that follows it unless the agent had been stopped. */
  async crash(): Promise<void> {
    if (!this.#run) return;
    await this.kill();
    await this.start();
  }

  /** A crash: from the moment of the call, nothing more reaches either server. */
  async kill(): Promise<void> {
    const proxies = [this.proxy, this.own];
    this.#run?.silence();
    for (const proxy of proxies) proxy.goDown();
    try {
      await this.stop();
    } finally {
      for (const proxy of proxies) proxy.comeBack();
    }
  }
}
