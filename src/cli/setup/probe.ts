/** Has the controller probe a cluster that is being registered, and reads the result. */
import { sha256 } from "../../api/digest.ts";
import { annotations, MANAGED_BY } from "../../api/labels.ts";
import { secrets } from "../../api/resources/builtin.ts";
import { sveltosClusters, type SveltosClusterStatus } from "../../api/resources/sveltos-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import type { ConnectionFlags } from "../common/options.ts";
import { base64 } from "./access.ts";
import { SECRET_SUFFIX } from "./arguments.ts";
import { type PollResult, waitFor } from "./patience.ts";
import type { Registration } from "./registration.ts";

/**
 * Done with the cluster's version. `before` is the status from before the registration, which proves nothing.
 * `outcome` says where a failure leaves things.
 */
export function judgeProbe(
  server: string,
  status: SveltosClusterStatus = {},
  before: SveltosClusterStatus = {},
  outcome = "The registration is saved, and the controller keeps trying.",
): PollResult<string> {
  const { connectionStatus, endpoint, version = "", failureMessage = "no cause given" } = status;
  if (connectionStatus === "Healthy" && endpoint === sha256(server).slice(0, 12)) return { done: version };
  if (connectionStatus !== "Down") {
    const advice = `${outcome} To see whether the controller runs, use "fleetwright check".`;
    return { awaiting: "the controller to probe the cluster", advice };
  }
  const advice = `${adviceFor(server, status)}\n${outcome}`;
  if (before.connectionStatus === "Down" && before.failureMessage === status.failureMessage) {
    return { awaiting: `the controller to reach the cluster; its last try gave: ${failureMessage}`, advice };
  }
  throw new CliError(`the controller cannot use the cluster: ${failureMessage}\n${advice}`);
}

export function isLoopback(server: string): boolean {
  return /^(127\.[\d.]+|0\.0\.0\.0|\[::1?\]|(.+\.)?localhost)$/.test(new URL(server).hostname);
}

function adviceFor(server: string, { failureReason, failureMessage = "" }: SveltosClusterStatus): string {
  if (failureReason !== "ClusterUnreachable") return "Correct the SveltosCluster or its kubeconfig.";
  if (/certificate|altnames/i.test(failureMessage)) {
    return "If the cluster's certificate does not name this address, register again with --tls-server-name kubernetes.";
  }
  const cause = isLoopback(server)
    ? `${server} is a loopback address, which in the controller's pod is that pod itself.`
    : `Check that the management cluster has a route to ${server}.`;
  return `${cause} Register again with --server and an address that the controller can reach.`;
}

const UNCHANGED = "The registration is unchanged, and keeps the kubeconfig that works.";

/**
 * Has the controller probe a kubeconfig before it replaces one that works, since only its network can tell. Throws
 * unless the probe succeeds. The trial is a SveltosCluster of its own, paused and with no label to select.
 */
export async function tryKubeconfig(
  { namespace, name, cluster }: Registration,
  { kubeconfig, server }: { readonly kubeconfig: string; readonly server: string },
  flags: ConnectionFlags & { readonly timeout: number },
  io: Io,
): Promise<void> {
  const trial = { namespace, name: `register-trial-${sha256(name).slice(0, 8)}` };
  const secret = { namespace, name: trial.name + SECRET_SUFFIX };
  const remove = async (client: KubeClient): Promise<void> => {
    const [registered, stored] = await Promise.all([client.find(sveltosClusters, trial), client.find(secrets, secret)]);
    if (registered) await client.delete(sveltosClusters, { ...trial, uid: registered.metadata.uid });
    if (stored) await client.delete(secrets, { ...secret, uid: stored.metadata.uid });
  };
  const shard = cluster?.metadata.annotations?.[annotations.shardKey];

  // An interruption would close the connection that has to clear the trial away.
  await withClient(flags, { ...io, signal: new AbortController().signal }, async (client) => {
    await remove(client);
    try {
      await client.create(secrets, {
        metadata: { ...secret, labels: MANAGED_BY },
        data: { kubeconfig: base64(kubeconfig) },
      });
      await client.create(sveltosClusters, {
        metadata: { ...trial, annotations: shard === undefined ? undefined : { [annotations.shardKey]: shard } },
        spec: { paused: true },
      });
      await waitFor(io, flags.timeout, async () =>
        judgeProbe(server, (await client.get(sveltosClusters, trial)).status, undefined, UNCHANGED),
      );
    } finally {
      await remove(client);
    }
  });
}
