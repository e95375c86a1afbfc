/** Reads what `status` explains from. */
import { messageOf } from "../../api/failure.ts";
import { type ClusterId, type ProfileId, profileIdOf } from "../../api/identity.ts";
import { clusterLabels, profileLabels } from "../../api/names.ts";
import type { StringMap } from "../../api/object.ts";
import { clusterSummaries, type ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { clusterProfiles, type Profile, profiles } from "../../api/resources/profile.ts";
import { rolloutPolicies, type RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { capiClusters, type Cluster, fromCapi, fromSveltos } from "../../cluster/cluster.ts";
import { isNotFound } from "../../kube/errors.ts";
import { isForbidden } from "../common/errors.ts";
import type { Feed } from "../common/feed.ts";
import { missing, typeOf } from "./reference.ts";
import { FleetView } from "../../status/view.ts";

/** One that `isAmongMany` comes from a list that they all share. */
export async function readProfile(feed: Feed, id: ProfileId, isAmongMany = false): Promise<Profile> {
  const scope = { namespace: id.namespace, fieldSelector: isAmongMany ? undefined : `metadata.name=${id.name}` };
  const profile = await feed.find(typeOf(id), scope, id);
  if (!profile) throw missing(id);
  return profile;
}

/** With a namespace, only its Profiles. */
export async function readProfiles(
  feed: Feed,
  namespace: string | undefined,
  labelSelector?: string,
): Promise<Profile[]> {
  const types = namespace ? [profiles] : [clusterProfiles, profiles];
  return (await Promise.all(types.map((type) => feed.list(type, { namespace, labelSelector })))).flat();
}

export async function readClusters(feed: Feed, namespace: string | undefined): Promise<Cluster[]> {
  const ifServed = (version: string) => feed.list(capiClusters(version), { namespace });
  const unless404 = (error: unknown): undefined => {
    if (!isNotFound(error)) throw error;
  };
  const readCapi = async () =>
    (await ifServed("v1beta2").catch(unless404)) ?? (await ifServed("v1beta1").catch(unless404)) ?? [];
  const [sveltos, capi] = await Promise.all([
    ifAllowed(feed, feed.list(sveltosClusters, { namespace })),
    ifAllowed(feed, readCapi()),
  ]);
  const now = Date.now();
  return [...sveltos.map((each) => fromSveltos(each, now)), ...capi.map((each) => fromCapi(each, undefined))];
}

/** One profile on all of its clusters. */
export async function viewOfProfile(feed: Feed, profile: Profile): Promise<FleetView> {
  const id = profileIdOf(profile);
  const [summaries, clusters, policies] = await Promise.all([
    summariesOf(feed, id),
    readClusters(feed, id.namespace),
    readPolicies(feed, [profile]),
  ]);
  return new FleetView({ profiles: [profile], summaries, clusters, policies });
}

/** Every profile on one cluster. Other clusters' summaries are read only for profiles that might be in its way. */
export async function viewOfCluster(feed: Feed, cluster: ClusterId, clusters: readonly Cluster[]): Promise<FleetView> {
  const { namespace } = cluster;
  const [shared, local, own] = await Promise.all([
    ifAllowed(feed, feed.list(clusterProfiles)),
    feed.list(profiles, { namespace }),
    feed.list(clusterSummaries, { namespace, labelSelector: selector(clusterLabels(cluster)) }),
  ]);
  const all = [...shared, ...local];
  const moving = all.filter(({ status }) => status?.slots?.length || status?.rollout?.phase === "Progressing");
  const [policies, ...others] = await Promise.all([
    readPolicies(feed, all),
    ...moving.map((profile) => ifAllowed(feed, summariesOf(feed, profileIdOf(profile)))),
  ]);
  return new FleetView({ profiles: all, summaries: [...others.flat(), ...own], clusters, policies });
}

function summariesOf(feed: Feed, id: ProfileId): Promise<ClusterSummary[]> {
  return feed.list(clusterSummaries, { namespace: id.namespace, labelSelector: selector(profileLabels(id)) });
}

async function readPolicies(feed: Feed, users: readonly Profile[]): Promise<RolloutPolicy[]> {
  return users.some(({ status }) => status?.policy) ? ifAllowed(feed, feed.list(rolloutPolicies)) : [];
}

/** A tenant may read only its own namespace, and should still get as much of an answer as that gives. */
export async function ifAllowed<T>(feed: Feed, list: Promise<T[]>): Promise<T[]> {
  try {
    return await list;
  } catch (error) {
    if (!isForbidden(error)) throw error;
    feed.warn(`this is incomplete: ${messageOf(error)}`);
    return [];
  }
}

function selector(labels: StringMap): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}
