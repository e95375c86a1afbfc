/** Who wants what on a cluster. It is asked before anything is removed, or taken from its owner. */
import type { ClusterId, Pair, ProfileId } from "../api/identity.ts";
import type { ObjectName } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Revision } from "./revision.ts";

/** One profile on one registration of the cluster, whether or not its turn has come. */
export interface Claimant {
  readonly pair: Pair;
  readonly summary?: ClusterSummary;
  readonly tier: number;
  /** What it will run next. Undefined while that cannot be rendered, or while it must keep what it has. */
  readonly next?: Revision;
  /** Whether `next` is the revision that its summary has been given. */
  readonly isCurrent: boolean;
  /** All that it is known to want: `next` and its summary's revision. Empty for one that inherits nothing. */
  readonly revisions: readonly Revision[];
  /** The releases that its spec names, if it has failed to render. These may be templates. */
  readonly namedReleases?: readonly Required<ObjectName>[];
}

export interface ClaimFinder {
  /**
   * Reads profiles and sources live, and waits for their rendering. `cause` names the change that asks, so that the
   * clusters which it reaches together share one delay.
   */
  claimantsOn(cluster: ClusterId, cause: string): Promise<readonly Claimant[]>;
  /** From the caches, so it cannot justify a deletion. The profile may be named as in a release's labels. */
  cachedClaimants(cluster: ClusterId, profile: ProfileId): Promise<readonly Claimant[]>;
  /** Creates the claimant's summary if it has none yet. */
  summaryOf(claimant: Claimant): Promise<ClusterSummary>;
}
