/** One replica of the controller, in this process, under its ServiceAccount and behind a proxy of its own. */
import { KubeClient } from "../../../src/kube/client.ts";
import { parseKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { Manager, type Timings } from "../../../src/manager/manager.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { eventually } from "../eventually.ts";
import type { Logs } from "../logs.ts";
import { contentTools, type Management } from "../planes.ts";
import type { FaultProxy } from "../proxy.ts";

type ManagerOptions = ConstructorParameters<typeof Manager>[0];

export interface ControllerOptions extends Partial<Omit<ManagerOptions, "client" | "namespace" | "log" | "timings">> {
  readonly timings?: Partial<Omit<Timings, "probe">> & { readonly probe?: Partial<Timings["probe"]> };
  /** False for a controller that is not meant to become ready yet. */
  readonly waitUntilReady?: boolean;
}

/** Retries come quickly. Deadlines stay long, so that a busy machine does not look like a dead cluster. */
export const testTimings = {
  requestTimeoutMs: 20_000,
  retryBaseMs: 20,
  retryMaxMs: 300,
  reportIntervalMs: 20,
  removalDelayMs: 0,
  healthDelayMs: 200,
  notifyDelayMs: 200,
  heartbeatMs: 2000,
  probe: { healthyIntervalMs: 5000, suspectIntervalMs: 50, downIntervalMs: 200, timeoutMs: 10_000 },
};

interface Run {
  readonly manager: Manager;
  readonly abort: AbortController;
  readonly ended: Promise<void>;
  readonly silence: () => void;
}

export class TestController {
  #run: Run | undefined;

  constructor(
    readonly proxy: FaultProxy,
    private readonly management: Management,
    private readonly logs: Logs,
    private readonly options: ControllerOptions,
  ) {}

  get isRunning(): boolean {
    return this.#run !== undefined;
  }

  get manager(): Manager {
    return this.#running().manager;
  }

  /** Settles as `Manager.run` does. A failure that a test has asked for in this way is not reported again. */
  ended(): Promise<void> {
    return this.#running().ended.finally(() => {
      this.#run = undefined;
    });
  }

  async start(overrides: ControllerOptions = {}): Promise<void> {
    if (this.#run) throw new Error("the controller is already running");
    const { waitUntilReady = true, timings: given, ...options } = { ...this.options, ...overrides };
    const { namespace, token } = this.management;
    const timings = { ...testTimings, ...given, probe: { ...testTimings.probe, ...given?.probe } };
    const endpoint = await parseKubeconfig(this.proxy.kubeconfig(token), { trusted: false });
    const client = new KubeClient(endpoint, { timeoutMs: timings.requestTimeoutMs });
    const log = this.logs.logger.child({});
    const defaults = { clock: systemClock, leaderElect: false, trustKubeconfigs: false, tools: await contentTools() };
    const manager = new Manager({ ...defaults, ...options, client, namespace, log, timings });

    const abort = new AbortController();
    const ended = manager.run(abort.signal).finally(() => client.close());
    // Whoever stops the controller hears of a failure.
    ended.catch(() => {});
    const silence = (): void => {
      log.level = "silent";
    };
    this.#run = { manager, abort, ended, silence };
    if (!waitUntilReady) return;
    const ready = eventually(() => {
      if (!manager.isReady) throw new Error(`the controller is not ready:\n${this.logs.text(20)}`);
    });
    await Promise.race([ready, ended]);
  }

  /** A clean shutdown. */
  async stop(): Promise<void> {
    const run = this.#run;
    this.#run = undefined;
    run?.abort.abort();
    await run?.ended;
  }

  /** A crash: from the moment of the call, nothing more gets through its own proxy or the others given. */
  async kill(others: readonly FaultProxy[] = []): Promise<void> {
    const proxies = [this.proxy, ...others];
    this.#run?.silence();
    for (const proxy of proxies) proxy.goDown();
    try {
      await this.stop();
    } finally {
      for (const proxy of proxies) proxy.comeBack();
    }
  }

  #running(): Run {
    if (!this.#run) throw new Error("the controller is not running");
    return this.#run;
  }
}
