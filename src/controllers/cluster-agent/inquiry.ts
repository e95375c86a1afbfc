/** Has a cluster's agent run a query. The agent watches, and says when to ask again. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { clip } from "../../api/conditions.ts";
import { failureReasons, ReconcileError } from "../../api/failure.ts";
import type { Inquiry } from "../../cluster/answers.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { answerSchemas, type Query } from "../../cluster/queries.ts";
import { QUERY } from "../../pull/protocol.ts";
import type { AgentChannels } from "./channels.ts";

const failed = z.object({ failure: z.object({ reason: z.enum(failureReasons), message: z.string() }) });

export function agentInquiry(channels: AgentChannels, registered: Cluster, id: string, query: Query): Inquiry {
  const asker = randomUUID();
  return {
    async ask(cluster) {
      const reply = await channels.callSealed(cluster, QUERY, { id, asker, query });
      const { failure } = failed.safeParse(reply).data ?? {};
      if (failure)
        throw new ReconcileError(
          failure.reason === "InternalError" ? "CheckFailed" : failure.reason,
          clip(failure.message),
        );
      const { data } = z.object({ answer: answerSchemas[query.kind] }).safeParse(reply);
      if (data) return data;
      throw new ReconcileError("ClusterUnreachable", "the cluster's agent has given no answer that can be used");
    },
    // An agent that never hears of this keeps a watch too many until it restarts.
    close: () => void channels.callSealed(registered, QUERY, { id, asker }).catch(() => {}),
  };
}
