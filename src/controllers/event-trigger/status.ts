/** A trigger's status, and its limit on leaving clusters. Every function is pure. */
import { clip, type Condition, conditionIn, conditionsFor, isFailure, isReady } from "../../api/conditions.ts";
import { digestOf } from "../../api/digest.ts";
import { type ClusterId, clusterKey, referenceTo } from "../../api/identity.ts";
import { unlessEmpty } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import { isTerminating } from "../../api/object.ts";
import { MAX_LISTED } from "../../api/resources/common.ts";
import type { EventTrigger } from "../../api/resources/event-trigger.ts";
import { isCurrent, type Profile } from "../../api/resources/profile.ts";
import type { ClusterInfo } from "../../api/resources/reports.ts";
import { counted, shorten } from "../../api/wording.ts";
import { describeGroup, groupsOf } from "../../status/groups.ts";

export interface Observed {
  readonly sources: readonly { readonly cluster: ClusterId; readonly condition: Condition }[];
  readonly destinations: readonly ClusterId[];
  readonly profiles: readonly Profile[];
  /** What stands above its clusters' results. */
  readonly obstacle?: Condition;
}

export const FEWEST_HELD = 3;

/** Each generated profile has few clusters, so the limit on a profile's withdrawals would never notice a selector's typo. */
export function holdOn(trigger: EventTrigger, leaving: readonly ClusterId[], total: number): Condition | undefined {
  const id = digestOf(leaving.map(clusterKey).sort()).slice(-12);
  if (leaving.length < FEWEST_HELD || leaving.length <= total / 2) return undefined;
  return unlessApproved(
    trigger,
    id,
    `it would withdraw what it made for ${leaving.length} of its ${total} source clusters`,
  );
}

export function unlessApproved({ metadata }: EventTrigger, id: string, what: string): Condition | undefined {
  if (metadata.annotations?.[annotations.approve] === id) return undefined;
  const command = `kubectl annotate eventtrigger ${metadata.name} --overwrite ${annotations.approve}=${id}`;
  const message = `${what}. Undo the change, or approve it with: ${command}`;
  return { reason: "WithdrawalHeld", message };
}

export function triggerStatus(
  { metadata, status }: EventTrigger,
  observed: Observed,
  now: string,
): EventTrigger["status"] {
  const { sources, destinations, profiles } = observed;
  const { generation = 0 } = metadata;
  const hash = Buffer.from(String(generation)).toString("base64");
  const infoOf = ({ cluster, condition }: Observed["sources"][number]): ClusterInfo => ({
    cluster: referenceTo(cluster),
    hash,
    status: isReady(condition) ? "Provisioned" : isFailure(condition) ? "Failed" : "Provisioning",
    failureMessage: isFailure(condition) ? shorten(condition.message, 300) : undefined,
  });
  const troubleFirst = sources.toSorted((a, b) => Number(isFailure(b.condition)) - Number(isFailure(a.condition)));
  return {
    observedGeneration: generation,
    conditions: conditionsFor(overall(observed), generation, status?.conditions, now),
    profiles: profiles.length,
    matchingClusters: unlessEmpty(sources.slice(0, MAX_LISTED).map(({ cluster }) => referenceTo(cluster))),
    destinationMatchingClusterRefs: unlessEmpty(destinations.slice(0, MAX_LISTED).map(referenceTo)),
    clusterInfo: unlessEmpty(troubleFirst.slice(0, MAX_LISTED).map(infoOf)),
  };
}

/** It is `Ready` only once its profiles are. */
function overall({ sources, profiles, obstacle }: Observed): Condition {
  if (obstacle) return obstacle;
  const unready = profiles.flatMap((profile) => {
    const own = isCurrent(profile) ? conditionIn(profile.status?.conditions) : undefined;
    const condition: Condition = own ?? {
      reason: isTerminating(profile) ? "Withdrawing" : "Provisioning",
      message: "it is being read",
    };
    return isReady(condition)
      ? []
      : [{ ...condition, message: `ClusterProfile ${profile.metadata.name}: ${condition.message}` }];
  });
  const progress = `${profiles.length - unready.length} of ${counted(profiles.length, "profile")} ready, from ${counted(sources.length, "cluster")}`;
  const own = groupsOf(sources.filter(({ condition }) => !isReady(condition))).map((group) => ({
    ...group.condition,
    message: describeGroup(group),
  }));
  const all = [...own, ...unready.sort((a, b) => (a.message < b.message ? -1 : 1))];
  const worst = all.find(isFailure) ?? all[0];
  if (worst) return { reason: worst.reason, message: clip(`${progress}. ${worst.message}`) };
  return sources.length > 0
    ? { reason: "Provisioned", message: progress }
    : { reason: "NoMatchingClusters", message: "no cluster matches sourceClusterSelector" };
}
