/** Sums up the status of a profile's clusters as its own. */
import { type Condition, conditionsFor, isFailure, type Reason } from "../api/conditions.ts";
import { canonicalJson } from "../api/digest.ts";
import { clusterKey, describeCluster, parseClusterKey, referenceTo } from "../api/identity.ts";
import { isTerminating } from "../api/object.ts";
import { MAX_LISTED, type ObjectReference } from "../api/resources/common.ts";
import type { ClusterCounts, ProfileStatus } from "../api/resources/profile.ts";
import { counted } from "../api/wording.ts";
import { sameJson } from "../kube/equal.ts";
import { contentSpecOf } from "../revision/profile-version.ts";
import { governanceIn } from "../rollout/decide.ts";
import { describeRollout } from "../rollout/history.ts";
import { isDryRun, isPaced, type ProfileSnapshot, syncOf } from "../rollout/snapshot.ts";
import { type ClusterStatus, PROFILE_PAUSED, type State, stateOf } from "./cluster-status.ts";
import type { ClusterStatuses } from "./cluster-status-cache.ts";
import { failureGroup, type Group, groupsOf } from "./groups.ts";
import { profileHealth } from "./profile-health.ts";
import { activityOf, promotionOf, soakOf, stoppageOf } from "./rollout-conditions.ts";

/** Up to this size, the list adds little to the cost of a write. */
export const CHEAP_TO_LIST = 250;
const MAX_BRIEF = 200;

/** `previous` already has what `govern` decided. */
export function profileStatus(
  snapshot: ProfileSnapshot,
  statuses: ClusterStatuses,
  previous: ProfileStatus | undefined,
  now: string,
): ProfileStatus {
  const { profile, paused } = snapshot;
  const clusterStatuses = sorted(statuses.list());
  const matched = clusterStatuses.filter((clusterStatus) => clusterStatus.matched);
  // No cluster joins a paused profile, and Sveltos lists none that would.
  const joined = paused ? matched.filter(({ member }) => !member || member.update) : matched;
  const troubled = clusterStatuses.filter(({ condition }) => isFailure(condition));
  const generation = profile.metadata.generation ?? 0;
  const clusters = count(matched);
  const condition = overall(snapshot, previous ?? {}, statuses, clusterStatuses, clusters);
  const conditions = conditionsFor(condition, generation, previous?.conditions, now);
  return {
    observedGeneration: generation,
    observedSync: statuses.isComplete ? syncOf(profile) : previous?.observedSync,
    ...profileHealth(conditions, matched, statuses.isComplete, previous, now),
    ...governanceIn(previous),
    ...(isPaced(snapshot) && pacedLists(previous ?? {}, matched)),
    clusters,
    failures: listed(groupsOf(troubled).map(failureGroup)),
    waiting: listed(
      groupsOf(clusterStatuses.filter(({ condition }) => stateOf(condition) === "waiting")).map(failureGroup),
    ),
    matchingClusters: listed(matchingClusters(joined, statuses, previous)),
    failedClusters: failedClusters(troubled, previous, now),
    reconciliationSuspended: paused || undefined,
    suspensionReason: paused ? PROFILE_PAUSED.message : undefined,
  };
}

/**
 * Every report of progress carries the list, and so does every read by someone who waits for the profile. So a long one
 * grows only once each cluster has been looked at.
 */
function matchingClusters(
  joined: readonly ClusterStatus[],
  { isComplete }: ClusterStatuses,
  previous: ProfileStatus | undefined,
): ObjectReference[] {
  const references = joined.map(({ cluster }) => referenceTo(cluster));
  if (isComplete || references.length <= CHEAP_TO_LIST) return references;
  const nameOf = ({ kind, namespace, name }: ObjectReference): string => `${kind}/${namespace}/${name}`;
  const known = new Set(previous?.matchingClusters?.map(nameOf));
  return references.filter((reference) => known.has(nameOf(reference)));
}

/** As in Sveltos, these two lists exist only while `maxUpdate` paces a rollout. */
function pacedLists({ rollout, slots = [] }: ProfileStatus, matched: readonly ClusterStatus[]): ProfileStatus {
  if (!rollout || (rollout.phase === "Complete" && slots.length === 0)) return {};
  const hash = Buffer.from(rollout.id).toString("base64");
  const updated = matched.filter(({ condition }) => stateOf(condition) === "ready");
  return {
    updatingClusters: { hash, clusters: listed(slots.map(({ cluster }) => referenceTo(parseClusterKey(cluster)))) },
    updatedClusters: { hash, clusters: listed(updated.map(({ cluster }) => referenceTo(cluster))) },
  };
}

function count(matched: readonly ClusterStatus[]): ClusterCounts {
  const counts = { matched: matched.length, ready: 0, updating: 0, waiting: 0, failed: 0, unreachable: 0, paused: 0 };
  for (const { condition } of matched) counts[stateOf(condition)]++;
  return counts;
}

