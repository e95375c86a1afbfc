/** Puts the clusters that share a cause together, so that a status does not grow with the fleet. */
import { clip } from "../api/conditions.ts";
import { isFailureReason, isRetriable } from "../api/failure.ts";
import type { ClusterId } from "../api/identity.ts";
import { keyOf } from "../api/object.ts";
import type { FailureGroup } from "../api/resources/profile.ts";

const MAX_GROUPS = 20;
const MAX_NAMES = 50;

interface Cause {
  readonly reason: string;
  readonly message: string;
}

export interface Group<C extends Cause> {
  readonly condition: C;
  readonly clusters: [ClusterId, ...ClusterId[]];
}

/** With those that retrying cannot help first, then the largest. */
export function groupsOf<C extends Cause>(
  members: readonly { readonly cluster: ClusterId; readonly condition: C }[],
): Group<C>[] {
  const groupBy = (causeOf: (condition: C) => string): Group<C>[] => {
    const byCause = new Map<string, Group<C>>();
    for (const { cluster, condition } of members) {
      const group = byCause.get(causeOf(condition));
      if (group) group.clusters.push(cluster);
      else byCause.set(causeOf(condition), { condition, clusters: [cluster] });
    }
    return [...byCause.values()];
  };
  const exact = groupBy(({ reason, message }) => `${reason} ${message}`);
  // Messages that name an address or a namespace differ for every cluster.
  const all = exact.length <= MAX_GROUPS ? exact : groupBy(({ reason }) => reason);
  const isStalled = ({ condition: { reason } }: Group<C>): number =>
    Number(isFailureReason(reason) && !isRetriable({ reason }));
  return all.sort((a, b) => isStalled(b) - isStalled(a) || b.clusters.length - a.clusters.length);
}

export function failureGroup({ condition, clusters }: Group<Cause>): FailureGroup {
  const names = clusters.slice(0, MAX_NAMES).map(keyOf);
  return { reason: condition.reason, message: clip(condition.message), count: clusters.length, clusters: names };
}

/** As in `fleet/oslo and 3 more: …`. */
export function describeGroup({ condition, clusters: [first, ...others] }: Group<Cause>): string {
  return `${keyOf(first)}${others.length > 0 ? ` and ${others.length} more` : ""}: ${condition.message}`;
}
