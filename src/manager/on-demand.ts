/** The reconcilers of kinds that many fleets never use, and that a manager of Sveltos may still be serving. */
import { once } from "node:events";
import type { KubeObject } from "../api/object.ts";
import type { CachedClient } from "../kube/cached-client.ts";
import { SVELTOS_MANAGERS, whileSveltosIsStopped } from "../runtime/predecessor.ts";
import type { Caches } from "./caches.ts";
import type { Loop } from "./loops.ts";
import { type ManagerOptions, timingsOf } from "./options.ts";

export interface Feature {
  /** Listed afresh before its loops are built. */
  readonly informers: Caches["informers"];
  readonly loops: () => readonly Loop[];
}

/** Starts once there is an object of the kind, and runs while Sveltos's manager for it is stopped. */
export class OnDemand<T extends KubeObject> implements Loop {
  #loops: readonly Loop[] | undefined;

  constructor(
    private readonly owners: CachedClient<T>,
    private readonly build: () => Feature,
    private readonly options: ManagerOptions,
  ) {}

  get isIdle(): boolean {
    return this.#loops?.every((loop) => loop.isIdle ?? true) ?? this.owners.list().length === 0;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { owners, options } = this;
    const stopped = once(signal, "abort");
    if (owners.list().length === 0) await Promise.race([stopped, new Promise((resolve) => owners.onChange(resolve))]);
    const manager = SVELTOS_MANAGERS[owners.type.kind as keyof typeof SVELTOS_MANAGERS];
    const monitoring = { ...options, manager, intervalMs: timingsOf(options).sveltosCheckIntervalMs };
    await whileSveltosIsStopped(monitoring, signal, async (alone) => {
      const { informers, loops } = this.build();
      const watching = informers.map((informer) => informer.run(alone));
      await Promise.race([once(alone, "abort"), Promise.all(informers.map((informer) => informer.whenSynced()))]);
      this.#loops = alone.aborted ? [] : loops();
      await Promise.all([...watching, ...this.#loops.map((loop) => loop.run(alone))]);
      this.#loops = undefined;
    });
  }
}
