import { type Condition, conditionsFor } from "../../api/conditions.ts";
import {
  describeCluster,
  describeProfile,
  parseClusterKey,
  parseProfileKey,
  type ProfileId,
  profileIdOf,
  profileKey,
} from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { PolicyStatus, RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import type { Slot } from "../../api/resources/rollout-status.ts";
import { firstFew } from "../../api/wording.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { isNotFound } from "../../kube/errors.ts";
import { type HolderOf, isExpedited, isSuperseded, isUndecided, policyRequests } from "../../rollout/decide.ts";
import { compilePolicy, hasSlots, type Policy } from "../../rollout/policy.ts";
import { type Admission, admitToPolicy, grants, isSpent, type PolicySlots, type Queue } from "../../rollout/slots.ts";
import type { ProfileSnapshot } from "../../rollout/snapshot.ts";
import { timestamp } from "../../runtime/clock.ts";
import { Controller, type Result } from "../../runtime/controller.ts";
import { failureOf } from "../../runtime/failure.ts";
import type { ClusterStatuses, FleetStatus } from "../../status/cluster-status-cache.ts";
import { allPrerequisitesOf } from "../profile/dependencies.ts";
import type { Profiles } from "../profile/profiles.ts";
import type { ProfileSnapshots } from "../profile/snapshots.ts";
import type { ReconcilerEnv } from "../shared/environment.ts";
import type { Holders } from "./holders.ts";

interface Dependencies {
  readonly policies: CachedClient<RolloutPolicy>;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly profiles: Profiles;
  readonly snapshots: ProfileSnapshots;
  readonly statuses: FleetStatus;
  readonly holders: Holders;
}

const MAX_NAMED = 10;

/** Gives out and takes back the slots of each RolloutPolicy, by compare-and-swap on its status (rule 5). */
export class RolloutPolicyReconciler {
  readonly #controller: Controller;

  constructor(
    private readonly deps: Dependencies,
    private readonly env: ReconcilerEnv,
  ) {
    const { policies, summaries, profiles, statuses } = deps;
    const { clock, log, observer } = env;
    const reconcile = (name: string): Promise<Result> => this.#reconcile(name);
    const options = { concurrency: 8, minIntervalMs: 10, reconcile, clock, log, observer };
    this.#controller = new Controller({ name: "admission", ...options });
    policies.onChange((current) => this.#wake(current ? [current] : []));
    summaries.onChange((_, previous) => this.#wake(policies.byIndex("summary", previous?.metadata.uid ?? "")));
    profiles.onChange((id) => this.#onProfile(id));
    statuses.changes.add((id) => this.#onProfile(id));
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
    const { policies, holders } = this.deps;
    const { events, clock } = this.env;
    const before = policies.get(name);
    if (!before) return;
    const holderOf = await holders.lookUp(before.status?.slots);
    let nextStart: number | undefined;
    try {
      const written = await policies.updateStatus(before, (current) => {
        const { admission, condition } = decideAdmission(current, this.#readProfiles(), holderOf, clock.now());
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

  #readProfiles(): Map<string, ObservedProfile> {
    const { profiles, snapshots, statuses } = this.deps;
    return new Map(
      profiles.list().map((profile) => {
        const id = profileIdOf(profile);
        const snapshot = snapshots.get(id);
        return [profileKey(id), { profile, read: snapshot && { snapshot, statuses: statuses.of(snapshot) } }];
      }),
    );
  }
}

interface ObservedProfile {
  readonly profile: Profile;
  /** Undefined until the profile has been read. */
  readonly read?: { readonly snapshot: ProfileSnapshot; readonly statuses: ClusterStatuses };
}

/** `profiles` is by key. */
function decideAdmission(
  object: RolloutPolicy,
  profiles: ReadonlyMap<string, ObservedProfile>,
  holderOf: HolderOf,
  now: number,
): { admission: Admission; condition: Condition } {
  const { slots = [], lastStartTime = "", lastProfile = "" } = object.status ?? {};
  // A failure keeps its slot until its halt is on record, or another controller could give the room away.
  const isFree = (slot: Slot): boolean => {
    const [holder, profile] = [holderOf(slot), profiles.get(slot.profile)];
    const hasFailed = typeof holder === "object" && holder.state === "failed";
    return isSpent(slot, holder, "policy") && !(hasFailed && profile && mayHalt(profile, now));
  };
  const taken = {
    slots: slots.filter((slot) => !isFree(slot)),
    lastStart: Date.parse(lastStartTime) || 0,
    lastProfile,
  };
  let policy: Policy;
  try {
    policy = compilePolicy(object);
  } catch (error) {
    return { admission: taken, condition: failureOf(error) };
  }
  const admission = hasSlots(policy) ? admit(policy, taken, [...profiles.values()], now) : taken;
  const message = admission.slots.length > 0 ? `in flight: ${describeHolders(admission.slots)}` : "no slot is taken";
  return { admission, condition: { reason: "Enforced", message } };
}

function mayHalt({ profile, read }: ObservedProfile, now: number): boolean {
  return (
    !read || isSuperseded(read.snapshot, profile) || isUndecided(read.snapshot, profile, read.statuses.members(), now)
  );
}

function admit(policy: Policy, taken: PolicySlots, profiles: readonly ObservedProfile[], now: number): Admission {
  const governed = profiles.filter(({ read }) => read?.snapshot.policy?.name === policy.name);
  const queues = governed.flatMap(({ profile, read }): Queue[] => {
    if (read?.snapshot.policy?.version !== policy.version || mayHalt({ profile, read }, now)) return [];
    const { snapshot, statuses } = read;
    const requests = policyRequests(snapshot, profile, statuses.members());
    const awaitedOn = requests.length > 0 ? clustersAwaiting(profile, profiles, taken.slots) : undefined;
    return [{ profile: profileKey(snapshot.id), requests, skipsInterval: isExpedited(snapshot), awaitedOn }];
  });
  // Admitted by a policy that has since been replaced, or before this one had a cap.
  const strays = governed
    .flatMap(({ read }) => read?.statuses.list() ?? [])
    .flatMap(({ member: { update, topology } = {} }) =>
      update?.state === "busy" && update.terms && !update.hasSucceeded ? [{ uid: update.uid, topology }] : [],
    );
  const { maxConcurrent, maxPerTopology, minIntervalMs } = policy;
  const caps = { maxConcurrent, maxPerTopology: maxPerTopology?.max, minIntervalMs };
  return admitToPolicy(taken, queues, { caps, strays, now });
}

function clustersAwaiting(
  dependent: Profile,
  profiles: readonly ObservedProfile[],
  slots: readonly Slot[],
): Set<string> {
  const { kind, metadata } = dependent;
  const peers = profiles.filter(
    ({ profile }) => profile.kind === kind && profile.metadata.namespace === metadata.namespace,
  );
  const needed = allPrerequisitesOf(
    dependent,
    peers.map(({ profile }) => profile),
  );
  const prerequisites = new Map(
    peers
      .filter(({ profile }) => needed.includes(profile))
      .map((each) => [profileKey(profileIdOf(each.profile)), each]),
  );
  const isAwaiting = ({ profile, cluster }: Slot): boolean =>
    prerequisites.get(profile)?.read?.statuses.get(parseClusterKey(cluster))?.condition.reason === "AwaitingHealth";
  return new Set(slots.filter(isAwaiting).map(({ cluster }) => cluster));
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
    notifications: status?.notifications,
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
