/** Why a profile is not ready on a cluster: its condition, then what lies behind that. */
import { conditionIn, isReady } from "../api/conditions.ts";
import { desiredStateOf } from "../api/desired-state.ts";
import {
  type ClusterId,
  clusterKey,
  describeProfile,
  type Pair,
  pairKey,
  parseClusterKey,
  parseProfileKey,
  profileIdOf,
} from "../api/identity.ts";
import { annotations } from "../api/labels.ts";
import { hasAnnotation } from "../api/metadata.ts";
import { keyOf } from "../api/object.ts";
import type { Profile } from "../api/resources/profile.ts";
import type { Slot } from "../api/resources/rollout-status.ts";
import { topologyOf, waveOf } from "../rollout/policy.ts";
import type { FleetView } from "./view.ts";

export interface Link {
  /** What it is about, such as `needs ClusterProfile base`. */
  readonly subject: string;
  readonly reason?: string;
  readonly message?: string;
  readonly because?: readonly Link[];
}

const MAX_SIBLINGS = 5;

/** Undefined if the profile has nothing to do with the cluster. */
export function chainOf(view: FleetView, profile: Profile, cluster: ClusterId): Link | undefined {
  const id = profileIdOf(profile);
  return view.conditionOf(profile, cluster) && new Tracer(view).trace(describeProfile(id), { profile: id, cluster });
}

class Tracer {
  /** Each pair is followed once, which ends cycles and keeps diamonds short. */
  readonly #followed = new Set<string>();

  constructor(private readonly view: FleetView) {}

  trace(subject: string, pair: Pair): Link {
    const profile = this.view.profile(pair.profile);
    const current = profile && this.view.conditionOf(profile, pair.cluster);
    if (!profile || !current) return { subject };
    const { reason, message } = current;
    if (this.#followed.has(pairKey(pair))) return { subject, reason, message };
    this.#followed.add(pairKey(pair));
    const because = this.#behind(reason, profile, pair);
    return { subject, reason, message, ...(because.length > 0 && { because }) };
  }

  #behind(reason: string, profile: Profile, pair: Pair): Link[] {
    switch (reason) {
      case "AwaitingDependency":
        return (profile.spec?.dependsOn ?? []).flatMap((name) => this.#prerequisite(name, pair));
      case "AwaitingSlot":
        return this.#slots(profile, pair);
      case "AwaitingWave":
        return this.#wave(profile, pair);
      case "AwaitingRollout":
      case "AwaitingApproval":
      case "AwaitingRevision":
        return [{ subject: "the profile", ...conditionIn(profile.status?.conditions) }];
      case "AwaitingHealth":
      case "CheckFailed": {
        const summary = this.view.summary(pair);
        const deadline = new Date((summary && desiredStateOf(summary).terms?.deadline) ?? Number.NaN).toJSON();
        return deadline && summary?.status?.stage !== "Healthy"
          ? [{ subject: `the update fails unless it is healthy by ${deadline}` }]
          : [];
      }
      default:
        return [];
    }
  }

  #prerequisite(name: string, { profile: dependent, cluster }: Pair): Link[] {
    const id = { ...dependent, name };
    const subject = `needs ${describeProfile(id)}`;
    const profile = this.view.profile(id);
    if (!profile) return [{ subject: `${subject}, which does not exist` }];
    const current = this.view.conditionOf(profile, cluster);
    if (!current) return [{ subject: `${subject}, which does not select this cluster` }];
    return isReady(current) ? [] : [this.trace(subject, { profile: id, cluster })];
  }

  #slots(profile: Profile, pair: Pair): Link[] {
    const own = profile.status?.slots ?? [];
    const isOwn = (slot: Slot): boolean => `${slot.profile}@${slot.cluster}` === pairKey(pair);
    const cap = (subject: string, slots: readonly Slot[]): Link[] =>
      slots.length > 0 && !slots.some(isOwn) ? [{ subject, because: few(slots, (slot) => this.#holder(slot)) }] : [];
    const links = cap(`maxUpdate is ${profile.spec?.maxUpdate}`, own);
    const { object: policy, rules } = this.view.policyOf(profile) ?? {};
    if (!policy) return links;

    const { maxConcurrent = Infinity, maxPerTopology, minInterval } = policy.spec;
    const { slots = [], lastStartTime } = policy.status ?? {};
    const name = `RolloutPolicy ${policy.metadata.name}`;
    if (slots.length >= maxConcurrent) links.push(...cap(`${name} allows ${maxConcurrent} at once`, slots));
    const topology = topologyOf(rules, this.view.cluster(pair.cluster)?.labels ?? {});
    const neighbours = slots.filter((slot) => slot.topology === topology);
    if (maxPerTopology && neighbours.length >= maxPerTopology.max) {
      const group = topology === undefined ? `without ${maxPerTopology.key}` : `with ${maxPerTopology.key}=${topology}`;
      links.push(...cap(`${name} allows ${maxPerTopology.max} at once ${group}`, neighbours));
    }
    if (rules?.minIntervalMs && lastStartTime) {
      links.push({ subject: `${name} starts one update every ${minInterval}, most recently at ${lastStartTime}` });
    }
    return links;
  }

  #holder(slot: Slot): Link {
    const pair = { profile: parseProfileKey(slot.profile), cluster: parseClusterKey(slot.cluster) };
    return this.trace(`a slot is held by ${keyOf(pair.profile)} on ${keyOf(pair.cluster)}`, pair);
  }

  #wave(profile: Profile, pair: Pair): Link[] {
    const rules = this.view.policyOf(profile)?.rules;
    if (!rules || profile.status?.rollout?.awaitingApproval || hasAnnotation(profile, annotations.stages))
      return [{ subject: "the profile", ...conditionIn(profile.status?.conditions) }];
    const { wave = 0, waveName, soakUntil } = profile.status?.rollout ?? {};
    const indexOf = (cluster: ClusterId): number => waveOf(rules, this.view.cluster(cluster)?.labels ?? {});
    const own = rules.waves[indexOf(pair.cluster)]?.name ?? "remaining";
    const subject = `this cluster is in wave ${own} of RolloutPolicy ${rules.name}`;
    if (soakUntil) return [{ subject: `${subject}; "rollout expedite" skips the soak` }];
    const unfinished = this.view
      .clustersOf(profile)
      .filter((cluster) => clusterKey(cluster) !== clusterKey(pair.cluster) && indexOf(cluster) <= wave)
      .filter((cluster) => !isReady(this.view.conditionOf(profile, cluster)));
    const trace = (cluster: ClusterId): Link =>
      this.trace(`wave ${waveName} waits for ${keyOf(cluster)}`, { ...pair, cluster });
    return [{ subject }, ...few(unfinished, trace)];
  }
}

function few<T>(items: readonly T[], link: (item: T) => Link): Link[] {
  const rest = items.length - MAX_SIBLINGS;
  return [...items.slice(0, MAX_SIBLINGS).map(link), ...(rest > 0 ? [{ subject: `and ${rest} more` }] : [])];
}
