/** What one reconcile of one profile on one cluster works with, and what it comes to. */
import type { Condition } from "../../api/conditions.ts";
import type { Pair } from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { ProfileStatus } from "../../api/resources/profile.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { OwnSource } from "../../revision/profile-version.ts";
import type { Reader } from "../../revision/references.ts";
import type { Member } from "../../rollout/member.ts";
import { isGoverned, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { ApiReader } from "../profile/api-reader.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import type { Assigner } from "./assigner.ts";
import { following, lifted } from "./cluster-summary.ts";
import type { Prerequisites } from "./prerequisites.ts";
import type { Records } from "./records.ts";
import type { SlotGate } from "./slot-gate.ts";

export interface PlacementServices {
  readonly records: Records;
  readonly assigner: Assigner;
  readonly prerequisites: Prerequisites;
  readonly slotGate: SlotGate;
  readonly snapshots: ProfileSnapshots;
  readonly apiReader: ApiReader;
  readonly clusters: Clusters;
}

export interface PlacementScope extends PlacementServices {
  readonly snapshot: ProfileSnapshot;
  /** The profile's status as the reconcile began. A change in what it allows queues another. */
  readonly status: ProfileStatus | undefined;
  readonly pair: Pair;
  /** Fills up as the reconcile reads sources that the rollout does not hold. */
  readonly ownSources: Map<string, OwnSource>;
}

/** For a cluster that matches, and exists. */
export interface Placing extends PlacementScope {
  readonly cluster: Cluster;
  readonly reader: Reader;
  readonly clock: Clock;
  /** How long an update that missed its deadline and halted nothing rests before it is admitted again. */
  readonly readmitMs: number;
  /** Called before a new revision is written, which may take a while or fail. */
  readonly onOutdated: () => void;
}

/** What a reconcile made of one profile on one cluster. */
export interface PlacementResult extends Pick<Member, "position" | "sources" | "wants"> {
  /** The condition says why no revision could be made. */
  readonly isOfContent?: boolean;
  /** The revision that waits for it is empty. */
  readonly isWithdrawal?: boolean;
  /** See `PendingWithdrawal`. */
  readonly isRoutine?: boolean;
  readonly condition: Condition;
  /** Why the ClusterConfiguration could not be written. */
  readonly unrecorded?: Condition;
  /** The version that the rest is true of. Without one, the cached version stands in. */
  readonly summary?: ClusterSummary;
  /** When time alone will change it. */
  readonly until?: number;
}

/** Leaves the cluster at its revision. Where nothing has to admit it, a held revision is deployed again. */
export async function keep(
  { snapshot, status, records }: PlacementScope,
  summary: ClusterSummary | undefined,
  change: (current: ClusterSummary) => ClusterSummary = isGoverned(snapshot, status) ? (current) => current : lifted,
): Promise<ClusterSummary | undefined> {
  return summary && records.summaries.update(summary, (current) => following(change(current), snapshot.profile));
}
