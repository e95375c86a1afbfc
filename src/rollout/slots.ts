/**
 * Rule 5. Slots are decided from the slots on record and written back by compare-and-swap, so a cap holds however
 * stale the rest of what we know may be. That knowledge only ever keeps a slot too long.
 */
import type { RolloutRecord, Slot } from "../api/resources/rollout-status.ts";
import { unapprovedUpTo } from "./approval.ts";
import { directiveFor } from "./directive.ts";
import { isStopped, isTouched, type Member, type Update } from "./member.ts";
import type { Policy } from "./policy.ts";

/** What is known of a slot's summary. `gone` must come from a live read. */
export type Holder = Update | "gone" | undefined;

/** They all have to fit in one object. */
const MAX_SLOTS = 2000;

/**
 * A slot of `maxUpdate` stays with a cluster that failed, so that a bad change spreads no further. An update that
 * belongs to no run, such as a join or a rollback, brings proven content, and its failure must hold up no other.
 */
export function isSpent(slot: Slot, holder: Holder, kind: "maxUpdate" | "policy"): boolean {
  if (holder === undefined || holder === "gone") return holder === "gone";
  // Its desired state may still be on its way, from a controller that crashed or that does not know it was replaced.
  if (holder.sequence < slot.attempt) return false;
  if (holder.state === "failed") return kind === "policy" || (!!holder.terms && holder.terms.run === undefined);
  return holder.state !== "busy" || holder.hasSucceeded;
}

/**
 * Drops the `maxUpdate` slots of failed clusters that hold back no bad change, only others: the rollbacks and joins
 * of a rollout that has stopped, or a newer rollout that the holder is not there, or not approved, to take.
 */
export function withoutIdle(
  slots: readonly Slot[],
  members: readonly Member[],
  record: RolloutRecord,
  policy?: Policy,
): Slot[] {
  // Not read from `wants`, which may date from before the stop.
  const isDue = (member: Member): boolean =>
    (member.position === "current" || member.position === "behind") &&
    directiveFor(member, { record, policy: undefined, now: 0, retryDelayMs: Infinity }).type === "start";
  const holders = new Set(slots.map(({ uid }) => uid));
  const isNeeded = isStopped(record) && members.some((each) => isDue(each) && !holders.has(each.update?.uid ?? ""));
  const isKeptOut = ({ position, wave }: Member): boolean =>
    position === "away" || unapprovedUpTo(wave, record, policy) !== undefined;
  const isIdle = (member: Member): boolean =>
    isNeeded ? !isDue(member) : isKeptOut(member) && !isTouched(member.update, record);
  const idle = new Map(
    members
      .filter((member) => member.update?.state === "failed" && isIdle(member))
      .map(({ update }) => [update?.uid, update?.sequence]),
  );
  return slots.filter(({ uid, attempt }) => (idle.get(uid) ?? -1) < attempt);
}

/** The slot that a member is waiting for, if any. */
export function requestOf(profile: string, { cluster, update, wants, topology }: Member): Slot | undefined {
  if (!update || !wants) return undefined;
  const { summary, uid, sequence } = update;
  return { profile, cluster, summary, uid, attempt: sequence + 1, revision: wants, topology };
}

export function grants(slots: readonly Slot[] | undefined, request: Slot): boolean {
  const { uid, attempt, revision } = request;
  return slots?.some((slot) => slot.uid === uid && slot.attempt === attempt && slot.revision === revision) ?? false;
}

/** In the order in which they are served: clusters in trouble, then wave by wave. */
export function requestsOf(profile: string, members: readonly Member[]): Slot[] {
  const rank = ({ update }: Member): number => (update?.state === "failed" ? 0 : update?.state === "busy" ? 1 : 2);
  return members
    .filter(({ wants }) => wants)
    .sort((a, b) => rank(a) - rank(b) || a.wave - b.wave || (a.cluster < b.cluster ? -1 : 1))
    .flatMap((member) => requestOf(profile, member) ?? []);
}

/** A slot passes from one attempt of its summary to the next. A request older than the slot comes from a stale cache. */
function isNews(held: Slot | undefined, request: Slot): boolean {
  return !held || (held.attempt <= request.attempt && !grants([held], request));
}

