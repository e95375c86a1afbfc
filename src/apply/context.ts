/** What deploying and withdrawing have in common. */
import { type Condition, isFailure } from "../api/conditions.ts";
import { clusterKey } from "../api/identity.ts";
import { type InventoryEntry, isRelease } from "../api/resources/cluster-summary.ts";
import type { Attempt } from "./attempt.ts";
import type { Checker } from "./health/checks.ts";
import type { Hold } from "./health/hold.ts";
import type { Helm } from "./helm/helm.ts";
import type { Locks } from "./locks.ts";
import type { ObjectBudget } from "./object-budget.ts";
import type { Claims } from "./ownership/claims.ts";
import type { Neighbours } from "./ownership/neighbours.ts";
import type { Report } from "./summary-status.ts";

export interface ApplyContext extends Checker {
  readonly attempt: Attempt;
  readonly locks: Locks;
  readonly budget: ObjectBudget;
  readonly helm: Helm;
  readonly neighbours: Neighbours;
  readonly claims: Claims;
}

export interface ApplyResult extends Report {
  /** Set when the reconcile stopped at a gate. */
  readonly hold?: Hold;
}

/** An object's namespace is left out of the key, because it is not known to matter until the kind has been looked up. */
export function holding<R>(
  { locks, target }: ApplyContext,
  objects: readonly (Partial<InventoryEntry> & Pick<InventoryEntry, "group" | "kind" | "name">)[],
  work: () => Promise<R>,
): Promise<R> {
  const cluster = clusterKey(target.pair.cluster);
  return locks.hold(
    objects.map(
      (each) =>
        `${each.local ? "" : cluster}/${each.group}/${each.kind}/${isRelease(each) ? each.namespace : ""}/${each.name}`,
    ),
    work,
  );
}

const MAX_QUOTED = 3;

export function summarize(problems: readonly Condition[]): Condition {
  const sorted = problems.toSorted((a, b) => Number(isFailure(b)) - Number(isFailure(a)));
  const quoted = sorted.slice(0, MAX_QUOTED).map(({ message }) => message);
  if (sorted.length > MAX_QUOTED) quoted.push(`and ${sorted.length - MAX_QUOTED} more`);
  return { reason: sorted[0]?.reason ?? "InternalError", message: quoted.join("; ") };
}
