/** Does to the management cluster what losing it and restoring a backup would. No controller may be running. */
import type { ResourceType } from "../../src/api/object.ts";
import { configMaps, secrets } from "../../src/api/resources/builtin.ts";
import { clusterConfigurations } from "../../src/api/resources/cluster-configuration.ts";
import { clusterSummaries } from "../../src/api/resources/cluster-summary.ts";
import { clusterProfiles } from "../../src/api/resources/profile.ts";
import { rolloutPolicies } from "../../src/api/resources/rollout-policy.ts";
import { sveltosClusters } from "../../src/api/resources/sveltos-cluster.ts";
import type { AnyObject } from "../support/admin.ts";
import type { Fleet } from "../support/fleet.ts";
import { sweep } from "../support/fleet/sweep.ts";

/** Every object comes back with a new UID, and with neither status nor owner references. */
export async function restoreFromBackup({ admin, management, namespace }: Fleet): Promise<void> {
  const custom = [sveltosClusters, rolloutPolicies, clusterProfiles, clusterSummaries, clusterConfigurations];
  const selections: (readonly [ResourceType, string])[] = [
    [secrets, management.namespace],
    ...[secrets, configMaps, ...custom].map((type) => [type, namespace] as const),
  ];
  const backup = await Promise.all(selections.map(async ([type, at]) => ({ type, items: await admin.list(type, at) })));
  await sweep(management, [namespace]);
  await Promise.all(backup.flatMap(({ type, items }) => items.map((item) => admin.client.create(type, saved(item)))));
}

function saved({ metadata, status: _status, ...rest }: AnyObject) {
  const { name, namespace, labels, annotations, finalizers } = metadata;
  return { ...rest, metadata: { name, namespace, labels, annotations, finalizers } };
}
