/** The leader's way to each cluster's agent. */
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { isMapping } from "../../api/json.ts";
import type { Deployed } from "../../apply/generated.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Tenant } from "../../cluster/tenant.ts";
import type { Channel } from "../../pull/channel.ts";
import { READ_DEPLOYED, type ReadDeployedArguments } from "../../pull/protocol.ts";
import { Recipient } from "../../pull/seal.ts";

const TIMEOUT_MS = 30_000;

export class AgentChannels {
  /** Set while the leader serves agents. */
  channelTo: (cluster: Cluster) => Channel | undefined = () => undefined;

  async readDeployed(cluster: Cluster, tenant: Tenant | undefined, of: Deployed): Promise<object | undefined> {
    const channel = cluster.obstacle ? undefined : this.channelTo(cluster);
    const recipient = new Recipient();
    const args: ReadDeployedArguments = { tenant, of, publicKey: recipient.publicKey };
    try {
      if (!channel) throw new Error("it cannot be reached from here");
      const deployed = recipient.open(await channel.call(READ_DEPLOYED, args, TIMEOUT_MS));
      return isMapping(deployed) ? deployed : undefined;
    } catch (error) {
      // Whatever the agent gives as the reason, this is a trouble of its cluster alone.
      const message = `asking the cluster's agent for the generated values that are deployed: ${messageOf(error)}`;
      throw new ReconcileError("ClusterUnreachable", message);
    }
  }
}
