/** Holds shards' Leases. Unlike the leader's, one that is lost ends only the work on that shard. */
import { sha256 } from "../api/digest.ts";
import { messageOf } from "../api/failure.ts";
import { labels } from "../api/labels.ts";
import { sameJson } from "../kube/equal.ts";
import { isConflict } from "../kube/errors.ts";
import { sleep } from "./clock.ts";
import { holdLease, LeadershipLostError, type LeaseOptions, type LeaseTimings, leaseTimingsOf } from "./lease.ts";
import { type Lease, LeaseLock, leases } from "./lease-lock.ts";

type Candidate = Omit<LeaseOptions, "name">;
export type ShardWork = (shard: string, holding: AbortSignal) => Promise<void>;

export function shardLease(shard: string): string {
  return `fleetwright-shard-${shard}`;
}

/** Works on the shard whenever its Lease can be had, until the signal aborts and the work has ended. */
export async function keepShard(
  candidate: Candidate,
  shard: string,
  signal: AbortSignal,
  work: ShardWork,
): Promise<void> {
  while (!signal.aborted) {
    let working: Promise<void> | undefined;
    try {
      await holdLease({ ...candidate, name: shardLease(shard), role: "shard" }, signal, (holding) => {
        working = work(shard, holding);
        return working;
      });
    } catch (error) {
      if (!(error instanceof LeadershipLostError)) throw error;
      candidate.log.warn({ shard, error: error.message }, "lost a shard");
      await Promise.allSettled([working]);
    }
  }
}

/** Keeps this replica's fair part of the shards, as replicas come and go. */
export async function shareShards(
  candidate: Candidate,
  shards: readonly string[],
  outer: AbortSignal,
  work: ShardWork,
): Promise<void> {
  const { identity, clock, log } = candidate;
  const roster = new Roster(candidate);
  const informed: Candidate = { ...candidate, isKnownExpired: (lease) => roster.hasExpired(lease) };
  const failed = new AbortController();
  const signal = AbortSignal.any([outer, failed.signal]);
  const kept = new Map<string, { readonly giveUp: AbortController; readonly ended: Promise<unknown> }>();
  const keep = (shard: string): void => {
    const giveUp = new AbortController();
    const ended = keepShard(informed, shard, AbortSignal.any([signal, giveUp.signal]), work)
      .catch((error: unknown) => failed.abort(error))
      .finally(() => kept.delete(shard));
    kept.set(shard, { giveUp, ended });
  };

  let lastProblem: string | undefined;
  while (!signal.aborted) {
    try {
      const { replicas, holders } = await roster.call(signal);
      const byShard = new Map(shards.map((shard) => [shard, holders.get(shardLease(shard))]));
      const mine = shareOut(shards, replicas, byShard).get(identity) ?? [];
      for (const [shard, { giveUp }] of kept) if (!mine.includes(shard)) giveUp.abort();
      for (const shard of mine) if (!kept.has(shard)) keep(shard);
      lastProblem = undefined;
    } catch (error) {
      const problem = messageOf(error);
      if (!signal.aborted && problem !== lastProblem)
        log.warn({ error: problem }, "cannot share out the shards; will retry");
      lastProblem = problem;
    }
    await sleep(clock, leaseTimingsOf(candidate).renewMs, signal);
  }
  await Promise.all([...kept.values()].map(({ ended }) => ended));
  await roster.leave().catch((error: unknown) => {
    log.warn({ error: messageOf(error) }, "cannot delete this replica's Lease; its shards move once that expires");
  });
  failed.signal.throwIfAborted();
}

const PREFIX = "fleetwright-replica-";

interface RollCall {
  readonly replicas: readonly string[];
  /** By the name of the Lease, for every Lease in the namespace. */
  readonly holders: ReadonlyMap<string, string | undefined>;
}

interface Observed {
  readonly spec: Lease["spec"];
  readonly cancel: () => void;
  hasExpired: boolean;
}

