/** The record of what was deleted from a cluster, and of what was left there. */
import type { Logger } from "pino";
import { describeCluster, describeProfile, type Pair } from "../../api/identity.ts";
import { isTerminating, type KubeObject, type ResourceType } from "../../api/object.ts";
import { type ClusterSummary, type InventoryEntry, isRelease } from "../../api/resources/cluster-summary.ts";
import type { EventRecorder } from "../../runtime/events.ts";
import { describeRelease } from "../helm/records.ts";
import { describeEntry } from "../inventory.ts";
import { type AuditLog, type Target, targetFor } from "../target.ts";

export interface AuditTrail {
  readonly log: Logger;
  readonly events: Pick<EventRecorder, "record">;
}

type Named = Omit<InventoryEntry, "featureID">;

export class Audit implements AuditLog {
  constructor(
    private readonly trail: AuditTrail | undefined,
    private readonly summary: ClusterSummary,
    private readonly pair: Pair,
  ) {}

  deleted(entry: Named, why: string): void {
    this.#log(`deleted ${describe(entry)}: ${why}`);
  }

  handedOver(entry: Named, nextOwner: Pair): void {
    this.#log(`handed ${describe(entry)} over to ${describeProfile(nextOwner.profile)}`);
  }

  /** What the profile was told to leave behind is no news, and would crowd out other Events. */
  kept(entry: Named, why: string, isNews = true): void {
    const message = `kept ${describe(entry)}: ${why}`;
    this.#log(message);
    if (isNews) this.trail?.events.record(this.summary, "Normal", "Kept", message);
  }

  #log(message: string): void {
    const { profile, cluster } = this.pair;
    this.trail?.log.info({ profile: describeProfile(profile), cluster: describeCluster(cluster) }, message);
  }
}

/** Returns the object if it is on its way out but not gone yet. The resourceVersion ties the deletion to the decision. */
export async function deleteObject(
  context: { readonly target: Target },
  entry: Named,
  { type, live }: { readonly type: ResourceType; readonly live: KubeObject },
  {
    why = "the profile no longer wants it",
    propagationPolicy,
  }: { readonly why?: string; readonly propagationPolicy?: string } = {},
): Promise<KubeObject | undefined> {
  if (isTerminating(live)) return live;
  const { client, audit } = await targetFor(context, entry);
  const held = await client.delete(type, live.metadata, { propagationPolicy });
  audit.deleted(entry, why);
  return held;
}

function describe(entry: Named): string {
  return isRelease(entry) ? describeRelease(entry) : describeEntry(entry);
}
