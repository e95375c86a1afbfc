/** Empties a management server of everything that a later test's controller would act on. */
import pLimit from "p-limit";
import type { KubeObject, ResourceType } from "../../../src/api/object.ts";
import { configMaps, secrets } from "../../../src/api/resources/builtin.ts";
import { classifierReports, classifiers } from "../../../src/api/resources/classifier.ts";
import { eventReports, eventSources, eventTriggers } from "../../../src/api/resources/event-trigger.ts";
import { clusterHealthChecks, healthCheckReports, healthChecks } from "../../../src/api/resources/health-check.ts";
import { clusterAgents } from "../../../src/api/resources/cluster-agent.ts";
import { clusterConfigurations } from "../../../src/api/resources/cluster-configuration.ts";
import { clusterPromotions } from "../../../src/api/resources/cluster-promotion.ts";
import { clusterReports } from "../../../src/api/resources/cluster-report.ts";
import { clusterSets, sets } from "../../../src/api/resources/cluster-set.ts";
import { clusterSummaries } from "../../../src/api/resources/cluster-summary.ts";
import { clusterProfiles, profiles } from "../../../src/api/resources/profile.ts";
import { rolloutPolicies } from "../../../src/api/resources/rollout-policy.ts";
import { sveltosClusters } from "../../../src/api/resources/sveltos-cluster.ts";
import { capiClusters } from "../../../src/cluster/cluster.ts";
import { isNotFound } from "../../../src/kube/errors.ts";
import { revoke } from "../../../src/pull/access.ts";
import { events } from "../../../src/runtime/events.ts";
import { leases } from "../../../src/runtime/lease-lock.ts";
import type { Management } from "../planes.ts";

/** No controller may be running. Namespaces stay, since nothing here would finish deleting them. */
export async function sweep({ server: { client }, namespace: own }: Management, namespaces: Iterable<string>) {
  const agents = await client.list(clusterAgents).catch(unlessNotFound);
  for (const agent of agents?.items ?? []) await revoke(client, agent);
  const everywhere = [
    eventTriggers,
    eventSources,
    eventReports,
    classifiers,
    classifierReports,
    clusterHealthChecks,
    healthChecks,
    healthCheckReports,
    clusterPromotions,
    clusterProfiles,
    profiles,
    clusterSummaries,
    clusterConfigurations,
    clusterReports,
    clusterSets,
    sets,
    sveltosClusters,
    rolloutPolicies,
    events,
  ];
  const selections: { type: ResourceType; namespace?: string }[] = [
    ...[...everywhere, capiClusters("v1beta1"), capiClusters("v1beta2")].map((type) => ({ type })),
    ...[secrets, configMaps, leases].map((type) => ({ type, namespace: own })),
    ...[...namespaces].flatMap((namespace) => [secrets, configMaps].map((type) => ({ type, namespace }))),
  ];
  const limit = pLimit(16);

  const remove = async (type: ResourceType, { metadata: { namespace, name, uid, finalizers } }: KubeObject) => {
    if (finalizers) await client.mergePatch(type, { namespace, name }, { metadata: { finalizers: null } });
    await client.delete(type, { namespace, name, uid });
  };
  const empty = async (type: ResourceType, namespace?: string): Promise<void> => {
    // Listed again until empty: a write that was under way when the controller stopped may land late.
    for (;;) {
      const { items } = await client.list(type, { namespace, metadataOnly: true });
      if (items.length === 0) return;
      await limit.map(items, (item) => remove(type, item).catch(unlessNotFound));
    }
  };
  await Promise.all(selections.map(({ type, namespace }) => empty(type, namespace).catch(unlessNotFound)));
}

function unlessNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}
