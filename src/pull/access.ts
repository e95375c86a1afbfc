/** An agent's rights on the hub. They are all in the controller's namespace, and each names the objects that it covers. */
import { randomBytes } from "node:crypto";
import { labels, MANAGED_BY } from "../api/labels.ts";
import type { Manifest, ResourceType } from "../api/object.ts";
import {
  bindingManifest,
  renewalRule,
  roleBindings,
  roleManifest,
  roles,
  serviceAccounts,
} from "../api/resources/access.ts";
import { type ClusterAgent, clusterAgents } from "../api/resources/cluster-agent.ts";
import type { KubeClient } from "../kube/client.ts";
import { leases } from "../runtime/lease-lock.ts";

/**
 * Of a ClusterAgent and all that goes with it. It is never used twice: an API server goes on accepting a token for some
 * seconds after its ServiceAccount is deleted, and keeps a watch open for minutes.
 */
export function newAgentName(): string {
  return `agent-${randomBytes(8).toString("hex")}`;
}

/** The Role in which the controller lists the Secrets that the agent may read. */
export function contentRoleOf(agent: string): string {
  return `${agent}-content`;
}

/** In the order in which they are taken away. */
export function accessManifests({ metadata: { namespace, name } }: ClusterAgent): [ResourceType, Manifest][] {
  const own = { namespace, name, labels: { ...MANAGED_BY, [labels.agent]: name } };
  const content = { ...own, name: contentRoleOf(name) };
  const { group, plural } = clusterAgents;
  const resourceNames = [name];
  const rules = [
    { apiGroups: [group], resources: [plural], resourceNames, verbs: ["get", "list", "watch"] },
    { apiGroups: [group], resources: [`${plural}/status`], resourceNames, verbs: ["update", "patch"] },
    { apiGroups: [leases.group], resources: [leases.plural], resourceNames, verbs: ["patch"] },
    renewalRule(name),
  ];
  return [
    [roleBindings, bindingManifest(own, own)],
    [roleBindings, bindingManifest(content, own)],
    [serviceAccounts, { apiVersion: "v1", kind: "ServiceAccount", metadata: own }],
    [roles, roleManifest(own, rules)],
    [roles, roleManifest(content, undefined)],
    [leases, { apiVersion: `${leases.group}/v1`, kind: "Lease", metadata: own }],
  ];
}

/** The ClusterAgent goes last, so that whatever a crash leaves is found again. */
export async function revoke(client: KubeClient, agent: ClusterAgent): Promise<void> {
  // A ClusterAgent made by hand could have the name of the controller's own ServiceAccount.
  const isRegistered = /^agent-[0-9a-f]{16}$/.test(agent.metadata.name);
  for (const [type, { metadata }] of isRegistered ? accessManifests(agent) : []) {
    const found = await client.find(type, metadata, { metadataOnly: true });
    if (found) await client.delete(type, { ...metadata, uid: found.metadata.uid });
  }
  await client.delete(clusterAgents, { ...agent.metadata, resourceVersion: undefined });
}
