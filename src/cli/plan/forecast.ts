/** What would happen to each cluster of each profile that the given objects concern. */
import pLimit from "p-limit";
import { isReady } from "../../api/conditions.ts";
import { deploysTheSame, desiredStateOf, isInherited, observedConditionOf } from "../../api/desired-state.ts";
import type { Failure } from "../../api/failure.ts";
import { type ClusterId, clusterKey, pairKey, pairOf, profileIdOf, profileKey } from "../../api/identity.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { type Change, isDifference } from "../../apply/preview/change.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { following } from "../../controllers/placement/cluster-summary.ts";
import { readSnapshot } from "../../controllers/profile/read.ts";
import { subscribingReader } from "../../revision/references.ts";
import { describeEmptyWaves, waveOf } from "../../rollout/policy.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { failureOf } from "../../runtime/failure.ts";
import { pauseOf } from "../../status/cluster-status.ts";
import { Reach } from "./reach.ts";
import { compare, type PlannedCluster } from "./rehearsal.ts";
import type { World } from "./world.ts";

/** `unverified` has no new revision, but is not known to run the one it has. */
export type ClusterChange = "join" | "leave" | "update" | "unchanged" | "unverified" | "failed";

export interface ClusterForecast {
  readonly cluster: ClusterId;
  readonly fate: ClusterChange;
  readonly changes?: readonly Change[];
  readonly notes?: readonly string[];
  readonly unreachable?: string;
  readonly failure?: Failure;
  /** Whether the limit on withdrawals counts it. */
  readonly isWithdrawal?: boolean;
}

export interface Forecast {
  readonly snapshot: ProfileSnapshot;
  readonly clusters: readonly ClusterForecast[];
  /** Says which of its policy's waves select none of its clusters, if any. */
  readonly emptyWaves?: string;
}

interface Context {
  readonly world: World;
  readonly reach: Reach;
  readonly snapshot: ProfileSnapshot;
  /** Whether the profile or a source that all its clusters share is given. */
  readonly isShared: boolean;
}

const PARALLEL_PROFILES = 4;
const PARALLEL_CLUSTERS = 16;

export async function forecast(world: World): Promise<Forecast[]> {
  const reach = new Reach(world.edits, world.profiles);
  const keyOf = (profile: Profile): string => profileKey(profileIdOf(profile));
  const isInWorkingCopy = ({ spec }: Profile): boolean => world.workingCopies.isReadBy(spec);
  const candidates = world.profiles.list().filter((each) => reach.mayConcern(each) || isInWorkingCopy(each));
  const limit = pLimit(PARALLEL_CLUSTERS);
  const forecastProfile = async (profile: Profile): Promise<Forecast[]> => {
    let isShared = reach.isGiven(profile) || isInWorkingCopy(profile);
    const snapshot = await readSnapshot(world, profile, undefined, (topic) => {
      isShared ||= reach.hasTopic(topic);
    });
    if (snapshot.content.type === "refused") return isShared ? [{ snapshot, clusters: [] }] : [];
    const context = { world, reach, snapshot, isShared };
    const clusters = (await limit.map(clustersOf(world, snapshot), (id) => forecastCluster(context, id))).flat();
    return isShared || clusters.length > 0 ? [{ snapshot, clusters, emptyWaves: emptyWavesOf(world, snapshot) }] : [];
  };
  const sorted = candidates.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  return (await pLimit(PARALLEL_PROFILES).map(sorted, forecastProfile)).flat();
}

/** What the profile, as it is, would do to its clusters. */
export async function forecastFor(world: World, profile: Profile): Promise<Forecast> {
  const snapshot = await readSnapshot(world, profile, undefined, () => {});
  const context = { world, reach: new Reach([], world.profiles), snapshot, isShared: true };
  const clusters = await pLimit(PARALLEL_CLUSTERS).map(clustersOf(world, snapshot), (id) =>
    forecastCluster(context, id),
  );
  return { snapshot, clusters: clusters.flat() };
}

export function summaryOf(
  { summaries }: World,
  { id }: ProfileSnapshot,
  cluster: ClusterId,
): ClusterSummary | undefined {
  return summaries.byIndex("pair", pairKey({ profile: id, cluster }))[0];
}

function emptyWavesOf({ clusters }: World, { selection, policy }: ProfileSnapshot): string | undefined {
  const selected = clusters.list().filter((cluster) => selection?.includes(cluster, cluster));
  return describeEmptyWaves(
    policy,
    selected.map(({ labels }) => waveOf(policy, labels)),
  );
}

