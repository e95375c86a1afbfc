/** The real controller, inside the demo's process, with only the rights of its ServiceAccount. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import pRetry from "p-retry";
import { destination, type Logger, pino } from "pino";
import { messageOf } from "../../api/failure.ts";
import { KubeClient } from "../../kube/client.ts";
import { parseKubeconfig } from "../../kube/kubeconfig.ts";
import { Manager } from "../../manager/manager.ts";
import { systemClock } from "../../runtime/clock.ts";
import { LeadershipLostError } from "../../runtime/lease.ts";
import type { ContentTools } from "../../sandbox/binaries.ts";
import { poll } from "../../sandbox/poll.ts";

const quotedLogLines = 10;
const RESTARTS = { retries: Number.POSITIVE_INFINITY, factor: 1 };

export class DemoController {
  readonly logPath: string;
  readonly log: Logger;
  readonly #crash = new AbortController();
  readonly #stop = new AbortController();
  #running: Promise<void> | undefined;

  constructor(
    directory: string,
    readonly tools: ContentTools,
  ) {
    this.logPath = join(directory, "controller.log");
    this.log = pino(destination({ dest: this.logPath, sync: true }));
  }

  /** Aborts, with the error as its reason, if the controller fails. */
  get crashed(): AbortSignal {
    return this.#crash.signal;
  }

  async start(kubeconfig: string, namespace: string): Promise<void> {
    const client = new KubeClient(await parseKubeconfig(kubeconfig, { trusted: false }));
    this.#stop.signal.throwIfAborted();
    const { log, tools } = this;
    // It holds the Lease, by which `fleetwright check` knows that a controller runs.
    const options = { client, namespace, log, clock: systemClock, leaderElect: true, trustKubeconfigs: false, tools };
    let manager: Manager | undefined;
    const run = (): Promise<void> => (manager = new Manager(options)).run(this.#stop.signal);
    // A laptop that slept has lost the Lease. A kubelet would start the controller again, too.
    this.#running = pRetry(run, { ...RESTARTS, shouldRetry: ({ error }) => error instanceof LeadershipLostError })
      .catch((error: unknown) => this.#crash.abort(error))
      .finally(() => client.close());
    const expectReady = async (): Promise<void> => {
      if (!manager?.isReady) throw new Error("the controller is not ready");
    };
    await poll(expectReady, { signal: this.#stop.signal });
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
  }

  /** Adds the end of the log to an error, as the log is about to be removed with the sandbox. */
  async explain(cause: unknown): Promise<unknown> {
    const log = await readFile(this.logPath, "utf8").catch(() => "");
    if (!log) return cause;
    const tail = log.trimEnd().split("\n").slice(-quotedLogLines).join("\n");
    return new Error(`${messageOf(cause)}\nThe controller's log ends:\n${tail}`, { cause });
  }
}
