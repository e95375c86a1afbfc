/** What a fault is given to work with. */
import type { Fleet } from "../support/fleet.ts";
import type { JumpingClock } from "../support/jumping-clock.ts";
import type { Exchange, FaultProxy } from "../support/proxy.ts";
import { writeVerbs } from "../support/proxy/exchange.ts";

/** Events and Leases decide nothing about the fleet. */
export function isWrite({ verb, resource, dryRun }: Exchange): boolean {
  return writeVerbs.includes(verb) && !dryRun && resource !== "events" && resource !== "leases";
}

export class Stage {
  /** What has been done to the controller, in words. */
  readonly struck: string[] = [];
  readonly #recoveries: Promise<unknown>[] = [];
  #isOver = false;

  constructor(
    readonly fleet: Fleet,
    readonly clock: JumpingClock,
    readonly workloads: readonly FaultProxy[],
    /** Has the conditions follow the way of another replica to the management server. */
    readonly follow: (proxy: FaultProxy) => void,
  ) {}

  get proxies(): FaultProxy[] {
    return [this.fleet.proxy, ...this.workloads, ...this.fleet.agents.map(({ proxy }) => proxy)];
  }

  /** Calls back as the write of this number, counted from 1 over all servers, reaches its proxy. */
  atWrite(number: number, callback: (write: Exchange, proxy: FaultProxy) => void): void {
    let count = 0;
    for (const proxy of this.proxies) {
      proxy.arrivals.add((exchange) => {
        if (isWrite(exchange) && ++count === number && !this.#isOver) callback(exchange, proxy);
      });
    }
  }

  /** Notes a fault, which is over once `recovery` has resolved. */
  strike(description: string, recovery: Promise<unknown> = Promise.resolve()): void {
    this.struck.push(description);
    this.#recoveries.push(recovery);
    // `end` reports a failure.
    recovery.catch(() => {});
  }

  async end(): Promise<void> {
    this.#isOver = true;
    await Promise.all(this.#recoveries);
    for (const proxy of this.proxies) proxy.heal();
  }
}
