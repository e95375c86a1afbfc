/** `fleetwright agent`: the process around the Agent. */
import type { LevelWithSilent } from "pino";
import { Agent } from "../agent/agent.ts";
import { ownEndpoint } from "../agent/endpoint.ts";
import { KubeClient } from "../kube/client.ts";
import { AGENT_NAMESPACE } from "../pull/join.ts";
import { systemClock } from "../runtime/clock.ts";
import { type Address, probeRoutes } from "../runtime/http-server.ts";
import { checkedNamespace, Daemon, memoryLimitIn } from "./common/daemon.ts";

export interface AgentFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly healthAddr: Address | "off";
  readonly profileAllowedHosts?: readonly string[];
  readonly logLevel: LevelWithSilent;
}

export async function runAgent(flags: AgentFlags, version: string): Promise<void> {
  const { env } = process;
  const memoryLimitBytes = memoryLimitIn(env);
  const namespace = checkedNamespace(flags.namespace || env.NAMESPACE || AGENT_NAMESPACE);
  const daemon = new Daemon(flags.logLevel);
  const { log, stopping } = daemon;
  const client = new KubeClient(await ownEndpoint(flags, env), { userAgent: `fleetwright-agent/${version}` });
  const agent = new Agent({
    client,
    namespace,
    version,
    memoryLimitBytes,
    log,
    clock: systemClock,
    leaderElect: true,
    profileAllowedHosts: flags.profileAllowedHosts,
  });
  try {
    const probes = probeRoutes(() => agent.isReady && !stopping.aborted);
    const health = await daemon.listen("--health-addr", flags.healthAddr, probes);
    log.info({ version, server: client.server, namespace, health }, "starting");
    await daemon.run(agent);
  } finally {
    client.close();
    await daemon.close();
  }
}
