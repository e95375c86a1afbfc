/** Starts and stops the agent of a cluster in pull mode. */
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { describeObject, keyOf } from "../api/object.ts";
import { type Secret, secrets } from "../api/resources/builtin.ts";
import { CachedClient } from "../kube/cached-client.ts";
import { sameJson } from "../kube/equal.ts";
import { timingsOf } from "../manager/options.ts";
import { JOIN_SECRET, joinIn } from "../pull/join.ts";
import { holdLease, isHolding } from "../runtime/lease.ts";
import type { AgentOptions } from "./options.ts";
import { Session } from "./session.ts";

/** Slower than the controller's, as the control plane of a small cluster pays for each renewal. */
const LEASE = { name: "fleetwright-agent", durationMs: 30_000, renewMs: 5000 };

export class Agent {
  #session: Session | undefined;
  #isStandingBy = false;

  constructor(private readonly options: AgentOptions) {}

  /** With or without the hub, since it has work to do either way. */
  get isReady(): boolean {
    return this.#isStandingBy || this.#session?.isRunning === true;
  }

  get isOnline(): boolean {
    return this.#session?.isOnline === true;
  }

  get isIdle(): boolean {
    return this.#session?.isIdle === true;
  }

  /** Resolves after the signal aborts and work has stopped. Rejects if it cannot start or loses the Lease. */
  async run(signal: AbortSignal): Promise<void> {
    const { client, namespace, leaderElect, clock, log } = this.options;
    const name = { namespace, name: JOIN_SECRET };
    const secret = await client.find(secrets, name);
    if (!secret) {
      const remedy = 'apply the manifests that "fleetwright register NAME --pull" prints';
      throw new Error(`${client.server} has no ${describeObject("Secret", name)}; ${remedy}`);
    }
    if (!leaderElect) return this.#serve(secret, async () => true, signal);
    const identity = `${hostname()}_${randomUUID()}`;
    const lease = { ...LEASE, ...timingsOf(this.options).lease, client, namespace, identity, clock, log };
    this.#isStandingBy = true;
    await holdLease(lease, signal, (leading) => this.#serve(secret, () => isHolding(lease, leading), leading));
  }

  /** Starts afresh whenever new manifests are applied. Deleting the Secret stops nothing. */
  async #serve(first: Secret, isHeld: () => Promise<boolean>, signal: AbortSignal): Promise<void> {
    const { client, namespace, log } = this.options;
    this.#isStandingBy = false;
    let secret = first;
    let session = new AbortController();
    const ended = new AbortController();
    const joins = new CachedClient(client, secrets, { namespace, name: JOIN_SECRET, log });
    const follow = (current: Secret | undefined): void => {
      if (!current || sameJson(current.data, secret.data)) return;
      log.info("the join Secret has changed; connecting afresh");
      secret = current;
      session.abort();
    };
    joins.onChange(follow);
    void joins.whenSynced().then(() => follow(joins.get(keyOf(first.metadata))));
    const watching = joins.run(ended.signal);
    try {
      for (; !signal.aborted; session = new AbortController()) {
        const stop = AbortSignal.any([signal, session.signal]);
        this.#session = await Session.open(await joinIn(secret), isHeld, this.options);
        await this.#session.run(stop);
      }
    } finally {
      ended.abort();
      await watching;
    }
  }
}
