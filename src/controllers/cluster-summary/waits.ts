/** What each summary is waiting for between reconciles. Waiting holds no worker. */
import type { KubeObject } from "../../api/object.ts";
import { passesFilters } from "../../api/selector.ts";
import type { Interest } from "../../apply/health/hold.ts";
import { topicKey, type Watches } from "../../cluster/watches.ts";
import { sameJson } from "../../kube/equal.ts";
import type { Clock } from "../../runtime/clock.ts";

export class Waits {
  readonly #watching = new Map<string, { readonly interest: Interest; readonly cancel: () => void }>();
  readonly #alarms = new Map<string, () => void>();

  constructor(
    private readonly watches: Watches,
    private readonly clock: Clock,
    private readonly wake: (key: string) => void,
  ) {}

  /** Replaces the key's interest. An equal one stays subscribed, so it has missed nothing during the reconcile. */
  watch(key: string, interest: Interest | undefined): void {
    const old = this.#watching.get(key);
    if (old && interest && isSame(old.interest, interest)) return;
    if (interest) {
      const cancel = this.watches.subscribe(interest, (changed) => {
        if (!changed || concerns(interest, changed)) this.wake(key);
      });
      this.#watching.set(key, { interest, cancel });
    } else this.#watching.delete(key);
    // Last, so that a watch which both need stays open.
    old?.cancel();
  }

  /** Replaces the key's alarm. It is apart from the queue's own timer, which a retry's backoff occupies. */
  alarm(key: string, at: number | undefined): void {
    this.#alarms.get(key)?.();
    this.#alarms.delete(key);
    if (at === undefined) return;
    const ring = (): void => this.wake(key);
    this.#alarms.set(key, this.clock.after(at - this.clock.now(), ring));
  }

  close(): void {
    for (const key of this.#watching.keys()) this.watch(key, undefined);
    for (const key of this.#alarms.keys()) this.alarm(key, undefined);
  }
}

function isSame(a: Interest, b: Interest): boolean {
  const isSameTopic = a.client === b.client && topicKey(a) === topicKey(b);
  return isSameTopic && a.name === b.name && sameJson(a.labelFilters, b.labelFilters);
}

function concerns({ name, labelFilters }: Interest, { metadata }: KubeObject): boolean {
  return (name === undefined || name === metadata.name) && passesFilters(labelFilters, metadata.labels);
}
