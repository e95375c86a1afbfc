/** Keeps Helm processes within the container's memory, without letting those that only wait keep the rest from starting. */
import type { Clock } from "../../runtime/clock.ts";
import { privateBytesOf } from "../../runtime/process.ts";

const MIB = 2 ** 20;

export interface Ticket {
  readonly profile: string;
  readonly cluster: string;
  /** Whether it was asked to wait for workloads or tests. */
  readonly waits: boolean;
  /** Whether it leaves the cluster as it is. A Helm that is running may be waiting for such a one to render a chart. */
  readonly isReadOnly: boolean;
  /** The size of what it works on: the chart unpacked, its values, and the release that it replaces. */
  readonly contentBytes: number;
}

export interface Grant {
  /** For GOMEMLIMIT. Without one, Go lets the heap grow to twice what is in use. */
  readonly heapBytes: number;
  /** From then on, the process is measured. */
  readonly onStart: (pid: number) => void;
}

export interface HelmLimits {
  /** Processes younger than `patienceMs`. An older one is taken to be waiting, and to need no CPU. */
  readonly busy: number;
  readonly patienceMs: number;
  /** For the controller and its processes together. */
  readonly memoryBytes: number;
}

export const HELM_LIMITS: Omit<HelmLimits, "memoryBytes"> = { busy: 4, patienceMs: 5000 };

export interface MemoryGauge {
  own(): number;
  /** Undefined where the system does not tell. */
  of(pid: number): number | undefined;
}

const systemGauge: MemoryGauge = { own: () => process.memoryUsage.rss(), of: privateBytesOf };

/** Helm 4.2 installs a chart of 10 kB in 17 MiB, one of 2 MB in 42 MiB and one of 6 MB in 94 MiB. */
const BASE_HEAP_BYTES = 32 * MIB;
const HEAP_PER_CONTENT_BYTE = 12;
/** The post-renderer's relay, and what Go does not count. */
const OVERHEAD_BYTES = 16 * MIB;
/** The rest is for the controller to grow into. */
const USABLE = 0.9;
/** Releases that wait leave this much to those that do not. */
const RESERVE_BYTES = 96 * MIB;
/** A Helm that has waited still has its record to write, or a rollback to make. */
const WAKING_FACTOR = 1.25;
const SAMPLE_MS = 2000;

interface Place extends Ticket {
  readonly expectedBytes: number;
  pid?: number;
  isBusy: boolean;
  /** Whether it has stopped growing, so that what it has says more than what was expected. */
  isSteady: boolean;
  sampledBytes: number;
}

export class Throttle {
  readonly #running = new Set<Place>();
  readonly #line = new Map<Place, () => void>();

  constructor(
    private readonly clock: Clock,
    private readonly limits: HelmLimits,
    private readonly gauge: MemoryGauge = systemGauge,
  ) {}

  /** Rejects without starting the work if the signal aborts first. */
  async run<R>(ticket: Ticket, signal: AbortSignal, work: (grant: Grant) => Promise<R>): Promise<R> {
    const wanted = BASE_HEAP_BYTES + HEAP_PER_CONTENT_BYTE * ticket.contentBytes;
    const heapBytes = Math.floor(Math.min(wanted, this.limits.memoryBytes / 2));
    const expectedBytes = heapBytes + OVERHEAD_BYTES;
    const place: Place = { ...ticket, expectedBytes, isBusy: true, isSteady: false, sampledBytes: 0 };
    await this.#enter(place, signal);
    const sample = (): void => {
      const bytes = this.#measure(place);
      place.isBusy = false;
      place.isSteady = bytes > 0 && bytes <= place.sampledBytes + MIB;
      place.sampledBytes = bytes;
      cancel = this.clock.after(SAMPLE_MS, sample);
      this.#admit();
    };
    let cancel = this.clock.after(this.limits.patienceMs, sample);
    try {
      return await work({ heapBytes, onStart: (pid) => void (place.pid = pid) });
    } finally {
      cancel();
      this.#running.delete(place);
      this.#admit();
    }
  }

  #enter(place: Place, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#line.delete(place);
        reject(signal.reason);
      };
      signal.addEventListener("abort", leave, { once: true });
      this.#line.set(place, () => {
        signal.removeEventListener("abort", leave);
        resolve();
      });
      this.#admit();
    });
  }

  #admit(): void {
    for (let next = this.#next(); next; next = this.#next()) {
      this.#running.add(next);
      this.#line.get(next)?.();
      this.#line.delete(next);
    }
  }

  #next(): Place | undefined {
    const running = [...this.#running];
    const busy = running.filter(({ isBusy }) => isBusy).length;
    if (this.#line.size === 0 || busy >= this.limits.busy) return undefined;

    let free = USABLE * this.limits.memoryBytes - this.gauge.own();
    const processes = new Map<string, number>();
    const waitingBytes = new Map<string, number>();
    const waitingIn = new Set<string>();
    for (const place of running) {
      const { profile, cluster, waits, isBusy, isSteady, expectedBytes } = place;
      const measured = isBusy ? this.#measure(place) : place.sampledBytes;
      const bytes = isSteady ? WAKING_FACTOR * measured : Math.max(expectedBytes, measured);
      free -= bytes;
      processes.set(profile, (processes.get(profile) ?? 0) + 1);
      if (isBusy && !waits) continue;
      waitingBytes.set(profile, (waitingBytes.get(profile) ?? 0) + bytes);
      waitingIn.add(cluster);
    }

    const isStuck = busy === 0 && !running.some(({ isReadOnly }) => isReadOnly);
    const fits = ({ profile, waits, isReadOnly, expectedBytes }: Place): boolean => {
      if (running.length === 0 || (isReadOnly && isStuck)) return true;
      const left = free - expectedBytes - (waits ? RESERVE_BYTES : 0);
      // A profile leaves as much as its waiting processes hold, so there is room for the release that they wait for.
      return left >= (isReadOnly ? 0 : (waitingBytes.get(profile) ?? 0));
    };
    // A small profile does not queue behind a whole fleet, and goes first where others may be waiting for it.
    const rank = ({ profile, cluster }: Place): number =>
      2 * (processes.get(profile) ?? 0) + Number(!waitingIn.has(cluster));
    return [...this.#line.keys()].filter(fits).sort((a, b) => rank(a) - rank(b))[0];
  }

  #measure({ pid }: Place): number {
    return (pid && this.gauge.of(pid)) || 0;
  }
}
