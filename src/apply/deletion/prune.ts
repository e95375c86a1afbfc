/** Takes objects and releases out of a cluster, or out of our hands, as `decide.ts` decides. */
import pRetry from "p-retry";
import { describeProfile } from "../../api/identity.ts";
import { type InventoryEntry, isRelease } from "../../api/resources/cluster-summary.ts";
import { type ApplyContext, holding } from "../context.ts";
import { failAtHome, type Problem, RACES } from "../errors.ts";
import { claim, deleteEach, disown, uninstall } from "../helm/execute.ts";
import { guardFor } from "../helm/guard.ts";
import { describeEntry, isContainer, REMOVAL_STAGES, removedIn, union, without } from "../inventory.ts";
import type { NextOwner } from "../ownership/claims.ts";
import { disowning, handingOver, type OwnershipPatch } from "../ownership/metadata.ts";
import { Owners } from "../ownership/ownership.ts";
import { awaitingDeletion } from "../plan.ts";
import { inRemovalGroups } from "../stages.ts";
import { targetFor } from "../target.ts";
import { deleteObject } from "./audit.ts";
import { failureTo, planRemoval, type Pruning, type Removal, type RemovalProgress, uninstallOf } from "./decide.ts";

/** Notes in the attempt what remains listed. */
export async function confirmAndPrune(context: ApplyContext, pruning: Pruning): Promise<Problem[]> {
  if (pruning.stale.length === 0) return [];
  const remote = pruning.stale.filter(({ local }) => !local);
  return holding(context, remote, async () => {
    await context.attempt.confirm();
    return prune(context, pruning);
  });
}

async function prune(context: ApplyContext, pruning: Pruning): Promise<Problem[]> {
  const { attempt } = context;
  const open = new Set<InventoryEntry>(pruning.stale);
  const done: Removal[] = [];
  const problems: Problem[] = [];
  const onDetached = (entry: InventoryEntry): void => void open.add(entry);
  try {
    for (const stage of REMOVAL_STAGES) {
      // What Helm has left behind is of any kind.
      const entries =
        stage === "objects" ? [...open].filter((entry) => !isContainer(entry)).reverse() : removedIn(stage, [...open]);
      const waits = pruning.mode === "withdraw" || entries.length < open.size;
      const owners = new Owners(context.target);
      const remove = (entry: InventoryEntry, progress: RemovalProgress): Promise<Removal> =>
        settle(context, entry, async () => {
          const planned = await planRemoval(context, entry, pruning, progress);
          const problem = await carryOut(context, planned, { ...pruning, waits, onDetached });
          return problem ? { entry, fate: "fail", problem } : planned;
        });
      for (const group of inRemovalGroups(entries)) {
        const progress = { earlier: [...done], owners };
        const removals = new Map<InventoryEntry, Removal>();
        try {
          await context.target.client.concurrency.map(group, async (entry) => {
            open.delete(entry);
            removals.set(entry, await remove(entry, progress));
          });
        } finally {
          // In the order of the entries, so that a retry comes to the same status.
          for (const removal of group.flatMap((entry) => removals.get(entry) ?? [])) {
            if (removal.fate === "fail") problems.push(removal.problem);
            else done.push(removal);
          }
        }
        // An earlier release may be what this one needs in order to go.
        if (group.some(isRelease) && problems.length > 0) break;
      }
      if (problems.length > 0) break;
    }
    return problems;
  } finally {
    const kept = done.flatMap((each) => (each.fate === "keep" ? [{ ...each.entry, pending: each.isPending }] : []));
    attempt.note({
      inventory: union(
        without(
          attempt.inventory,
          done.map(({ entry }) => entry),
        ),
        kept,
      ),
    });
  }
}

/** A Local object is locked only for its own turn, since the reconciles of other clusters may be waiting for it. */
async function settle(context: ApplyContext, entry: InventoryEntry, work: () => Promise<Removal>): Promise<Removal> {
  try {
    return await holding(context, entry.local ? [entry] : [], () => pRetry(work, RACES));
  } catch (error) {
    return { entry, fate: "fail", problem: failureTo(entry, error) };
  }
}

interface Orders extends Pruning {
  /** Whether an object has to be gone, and not just on its way, before the next stage. */
  readonly waits: boolean;
  readonly onDetached: (entry: InventoryEntry) => void;
}

async function carryOut(context: ApplyContext, removal: Removal, orders: Orders): Promise<Problem | undefined> {
  const { entry, history, found } = removal;
  const { target } = context;
  if (removal.fate === "fail") return removal.problem;
  if (removal.fate === "forget") return undefined;
  if (removal.fate === "keep") {
    const message = `the profile selects this cluster again, and wants ${describeEntry(entry)}`;
    return orders.mode === "prune" ? undefined : { reason: "Provisioning", message };
  }
  target.checkpoint();
  if (removal.fate === "handOver") return handOver(context, removal, removal.nextOwner);

  if (removal.fate === "disown") {
    if (history) await disown(target, history);
    if (found) await patch(context, removal, disowning(found.live, target.pair.profile));
    target.audit.kept(entry, removal.why, orders.mode !== "leave");
  } else if (isRelease(entry)) {
    const release = uninstallOf(entry, orders.last);
    const guard = guardFor(context, release, orders, orders.onDetached);
    await (history ? uninstall(context, release, history, guard) : deleteEach(target, removal.remains ?? [], guard));
  } else if (found) {
    const held = await deleteObject(context, entry, found);
    if (orders.waits && held?.metadata.finalizers?.length) return awaitingDeletion(describeEntry(entry), held);
  }
  return undefined;
}

async function patch(context: ApplyContext, { entry, found }: Removal, ownershipKeys: OwnershipPatch): Promise<void> {
  const { client } = await targetFor(context, entry);
  // The patch's resourceVersion ties it to the ownership metadata that were just checked.
  if (found) await client.mergePatch(found.type, found.live.metadata, ownershipKeys);
}

async function handOver(context: ApplyContext, removal: Removal, nextOwner: NextOwner): Promise<Problem | undefined> {
  const { entry, found, history } = removal;
  const { target, neighbours } = context;
  const listed = { ...entry, featureID: nextOwner.through === "crds" ? entry.featureID : nextOwner.through };
  // Listed first, so that the next owner removes it even if it leaves before its next reconcile.
  const isListed = await nextOwner
    .summary()
    .then((summary) => neighbours.markPending(summary, listed))
    .catch(failAtHome);
  if (!isListed) {
    const message = `${describeProfile(nextOwner.pair.profile)} changed while it was being given ${describeEntry(entry)}`;
    return { reason: "Provisioning", message };
  }
  if (history) await claim({ ...target, pair: nextOwner.pair }, history, undefined, nextOwner.tier);
  if (found)
    await patch(context, removal, handingOver(found.live, nextOwner.pair, nextOwner.tier, target.pair.profile));
  target.audit.handedOver(entry, nextOwner.pair);
  return undefined;
}
