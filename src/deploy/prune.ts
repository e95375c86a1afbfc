/** Takes objects and releases out of a cluster, or out of our hands, as `removal.ts` decides. */
import pRetry from "p-retry";
import { type InventoryEntry, isRelease } from "../api/cluster-summary.ts";
import { describeProfile } from "../api/identity.ts";
import { deleteObject } from "./audit.ts";
import type { Heir } from "./claims.ts";
import { claim, disown, uninstall } from "./helm/execute.ts";
import { guardFor } from "./helm/guard.ts";
import { describeEntry, isContainer, REMOVAL_STAGES, removedIn, union, without } from "./inventory.ts";
import { disowning, handingOver, type MarksPatch } from "./marks.ts";
import { Owners } from "./ownership.ts";
import { holding, type Pass } from "./pass.ts";
import { awaitingDeletion } from "./plan.ts";
import { RACES } from "./races.ts";
import { failAtHome, type Problem } from "./refusal.ts";
import { failureTo, planRemoval, type Pruning, type Removal, uninstallOf } from "./removal.ts";
import { targetFor } from "./target.ts";

/** Notes in the attempt what remains listed. */
export async function confirmAndPrune(pass: Pass, pruning: Pruning): Promise<Problem[]> {
  if (pruning.stale.length === 0) return [];
  const remote = pruning.stale.filter(({ local }) => !local);
  return holding(pass, remote, async () => {
    await pass.attempt.confirm();
    return prune(pass, pruning);
  });
}

async function prune(pass: Pass, pruning: Pruning): Promise<Problem[]> {
  const { attempt } = pass;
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
      const progress = { earlier: done, owners: new Owners(pass.target) };
      for (const entry of entries) {
        open.delete(entry);
        const removal = await settle(pass, entry, async () => {
          const planned = await planRemoval(pass, entry, pruning, progress);
          const problem = await carryOut(pass, planned, { ...pruning, waits, onDetached });
          return problem ? { entry, fate: "fail", problem } : planned;
        });
        if (removal.fate !== "fail") done.push(removal);
        else problems.push(removal.problem);
        // An earlier release may be what this one needs in order to go.
        if (isRelease(entry) && problems.length > 0) break;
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

/** A Local object is locked only for its own turn, since the passes of other clusters may be waiting for it. */
async function settle(pass: Pass, entry: InventoryEntry, work: () => Promise<Removal>): Promise<Removal> {
  try {
    return await holding(pass, entry.local ? [entry] : [], () => pRetry(work, RACES));
  } catch (error) {
    return { entry, fate: "fail", problem: failureTo(entry, error) };
  }
}

interface Orders extends Pruning {
  /** Whether an object has to be gone, and not just on its way, before the next stage. */
  readonly waits: boolean;
  readonly onDetached: (entry: InventoryEntry) => void;
}

async function carryOut(pass: Pass, removal: Removal, orders: Orders): Promise<Problem | undefined> {
  const { entry, history, found } = removal;
  const { target } = pass;
  if (removal.fate === "fail") return removal.problem;
  if (removal.fate === "forget") return undefined;
  if (removal.fate === "keep") {
    const message = `the profile selects this cluster again, and wants ${describeEntry(entry)}`;
    return orders.mode === "prune" ? undefined : { reason: "Provisioning", message };
  }
  target.checkpoint();
  if (removal.fate === "handOver") return handOver(pass, removal, removal.heir);

  if (removal.fate === "disown") {
    if (history) await disown(target, history);
    if (found) await patch(pass, removal, disowning(found.live, target.pair.profile));
    target.audit.kept(entry, removal.why, orders.mode !== "leave");
  } else if (history) {
    const release = uninstallOf(entry, orders.last);
    await uninstall(pass, release, history, guardFor(pass, release, orders, orders.onDetached));
  } else if (found) {
    const held = await deleteObject(pass, entry, found);
    if (orders.waits && held?.metadata.finalizers?.length) return awaitingDeletion(describeEntry(entry), held);
  }
  return undefined;
}

async function patch(pass: Pass, { entry, found }: Removal, marks: MarksPatch): Promise<void> {
  const { client } = await targetFor(pass, entry);
  // The patch's resourceVersion ties it to the marks that were just checked.
  if (found) await client.mergePatch(found.type, found.live.metadata, marks);
}

async function handOver(pass: Pass, removal: Removal, heir: Heir): Promise<Problem | undefined> {
  const { entry, found, history } = removal;
  const { target, neighbours } = pass;
  const listed = { ...entry, featureID: heir.through === "crds" ? entry.featureID : heir.through };
  // Listed first, so that the heir removes it even if it leaves before its next pass.
  const isListed = await heir
    .summary()
    .then((summary) => neighbours.markPending(summary, listed))
    .catch(failAtHome);
  if (!isListed) {
    const message = `${describeProfile(heir.pair.profile)} changed while it was being given ${describeEntry(entry)}`;
    return { reason: "Provisioning", message };
  }
  if (history) await claim({ ...target, pair: heir.pair }, history, undefined, heir.tier);
  if (found) await patch(pass, removal, handingOver(found.live, heir.pair, heir.tier, target.pair.profile));
  target.audit.handedOver(entry, heir.pair);
  return undefined;
}
