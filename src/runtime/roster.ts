/** Which replicas are alive. Each keeps a Lease of its own, and one that stands still for too long is struck off. */
import { sha256 } from "../api/digest.ts";
import { sameJson } from "../kube/equal.ts";
import { isConflict } from "../kube/errors.ts";
import { type LeaseOptions, type LeaseTimings, leaseTimingsOf } from "./lease.ts";
import { type Lease, LeaseLock, leases } from "./lease-lock.ts";

const PREFIX = "fleetwright-replica-";

export interface RollCall {
  readonly replicas: readonly string[];
  /** By the name of the Lease, for every Lease in the namespace. */
  readonly holders: ReadonlyMap<string, string | undefined>;
}

interface Observed {
  readonly spec: Lease["spec"];
  readonly cancel: () => void;
  hasExpired: boolean;
}

export class Roster {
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
    const { items } = await client.list(leases, { namespace, signal, timeoutMs: this.#timeoutMs });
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