function bySummary(slots: readonly Slot[]): Map<string, Slot> {
  return new Map(slots.map((slot) => [slot.uid, slot]));
}

/** Deleted first, so that slots stay in the order in which they were given. */
function give(slots: Map<string, Slot>, request: Slot): void {
  slots.delete(request.uid);
  slots.set(request.uid, request);
}

/** The slots of one profile under `maxUpdate`. */
export function admitToProfile(taken: readonly Slot[], requests: readonly Slot[], cap: number): readonly Slot[] {
  const slots = bySummary(taken);
  for (const request of requests) {
    const held = slots.get(request.uid);
    const hasRoom = held !== undefined || slots.size < Math.min(cap, MAX_SLOTS);
    if (hasRoom && isNews(held, request)) give(slots, { ...request, topology: undefined });
  }
  return [...slots.values()];
}

export interface Caps {
  readonly maxConcurrent?: number;
  readonly maxPerTopology?: number;
  readonly minIntervalMs: number;
}

export interface Queue {
  readonly profile: string;
  readonly requests: readonly Slot[];
  readonly skipsInterval: boolean;
  /**
   * The clusters where a prerequisite holds a slot only because its workloads do not run yet. They may need this very
   * profile, as Pods need a CNI, so it may go there when there is no room.
   */
  readonly awaitedOn?: ReadonlySet<string>;
}

export interface PolicySlots {
  readonly slots: readonly Slot[];
  readonly lastStart: number;
  readonly lastProfile: string;
}

export interface Admission extends PolicySlots {
  /** When `minInterval` lets the next one start, if that is all that it waits for. */
  readonly nextStart?: number;
}

type Occupant = Pick<Slot, "uid" | "topology">;

/**
 * The slots of a policy. The turn goes to the profile that holds the fewest, and among equals round the table.
 * `strays` are updates seen in flight with no slot on record here, which take up room all the same.
 */
export function admitToPolicy(
  taken: PolicySlots,
  queues: readonly Queue[],
  { caps, strays, now }: { readonly caps: Caps; readonly strays: readonly Occupant[]; readonly now: number },
): Admission {
  const held = bySummary(taken.slots);
  let { lastStart, lastProfile } = taken;
  for (;;) {
    const slots = [...held.values()];
    const fits = roomBeside([...strays, ...slots], caps);
    const shares = countBy(slots, ({ profile }) => profile);
    const candidates = queues
      .flatMap((queue) => {
        const isAwaited = ({ cluster }: Slot): boolean => held.size < MAX_SLOTS && !!queue.awaitedOn?.has(cluster);
        const request = queue.requests.find(
          (each) => (fits(each) || isAwaited(each)) && isNews(held.get(each.uid), each),
        );
        const share = shares.get(queue.profile) ?? 0;
        return request ? [{ ...queue, request, share, wraps: queue.profile <= lastProfile }] : [];
      })
      .sort((a, b) => a.share - b.share || Number(a.wraps) - Number(b.wraps) || (a.profile < b.profile ? -1 : 1));
    const nextStart = lastStart + caps.minIntervalMs;
    const next = candidates.find(({ skipsInterval }) => skipsInterval || caps.minIntervalMs === 0 || now >= nextStart);
    if (!next) return { slots, lastStart, lastProfile, nextStart: candidates.length > 0 ? nextStart : undefined };
    give(held, next.request);
    lastStart = now;
    lastProfile = next.profile;
  }
}

/** Counted once, because a full policy puts the question to every cluster that waits. Of two alike, the later counts. */
function roomBeside(occupants: readonly Occupant[], caps: Caps): (request: Occupant) => boolean {
  const places = new Map(occupants.map(({ uid, topology }) => [uid, topology]));
  const crowds = countBy(places.values(), (topology) => topology);
  return ({ uid, topology }) => {
    const isInside = places.has(uid);
    const others = places.size - Number(isInside);
    const neighbours = (crowds.get(topology) ?? 0) - Number(isInside && places.get(uid) === topology);
    return (
      others < Math.min(caps.maxConcurrent ?? Infinity, MAX_SLOTS) && neighbours < (caps.maxPerTopology ?? Infinity)
    );
  };
}

function countBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, number> {
  const counts = new Map<K, number>();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return counts;
}
