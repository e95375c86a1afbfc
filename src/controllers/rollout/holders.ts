import { parseClusterKey, parseProfileKey } from "../../api/identity.ts";
import { keyOf, type ObjectName } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Slot } from "../../api/resources/rollout-status.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import type { HolderOf } from "../../rollout/decide.ts";
import { updateOf } from "../../rollout/member.ts";
import type { Holder } from "../../rollout/slots.ts";
import type { FleetStatus } from "../../status/cluster-status-cache.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";

/** Finds out what has become of the updates that slots were given for. */
export class Holders {
  constructor(
    private readonly snapshots: ProfileSnapshots,
    private readonly statuses: FleetStatus,
    private readonly summaries: CachedClient<ClusterSummary>,
  ) {}

  /** A summary that the cache lacks may only be newer than the cache, so its absence is confirmed by a live read. */
  async lookUp(slots: readonly Slot[] = []): Promise<HolderOf> {
    const gone = new Set<string>();
    for (const slot of slots.filter((each) => !this.#cached(each))) {
      if ((await this.summaries.fetch(nameOf(slot)))?.metadata.uid !== slot.uid) gone.add(slot.uid);
    }
    return (slot) => (gone.has(slot.uid) ? "gone" : this.#known(slot));
  }

  /** The cluster's status is asked before the summary, so that a failure frees its slot no sooner than it halts its rollout. */
  #known(slot: Slot): Holder {
    const snapshot = this.snapshots.get(parseProfileKey(slot.profile));
    const clusterStatus = snapshot && this.statuses.of(snapshot).get(parseClusterKey(slot.cluster));
    const update = clusterStatus?.member?.update;
    if (clusterStatus) return update?.uid === slot.uid ? update : undefined;
    const summary = this.#cached(slot);
    return summary && updateOf(summary);
  }

  #cached(slot: Slot): ClusterSummary | undefined {
    const summary = this.summaries.get(keyOf(nameOf(slot)));
    return summary?.metadata.uid === slot.uid ? summary : undefined;
  }
}

function nameOf({ cluster, summary }: Slot): ObjectName {
  return { namespace: parseClusterKey(cluster).namespace, name: summary };
}
