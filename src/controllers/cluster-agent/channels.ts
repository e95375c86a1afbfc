/** The leader's way to each cluster's agent. */
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { isMapping } from "../../api/json.ts";
import type { Deployed } from "../../apply/generated.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Tenant } from "../../cluster/tenant.ts";
import type { Channel } from "../../pull/channel.ts";
import { READ_DEPLOYED } from "../../pull/protocol.ts";
import { Recipient } from "../../pull/seal.ts";
import { Listeners } from "../../runtime/listeners.ts";

const TIMEOUT_MS = 30_000;

export class AgentChannels {
  /** Set while the leader serves agents. */
  channelTo: (cluster: Cluster) => Channel | undefined = () => undefined;

  /** Fires when an agent has a new answer to the query with this id, or may have one to any. */
  readonly news = new Listeners<[cluster: Cluster, id?: string]>();

  /** Adds the key with which the agent seals its reply. */
  async callSealed(cluster: Cluster, method: string, args: object): Promise<unknown> {
    const channel = cluster.obstacle ? undefined : this.channelTo(cluster);
    if (!channel) throw new Error("it cannot be reached from here");
    const recipient = new Recipient();
    return recipient.open(await channel.call(method, { ...args, publicKey: recipient.publicKey }, TIMEOUT_MS));
  }

  async readDeployed(cluster: Cluster, tenant: Tenant | undefined, of: Deployed): Promise<object | undefined> {
    try {
      const deployed = await this.callSealed(cluster, READ_DEPLOYED, { tenant, of });
      return isMapping(deployed) ? deployed : undefined;
    } catch (error) {
      // Whatever the agent gives as the reason, this is a trouble of its cluster alone.
      const message = `asking the cluster's agent for the generated values that are deployed: ${messageOf(error)}`;
      throw new ReconcileError("ClusterUnreachable", message);
    }
  }
}
