/** Limits how many objects are being planned and applied at once, in all clusters together. A plan holds them all in memory. */
import type { Clock } from "../runtime/clock.ts";

const MAX_OBJECTS = 12_000;
/** The number of reconciles bounds what so few can add up to, and they should not wait behind thousands. */
const MAX_UNCOUNTED = 32;
/** A deployment that takes longer stops counting, so that clusters that hang cannot hold up the rest. */
const PATIENCE_MS = 15_000;

export class ObjectBudget {
  readonly #line = new Set<{ readonly objects: number; readonly start: () => void }>();
  #used = 0;

  constructor(private readonly clock: Clock) {}

  /** In order of arrival. */
  async hold<R>(objects: number, work: () => Promise<R>): Promise<R> {
    if (objects <= MAX_UNCOUNTED) return work();
    await new Promise<void>((start) => {
      this.#line.add({ objects, start });
      this.#admit();
    });
    let held = objects;
    const release = (): void => {
      this.#used -= held;
      held = 0;
      this.#admit();
    };
    const cancel = this.clock.after(PATIENCE_MS, release);
    try {
      return await work();
    } finally {
      cancel();
      release();
    }
  }

  #admit(): void {
    for (const next of this.#line) {
      if (this.#used > 0 && this.#used + next.objects > MAX_OBJECTS) return;
      this.#used += next.objects;
      this.#line.delete(next);
      next.start();
    }
  }
}
