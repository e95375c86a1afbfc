import type { KubeClient } from "../kube/client.ts";
import type { ManagerOptions } from "../manager/options.ts";

type Shared = "leaderElect" | "profileAllowedHosts" | "tools" | "memoryLimitBytes" | "timings" | "clock" | "log";

export interface AgentOptions extends Pick<ManagerOptions, Shared> {
  /** For the agent's own cluster. */
  readonly client: KubeClient;
  /** In that cluster: where it finds the way to the hub, and keeps its Lease and its state. */
  readonly namespace: string;
  readonly version: string;
}