/** Those that it selects, and those that it is on. */
function clustersOf({ clusters, summaries }: World, { id, selection }: ProfileSnapshot): ClusterId[] {
  const selected = clusters.list().filter((cluster) => selection?.includes(cluster, cluster));
  const placed = summaries.byIndex("profile", profileKey(id)).flatMap((summary) => pairOf(summary)?.cluster ?? []);
  const all = new Map([...selected, ...(selection?.named ?? []), ...placed].map((each) => [clusterKey(each), each]));
  return [...all]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { type, namespace, name }]) => ({ type, namespace, name }));
}

/** Empty for a cluster that the given objects have nothing to do with. */
async function forecastCluster(context: Context, id: ClusterId): Promise<ClusterForecast[]> {
  const { world, reach, snapshot, isShared } = context;
  world.signal.throwIfAborted();
  const cluster = world.clusters.get(id);
  if (!cluster || cluster.terminating) {
    const notes = ["the cluster is not registered, or is being deleted, so nothing is deployed to it"];
    return isShared ? [{ cluster: id, fate: "unchanged", notes }] : [];
  }
  const summary = summaryOf(world, snapshot, id);
  const isSelected = snapshot.selection?.includes(id, cluster) ?? false;
  const moves = isSelected !== (summary !== undefined);
  let isConcerned = isShared || reach.hasCluster(id) || (moves && reach.mayMove(snapshot.profile));
  if (!isConcerned && !(isSelected && reach.mayRead(snapshot.profile))) return [];

  const reader = subscribingReader(world, (topic) => {
    isConcerned ||= reach.hasTopic(topic);
  });
  try {
    const proposal = isSelected ? await world.assigner.propose(snapshot, cluster, summary, reader) : undefined;
    if (!isConcerned) return [];
    const subject = { snapshot, cluster, summary, proposal };
    const outcome = proposal ? await forecastStay(world, subject) : await forecastLeave(world, subject);
    const holds = outcome.fate === "unchanged" ? [] : holdsOn(snapshot, cluster, summary);
    return [{ ...outcome, cluster: id, notes: [...(outcome.notes ?? []), ...holds] }];
  } catch (error) {
    return isConcerned ? [{ cluster: id, fate: "failed", failure: failureOf(error) }] : [];
  }
}

type Prospect = Omit<ClusterForecast, "cluster">;

async function forecastStay(world: World, subject: PlannedCluster): Promise<Prospect> {
  const { cluster, summary, proposal } = subject;
  const running = summary && desiredStateOf(summary).assignment;
  const isSame = proposal !== undefined && deploysTheSame(running, proposal.assignment);
  // The controller would not touch it either, so a fleet that an edit leaves alone costs no connection.
  if (isSame && summary && isReady(observedConditionOf(summary)) && !cluster.obstacle) return { fate: "unchanged" };

  const { changes, unreachable } = await compare(world, subject);
  const isNew = running?.clusterUid !== cluster.uid && !(summary && isInherited(summary));
  const isWithdrawal = !isSame && !isNew && proposal !== undefined && (await world.assigner.isEmpty(proposal));
  if (isNew) return { fate: "join", changes, unreachable };
  if (changes.some(isDifference)) return { fate: "update", changes, unreachable, isWithdrawal };
  if (isSame) return { fate: unreachable ? "unverified" : "unchanged", unreachable };
  return { fate: "update", changes, unreachable, notes: ["it gets a new revision, in which no object differs"] };
}

async function forecastLeave(world: World, subject: PlannedCluster): Promise<Prospect> {
  const doubt = subject.snapshot.selection?.doubt;
  if (doubt) return { fate: "unverified", notes: [`it may leave, but ${doubt.message}`] };
  return { ...(await compare(world, subject)), fate: "leave", isWithdrawal: true };
}

function holdsOn({ profile }: ProfileSnapshot, cluster: Cluster, summary: ClusterSummary | undefined): string[] {
  return [
    pauseOf(cluster, summary ? following(summary, profile) : profile)?.message,
    cluster.obstacle && `the controller waits for it: ${cluster.obstacle.message}`,
    summary && isInherited(summary) ? "Sveltos deployed here, so any difference has to be approved" : undefined,
    isTerminating(profile) ? "the profile is being deleted" : undefined,
  ].filter((note) => note !== undefined);
}
