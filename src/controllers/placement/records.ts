import type { Condition } from "../../api/conditions.ts";
import { assignmentIn, orderOf, withNotes } from "../../api/desired-state.ts";
import { ReconcileError } from "../../api/failure.ts";
import {
  type ClusterId,
  ownerReferenceTo,
  type Pair,
  pairKey,
  pairOf,
  type ProfileId,
  profileKey,
} from "../../api/identity.ts";
import { finalizers } from "../../api/labels.ts";
import { withoutFinalizer } from "../../api/metadata.ts";
import { summaryNames } from "../../api/names.ts";
import { isTerminating } from "../../api/object.ts";
import type { ProfileEntry } from "../../api/resources/cluster-configuration.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isConflict } from "../../kube/errors.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { ProfileVersion } from "../../revision/profile-version.ts";
import { waitingNote } from "../../status/cluster-status.ts";
import { configurationEntryOf } from "../../status/configuration-entry.ts";
import type { ClusterConfigurations } from "./cluster-configuration.ts";
import { draftSummary, held, type NewSummary } from "./cluster-summary.ts";
import type { Departures } from "./departures.ts";

/** The two records of a profile on a cluster, its summary and its configuration entry, from content to end. */
export class Records {
  constructor(
    readonly summaries: CachedClient<ClusterSummary>,
    readonly configurations: ClusterConfigurations,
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

  /** Returns an existing summary instead, if the pair turns out to have one. */
  async create(profile: Profile, pair: Pair, content: NewSummary): Promise<ClusterSummary> {
    const names = summaryNames(pair);
    const cluster = this.clusters.get(pair.cluster);
    const hasReturned = cluster && (await this.departures.includes(cluster));
    for (const name of names) {
      try {
        return await this.summaries.create(draftSummary(profile, pair, name, { ...content, hasReturned }));
      } catch (error) {
        const holder = isConflict(error) && (await this.summaries.fetch({ namespace: pair.cluster.namespace, name }));
        if (!holder) throw error;
        const holdersPair = pairOf(holder);
        if (holdersPair && pairKey(holdersPair) === pairKey(pair)) return holder;
      }
    }
    throw new ReconcileError("APIError", `other ClusterSummaries have taken the names ${names.join(" and ")}`);
  }

  /** For a cluster that matches: replaces a summary that someone else deleted, and ends any order to withdraw. */
  async revive(profile: Profile, pair: Pair): Promise<ClusterSummary | undefined> {
    const summary = this.find(pair);
    if (summary && isTerminating(summary)) {
      await this.evacuate(profile, pair, summary);
      return this.find(pair);
    }
    if (!summary || !orderOf(summary)) return summary;
    return this.summaries.update(summary, (current) => (orderOf(current) ? held(current) : current));
  }

  /** Puts on record why the cluster waits, if its summary does not show that already. */
  async noteWaiting(pair: Pair, condition: Condition, isOfContent: boolean): Promise<void> {
    const summary = this.find(pair);
    const noted = (current: ClusterSummary): ClusterSummary =>
      withNotes(current, { waiting: waitingNote(current, condition, isOfContent) });
    if (summary && noted(summary) !== summary) await this.summaries.update(summary, noted);
  }

  /** Makes the profile a member of the cluster's configuration, with a copy of the summary's inventory if given one. */
  async enter(profile: Profile, pair: Pair, summary?: ClusterSummary): Promise<ProfileEntry> {
    const { configurations } = this;
    const entry = summary && (await configurations.listings.entryFor(summary, configurations.entryOf(pair)));
    return configurations.join(pair, ownerReferenceTo(profile), entry);
  }

  /** Lets go of a summary that someone else deleted, once its inventory is safe in the configuration. */
  async evacuate(profile: Profile, pair: Pair, summary: ClusterSummary): Promise<void> {
    await this.enter(profile, pair, summary);
    await this.summaries.update(summary, (current) =>
      sameJson(configurationEntryOf(current), configurationEntryOf(summary))
        ? withoutFinalizer(current, finalizers.ClusterSummary)
        : undefined,
    );
  }

  /**
   * Rebuilds a summary from its configuration entry, held at the revision it had. The desired state comes last, so that a crash
   * in between leaves an unassigned summary, which is restored again.
   */
  async restore(profile: Profile, pair: Pair, entry: ProfileEntry): Promise<ClusterSummary> {
    const assignment = assignmentIn(entry.assignment);
    const spec = assignment && (await this.versions.find(assignment.rollout))?.spec;
    const inventory = await this.configurations.listings.inventoryIn(entry);
    const blank = this.find(pair) ?? (await this.create(profile, pair, { spec }));
    const seeded = await this.summaries.updateStatus(blank, ({ status }) =>
      status?.inventory ? undefined : { ...status, inventory },
    );
    return this.summaries.update(seeded, (current) => held(current, assignment));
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
