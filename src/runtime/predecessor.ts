/** Keeps out of Sveltos's way: two controllers acting on the same summaries would undo each other's work. */
import type { Logger } from "pino";
import { messageOf } from "../api/failure.ts";
import { describeObject } from "../api/object.ts";
import { type Deployment, deployments } from "../api/resources/builtin.ts";
import type { KubeClient } from "../kube/client.ts";
import { type Clock, sleep } from "./clock.ts";

interface PredecessorOptions {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
  /** The pause between looks. */
  readonly intervalMs: number;
  /** Which of its managers. By default the one for profiles. */
  readonly manager?: string;
}

/** The label `control-plane` of the manager for each kind, and of its shards, in whichever namespace they are installed. */
export const SVELTOS_MANAGERS = {
  ClusterProfile: "addon-controller",
  ClusterHealthCheck: "hc-manager",
  EventTrigger: "event-manager",
  Classifier: "classifier",
} as const;

type PollResult = { readonly state: "stopped" } | { readonly state: "running" | "unknown"; readonly message: string };

/**
 * Runs `work` whenever Sveltos is stopped. If Sveltos comes back, the signal given to `work` aborts, and `work` is
 * called again once it is gone. Settles as `work` does when that ends for any other cause, or when `signal` aborts.
 */
export async function whileSveltosIsStopped(
  options: PredecessorOptions,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const monitor = new SveltosMonitor(options);
  // A look that fails proves nothing, so it neither starts work nor stops it.
  while (await monitor.until("stopped", signal)) {
    const ended = new AbortController();
    const working = AbortSignal.any([signal, ended.signal]);
    const returned = monitor.pause(working).then(() => monitor.until("running", working));
    try {
      await Promise.all([work(working).finally(() => ended.abort()), returned.then(() => ended.abort())]);
    } finally {
      ended.abort();
    }
    if (!(await returned)) return;
    options.log.warn("stopped reconciling, because Sveltos is back");
  }
}

class SveltosMonitor {
  #lastMessage: string | undefined;

  constructor(private readonly options: PredecessorOptions) {}

  /** False if the signal aborts first. */
  async until(state: PollResult["state"], signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted) {
      const seen = await look(this.options, signal);
      if (signal.aborted) break;
      this.#tell(seen);
      if (seen.state === state) return true;
      await this.pause(signal);
    }
    return false;
  }

  pause(signal: AbortSignal): Promise<void> {
    return sleep(this.options.clock, this.options.intervalMs, signal);
  }

  #tell(seen: PollResult): void {
    const message = seen.state === "stopped" ? undefined : seen.message;
    if (message === this.#lastMessage) return;
    this.#lastMessage = message;
    if (message) this.options.log.warn(message);
    else this.options.log.info("Sveltos is not running");
  }
}

async function look({ client, manager }: PredecessorOptions, signal: AbortSignal): Promise<PollResult> {
  try {
    const causes = (await runningSveltos(client, manager, signal)).map(causeIn);
    if (causes.length === 0) return { state: "stopped" };
    const effect = manager
      ? `Sveltos's ${manager} is running, so its kinds are left to it`
      : "Sveltos is running, so nothing is reconciled";
    return { state: "running", message: `${effect}. ${causes.join("; ")}` };
  } catch (error) {
    return { state: "unknown", message: `cannot tell whether Sveltos is running: ${messageOf(error)}` };
  }
}

function causeIn(deployment: Deployment): string {
  const subject = describeObject("Deployment", deployment.metadata);
  return deployment.spec?.replicas === 0
    ? `Waiting for the pods of ${subject} to end`
    : `Stop ${subject} with: ${howToStop(deployment)}`;
}

/** The Deployments of one of its managers that have Pods, or want some. */
export async function runningSveltos(
  client: KubeClient,
  manager: string = SVELTOS_MANAGERS.ClusterProfile,
  signal?: AbortSignal,
): Promise<Deployment[]> {
  const { items } = await client.list(deployments, { labelSelector: `control-plane=${manager}`, signal });
  return items.filter(({ spec, status }) => spec?.replicas !== 0 || status?.replicas || status?.terminatingReplicas);
}

export function howToStop({ metadata: { namespace, name } }: Deployment): string {
  return `kubectl -n ${namespace} scale deployment ${name} --replicas=0`;
}
