/** The state of a fleet, without what differs from run to run: names, UIDs, digests, times and counts of attempts. */
import type { AnyObject } from "../support/admin.ts";
import type { Fleet } from "../support/fleet.ts";
import { desired, readyOf } from "./invariants.ts";

export type Deployed = Record<string, AnyObject[]>;
export type State = Awaited<ReturnType<typeof stateOf>>;

export async function deployedIn(fleet: Fleet, clusters: readonly string[]): Promise<Deployed> {
  const lists = clusters.map(async (name) => [name, await fleet.cluster(name).list("ConfigMap")]);
  return Object.fromEntries(await Promise.all(lists));
}

/** `before` tells which objects are still the same ones, and which passwords have changed. */
export async function stateOf(fleet: Fleet, before: Deployed) {
  const list = (kind: string): Promise<AnyObject[]> => fleet.admin.list(kind);
  const [deployed, profiles, summaries, configurations, policies, copies] = await Promise.all([
    deployedIn(fleet, Object.keys(before)),
    list("ClusterProfile"),
    list("ClusterSummary"),
    list("ClusterConfiguration"),
    list("RolloutPolicy"),
    fleet.admin.list("ConfigMap", fleet.management.namespace),
  ]);
  const lifecycle = ({ metadata }: AnyObject) => ({
    finalizers: metadata.finalizers,
    isTerminating: metadata.deletionTimestamp !== undefined,
    owners: metadata.ownerReferences?.map(({ uid }) => profiles.find((p) => p.metadata.uid === uid)?.metadata.name),
  });
  const clusters = Object.entries(deployed).map(([cluster, objects]) => {
    const described = byName(objects, ({ metadata, data }) => {
      const earlier = before[cluster]?.find((each) => each.metadata.name === metadata.name);
      return {
        version: data?.version,
        owner: metadata.annotations?.["projectsveltos.io/owner-name"],
        isOriginal: earlier?.metadata.uid === metadata.uid,
        hasNewPassword: data?.password !== earlier?.data?.password,
      };
    });
    return [cluster, described] as const;
  });
  const generated = [...profiles, ...copies].flatMap(({ kind, metadata: { name, labels } }) => {
    const match = labels?.["eventtrigger.lib.projectsveltos.io/resourcename"];
    return match ? [{ kind, name, alias: `for-${match}` }] : [];
  });
  const state = {
    generated: generated.map(({ kind, alias }) => `${kind} ${alias}`).sort(),
    clusters: Object.fromEntries(clusters),
    profiles: byName(profiles, (profile) => ({
      ...lifecycle(profile),
      reason: readyOf(profile)?.reason,
      isObserved: profile.status?.observedGeneration === profile.metadata.generation,
      phase: profile.status?.rollout?.phase,
      counts: profile.status?.clusters,
      matching: namesOf(profile.status?.matchingClusters),
      slots: profile.status?.slots?.length ?? 0,
    })),
    summaries: byName(summaries, (summary) => ({
      ...lifecycle(summary),
      reason: readyOf(summary)?.reason,
      isAnswered: desired(summary, "attempt") === String(summary.status?.attempt),
      orders: [desired(summary, "held"), desired(summary, "withdraw")],
      inventory: namesOf(summary.status?.inventory),
    })),
    configurations: byName(configurations, (configuration) => ({
      ...lifecycle(configuration),
      entries: configuration.status?.clusterProfileResources?.map(({ clusterProfileName, Features }: AnyObject) => [
        clusterProfileName,
        namesOf(Features?.flatMap(({ resources }: AnyObject) => resources ?? [])),
      ]),
    })),
    policies: byName(policies, ({ status }) => ({ slots: status?.slots?.length ?? 0 })),
  };
  // The name of a generated profile has a digest of the fleet's namespace.
  const text = generated.reduce((each, { name, alias }) => each.replaceAll(name, alias), JSON.stringify(state));
  return JSON.parse(text) as typeof state;
}

function byName<T>(objects: readonly AnyObject[], describe: (object: AnyObject) => T): Record<string, T> {
  return Object.fromEntries(objects.map((object) => [object.metadata.name, describe(object)]));
}

function namesOf(items: readonly { name: string }[] = []): string[] {
  return items.map(({ name }) => name).sort();
}
