import { conditionIn, isFailure, isReady } from "../../api/conditions.ts";
import { describeProfile, parseProfileKey, profileKey } from "../../api/identity.ts";
import { finalizers } from "../../api/labels.ts";
import { withoutFinalizer } from "../../api/metadata.ts";
import { profileLabels } from "../../api/names.ts";
import { isTerminating } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { epochOf, govern, governanceIn, type HolderOf, isSuperseded } from "../../rollout/decide.ts";
import { describes, isGoverned, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { gatheredAt, type WithdrawalRules } from "../../rollout/withdrawals.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import type { ClusterStatuses, FleetStatus } from "../../status/cluster-status-cache.ts";
import { CHEAP_TO_LIST, profileStatus } from "../../status/profile-status.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import { withStopOnRecord } from "../profile/stops.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import { Cadence } from "./cadence.ts";
import type { RolloutHistory } from "./history.ts";
import type { Holders } from "./holders.ts";

interface Dependencies {
  readonly profiles: Profiles;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly snapshots: ProfileSnapshots;
  readonly statuses: FleetStatus;
  readonly holders: Holders;
  readonly history: RolloutHistory;
  /** The least time between two reports of mere progress. A result is reported at once. */
  readonly intervalMs: number;
  /** See `WithdrawalRules`. */
  readonly gatherMs: number;
}

/** Writes each profile's status, slots and halts included, and lets a deleted profile go once it has left every cluster. */
export class RolloutReconciler {
  readonly #controller: Controller;
  readonly #cadence: Cadence<ProfileSnapshot>;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { profiles, statuses } = deps;
    const { clock, log, observer } = env;
    this.#cadence = new Cadence(clock, deps.intervalMs);
    const reconcile = (key: string): Promise<Result> => this.#reconcile(key);
    this.#controller = new Controller({
      name: "status",
      concurrency: 8,
      minIntervalMs: 20,
      reconcile,
      clock,
      log,
      observer,
    });
    statuses.changes.add((id) => this.#controller.enqueue(profileKey(id)));
    profiles.onChange((id, current, previous) => {
      const [now, before] = [current, previous].map((each) => [each?.status?.conditions, governanceIn(each?.status)]);
      if (!sameJson(now, before)) this.#controller.enqueue(profileKey(id));
    });
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run(signal);
  }

  async #reconcile(key: string): Promise<Result> {
    const { profiles, snapshots, holders } = this.deps;
    const { clock } = this.env;
    const snapshot = snapshots.get(parseProfileKey(key));
    const profile = snapshot && profiles.get(snapshot.id);
    if (!snapshot || profile?.metadata.uid !== snapshot.profile.metadata.uid) return;

    const statuses = this.deps.statuses.of(snapshot);
    // After a restart every cluster is briefly unaccounted for. That is no news, and must cost no write.
    if (!statuses.isComplete && !this.#cadence.hasReported(snapshot) && describes(profile, snapshot)) return;
    const holderOf = await holders.lookUp(profile.status?.slots);
    const gathered = statuses.hasWithdrawals ? gatheredAt(statuses.members() ?? [], this.deps.gatherMs) : 0;
    const due = gathered > clock.now() ? gathered : 0;
    const isMereProgress = statuses.isMoving && !isReady(conditionIn(profile.status?.conditions));
    const waitMs = isMereProgress ? this.#cadence.waitMs(snapshot) : 0;
    if (waitMs > 0 && !this.#hasDecision(snapshot, profile, holderOf))
      return nextLook([clock.now() + waitMs, due], clock.now());

    try {
      if (isTerminating(snapshot.profile) && statuses.isEmpty) return await this.#finalize(snapshot, statuses);
      const reported = await this.#report(snapshot, profile, holderOf);
      await profiles.of(snapshot.id).update(reported, withStopOnRecord);
      const soakEnd = Date.parse(reported.status?.rollout?.soakUntil ?? "");
      return nextLook([soakEnd > clock.now() ? soakEnd : 0, due], clock.now());
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** Whether clusters are waiting for what the next write would say. */
  #hasDecision(snapshot: ProfileSnapshot, { status }: Profile, holderOf: HolderOf): boolean {
    const statuses = this.deps.statuses.of(snapshot);
    if (!isGoverned(snapshot, status) && !statuses.hasWithdrawals && !status?.withdrawals?.held) return false;
    return !sameJson(govern(snapshot, status, statuses.members(), holderOf, this.#time()), governanceIn(status));
  }

  #time(): Pick<WithdrawalRules, "now" | "gatherMs"> {
    return { now: this.env.clock.now(), gatherMs: this.deps.gatherMs };
  }

  async #report(snapshot: ProfileSnapshot, before: Profile, holderOf: HolderOf): Promise<Profile> {
    const { profiles, snapshots } = this.deps;
    const { events, clock, log } = this.env;
    const statuses = this.deps.statuses.of(snapshot);
    const edit = await this.deps.history.observe(snapshot, before.status, statuses.members());
    const written = await profiles.of(snapshot.id).updateStatus(before, (current) => {
      if (snapshots.get(snapshot.id) !== snapshot || isSuperseded(snapshot, current)) return undefined;
      const governance = govern(snapshot, current.status, statuses.members(), holderOf, this.#time(), edit);
      return profileStatus(snapshot, statuses, { ...current.status, ...governance }, timestamp(clock));
    });
    this.#cadence.noteReport(snapshot, (written.status?.matchingClusters?.length ?? 0) / CHEAP_TO_LIST);

    const condition = conditionIn(written.status?.conditions);
    const isNewStage = snapshot.policy && epochOf(written.status?.rollout) !== epochOf(before.status?.rollout);
    if (condition && (isNewStage || condition.reason !== conditionIn(before.status?.conditions)?.reason)) {
      const fields = { profile: describeProfile(snapshot.id), reason: condition.reason };
      log[isFailure(condition) ? "warn" : "info"](fields, condition.message);
      events.record(written, isFailure(condition) ? "Warning" : "Normal", condition.reason, condition.message);
    }
    return written;
  }

  async #finalize({ id, profile }: ProfileSnapshot, statuses: ClusterStatuses): Promise<undefined> {
    const { profiles, summaries } = this.deps;
    const { log } = this.env;
    // A summary that this turns up enters the statuses.
    const labelSelector = Object.entries(profileLabels(id))
      .map(([key, value]) => `${key}=${value}`)
      .join(",");
    await summaries.refresh({ namespace: id.namespace, labelSelector }).catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
    if (!statuses.isEmpty) return;
    await profiles.of(id).update(profile, (current) => withoutFinalizer(current, finalizers[id.kind]));
    log.info({ profile: describeProfile(id) }, "the profile has left every cluster");
  }
}

/** At the earliest of the times that are set. */
function nextLook(times: readonly number[], now: number): Result {
  const set = times.filter((time) => time > 0);
  return set.length > 0 ? { requeueAfterMs: Math.max(Math.min(...set) - now, 1) } : undefined;
}
