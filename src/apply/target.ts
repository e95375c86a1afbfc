import type { Pair } from "../api/identity.ts";
import type { InventoryEntry } from "../api/resources/cluster-summary.ts";
import type { DriftExclusion } from "../api/spec/patches.ts";
import type { Connection } from "../cluster/connections.ts";
import type { Clock } from "../runtime/clock.ts";
import type { AddressRule } from "../source/address.ts";

/** A cluster, as one profile sees it during one reconcile. */
export interface Target extends Connection {
  /** Whether this is the management cluster, for objects with `deploymentType: Local`. */
  readonly isLocal: boolean;
  readonly pair: Pair;
  readonly exclusions?: readonly DriftExclusion[];
  /** What the profile's annotation says of every object that says nothing itself. */
  readonly prunePolicy?: "enabled" | "disabled";
  /** See `ManagerOptions`. */
  readonly showsSecrets?: boolean;
  /** Where the profile's checks may fetch from, if not from everywhere. */
  readonly addressRule?: AddressRule;
  readonly audit: AuditLog;
  /** See `targetFor`. */
  readonly openLocal: () => Promise<Connection>;
  readonly clock: Clock;
  /** Aborts when the controller stops, and while Helm may be running, at the desired state's deadline too. */
  readonly signal: AbortSignal;
  /** Throws once the reconcile has been superseded or the controller is stopping. Call it before each write. */
  readonly checkpoint: () => void;
}

/** The cluster that a revision's object or an inventory entry belongs in. */
export async function targetFor(
  { target }: { readonly target: Target },
  { local }: { readonly local?: boolean },
): Promise<Target> {
  if (!local || target.isLocal) return target;
  const { client, discovery, endpoint } = await target.openLocal();
  return { ...target, client, discovery, endpoint, isLocal: true };
}

export interface AuditLog {
  deleted(entry: Omit<InventoryEntry, "featureID">, why: string): void;
  kept(entry: Omit<InventoryEntry, "featureID">, why: string, isNoteworthy?: boolean): void;
  handedOver(entry: Omit<InventoryEntry, "featureID">, to: Pair): void;
}
