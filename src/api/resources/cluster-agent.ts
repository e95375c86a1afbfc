/** ClusterAgent: where the controller and one cluster's agent talk. Only the agent writes its status. */
import { z } from "zod";
import { atomicObject, bareFlag, integer, nonEmpty, optional, type Shape, stringMap, text } from "../crd/fields.ts";
import type { KubeObject, ResourceType } from "../object.ts";

/** As many as one side may have open. */
export const MAX_CALLS = 16;

const word = (description: string): z.ZodString => z.string().max(64).describe(description);

const call = z.object({
  id: word("Unique to this call."),
  method: word("What is asked."),
  body: z.string().describe("Its arguments, as gzipped JSON in base64."),
});

const reply = z.object({
  id: word("The call that this answers."),
  body: z.string().describe("Its result or its error, as gzipped JSON in base64."),
});

const mailbox = {
  calls: optional(z.array(call).max(MAX_CALLS), "What this side asks of the other."),
  replies: optional(z.array(reply).max(MAX_CALLS), "Its answers to the other side's calls."),
};

export type Call = Shape<typeof call>;
export type Reply = Shape<typeof reply>;

export interface Mailbox {
  readonly calls?: readonly Call[];
  readonly replies?: readonly Reply[];
}

const agentSpec = atomicObject({
  clusterNamespace: nonEmpty("The SveltosCluster's namespace."),
  clusterName: nonEmpty("Its name."),
  clusterUID: nonEmpty("Its UID. The agent is revoked once no such SveltosCluster exists."),
  cluster: text("What the agent needs of the SveltosCluster, as JSON."),
  refusal: text("Why the agent must leave its cluster alone."),
  summaries: stringMap("The resourceVersion of each of the cluster's ClusterSummaries, by name."),
  ...mailbox,
});

const agentStatus = atomicObject({
  version: word("The agent's version.").optional(),
  protocol: integer("The version of the protocol that it speaks."),
  clusterID: word("The UID of its cluster's kube-system namespace.").optional(),
  health: optional(
    z.object({
      ready: bareFlag("Whether the cluster has passed its readiness checks."),
      connectionStatus: optional(z.enum(["Healthy", "Down"]), "Whether it answers the agent, and passes its checks."),
      connectionFailures: integer("Failed probes in a row."),
      version: word("Its Kubernetes version.").optional(),
      failureReason: word("A fixed word for why it is Down.").optional(),
      failureMessage: optional(z.string().max(2000), "Why it is Down, or which check is failing."),
    }),
    "What the agent's probes of its own cluster have found.",
  ),
  ...mailbox,
});

export type AgentSpec = Shape<typeof agentSpec>;
export type AgentStatus = Shape<typeof agentStatus>;

export const clusterAgentSchema = z.object({
  spec: agentSpec.describe("The cluster, and what the controller tells its agent."),
  status: optional(agentStatus, "What the agent tells the controller."),
});

export interface ClusterAgent extends KubeObject {
  readonly spec: AgentSpec;
  readonly status?: AgentStatus;
}

export const clusterAgents: ResourceType<ClusterAgent> = {
  group: "fleetwright.io",
  version: "v1alpha1",
  kind: "ClusterAgent",
  plural: "clusteragents",
  namespaced: true,
};
