/** `fleetwright controller`: the process around the Manager. */
import type { LevelWithSilent } from "pino";
import { receivePush } from "../controllers/profile/pushes.ts";
import { KubeClient } from "../kube/client.ts";
import { loadKubeconfig } from "../kube/local-kubeconfig.ts";
import { readLocalFile } from "../kube/login.ts";
import { Manager, type ManagerOptions } from "../manager/manager.ts";
import { systemClock } from "../runtime/clock.ts";
import { type Address, probeRoutes, type Routes } from "../runtime/http-server.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { checkedNamespace, Daemon, memoryLimitIn } from "./common/daemon.ts";
import { DEFAULT_CONTROLLER_NAMESPACE, type IdentityFlags, identityScopeOf } from "./common/options.ts";

export interface ControllerFlags extends IdentityFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
  readonly healthAddr: Address | "off";
  readonly diagnosticsAddress: Address | "off";
  readonly sigstoreTrustedRoot?: string;
  readonly webhookAddr: Address | "off";
  readonly webhookSecretFile?: string;
  readonly helmChartUpdateCheckInterval?: number;
  readonly leaderElect: boolean;
  readonly shardKey?: string;
  readonly autoShard?: boolean;
  readonly trustKubeconfigSecrets: boolean;
  readonly profileAllowedHosts?: readonly string[];
  readonly capiOnboardAnnotation?: string;
  readonly autoDeployDependencies: boolean;
  readonly logLevel: LevelWithSilent;
}

export async function runController(flags: ControllerFlags, version: string): Promise<void> {
  const { env } = process;
  const { helmChartUpdateCheckInterval: chartCheckIntervalMs } = flags;
  const sharding = shardingOf(flags);
  const memoryLimitBytes = memoryLimitIn(env);
  const daemon = new Daemon(flags.logLevel);
  const { log, stopping } = daemon;

  const endpoint = await loadKubeconfig({ path: flags.kubeconfig, context: flags.context, env });
  // A kubeconfig's namespace is just where its user last worked. Following it would give two controllers two Leases.
  const namespace = checkedNamespace(
    flags.namespace || env.NAMESPACE || (endpoint.isInCluster && endpoint.namespace) || DEFAULT_CONTROLLER_NAMESPACE,
  );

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
    sigstoreTrustedRoot: flags.sigstoreTrustedRoot,
    hasWebhook: flags.webhookAddr !== "off",
    timings: chartCheckIntervalMs === undefined ? undefined : { chartCheckIntervalMs },
    memoryLimitBytes,
    observer: metrics,
  });

  try {
    const probes = probeRoutes(() => manager.isReady && !stopping.aborted);
    const health = await daemon.listen("--health-addr", flags.healthAddr, probes);
    const diagnostics = await daemon.listen("--diagnostics-address", flags.diagnosticsAddress, metrics?.routes);
    const webhook = await daemon.listen(
      "--webhook-addr",
      flags.webhookAddr,
      await webhookRoutes(flags, client, namespace),
    );
    log.info({ version, server: client.server, namespace, health, diagnostics, webhook }, "starting");
    await daemon.run(manager);
  } finally {
    client.close();
    await daemon.close();
  }
}

export function shardingOf({ shardKey, autoShard, leaderElect }: ControllerFlags): ManagerOptions["sharding"] {
  if (!autoShard) return shardKey === undefined ? undefined : { type: "key", key: shardKey };
  if (shardKey) throw new Error("--auto-shard divides the clusters that have no shard key; drop it or --shard-key");
  if (!leaderElect) throw new Error("--auto-shard needs Leases; drop it or --no-leader-elect");
  return { type: "automatic" };
}

async function webhookRoutes(
  flags: ControllerFlags,
  client: KubeClient,
  namespace: string,
): Promise<Routes | undefined> {
  const { webhookAddr, webhookSecretFile: path } = flags;
  if ((webhookAddr === "off") !== (path === undefined))
    throw new Error("--webhook-addr and --webhook-secret-file go together");
  if (path === undefined) return undefined;
  const secret = async (): Promise<string> => {
    const text = (await readLocalFile(path, "the webhook's secret")).trim();
    if (!text) throw new Error("the file of --webhook-secret-file is empty");
    return text;
  };
  await secret();
  return new Map([
    ["/push", { post: (request) => receivePush(request, { client, namespace, secret, clock: systemClock }) }],
  ]);
}

async function loadMetrics(): Promise<Metrics> {
  const { Metrics } = await import("../runtime/metrics.ts");
  return new Metrics();
}
