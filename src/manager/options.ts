import type { Logger } from "pino";
import type { IdentityScope } from "../cluster/cloud/identity.ts";
import type { ProbeTimings } from "../controllers/cluster/prober.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Backoff } from "../runtime/backoff.ts";
import type { Clock } from "../runtime/clock.ts";
import type { LeaseTimings } from "../runtime/lease.ts";
import type { Metrics } from "../runtime/metrics.ts";
import type { GitOptions } from "../source/git.ts";

export interface Timings {
  readonly requestTimeoutMs: number;
  /** For each request to a chart repository or another remote source. */
  readonly fetchTimeoutMs: number;
  /** The backoff of a deployment that failed. */
  readonly retryBaseMs: number;
  readonly retryMaxMs: number;
  /** The rest of an update that missed its deadline and halted nothing. */
  readonly readmitMs: number;
  /** How long a removal waits for the other half of a move, which is often applied a moment later. */
  readonly removalDelayMs: number;
  /** Between two previews of one cluster. */
  readonly previewIntervalMs: number;
  /** Between two looks at whether Sveltos is running. */
  readonly sveltosCheckIntervalMs: number;
  readonly reportIntervalMs: number;
  readonly collectIntervalMs: number;
  /** How long an agent may be silent before its cluster counts as unreachable. */
  readonly agentGraceMs: number;
  /** Between two renewals of an agent's Lease on the hub. */
  readonly heartbeatMs: number;
  /** How long an agent waits for the controller to answer a call. */
  readonly callTimeoutMs: number;
  /** How long a change in the health of workloads must last before it is reported. */
  readonly healthDelayMs: number;
  /** Between two looks at a cluster whose connection does not stay open, and so has no watches. */
  readonly pollIntervalMs: number;
  /** How long a message waits for others of its kind. */
  readonly notifyDelayMs: number;
  /** Between two looks for newer versions of a chart. With 0 there are none. */
  readonly chartCheckIntervalMs: number;
  readonly probe: ProbeTimings;
  readonly lease?: Partial<LeaseTimings>;
}

/** `automatic` implies the empty key. */
export type Sharding = { readonly type: "automatic" } | { readonly type: "key"; readonly key: string };

const defaultTimings: Timings = {
  requestTimeoutMs: 30_000,
  fetchTimeoutMs: 30_000,
  retryBaseMs: 1000,
  retryMaxMs: 60_000,
  readmitMs: 300_000,
  removalDelayMs: 2000,
  previewIntervalMs: 60_000,
  sveltosCheckIntervalMs: 5000,
  reportIntervalMs: 2000,
  collectIntervalMs: 600_000,
  agentGraceMs: 60_000,
  heartbeatMs: 20_000,
  callTimeoutMs: 60_000,
  healthDelayMs: 15_000,
  pollIntervalMs: 300_000,
  notifyDelayMs: 10_000,
  chartCheckIntervalMs: 3_600_000,
  probe: { healthyIntervalMs: 60_000, suspectIntervalMs: 2000, downIntervalMs: 15_000, timeoutMs: 10_000 },
};

export interface ManagerOptions {
  /** For the management cluster. */
  readonly client: KubeClient;
  /** Where revisions and the Lease are kept. */
  readonly namespace: string;
  readonly leaderElect: boolean;
  /** Without it, the leader deploys to every cluster, whatever its shard annotation. */
  readonly sharding?: Sharding;
  readonly trustKubeconfigs: boolean;
  readonly workloadIdentity?: IdentityScope;
  /** The loopback, private and in-cluster hosts that a namespaced Profile may fetch from, written as in NO_PROXY. */
  readonly profileAllowedHosts?: readonly string[];
  /** For a command whose user may read the Secrets anyway. Nothing is withheld from its messages and diffs. */
  readonly showsSecrets?: boolean;
  /** The path of a `trusted_root.json`, for charts that a private Sigstore has signed. */
  readonly sigstoreTrustedRoot?: string;
  /** For a plan: the working copies that stand in for Git repositories. */
  readonly workingCopyOf?: GitOptions["workingCopyOf"];
  /** Whether a replica serves the webhook for pushes. */
  readonly hasWebhook?: boolean;
  readonly capiOnboardAnnotation?: string;
  /** True unless set. */
  readonly autoDeployDependencies?: boolean;
  /** Paths of the programs. By default they are looked for on PATH. */
  readonly tools?: { readonly helm?: string; readonly kustomize?: string };
  /** What the controller and its Helm processes may use together. 1 GiB unless set. */
  readonly memoryLimitBytes?: number;
  readonly timings?: Partial<Timings>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: Metrics;
}

export function memoryLimitOf({ memoryLimitBytes }: Pick<ManagerOptions, "memoryLimitBytes">): number {
  return memoryLimitBytes ?? 2 ** 30;
}

export function backoffOf(options: Pick<ManagerOptions, "timings">): Backoff {
  const { retryBaseMs: baseMs, retryMaxMs: maxMs } = timingsOf(options);
  return { baseMs, maxMs };
}

export function timingsOf({ timings }: Pick<ManagerOptions, "timings">): Timings {
  return { ...defaultTimings, ...timings };
}
