/** Finds every profile that wants something on a cluster, by rendering what each would deploy there. */
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { desiredStateOf, orderOf } from "../../api/desired-state.ts";
import { type FailureReason, ReconcileError } from "../../api/failure.ts";
import {
  type ClusterId,
  describeProfile,
  type Pair,
  pairKey,
  pairOf,
  type ProfileId,
  profileIdOf,
  profileKey,
} from "../../api/identity.ts";
import { labelValue } from "../../api/names.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { DEFAULT_TIER } from "../../api/spec/references.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import { byKey } from "../../cluster/picks.ts";
import type { Claimant, ClaimFinder } from "../../revision/claimant.ts";
import { contentSpecOf, resolveVersion, versionDigest } from "../../revision/profile-version.ts";
import { subscribingReader } from "../../revision/references.ts";
import { isEmpty, type Revision } from "../../revision/revision.ts";
import { selectionOf, unionOf } from "../../rollout/selection.ts";
import { isDryRun, mayWithdraw, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { type Clock, sleep } from "../../runtime/clock.ts";
import { Coalescer } from "../../runtime/coalescer.ts";
import { failureOf } from "../../runtime/failure.ts";
import { pauseOf } from "../../status/cluster-status.ts";
import { allDependentsOf } from "../profile/dependencies.ts";
import { readSnapshot, type SnapshotReaders } from "../profile/read.ts";
import type { Assigner } from "./assigner.ts";

export interface ClaimSources {
  readonly readers: SnapshotReaders;
  readonly assigner: Assigner;
  /** As current as placement's own cache, or more so. */
  readonly summariesOn: (cluster: ClusterId) => Promise<readonly ClusterSummary[]>;
  readonly createSummary: (profile: Profile, pair: Pair) => Promise<ClusterSummary>;
  /** Set for a snapshot, in which a profile that would leave counts as having left. */
  readonly isForecast?: boolean;
  readonly removalDelayMs: number;
  readonly clock: Clock;
}

const NOTHING: Revision = { features: [], objects: [] };

/** These say nothing about a profile, so they are no ground for passing over it. */
const DOUBTS: readonly FailureReason[] = ["APIError", "InternalError"];

const PARALLEL_PROFILES = 8;

export class Claimants implements ClaimFinder {
  readonly #lookups = new Coalescer<readonly Claimant[]>();
  readonly #snapshots = new Coalescer<ProfileSnapshot>();
  readonly #delays: LRUCache<string, Promise<void>>;

  constructor(private readonly deps: ClaimSources) {
    this.#delays = new LRUCache({ max: 1000, ttl: deps.removalDelayMs + 1, updateAgeOnGet: true });
  }

  async claimantsOn(id: ClusterId, cause: string): Promise<readonly Claimant[]> {
    const {
      readers: { clusters, apiReader },
      clock,
      removalDelayMs,
    } = this.deps;
    // A move is two edits, and the one that drops an object may be applied first.
    const delay = this.#delays.get(cause) ?? sleep(clock, removalDelayMs);
    this.#delays.set(cause, delay);
    await delay;

    const cluster = await clusters.fetch(id);
    if (!cluster) return [];
    const [first = cluster] = clusters.registrationsOf(cluster).toSorted(byKey);
    return this.#lookups.read(first.key, async () => {
      const registrations = clusters.registrationsOf(clusters.get(id) ?? cluster);
      const namespaces = [...new Set(registrations.map(({ namespace }) => namespace))];
      const scopes = [
        { kind: "ClusterProfile" } as const,
        ...namespaces.map((namespace) => ({ kind: "Profile", namespace }) as const),
      ];
      await Promise.all(scopes.map((scope) => apiReader.refreshPeers(scope)));
      const setUsers = this.deps.readers.profiles.list().filter(({ spec }) => spec?.setRefs?.length);
      await Promise.all(setUsers.map((profile) => apiReader.refreshSets(profileIdOf(profile))));
      return this.#find(registrations, () => true, true);
    });
  }

  /** A release's labels may have only a shortened form of its owner's name. */
  cachedClaimants(id: ClusterId, profile: ProfileId): Promise<readonly Claimant[]> {
    return this.cachedClaimantsAmong(
      id,
      ({ kind, namespace, name }) =>
        kind === profile.kind &&
        namespace === (profile.namespace ?? namespace) &&
        labelValue(name) === labelValue(profile.name),
    );
  }

  async cachedClaimantsAmong(id: ClusterId, isOf: (profile: ProfileId) => boolean): Promise<readonly Claimant[]> {
    const cluster = this.deps.readers.clusters.get(id);
    return cluster ? this.#find(this.deps.readers.clusters.registrationsOf(cluster), isOf, false) : [];
  }

  async summaryOf({ pair, summary }: Claimant): Promise<ClusterSummary> {
    if (summary) return summary;
    const profile = this.deps.readers.profiles.get(pair.profile);
    if (!profile) throw new ReconcileError("APIError", `${describeProfile(pair.profile)} was deleted just now`);
    return this.deps.createSummary(profile, pair);
  }

  async #find(
    registrations: readonly Cluster[],
    isOf: (profile: ProfileId) => boolean,
    live: boolean,
  ): Promise<Claimant[]> {
    const {
      readers: { profiles },
      summariesOn,
    } = this.deps;
    const summaries = new Map<string, ClusterSummary>();
    for (const summary of (await pLimit(8).map(registrations, summariesOn)).flat()) {
      const pair = pairOf(summary);
      if (pair) summaries.set(pairKey(pair), summary);
    }

    const claimantsOf = async (profile: Profile): Promise<Claimant[]> => {
      const id = profileIdOf(profile);
      const summaryOn = (cluster: Cluster): ClusterSummary | undefined =>
        summaries.get(pairKey({ profile: id, cluster }));
      const selects = this.#selectionOf(profile);
      const concerned = registrations.filter((each) => !each.terminating && (summaryOn(each) ?? selects(each)));
      if (concerned.length === 0) return [];
      const snapshot = await this.#snapshots.read(`${live}/${profileKey(id)}`, () =>
        this.#read(profiles.get(id) ?? profile, live),
      );
      const claimants: Claimant[] = [];
      for (const cluster of concerned)
        claimants.push(await this.#claimant(snapshot, cluster, summaryOn(cluster), live));
      return claimants;
    };
    const candidates = profiles.list().filter((profile) => isOf(profileIdOf(profile)));
    return (await pLimit(PARALLEL_PROFILES).map(candidates, claimantsOf)).flat();
  }

  /** A live read passes through the caches, from which the snapshot is then made. */
  async #read(profile: Profile, live: boolean): Promise<ProfileSnapshot> {
    const id = profileIdOf(profile);
    if (live && !isTerminating(profile)) {
      const reader = subscribingReader(this.deps.readers, () => {}, true);
      await resolveVersion(id, contentSpecOf(id, profile.spec ?? {}), reader).catch(unlessDoubt);
    }
    return readSnapshot(this.deps.readers, profile, undefined, () => {});
  }

  /** It spares reading the sources of profiles that have nothing to do with the cluster. */
  #selectionOf(profile: Profile): (cluster: Cluster) => boolean {
    const { profiles, capiOnboardAnnotation, sets } = this.deps.readers;
    const selectors = [profile, ...allDependentsOf(profile, profiles.peersOf(profileIdOf(profile)))];
    const selections = selectors.flatMap((each) => {
      try {
        return [selectionOf(each, capiOnboardAnnotation, sets)];
      } catch {
        return [];
      }
    });
    return (cluster) => unionOf(selections).includes(cluster, cluster);
  }

  async #claimant(
    snapshot: ProfileSnapshot,
    cluster: Cluster,
    summary: ClusterSummary | undefined,
    live: boolean,
  ): Promise<Claimant> {
    const { assigner, isForecast } = this.deps;
    const { id, profile, selection } = snapshot;
    const assignment = summary && desiredStateOf(summary).assignment;
    const common = {
      pair: { profile: id, cluster },
      summary,
      tier: profile.spec?.tier ?? DEFAULT_TIER,
      isCurrent: false,
    };
    if (isDryRun(snapshot)) return { ...common, revisions: [] };

    const current = assignment && (await assigner.stored(assignment));
    const running = current ? [current] : [];
    const isPaused = snapshot.paused || pauseOf(cluster, summary ?? profile) !== undefined;
    const isCleared = isForecast === true || (summary && mayWithdraw(snapshot, profile.status, summary));
    if (selection && !selection.includes(cluster, cluster)) {
      const isGoing = !summary || orderOf(summary) !== undefined || (isCleared && !isPaused && !selection.doubt);
      return isGoing ? { ...common, next: NOTHING, revisions: [] } : { ...common, revisions: running };
    }

    const proposal = await this.#render(snapshot, cluster, summary, live);
    if (proposal) {
      const { digest, revision } = proposal;
      const isHeld = isPaused || (summary !== undefined && isEmpty(revision) && !isCleared);
      const isCurrent = digest === assignment?.revision;
      return {
        ...common,
        next: isHeld ? undefined : revision,
        isCurrent,
        revisions: isCurrent ? [revision] : [revision, ...running],
      };
    }

    const charts = profile.spec?.helmCharts?.filter(({ helmChartAction }) => helmChartAction !== "Uninstall") ?? [];
    const namedReleases = charts.map(({ releaseNamespace: namespace, releaseName: name }) => ({ namespace, name }));
    const partial =
      charts.length > 0 || snapshot.content.type === "refused"
        ? await this.#renderWithoutCharts(snapshot, cluster, live)
        : undefined;
    return { ...common, revisions: partial ? [partial, ...running] : running, namedReleases };
  }

  /** Undefined if the profile is at fault. */
  async #render(
    snapshot: ProfileSnapshot,
    cluster: Cluster,
    summary: ClusterSummary | undefined,
    live: boolean,
  ): Promise<{ digest: string; revision: Revision } | undefined> {
    const { assigner } = this.deps;
    const reader = subscribingReader(this.deps.readers, () => {}, live);
    const proposal = await assigner.propose(snapshot, cluster, summary, reader).catch(unlessDoubt);
    const revision = proposal && (proposal.revision ?? (await assigner.stored(proposal.assignment)));
    return revision && { digest: proposal.assignment.revision, revision };
  }

  /** A chart repository that is down says nothing against the profile's manifests. */
  async #renderWithoutCharts(
    snapshot: ProfileSnapshot,
    cluster: Cluster,
    live: boolean,
  ): Promise<Revision | undefined> {
    const spec = contentSpecOf(snapshot.id, { ...snapshot.profile.spec, helmCharts: undefined });
    const version = await resolveVersion(
      snapshot.id,
      spec,
      subscribingReader(this.deps.readers, () => {}),
    ).catch(unlessDoubt);
    const content = version && ({ type: "resolved", version, digest: versionDigest(version) } as const);
    return content && (await this.#render({ ...snapshot, content }, cluster, undefined, live))?.revision;
  }
}

function unlessDoubt(error: unknown): undefined {
  const { reason, message } = failureOf(error);
  if (DOUBTS.includes(reason)) throw new ReconcileError(reason, message, { cause: error });
  return undefined;
}
