/** Limits how many Helm processes run at once, without letting those that only wait keep the rest from starting. */
import type { Clock } from "../../runtime/clock.ts";

export interface Ticket {
  readonly profile: string;
  readonly cluster: string;
  /** Whether it was asked to wait for workloads or tests. */
  readonly waits: boolean;
}

export interface HelmLimits {
  /** Processes younger than `patienceMs`. An older one is taken to be waiting, and to need no CPU. */
  readonly busy: number;
  readonly patienceMs: number;
  readonly total: number;
  readonly waiting: number;
  readonly perProfile: number;
  readonly perCluster: number;
}

export const HELM_LIMITS: HelmLimits = {
  busy: 4,
  patienceMs: 5000,
  total: 32,
  waiting: 24,
  perProfile: 16,
  perCluster: 4,
};

interface Place extends Ticket {
  isBusy: boolean;
}

export class Throttle {
  readonly #running = new Set<Place>();
  readonly #line = new Map<Place, () => void>();

  constructor(
    private readonly clock: Clock,
    private readonly limits: HelmLimits = HELM_LIMITS,
  ) {}

  /** Rejects without starting the work if the signal aborts first. */
  async run<R>(ticket: Ticket, signal: AbortSignal, work: () => Promise<R>): Promise<R> {
    const placeInNamespace = { ...ticket, isBusy: true };
    await this.#enter(placeInNamespace, signal);
    const cancel = this.clock.after(this.limits.patienceMs, () => {
      placeInNamespace.isBusy = false;
      this.#admit();
    });
    try {
      return await work();
    } finally {
      cancel();
      this.#running.delete(placeInNamespace);
      this.#admit();
    }
  }

  #enter(placeInNamespace: Place, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#line.delete(placeInNamespace);
        reject(signal.reason);
      };
      signal.addEventListener("abort", leave, { once: true });
      this.#line.set(placeInNamespace, () => {
        signal.removeEventListener("abort", leave);
        resolve();
      });
      this.#admit();
    });
  }

  /** The profile with the fewest processes goes first, so a small one does not queue behind a whole fleet. */
  #admit(): void {
    const { busy, total } = this.limits;
    while (this.#running.size < total && this.#count(({ isBusy }) => isBusy) < busy) {
      const share = ({ profile }: Place): number => this.#count((other) => other.profile === profile);
      const [next] = [...this.#line.keys()]
        .filter((placeInNamespace) => this.#fits(placeInNamespace))
        .sort((a, b) => share(a) - share(b));
      if (!next) return;
      this.#running.add(next);
      this.#line.get(next)?.();
      this.#line.delete(next);
    }
  }

  #fits({ profile, cluster, waits }: Ticket): boolean {
    const { perProfile, perCluster, waiting } = this.limits;
    return (
      this.#count((other) => other.profile === profile) < perProfile &&
      this.#count((other) => other.cluster === cluster) < perCluster &&
      (!waits || this.#count((other) => other.waits) < waiting)
    );
  }

  #count(isCounted: (placeInNamespace: Place) => boolean): number {
    let count = 0;
    for (const placeInNamespace of this.#running) if (isCounted(placeInNamespace)) count++;
    return count;
  }
}
