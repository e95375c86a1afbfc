/** Gauges for profiles, policies and the fleet. They are read from the caches, so they go when their objects do. */
import { type ProfileId, profileIdOf } from "../api/identity.ts";
import type { Profile } from "../api/resources/profile.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { type Family, formatLabels, type Labels } from "../runtime/exposition.ts";
import type { Caches } from "./caches.ts";

type Reading = readonly [labels: Labels, value: number];

const PROFILE_STATES = ["ready", "updating", "waiting", "failed", "unreachable", "paused"] as const;
const CLUSTER_STATES = ["ready", "not_ready", "unreachable", "paused"] as const;

export function seriesLabels({ kind, namespace, name }: ProfileId): Labels {
  return { profile_kind: kind, profile_namespace: namespace, profile_name: name };
}

export function overviewSeries({ profiles, policies, clusters }: Caches): Family[] {
  const perProfile = (read: (profile: Profile) => Reading[]) => (): Reading[] =>
    profiles.list().flatMap((profile) => {
      const own = seriesLabels(profileIdOf(profile));
      return read(profile).map(([labels, value]): Reading => [{ ...own, ...labels }, value]);
    });
  return [
    gauge(
      "projectsveltos_matching_clusters",
      "Clusters that the profile matches.",
      perProfile(({ status }) => (status?.clusters ? [[{}, status.clusters.matched]] : [])),
    ),
    gauge("fleetwright_profile_clusters", "The profile's clusters, by state.", perProfile(clustersByState)),
    gauge(
      "fleetwright_profile_degraded_clusters",
      "The profile's clusters where a workload has stopped being ready.",
      perProfile(({ status }) => (status?.health ? [[{}, status.health.degraded]] : [])),
    ),
    gauge("fleetwright_profile_failures", "The profile's failing clusters, by reason.", perProfile(failuresByReason)),
    gauge("fleetwright_profile_condition", "1 for the condition that is true.", perProfile(conditions)),
    gauge(
      "fleetwright_profile_slots_in_use",
      "The maxUpdate slots that are taken.",
      perProfile(({ status }) => [[{}, status?.slots?.length ?? 0]]),
    ),
    gauge("fleetwright_policy_slots_in_use", "The RolloutPolicy's slots that are taken.", () =>
      policies.list().map(({ metadata, status }) => [{ policy: metadata.name }, status?.slots?.length ?? 0]),
    ),
    gauge("fleetwright_policy_slots_limit", "The RolloutPolicy's maxConcurrent.", () =>
      policies
        .list()
        .flatMap(({ metadata, spec }): Reading[] =>
          spec.maxConcurrent ? [[{ policy: metadata.name }, spec.maxConcurrent]] : [],
        ),
    ),
    gauge("fleetwright_clusters", "Registered clusters, by state.", () => {
      const states = clusters.list().map(stateOf);
      return CLUSTER_STATES.map((state) => [{ state }, states.filter((each) => each === state).length]);
    }),
    gauge("fleetwright_token_renewal_failing", "Clusters whose token is not being renewed.", () => [
      [{}, clusters.sveltos.list().filter(({ status }) => status?.tokenRenewalFailure).length],
    ]),
  ];
}

export function gauge(name: string, help: string, read: () => Reading[]): Family {
  return { name, help, type: "gauge", samples: () => read().map(([labels, value]) => [formatLabels(labels), value]) };
}

function clustersByState({ status }: Profile): Reading[] {
  const counts = status?.clusters;
  return counts ? PROFILE_STATES.map((state) => [{ state }, counts[state]]) : [];
}

function failuresByReason({ status }: Profile): Reading[] {
  const counts = new Map<string, number>();
  for (const { reason, count } of status?.failures ?? []) counts.set(reason, (counts.get(reason) ?? 0) + count);
  return [...counts].map(([reason, count]) => [{ reason }, count]);
}

/** Without the reason, whose every change would start an alert's `for` afresh. */
function conditions({ status }: Profile): Reading[] {
  return (status?.conditions ?? []).map(({ type, status: value }) => [{ condition: type }, Number(value === "True")]);
}

function stateOf({ paused, obstacle }: Cluster): (typeof CLUSTER_STATES)[number] {
  if (paused) return "paused";
  if (!obstacle) return "ready";
  return ["ClusterUnreachable", "ClusterCheckFailed"].includes(obstacle.reason) ? "unreachable" : "not_ready";
}