/** What speaks for the profile, when its clusters differ: first what needs a person, last what needs only time. */
const PRECEDENCE: readonly State[] = ["failed", "updating", "unreachable", "waiting", "paused"];

const AWAITING_WORKLOADS: readonly Reason[] = ["AwaitingHealth", "AwaitingRelease", "AwaitingJob"];

function overall(
  snapshot: ProfileSnapshot,
  status: ProfileStatus,
  statuses: ClusterStatuses,
  clusterStatuses: readonly ClusterStatus[],
  { matched, ready }: ClusterCounts,
): Condition {
  const { content } = snapshot;
  if (content.type === "refused") return content.failure;
  const stoppage = stoppageOf(snapshot, status, clusterStatuses);
  if (stoppage) return stoppage;
  // OneTime clusters that have their content do not need its source any more.
  if (content.type === "failed" && (matched === 0 || ready < matched)) return content.failure;

  const progress = `${ready} of ${counted(matched, "cluster")} ready${activityOf(snapshot, status, clusterStatuses)}`;
  const told = ({ clusters: [first, ...others], condition }: Group<Condition>): string =>
    `${progress}. ${describeCluster(first)}${others.length > 0 ? ` and ${others.length} more` : ""}: ${condition.message}`;
  const leaving = clusterStatuses.length - matched;
  const state = PRECEDENCE.find((each) => clusterStatuses.some(({ condition }) => stateOf(condition) === each));
  if (state === "updating" || (state !== "failed" && !statuses.isComplete)) {
    if (isDryRun(snapshot)) return { reason: "Previewing", message: progress };
    if (leaving > 0 && ready === matched)
      return { reason: "Withdrawing", message: `leaving ${counted(leaving, "cluster")}` };
    const updating = clusterStatuses.filter(({ condition }) => stateOf(condition) === "updating");
    const unready = updating.filter(({ condition }) => AWAITING_WORKLOADS.includes(condition.reason));
    const [worst] = groupsOf(unready);
    const isAll = worst && unready.length === updating.length && statuses.isComplete;
    return { reason: isAll ? worst.condition.reason : "Provisioning", message: worst ? told(worst) : progress };
  }

  const promotion = state === "failed" ? undefined : promotionOf(snapshot, status);
  if (promotion) return { ...promotion, message: `${progress}. ${promotion.message}` };
  const [group] = groupsOf(clusterStatuses.filter(({ condition }) => stateOf(condition) === state));
  if (group) return { reason: group.condition.reason, message: told(group) };

  if (isTerminating(snapshot.profile)) return { reason: "Withdrawn", message: "the profile has left every cluster" };
  if (isHeldBack(snapshot)) return PROFILE_PAUSED;
  if (snapshot.selection?.doubt) return snapshot.selection.doubt;
  if (isDryRun(snapshot) && clusterStatuses.length > 0) {
    return {
      reason: "Previewed",
      message: `the ClusterReports of ${counted(clusterStatuses.length, "cluster")} are current`,
    };
  }
  const soak = soakOf(snapshot, status, statuses);
  if (soak && matched > 0) return { ...soak, message: `${progress}. ${soak.message}` };
  if (content.type === "resolved" && content.isUndo) {
    const message = `${progress}, at ${describeRollout(content.digest, status.history)}, which stays until the spec or sources change`;
    return { reason: "Undone", message };
  }
  if (matched === 0)
    return { reason: "NoMatchingClusters", message: "no cluster matches clusterSelector or clusterRefs" };
  return { reason: "Provisioned", message: progress };
}

/** A paused profile's clusters can all be ready at a spec that is no longer the profile's. */
function isHeldBack({ id, profile, paused, content }: ProfileSnapshot): boolean {
  return (
    paused && content.type === "resolved" && !sameJson(content.version.spec, contentSpecOf(id, profile.spec ?? {}))
  );
}

/** As in Sveltos, the clusters whose records could not be written. */
function failedClusters(
  troubled: readonly ClusterStatus[],
  previous: ProfileStatus | undefined,
  now: string,
): ProfileStatus["failedClusters"] {
  const since = new Map(
    previous?.failedClusters?.map((each) => [canonicalJson(each.clusterRef), each.lastFailureTime]),
  );
  return listed(troubled.filter(({ condition }) => condition.reason === "APIError"))?.map(({ cluster, condition }) => {
    const clusterRef = referenceTo(cluster);
    const lastFailureTime = since.get(canonicalJson(clusterRef)) ?? now;
    return { clusterRef, failureMessage: condition.message.slice(0, MAX_BRIEF).toWellFormed(), lastFailureTime };
  });
}

function sorted(clusterStatuses: readonly ClusterStatus[]): ClusterStatus[] {
  return clusterStatuses
    .map((clusterStatus) => ({ clusterStatus, key: clusterKey(clusterStatus.cluster) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ clusterStatus }) => clusterStatus);
}

function listed<T>(items: readonly T[]): T[] | undefined {
  return items.length > 0 ? items.slice(0, MAX_LISTED) : undefined;
}
