/** `fleetwright controller`: the process around the Manager. */
import { setFlagsFromString } from "node:v8";
import { type LevelWithSilent, type Logger, pino } from "pino";
import { messageOf } from "../api/failure.ts";
import { NAMESPACE_NAME } from "../api/object.ts";
import { KubeClient } from "../kube/client.ts";
import { loadKubeconfig } from "../kube/local-kubeconfig.ts";
import { Manager, type ManagerOptions } from "../manager/manager.ts";
import { systemClock } from "../runtime/clock.ts";
import { type Address, type HttpServer, probeRoutes, type Routes, serve } from "../runtime/http-server.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { DEFAULT_CONTROLLER_NAMESPACE, type IdentityFlags, identityScopeOf } from "./common/options.ts";

export interface ControllerFlags extends IdentityFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly healthAddr: Address | "off";
  readonly diagnosticsAddress: Address | "off";
  readonly leaderElect: boolean;
  readonly shardKey?: string;
  readonly autoShard?: boolean;
  readonly trustKubeconfigSecrets: boolean;
  readonly profileAllowedHosts?: readonly string[];
  readonly capiOnboardAnnotation?: string;
  readonly autoDeployDependencies: boolean;
  readonly logLevel: LevelWithSilent;
}

/** Shorter than the 30 s that a pod gets by default, so that the log says why it ended. */
const SHUTDOWN_GRACE_MS = 25_000;

export async function runController(flags: ControllerFlags, version: string): Promise<void> {
  // On a machine with memory to spare, V8 would let the heap grow to four times what is in use before collecting.
  setFlagsFromString("--heap-growing-percent=30");
  const { env } = process;
  const sharding = shardingOf(flags);
  const memoryLimitBytes = memoryLimitIn(env);
  const log = createLogger(flags.logLevel);
  const stopping = stopSignal(log);

  const endpoint = await loadKubeconfig({ path: flags.kubeconfig, context: flags.context, env });
  // A kubeconfig's namespace is just where its user last worked. Following it would give two controllers two Leases.
  const namespace =
    flags.namespace || env.NAMESPACE || (endpoint.isInCluster && endpoint.namespace) || DEFAULT_CONTROLLER_NAMESPACE;
  if (!NAMESPACE_NAME.test(namespace)) {
    throw new Error(`"${namespace}" is not a namespace name: use up to 63 lower-case letters, digits and hyphens`);
  }

  const client = new KubeClient(endpoint, { userAgent: `fleetwright/${version}` });
  const metrics = flags.diagnosticsAddress === "off" ? undefined : await loadMetrics();
  const manager = new Manager({
    client,
    namespace,
    log,
    clock: systemClock,
    leaderElect: flags.leaderElect,
    sharding,
    trustKubeconfigs: flags.trustKubeconfigSecrets,
    workloadIdentity: identityScopeOf(flags),
    profileAllowedHosts: flags.profileAllowedHosts,
    capiOnboardAnnotation: flags.capiOnboardAnnotation || undefined,
    autoDeployDependencies: flags.autoDeployDependencies,
    memoryLimitBytes,
    observer: metrics,
  });

  const servers: HttpServer[] = [];
  const listen = async (flag: string, address: Address | "off", routes?: Routes): Promise<string | undefined> => {
    if (address === "off" || !routes) return undefined;
    const server = await serve(address, routes).catch((error: unknown) => {
      throw new Error(`${messageOf(error)}; give ${flag} another address, or 0 for none`, { cause: error });
    });
    servers.push(server);
    return server.address;
  };

  try {
    const probes = probeRoutes(() => manager.isReady && !stopping.aborted);
    const health = await listen("--health-addr", flags.healthAddr, probes);
    const diagnostics = await listen("--diagnostics-address", flags.diagnosticsAddress, metrics?.routes);
    log.info({ version, server: client.server, namespace, health, diagnostics }, "starting");
    await manager.run(stopping).catch((error: unknown) => {
      // A request that the signal cut short rejects with its reason.
      if (!stopping.aborted || error !== stopping.reason) throw error;
    });
    log.info("stopped");
  } finally {
    client.close();
    await Promise.all(servers.map((server) => server.close()));
  }
}

export function shardingOf({ shardKey, autoShard, leaderElect }: ControllerFlags): ManagerOptions["sharding"] {
  if (!autoShard) return shardKey === undefined ? undefined : { type: "key", key: shardKey };
  if (shardKey) throw new Error("--auto-shard divides the clusters that have no shard key; drop it or --shard-key");
  if (!leaderElect) throw new Error("--auto-shard needs Leases; drop it or --no-leader-elect");
  return { type: "automatic" };
}

const MEMORY_UNITS: Readonly<Record<string, number>> = { "": 1, M: 1e6, G: 1e9, Mi: 2 ** 20, Gi: 2 ** 30 };

export function memoryLimitIn({ MEMORY_LIMIT: text }: NodeJS.ProcessEnv): number | undefined {
  if (!text) return undefined;
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?)([MG]i?)?$/.exec(text) ?? [];
  const bytes = Number(amount) * (MEMORY_UNITS[unit] ?? 1);
  if (bytes >= 2 ** 20) return bytes;
  throw new Error(`MEMORY_LIMIT is "${text}"; give it in bytes, or with a unit as in 512Mi or 2Gi`);
}

function createLogger(level: LevelWithSilent): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}

async function loadMetrics(): Promise<Metrics> {
  const { Metrics } = await import("../runtime/metrics.ts");
  return new Metrics();
}

/** Aborts on the first SIGTERM or SIGINT. A second one, or a shutdown that drags on, ends the process. */
function stopSignal(log: Logger): AbortSignal {
  const stop = new AbortController();
  const giveUp = (why: string): never => {
    log.error(`stopping without waiting for the work in flight: ${why}`);
    process.exit(1);
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stop.signal.aborted) giveUp(`got a second ${signal}`);
    log.info({ signal }, "stopping");
    stop.abort();
    setTimeout(giveUp, SHUTDOWN_GRACE_MS, `it has not ended after ${SHUTDOWN_GRACE_MS / 1000} s`).unref();
  };
  process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  return stop.signal;
}
