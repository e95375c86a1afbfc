import type { Condition } from "../../api/conditions.ts";
import { nextAttempt, withNotes } from "../../api/desired-state.ts";
import { type Pair, parseClusterKey, parseProfileKey } from "../../api/identity.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { RolloutPolicy } from "../../api/resources/rollout-policy.ts";
import type { Slot } from "../../api/resources/rollout-status.ts";
import type { CachedClient } from "../../kube/cached-client.ts";
import { hasSlots } from "../../rollout/policy.ts";
import { grants } from "../../rollout/slots.ts";
import { isPaced, type ProfileSnapshot } from "../../rollout/snapshot.ts";
import { Listeners } from "../../runtime/listeners.ts";
import type { Profiles } from "../profile/profiles.ts";

/**
 * Rule 5, as one cluster meets it. A desired state may be written only once the API server has a slot on record for it.
 * A stale view of the slots is safe here: a slot is freed only after its attempt has been started or fenced, and
 * then the desired state's own compare-and-swap fails.
 */
export class SlotGate {
  /** Fires for a pair that has been given a slot. */
  readonly grants = new Listeners<[pair: Pair]>();

  constructor(
    private readonly profiles: Profiles,
    private readonly policies: CachedClient<RolloutPolicy>,
    private readonly summaries: CachedClient<ClusterSummary>,
  ) {
    profiles.onChange((_, current, previous) => this.#announce(current?.status?.slots, previous?.status?.slots));
    policies.onChange((current, previous) => this.#announce(current?.status?.slots, previous?.status?.slots));
  }

  /** Which slot the request still lacks, if any. The profile's comes first, so that waiting for it blocks no other. */
  bar(snapshot: ProfileSnapshot, request: Slot): Condition | undefined {
    const { policy } = snapshot;
    if (isPaced(snapshot) && !grants(this.profiles.get(snapshot.id)?.status?.slots, request)) {
      return {
        reason: "AwaitingSlot",
        message: `waiting for a slot under maxUpdate: ${snapshot.profile.spec?.maxUpdate}`,
      };
    }
    if (policy && hasSlots(policy) && !grants(this.policies.get(policy.name)?.status?.slots, request)) {
      return { reason: "AwaitingSlot", message: `waiting for a slot of RolloutPolicy ${policy.name}` };
    }
    return undefined;
  }

  /**
   * Makes sure that slots which the pair was given and will not use can never be used, which lets them be freed.
   * `wantedUnder` is the snapshot under which it is still waiting to start.
   */
  async fence(pair: Pair, summary: ClusterSummary, wantedUnder: ProfileSnapshot | undefined): Promise<void> {
    const { uid } = summary.metadata;
    const abandoned = [
      ...(wantedUnder ? [] : [this.profiles.get(pair.profile)]),
      ...this.policies.byIndex("summary", uid).filter(({ metadata }) => metadata.name !== wantedUnder?.policy?.name),
    ];
    const slots = abandoned.flatMap((keeper) => keeper?.status?.slots ?? []).filter((slot) => slot.uid === uid);
    const fence = Math.max(0, ...slots.map(({ attempt }) => attempt));
    if (fence < nextAttempt(summary)) return;
    await this.summaries.update(summary, (current) =>
      fence < nextAttempt(current) ? undefined : withNotes(current, { fence }),
    );
  }

  #announce(slots: readonly Slot[] = [], before: readonly Slot[] = []): void {
    const known = new Map(before.map((slot) => [slot.uid, slot]));
    for (const slot of slots) {
      const old = known.get(slot.uid);
      if (old && grants([old], slot)) continue;
      this.grants.notify({ profile: parseProfileKey(slot.profile), cluster: parseClusterKey(slot.cluster) });
    }
  }
}