/** Which replicas are alive. Each keeps a Lease of its own, and one that is not renewed in time is dropped. */
class Roster {
  readonly #name: string;
  readonly #lock: LeaseLock;
  readonly #timings: LeaseTimings;
  readonly #timeoutMs: number;
  readonly #observed = new Map<string, Observed>();

  constructor(private readonly options: Omit<LeaseOptions, "name">) {
    this.#name = PREFIX + sha256(options.identity).slice(0, 16);
    this.#timings = leaseTimingsOf(options);
    this.#timeoutMs = Math.max(this.#timings.durationMs / 3, 1000);
    this.#lock = new LeaseLock({ ...options, ...this.#timings, name: this.#name, timeoutMs: this.#timeoutMs });
  }

  /** Says that this replica is alive, and learns who else is. */
  async call(signal: AbortSignal): Promise<RollCall> {
    const { client, namespace, identity } = this.options;
    // Only a list that began after the expiry shows that a replica did not renew in time.
    const expired = new Set([...this.#observed.values()].filter(({ hasExpired }) => hasExpired));
    const labelSelector = `!${labels.agent}`;
    const { items } = await client.list(leases, { namespace, labelSelector, signal, timeoutMs: this.#timeoutMs });
    await this.#lock.claim(items.find(({ metadata }) => metadata.name === this.#name));

    const others = items.filter(({ metadata: { name } }) => name.startsWith(PREFIX) && name !== this.#name);
    const replicas = [identity];
    for (const lease of others) {
      if (expired.has(this.#observe(lease))) await this.#strikeOff(lease);
      else if (lease.spec?.holderIdentity) replicas.push(lease.spec.holderIdentity);
    }
    for (const lease of items) this.#observe(lease);
    this.#forgetAllBut(items);
    return { replicas, holders: new Map(items.map(({ metadata, spec }) => [metadata.name, spec?.holderIdentity])) };
  }

  /** Every Lease is timed, so a dead replica's shards have expired by the time that it is struck off. */
  hasExpired({ metadata, spec }: Lease): boolean {
    const last = this.#observed.get(metadata.name);
    return last !== undefined && last.hasExpired && sameJson(last.spec, spec);
  }

  async leave(): Promise<void> {
    this.#forgetAllBut([]);
    const own = await this.#lock.read();
    if (own) await this.#strikeOff(own);
  }

  #observe({ metadata: { name }, spec }: Lease): Observed {
    const last = this.#observed.get(name);
    if (last && sameJson(last.spec, spec)) return last;
    last?.cancel();
    const { leaseDurationSeconds = this.#timings.durationMs / 1000 } = spec ?? {};
    const cancel = this.options.clock.after(leaseDurationSeconds * 1000, () => {
      observed.hasExpired = true;
    });
    const observed: Observed = { spec, cancel, hasExpired: false };
    this.#observed.set(name, observed);
    return observed;
  }

  #forgetAllBut(listed: readonly Lease[]): void {
    for (const [name, { cancel }] of this.#observed) {
      if (listed.some(({ metadata }) => metadata.name === name)) continue;
      cancel();
      this.#observed.delete(name);
    }
  }

  async #strikeOff({ metadata }: Lease): Promise<void> {
    await this.options.client.delete(leases, metadata).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
    });
  }
}

/**
 * Deals shards evenly among replicas, leaving each where it is if it can. The answer stays the same while replicas
 * act on it, so they need not act in step.
 */
export function shareOut(
  shards: readonly string[],
  replicas: readonly string[],
  holders: ReadonlyMap<string, string | undefined>,
): Map<string, string[]> {
  const hands = replicas.toSorted().map((replica, index) => {
    const quota = Math.floor(shards.length / replicas.length) + Number(index < shards.length % replicas.length);
    return { replica, quota, kept: shards.filter((shard) => holders.get(shard) === replica).slice(0, quota) };
  });
  const spare = shards.filter((shard) => !hands.some(({ kept }) => kept.includes(shard)));
  return new Map(
    hands.map(({ replica, quota, kept }) => [replica, [...kept, ...spare.splice(0, quota - kept.length)]]),
  );
}
