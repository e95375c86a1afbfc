/** Reads the controller's verdict on a cluster that has just been registered. */
import { sha256 } from "../../api/digest.ts";
import type { SveltosClusterStatus } from "../../api/resources/sveltos-cluster.ts";
import { CliError } from "../common/errors.ts";
import type { PollResult } from "./patience.ts";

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
