import type { Condition } from "../../api/conditions.ts";
import {
  assignmentIn,
  desiredAnnotations,
  type DesiredState,
  desiredStateOf,
  orderOf,
  withNotes,
} from "../../api/desired-state.ts";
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
import { annotations, finalizers, labels, OWN_PREFIX } from "../../api/labels.ts";
import { withFinalizer, withMetadata, withoutFinalizer, withOwner } from "../../api/metadata.ts";
import { clusterLabels, labelValue, profileLabels, summaryNames } from "../../api/names.ts";
import { type Draft, isTerminating, type StringMap } from "../../api/object.ts";
import type { ProfileEntry } from "../../api/resources/cluster-configuration.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { Clusters } from "../../cluster/clusters.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isConflict } from "../../kube/errors.ts";
import type { BlobStore } from "../../revision/blob-store.ts";
import type { ContentSpec, ProfileVersion } from "../../revision/profile-version.ts";
import { waitingNote } from "../../status/cluster-status.ts";
import { configurationEntryOf, inventoryIn } from "../../status/configuration-entry.ts";
import type { ClusterConfigurations } from "./cluster-configuration.ts";
import type { Departures } from "./departures.ts";
import { held } from "./transitions.ts";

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
  async noteWaiting(pair: Pair, condition: Condition): Promise<void> {
    const summary = this.find(pair);
    if (!summary || sameJson(desiredStateOf(summary).waiting, waitingNote(summary, condition))) return;
    await this.summaries.update(summary, (current) => withNotes(current, { waiting: waitingNote(current, condition) }));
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

/**
 * Keys by which a tool recognises what it applied. On a summary they would make Argo CD, Flux, Helm or kubectl
 * take it for an object that has left Git, and delete it.
 */
const TRACKING = [
  /^([^/]+\.)?argoproj\.io\//,
  /^([^/]+\.)?fluxcd\.io\//,
  /^(meta\.helm\.sh|applyset\.kubernetes\.io|config\.k8s\.io|kubectl\.kubernetes\.io)\//,
  /^app\.kubernetes\.io\/(instance|managed-by)$/,
];

const TENANT: readonly string[] = [labels.serviceAccountName, labels.serviceAccountNamespace];
const RESERVED: readonly string[] = [labels.clusterProfileName, labels.profileName, annotations.profilePaused];

function inheritable(entries: StringMap = {}): StringMap {
  const isInheritable = (key: string): boolean =>
    key === annotations.prune ||
    (!key.startsWith(OWN_PREFIX) && !RESERVED.includes(key) && !TRACKING.some((pattern) => pattern.test(key)));
  return Object.fromEntries(Object.entries(entries).filter(([key]) => isInheritable(key)));
}

/** Annotations that were put on the summary itself stay. Those that came from the profile follow it. */
function annotationsFor(profile: Profile, own: StringMap = {}): StringMap | undefined {
  const before = [annotations.inherited, ...(own[annotations.inherited]?.split(",") ?? [])];
  const inherited = inheritable(profile.metadata.annotations);
  const keys = Object.keys(inherited).sort();
  const { name } = profile.metadata;
  const all = {
    ...Object.fromEntries(Object.entries(own).filter(([key]) => !before.includes(key))),
    ...inherited,
    ...(keys.length > 0 && { [annotations.inherited]: keys.join(",") }),
    ...(labelValue(name) !== name && { [annotations.profile]: name }),
  };
  return Object.keys(all).length > 0 ? all : undefined;
}

export interface NewSummary {
  readonly spec: ContentSpec | undefined;
  readonly desired?: DesiredState;
  /** Whether its cluster was registered before. */
  readonly hasReturned?: boolean;
}

/** Complete from the start, finalizer and all, so that a new cluster costs one write here. */
export function draftSummary(
  profile: Profile,
  pair: Pair,
  name: string,
  { spec, desired, hasReturned }: NewSummary,
): Draft<ClusterSummary> {
  const { cluster } = pair;
  return {
    metadata: {
      name,
      namespace: cluster.namespace,
      labels: { ...inheritable(profile.metadata.labels), ...profileLabels(pair.profile), ...clusterLabels(cluster) },
      annotations: annotationsFor(profile, {
        ...(desired && desiredAnnotations(desired)),
        ...(hasReturned && { [annotations.returned]: "true" }),
      }),
      ownerReferences: [ownerReferenceTo(profile)],
      finalizers: [finalizers.ClusterSummary],
    },
    spec: {
      clusterNamespace: cluster.namespace,
      clusterName: cluster.name,
      clusterType: cluster.type,
      clusterProfileSpec: { ...spec, stopMatchingBehavior: profile.spec?.stopMatchingBehavior },
    },
  };
}

/** Passes on what needs no rollout: ownership, annotations, the tenant and `stopMatchingBehavior`. */
export function following(summary: ClusterSummary, profile: Profile): ClusterSummary {
  const owned = withFinalizer(withOwner(summary, ownerReferenceTo(profile)), finalizers.ClusterSummary);
  const tenant = Object.entries(profile.metadata.labels ?? {}).filter(([key]) => TENANT.includes(key));
  const others = Object.entries(summary.metadata.labels ?? {}).filter(([key]) => !TENANT.includes(key));
  const annotated = withMetadata(owned, {
    labels: Object.fromEntries([...others, ...tenant]),
    annotations: annotationsFor(profile, summary.metadata.annotations),
  });
  const stopMatchingBehavior = profile.spec?.stopMatchingBehavior ?? "WithdrawPolicies";
  const clusterProfileSpec = { ...summary.spec.clusterProfileSpec, stopMatchingBehavior };
  return { ...annotated, spec: { ...summary.spec, clusterProfileSpec } };
}
