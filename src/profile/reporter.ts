import type { Logger } from "pino";
import { isFailure, isReady, verdictIn } from "../api/conditions.ts";
import { describeProfile, parseProfileKey, profileKey } from "../api/identity.ts";
import { finalizers } from "../api/labels.ts";
import { withoutFinalizer } from "../api/metadata.ts";
import { isTerminating } from "../api/object.ts";
import type { Profile } from "../api/profile.ts";
import { sameJson } from "../kube/equal.ts";
import { isNotFound } from "../kube/errors.ts";
import { gatheredAt, type WithdrawalRules } from "../rollout/withdrawals.ts";
import { type Clock, timestamp } from "../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../runtime/controller.ts";
import type { EventRecorder } from "../runtime/events.ts";
import { Cadence } from "./cadence.ts";
import { epochOf, govern, governanceIn, isOvertaken } from "./governance.ts";
import type { HolderOf, Holders } from "./holders.ts";
import type { Placer } from "./placer.ts";
import { describes, isGoverned, type Plan } from "./plan.ts";
import type { Plans } from "./plans.ts";
import type { Profiles } from "./profiles.ts";
import type { Records } from "./records.ts";
import { withStopOnRecord } from "./restoration.ts";
import { profileStatus } from "./status.ts";

interface Dependencies {
  readonly profiles: Profiles;
  readonly records: Records;
  readonly plans: Plans;
  readonly placer: Placer;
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
export class Reporter {
  readonly #controller: Controller;
  readonly #cadence: Cadence<Plan>;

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
    const { profiles, plans, holders, clock } = this.deps;
    const plan = plans.get(parseProfileKey(key));
    const profile = plan && profiles.get(plan.id);
    if (!plan || profile?.metadata.uid !== plan.profile.metadata.uid) return;

    const { ledger } = plan;
    // After a restart every cluster is briefly unaccounted for. That is no news, and must cost no write.
    if (!ledger.isComplete && !this.#cadence.hasReported(plan) && describes(profile, plan)) return;
    const holderOf = await holders.lookUp(profile.status?.slots);
    const gathered = ledger.hasWithdrawals ? gatheredAt(ledger.members() ?? [], this.deps.gatherMs) : 0;
    const due = gathered > clock.now() ? gathered : 0;
    const isMereProgress = ledger.isMoving && !isReady(verdictIn(profile.status?.conditions));
    const waitMs = isMereProgress ? this.#cadence.waitMs(plan) : 0;
    if (waitMs > 0 && !this.#hasDecision(plan, profile, holderOf))
      return nextLook([clock.now() + waitMs, due], clock.now());

    try {
      if (isTerminating(plan.profile) && ledger.isEmpty) return await this.#finalize(plan);
      const reported = await this.#report(plan, profile, holderOf);
      await profiles.of(plan.id).update(reported, withStopOnRecord);
      const soakEnd = Date.parse(reported.status?.rollout?.soakUntil ?? "");
      return nextLook([soakEnd > clock.now() ? soakEnd : 0, due], clock.now());
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** Whether clusters are waiting for what the next write would say. */
  #hasDecision(plan: Plan, { status }: Profile, holderOf: HolderOf): boolean {
    if (!isGoverned(plan, status) && !plan.ledger.hasWithdrawals && !status?.withdrawals?.held) return false;
    return !sameJson(govern(plan, status, holderOf, this.#time()), governanceIn(status));
  }

  #time(): Pick<WithdrawalRules, "now" | "gatherMs"> {
    return { now: this.deps.clock.now(), gatherMs: this.deps.gatherMs };
  }

  async #report(plan: Plan, before: Profile, holderOf: HolderOf): Promise<Profile> {
    const { profiles, plans, events, clock, log } = this.deps;
    const written = await profiles.of(plan.id).updateStatus(before, (current) => {
      if (plans.get(plan.id) !== plan || isOvertaken(plan, current)) return undefined;
      const governance = govern(plan, current.status, holderOf, this.#time());
      return profileStatus(plan, { ...current.status, ...governance }, timestamp(clock));
    });
    this.#cadence.noteReport(plan);

    const verdict = verdictIn(written.status?.conditions);
    const isNewStage = plan.policy && epochOf(written.status?.rollout) !== epochOf(before.status?.rollout);
    if (verdict && (isNewStage || verdict.reason !== verdictIn(before.status?.conditions)?.reason)) {
      const fields = { profile: describeProfile(plan.id), reason: verdict.reason };
      log[isFailure(verdict) ? "warn" : "info"](fields, verdict.message);
      events.record(written, isFailure(verdict) ? "Warning" : "Normal", verdict.reason, verdict.message);
    }
    return written;
  }

  async #finalize({ id, profile, ledger }: Plan): Promise<undefined> {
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
