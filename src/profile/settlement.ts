/** Chooses what one pass does about one profile on one cluster: place it, withdraw it, or wait. */
import type { Condition } from "../api/conditions.ts";
import { ownerReferenceTo } from "../api/identity.ts";
import { isTerminating } from "../api/object.ts";
import { isNamespaceTerminating, isNotFound } from "../kube/errors.ts";
import type { PlacementResult } from "./outcome.ts";
import { forgetCluster, isAbandoned } from "./parting.ts";
import { place } from "./placement.ts";
import { reattach, seemsRestored } from "./restoration.ts";
import type { Placement } from "./steps.ts";
import { isRoutine, withdrawFrom, type Withdrawal } from "./withdrawal.ts";

export type Settlement = Omit<Placement, "cluster"> & Withdrawal;

const ABSENT: Condition = {
  reason: "ClusterNotReady",
  message: "the cluster is named in clusterRefs, but is not registered",
};

/** Undefined once the profile has no more to do with the cluster. */
export async function settle(settlement: Settlement, matched: boolean): Promise<PlacementResult | undefined> {
  const { snapshot, pair, clusters, records } = settlement;
  const cluster = clusters.get(pair.cluster);
  const isGone = !cluster || cluster.terminating;
  if (snapshot.content.type === "refused") {
    await standStill(settlement, isGone);
    return matched || records.has(pair) ? { condition: snapshot.content.failure, position: "broken" } : undefined;
  }
  const summary = records.find(pair);
  if (!isGone && summary && seemsRestored(summary, cluster, snapshot.profile)) {
    // Until a probe has given the cluster's address, letting go might orphan what the profile put there.
    if (!matched && cluster.obstacle && !isAbandoned(summary, snapshot.profile)) {
      return { condition: cluster.obstacle, position: "leaving" };
    }
    await reattach(settlement, summary, cluster);
  }
  if (!matched) {
    const condition = await withdrawFrom(settlement);
    return condition && { condition, position: "leaving", isRoutine: await isRoutine(settlement) };
  }
  return isGone ? awaitCluster(settlement) : place({ ...settlement, cluster });
}

/** A refused profile changes nothing, but must not hold up the deletion of a namespace or a CRD. */
async function standStill(settlement: Settlement, isClusterGone: boolean): Promise<void> {
  const { snapshot, pair, records } = settlement;
  const summary = records.find(pair);
  if (isClusterGone && records.has(pair)) await forgetCluster(settlement);
  else if (summary && isTerminating(summary)) await records.evacuate(snapshot.profile, pair, summary);
}

/** A cluster in `clusterRefs` gets its configuration at once, if its namespace can take one. */
async function awaitCluster(settlement: Settlement): Promise<PlacementResult> {
  const { snapshot, pair, records } = settlement;
  const leaving = records.find(pair) && (await forgetCluster(settlement));
  if (leaving) return { condition: leaving, position: "away" };
  try {
    if (!snapshot.paused) await records.configurations.join(pair, ownerReferenceTo(snapshot.profile));
  } catch (error) {
    if (!isNotFound(error) && !isNamespaceTerminating(error)) throw error;
  }
  return { condition: ABSENT, position: "away" };
}
