import type { ProfileEntry } from "../api/cluster-configuration.ts";
import type { ClusterSummary } from "../api/cluster-summary.ts";
import { ReconcileError } from "../api/failure.ts";
import {
  type ClusterId,
  ownerReferenceTo,
  type Pair,
  pairKey,
  pairOf,
  type ProfileId,
  profileKey,
} from "../api/identity.ts";
import { finalizers } from "../api/labels.ts";
import { withoutFinalizer } from "../api/metadata.ts";
import { profileLabels, summaryNames } from "../api/names.ts";
import { isTerminating } from "../api/object.ts";
import type { Profile } from "../api/profile.ts";
import { assignmentIn, nextAttempt, withDesiredState } from "../api/stamp.ts";
import type { Clusters } from "../cluster/clusters.ts";
import type { Configurations } from "../configuration/configurations.ts";
import { inventoryIn, configurationEntryOf } from "../configuration/mirror.ts";
import type { CachedClient } from "../kube/collection.ts";
import { sameJson } from "../kube/equal.ts";
import { isConflict } from "../kube/errors.ts";
import type { BlobStore } from "../revision/archive.ts";
import type { ProfileVersion } from "../revision/rollout.ts";
import type { Departures } from "./departures.ts";
import { type Birth, draftSummary } from "./summary.ts";

/** The two records of a profile on a cluster, its summary and its configuration entry, from birth to end. */
export class Records {
  constructor(
    readonly summaries: CachedClient<ClusterSummary>,
    readonly configurations: Configurations,
    private readonly versions: BlobStore<ProfileVersion>,
    readonly departures: Departures,
    private readonly clusters: Clusters,
  ) {}

  find(pair: Pair): ClusterSummary | undefined {
    return this.summaries.byIndex("pair", pairKey(pair))[0];
  }

  has(pair: Pair): boolean {
    return this.find(pair) !== undefined || this.configurations.has(pair);
  }

  /** Every cluster on which the profile has either record. */
  clustersOf(profile: ProfileId): ClusterId[] {
    const summaries = this.summaries.byIndex("profile", profileKey(profile));
    return [...summaries.flatMap((each) => pairOf(each)?.cluster ?? []), ...this.configurations.clustersOf(profile)];
  }

  /** Brings in any summary of the profile that the watch has not delivered yet. */
  refresh(profile: ProfileId): Promise<void> {
    const labelSelector = Object.entries(profileLabels(profile)).map(([key, value]) => `${key}=${value}`);
    return this.summaries.refresh({ namespace: profile.namespace, labelSelector: labelSelector.join(",") });
  }

  /** Returns an existing summary instead, if the pair turns out to have one. */
  async create(profile: Profile, pair: Pair, birth: Birth): Promise<ClusterSummary> {
    const names = summaryNames(pair);
    const cluster = this.clusters.get(pair.cluster);
    const hasReturned = cluster && (await this.departures.includes(cluster));
    for (const name of names) {
      try {
        return await this.summaries.create(draftSummary(profile, pair, name, { ...birth, hasReturned }));
      } catch (error) {
        const holder = isConflict(error) && (await this.summaries.fetch({ namespace: pair.cluster.namespace, name }));
        if (!holder) throw error;
        const holdersPair = pairOf(holder);
        if (holdersPair && pairKey(holdersPair) === pairKey(pair)) return holder;
      }
    }
    throw new ReconcileError("APIError", `other ClusterSummaries have taken the names ${names.join(" and ")}`);
  }

  /** Lets go of a summary that someone else deleted, once its inventory is safe in the configuration. */
  async evacuate(profile: Profile, pair: Pair, summary: ClusterSummary): Promise<void> {
    await this.configurations.join(pair, ownerReferenceTo(profile), configurationEntryOf(summary));
    await this.summaries.update(summary, (current) =>
      sameJson(configurationEntryOf(current), configurationEntryOf(summary))
        ? withoutFinalizer(current, finalizers.ClusterSummary)
        : undefined,
    );
  }

  /**
   * Rebuilds a summary from its configuration entry, held at the revision it had. The stamp comes last, so that a crash
   * in between leaves an unstamped summary, which is restored again.
   */
  async restore(profile: Profile, pair: Pair, entry: ProfileEntry): Promise<ClusterSummary> {
    const assignment = assignmentIn(entry.assignment);
    const spec = assignment && (await this.versions.find(assignment.rollout))?.spec;
    const blank = this.find(pair) ?? (await this.create(profile, pair, { spec }));
    const seeded = await this.summaries.updateStatus(blank, ({ status }) =>
      status?.inventory ? undefined : { ...status, inventory: inventoryIn(entry) },
    );
    return this.summaries.update(seeded, (current) =>
      withDesiredState(current, { attempt: nextAttempt(current), assignment, held: true }),
    );
  }

  /**
   * Removes both records and touches no cluster. The entry goes first: one that outlived its summary would be
   * taken for the trace of a summary that someone else deleted.
   */
  async release(pair: Pair): Promise<void> {
    await this.configurations.leave(pair);
    const summary = this.find(pair);
    if (!summary) return;
    const freed = await this.summaries.update(summary, (current) =>
      withoutFinalizer(current, finalizers.ClusterSummary),
    );
    if (!isTerminating(freed)) await this.summaries.delete(freed);
  }
}
