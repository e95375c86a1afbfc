import type { Logger } from "pino";
import { conditionIn, isFailure, isReady } from "../../api/conditions.ts";
import { describeProfile, parseProfileKey, profileKey } from "../../api/identity.ts";
import { finalizers } from "../../api/labels.ts";
import { withoutFinalizer } from "../../api/metadata.ts";
import { isTerminating } from "../../api/object.ts";
import type { Profile } from "../../api/resources/profile.ts";
import { sameJson } from "../../kube/equal.ts";
import { isNotFound } from "../../kube/errors.ts";
import { epochOf, govern, governanceIn, isSuperseded } from "../../rollout/decide.ts";
import { describes, isGoverned, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { gatheredAt, type WithdrawalRules } from "../../rollout/withdrawals.ts";
import { type Clock, timestamp } from "../../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../../runtime/controller.ts";
import type { EventRecorder } from "../../runtime/events.ts";
import { profileStatus } from "../../status/profile-status.ts";
import type { Records } from "../placement/cluster-summary.ts";
import type { PlacementReconciler } from "../placement/reconciler.ts";
import { withStopOnRecord } from "../placement/restore.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import { Cadence } from "./cadence.ts";
import type { HolderOf, Holders } from "./holders.ts";

interface Dependencies {
  readonly profiles: Profiles;
  readonly records: Records;
  readonly snapshots: ProfileSnapshots;
  readonly placer: PlacementReconciler;
  readonly holders: Holders;
  readonly events: EventRecorder;
  /** The least time between two reports of mere progress. A result is reported at once. */
  readonly intervalMs: number;
  /** See `WithdrawalRules`. */
  readonly gatherMs: number;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

/** Writes each profile's status, slots and halts included, and lets a deleted profile go once it has left every cluster. */
export class RolloutReconciler {
  readonly #controller: Controller;
  readonly #cadence: Cadence<ProfileSnapshot>;

  constructor(private readonly deps: Dependencies) {
    const { profiles, placer, clock, log, observer } = deps;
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
    placer.progress.add((id) => this.#controller.enqueue(profileKey(id)));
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
    const { profiles, snapshots, holders, clock } = this.deps;
    const snapshot = snapshots.get(parseProfileKey(key));
    const profile = snapshot && profiles.get(snapshot.id);
    if (!snapshot || profile?.metadata.uid !== snapshot.profile.metadata.uid) return;

    const { ledger } = snapshot;
    // After a restart every cluster is briefly unaccounted for. That is no news, and must cost no write.
    if (!ledger.isComplete && !this.#cadence.hasReported(snapshot) && describes(profile, snapshot)) return;
    const holderOf = await holders.lookUp(profile.status?.slots);
    const gathered = ledger.hasWithdrawals ? gatheredAt(ledger.members() ?? [], this.deps.gatherMs) : 0;
    const due = gathered > clock.now() ? gathered : 0;
    const isMereProgress = ledger.isMoving && !isReady(conditionIn(profile.status?.conditions));
    const waitMs = isMereProgress ? this.#cadence.waitMs(snapshot) : 0;
    if (waitMs > 0 && !this.#hasDecision(snapshot, profile, holderOf))
      return nextLook([clock.now() + waitMs, due], clock.now());

    try {
      if (isTerminating(snapshot.profile) && ledger.isEmpty) return await this.#finalize(snapshot);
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
    if (!isGoverned(snapshot, status) && !snapshot.ledger.hasWithdrawals && !status?.withdrawals?.held) return false;
    return !sameJson(govern(snapshot, status, holderOf, this.#time()), governanceIn(status));
  }

  #time(): Pick<WithdrawalRules, "now" | "gatherMs"> {
    return { now: this.deps.clock.now(), gatherMs: this.deps.gatherMs };
  }

  async #report(snapshot: ProfileSnapshot, before: Profile, holderOf: HolderOf): Promise<Profile> {
    const { profiles, snapshots, events, clock, log } = this.deps;
    const written = await profiles.of(snapshot.id).updateStatus(before, (current) => {
      if (snapshots.get(snapshot.id) !== snapshot || isSuperseded(snapshot, current)) return undefined;
      const governance = govern(snapshot, current.status, holderOf, this.#time());
      return profileStatus(snapshot, { ...current.status, ...governance }, timestamp(clock));
    });
    this.#cadence.noteReport(snapshot);

    const condition = conditionIn(written.status?.conditions);
    const isNewStage = snapshot.policy && epochOf(written.status?.rollout) !== epochOf(before.status?.rollout);
    if (condition && (isNewStage || condition.reason !== conditionIn(before.status?.conditions)?.reason)) {
      const fields = { profile: describeProfile(snapshot.id), reason: condition.reason };
      log[isFailure(condition) ? "warn" : "info"](fields, condition.message);
      events.record(written, isFailure(condition) ? "Warning" : "Normal", condition.reason, condition.message);
    }
    return written;
  }

  async #finalize({ id, profile, ledger }: ProfileSnapshot): Promise<undefined> {
    const { profiles, records, log } = this.deps;
    // A summary that this turns up enters the ledger.
    await records.refresh(id).catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
    if (!ledger.isEmpty) return;
    await profiles.of(id).update(profile, (current) => withoutFinalizer(current, finalizers[id.kind]));
    log.info({ profile: describeProfile(id) }, "the profile has left every cluster");
  }
}

/** At the earliest of the times that are set. */
function nextLook(times: readonly number[], now: number): Result {
  const set = times.filter((time) => time > 0);
  return set.length > 0 ? { requeueAfterMs: Math.max(Math.min(...set) - now, 1) } : undefined;
}
