import { isRetriable } from "../api/failure.ts";
import { type ClusterId, clusterKey, type Pair, type ProfileId, pairKey } from "../api/identity.ts";
import type { ProfileStatus } from "../api/profile.ts";
import { desiredStateOf } from "../api/stamp.ts";
import { sameJson } from "../kube/equal.ts";
import { isNotFound } from "../kube/errors.ts";
import { subscribingReader } from "../revision/reader.ts";
import type { Member } from "../rollout/member.ts";
import { topologyOf, waveOf } from "../rollout/policy.ts";
import type { Result } from "../runtime/controller.ts";
import { failureOf } from "../runtime/failure.ts";
import type { Listeners } from "../runtime/listeners.ts";
import type { Subscriptions } from "../runtime/subscriptions.ts";
import type { Objects } from "../source/objects.ts";
import type { Sources } from "../source/sources.ts";
import { type ClusterStatus, stateOf } from "./ledger.ts";
import { type PlacementResult, PROVISIONING } from "./outcome.ts";
import { releaseOrphan } from "./parting.ts";
import { guardsWithdrawals, isDryRun, type ProfileSnapshot } from "./plan.ts";
import type { Profiles } from "./profiles.ts";
import { type Settlement, settle } from "./settlement.ts";
import { updateOn } from "./stamping.ts";

export interface SettlerDependencies
  extends Omit<Settlement, "snapshot" | "status" | "pair" | "reader" | "onOutdated"> {
  readonly profiles: Profiles;
  readonly sources: Sources;
  readonly objects: Objects;
}

/** Makes the pass for one profile and cluster, and notes its outcome in the plan's ledger. The Placer says when. */
export class Settler {
  /** Each pass leaves in `readers` what it read, by the pair's key. */
  constructor(
    private readonly deps: SettlerDependencies,
    private readonly readers: Subscriptions,
    private readonly progress: Listeners<[profile: ProfileId]>,
  ) {}

  /** Where the selection cannot be read, the clusters stay as they are. */
  isMatched({ id, selection }: ProfileSnapshot, cluster: ClusterId): boolean {
    const { clusters, records } = this.deps;
    return selection?.includes(cluster, clusters.get(cluster)) ?? records.has({ profile: id, cluster });
  }

  async reconcile(pair: Pair): Promise<Result> {
    const { snapshots, profiles, records, prerequisites, slotGate } = this.deps;
    const snapshot = snapshots.get(pair.profile);
    this.readers.clear(pairKey(pair));
    prerequisites.forget(pair);
    if (snapshot) return this.#context(snapshot, pair);
    if (profiles.get(pair.profile)) return;
    const orphan = records.find(pair);
    if (orphan) await slotGate.fence(pair, orphan, undefined);
    await releaseOrphan({ ...this.deps, pair });
  }

  async #context(snapshot: ProfileSnapshot, pair: Pair): Promise<Result> {
    const { profiles, records, slotGate, clock } = this.deps;
    const matched = this.isMatched(snapshot, pair.cluster);
    const hadSummary = records.find(pair) !== undefined;
    const status = profiles.get(snapshot.id)?.status;
    const liftDoubt = snapshot.ledger.look(pair.cluster);
    const conclude = async (outcome: PlacementResult | undefined): Promise<void> => {
      // If the cluster was relabelled meanwhile, this is old news and another pass is queued.
      if (matched !== this.isMatched(snapshot, pair.cluster) && snapshot.selection) return;
      this.#record(
        snapshot,
        pair,
        outcome && {
          matched,
          condition: outcome.condition,
          member: this.#memberOf(snapshot, status, pair, { ...outcome, isNew: !hadSummary }),
        },
        liftDoubt,
      );
      const summary = records.find(pair);
      if (summary) await slotGate.fence(pair, summary, outcome?.wants ? snapshot : undefined);
    };
    try {
      const outcome = await settle({ ...this.deps, ...this.#hooks(snapshot, pair), snapshot, status, pair }, matched);
      await conclude(outcome);
      // Nothing announces the end of an uninstall that was called off.
      if (outcome?.condition.reason === "Uninstalling") return { retry: true };
      const until = outcome?.until ?? Infinity;
      return until === Infinity ? undefined : { requeueAfterMs: Math.max(until - clock.now(), 1) };
    } catch (error) {
      const failure = failureOf(error);
      // A summary deleted under us is no failure, and the next pass deals with it.
      if (isNotFound(error) && hadSummary && !records.find(pair)) return { retry: true };
      await conclude({ condition: failure, position: matched ? "broken" : "leaving" });
      if (isRetriable(failure)) throw error;
    }
  }

  #hooks(snapshot: ProfileSnapshot, pair: Pair): Pick<Settlement, "reader" | "onOutdated"> {
    const live = snapshot.isSync && !snapshot.ledger.get(pair.cluster)?.member;
    const reader = subscribingReader(this.deps, (topic) => this.readers.add(pairKey(pair), topic), live);
    const onOutdated = (): void => {
      const before = snapshot.ledger.get(pair.cluster);
      if (before && stateOf(before.condition) === "ready")
        this.#record(snapshot, pair, { ...before, condition: PROVISIONING });
    };
    return { reader, onOutdated };
  }

  #record(
    { id, ledger }: ProfileSnapshot,
    { cluster }: Pair,
    clusterStatus: Omit<ClusterStatus, "cluster"> | undefined,
    liftDoubt?: () => void,
  ): void {
    const news = (): unknown => [
      ledger.get(cluster)?.condition.reason,
      ledger.get(cluster)?.member?.update?.state,
      ledger.isInDoubt(cluster),
    ];
    const before = news();
    ledger.record(cluster, clusterStatus);
    liftDoubt?.();
    if (!sameJson(news(), before)) this.deps.prerequisites.announce(id, cluster);
    this.progress.notify(id);
  }

  #memberOf(
    snapshot: ProfileSnapshot,
    status: ProfileStatus | undefined,
    pair: Pair,
    outcome: PlacementResult & { readonly isNew: boolean },
  ): Member {
    const { clusters, records, clock } = this.deps;
    const { position, sources, wants, summary = records.find(pair) } = outcome;
    const cluster = clusters.get(pair.cluster);
    const labels = cluster?.labels ?? {};
    const awaitsOrder =
      position === "leaving" && summary !== undefined && !desiredStateOf(summary).order && !isDryRun(snapshot);
    const isWithdrawal =
      outcome.isWithdrawal || (awaitsOrder && cluster?.terminating === false && guardsWithdrawals(snapshot, status));
    const before = snapshot.ledger.get(pair.cluster)?.member;
    // What the first pass under a plan finds is that plan's doing, however long the pass waited in line.
    const now = snapshot.ledger.wasExpected(pair.cluster) ? snapshot.ledger.startedAt : clock.now();
    return {
      cluster: clusterKey(pair.cluster),
      wave: waveOf(snapshot.policy, labels),
      topology: topologyOf(snapshot.policy, labels),
      update: summary && updateOn(cluster?.uid, summary),
      withdrawal: isWithdrawal
        ? { since: before?.withdrawal?.since ?? now, isRoutine: before?.withdrawal?.isRoutine || outcome.isRoutine }
        : undefined,
      joinedAt: before ? before.joinedAt : outcome.isNew ? now : undefined,
      position,
      sources,
      wants,
    };
  }
}
