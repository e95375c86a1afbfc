import type { Logger } from "pino";
import { type Condition, conditionsFor } from "../../api/conditions.ts";
import {
  describeCluster,
  describeProfile,
  parseClusterKey,
  parseProfileKey,
  type ProfileId,
  profileKey,
} from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { PolicyStatus, RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import type { Slot } from "../../api/resources/rollout-status.ts";
import { firstFew } from "../../api/wording.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { isNotFound } from "../../kube/errors.ts";
import { isExpedited, isSuperseded, isUndecided, policyRequests } from "../../rollout/decide.ts";
import { compilePolicy, hasSlots, type Policy } from "../../rollout/policy.ts";
import {
  type Admission,
  admitToPolicy,
  grants,
  type Holder,
  isSpent,
  type PolicySlots,
  type Queue,
} from "../../rollout/slots.ts";
import { type Clock, timestamp } from "../../runtime/clock.ts";
import { Controller, type ControllerObserver, type Result } from "../../runtime/controller.ts";
import type { EventRecorder } from "../../runtime/events.ts";
import { failureOf } from "../../runtime/failure.ts";
import type { PlacementReconciler } from "../placement/reconciler.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import type { HolderOf, Holders } from "./holders.ts";

interface Dependencies {
  readonly policies: CachedClient<RolloutPolicy>;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly profiles: Profiles;
  readonly snapshots: ProfileSnapshots;
  readonly placer: PlacementReconciler;
  readonly holders: Holders;
  readonly events: EventRecorder;
  readonly clock: Clock;
  readonly log: Logger;
  readonly observer?: ControllerObserver;
}

const MAX_NAMED = 10;

/** Gives out and takes back the slots of each RolloutPolicy, by compare-and-swap on its status (rule 5). */
export class RolloutPolicyReconciler {
  readonly #controller: Controller;

  constructor(private readonly deps: Dependencies) {
    const { policies, summaries, profiles, placer, clock, log, observer } = deps;
    const reconcile = (name: string): Promise<Result> => this.#reconcile(name);
    const options = { concurrency: 8, minIntervalMs: 10, reconcile, clock, log, observer };
    this.#controller = new Controller({ name: "admission", ...options });
    policies.onChange((current) => this.#wake(current ? [current] : []));
    summaries.onChange((_, previous) => this.#wake(policies.byIndex("summary", previous?.metadata.uid ?? "")));
    profiles.onChange((id) => this.#onProfile(id));
    placer.progress.add((id) => this.#onProfile(id));
  }

  get isIdle(): boolean {
    return this.#controller.isIdle;
  }

  run(signal: AbortSignal): Promise<void> {
    this.#wake(this.deps.policies.list());
    return this.#controller.run(signal);
  }

  #onProfile(id: ProfileId): void {
    const { snapshots, policies } = this.deps;
    const policy = snapshots.get(id)?.policy;
    if (policy && hasSlots(policy)) this.#controller.enqueue(policy.name);
    this.#wake(policies.byIndex("profile", profileKey(id)));
  }

  #wake(policies: readonly RolloutPolicy[]): void {
    for (const { metadata } of policies) this.#controller.enqueue(metadata.name);
  }

  async #reconcile(name: string): Promise<Result> {
    const { policies, holders, events, clock } = this.deps;
    const before = policies.get(name);
    if (!before) return;
    const holderOf = await holders.lookUp(before.status?.slots);
    let nextStart: number | undefined;
    try {
      const written = await policies.updateStatus(before, (current) => {
        const { admission, condition } = this.#decide(current, holderOf);
        nextStart = admission.nextStart;
        return statusFor(current, admission, condition, timestamp(clock));
      });
      const given = written.status?.slots?.filter((slot) => !grants(before.status?.slots, slot)) ?? [];
      if (given.length > 0) events.record(written, "Normal", "SlotGiven", describeHolders(given));
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
    return nextStart === undefined ? undefined : { requeueAfterMs: Math.max(nextStart - clock.now(), 1) };
  }

  #decide(object: RolloutPolicy, holderOf: HolderOf): { admission: Admission; condition: Condition } {
    const { slots = [], lastStartTime = "", lastProfile = "" } = object.status ?? {};
    const kept = slots.filter((slot) => !this.#isFree(slot, holderOf(slot)));
    const taken = { slots: kept, lastStart: Date.parse(lastStartTime) || 0, lastProfile };
    let policy: Policy;
    try {
      policy = compilePolicy(object);
    } catch (error) {
      return { admission: taken, condition: failureOf(error) };
    }
    const admission = hasSlots(policy) ? this.#admit(policy, taken) : taken;
    const message = admission.slots.length > 0 ? `in flight: ${describeHolders(admission.slots)}` : "no slot is taken";
    return { admission, condition: { reason: "Enforced", message } };
  }

  /** A failure keeps its slot until its halt is on record, or another controller could give the room away. */
  #isFree(slot: Slot, holder: Holder): boolean {
    const hasFailed = typeof holder === "object" && holder.state === "failed";
    return isSpent(slot, holder, "policy") && !(hasFailed && this.#isUndecided(parseProfileKey(slot.profile)));
  }

  #isUndecided(id: ProfileId): boolean {
    const { snapshots, profiles, clock } = this.deps;
    const [snapshot, profile] = [snapshots.get(id), profiles.get(id)];
    return (
      profile !== undefined &&
      (!snapshot || isSuperseded(snapshot, profile) || isUndecided(snapshot, profile, clock.now()))
    );
  }

  #admit(policy: Policy, taken: PolicySlots): Admission {
    const { snapshots, profiles, clock } = this.deps;
    const now = clock.now();
    const governed = snapshots.list().filter((snapshot) => snapshot.policy?.name === policy.name);
    const queues = governed.flatMap((snapshot): Queue[] => {
      const profile = profiles.get(snapshot.id);
      if (!profile || this.#isUndecided(snapshot.id) || snapshot.policy?.version !== policy.version) return [];
      const requests = policyRequests(snapshot, profile);
      return [{ profile: profileKey(snapshot.id), requests, skipsInterval: isExpedited(snapshot) }];
    });
    // Admitted by a policy that has since been replaced, or before this one had a cap.
    const strays = governed
      .flatMap(({ ledger }) => ledger.list())
      .flatMap(({ member: { update, topology } = {} }) =>
        update?.state === "busy" && update.terms && !update.hasSucceeded ? [{ uid: update.uid, topology }] : [],
      );
    const { maxConcurrent, maxPerTopology, minIntervalMs } = policy;
    const caps = { maxConcurrent, maxPerTopology: maxPerTopology?.max, minIntervalMs };
    return admitToPolicy(taken, queues, { caps, strays, now });
  }
}

function statusFor(
  { metadata, status }: RolloutPolicy,
  taken: PolicySlots,
  condition: Condition,
  now: string,
): PolicyStatus {
  const { generation = 0 } = metadata;
  return {
    observedGeneration: generation,
    conditions: conditionsFor(condition, generation, status?.conditions, now),
    slots: taken.slots.length > 0 ? taken.slots : undefined,
    inFlight: taken.slots.length,
    lastStartTime: taken.lastStart > 0 ? new Date(taken.lastStart).toISOString() : undefined,
    lastProfile: taken.lastProfile || undefined,
  };
}

function describeHolders(slots: readonly Slot[]): string {
  return firstFew(
    slots,
    MAX_NAMED,
    ({ profile, cluster }) =>
      `${describeProfile(parseProfileKey(profile))} on ${describeCluster(parseClusterKey(cluster))}`,
  );
}
