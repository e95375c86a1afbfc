/** Stands in for a ContentCache where a kind's versions have no order, and so no store can hold it. */
import { once } from "node:events";
import { keyOf, type KubeObject, type ObjectName, type ResourceType } from "../api/object.ts";
import type { KubeClient } from "../kube/client.ts";
import { deepFreeze, withoutManagedFields } from "../kube/snapshot.ts";
import type { Clock } from "./clock.ts";
import { Listeners } from "./listeners.ts";

export const POLL_INTERVAL_MS = 60_000;

/** A reading is shared for one interval, then dropped and announced as changed. What nobody reads again is let go. */
export class PolledContents {
  readonly #changes = new Listeners<[key: string]>();
  readonly #readings = new Map<string, Promise<KubeObject | undefined>>();
  readonly #timers = new Map<string, () => void>();
  #isStopped = false;

  constructor(
    private readonly client: KubeClient,
    private readonly type: ResourceType,
    private readonly clock: Clock,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await once(signal, "abort");
    this.#isStopped = true;
    for (const cancel of this.#timers.values()) cancel();
  }

  whenSynced(): Promise<void> {
    return Promise.resolve();
  }

  onChange(listener: (key: string) => void): void {
    this.#changes.add(listener);
  }

  /** Undefined only when the server said so. */
  async read(name: ObjectName, { live = false }: { readonly live?: boolean } = {}): Promise<KubeObject | undefined> {
    const key = keyOf(name);
    const reading = (live ? undefined : this.#readings.get(key)) ?? this.client.find(this.type, name);
    this.#readings.set(key, reading);
    if (!this.#isStopped && !this.#timers.has(key)) {
      const cancel = this.clock.after(POLL_INTERVAL_MS, () => this.#expire(key));
      this.#timers.set(key, cancel);
    }
    try {
      const object = await reading;
      return object && deepFreeze(withoutManagedFields(object));
    } catch (error) {
      if (this.#readings.get(key) === reading) this.#readings.delete(key);
      throw error;
    }
  }

  #expire(key: string): void {
    this.#timers.delete(key);
    this.#readings.delete(key);
    this.#changes.notify(key);
  }
}
