/** Remembers which queue keys read which things, so that a change wakes only the reconciles that depend on it. */
export class Subscriptions {
  readonly #keysByTopic = new Map<string, Set<string>>();
  readonly #topicsByKey = new Map<string, Set<string>>();

  /** Call it before the read, or a change in between is missed. */
  add(key: string, topic: string): void {
    this.#keysByTopic.set(topic, (this.#keysByTopic.get(topic) ?? new Set<string>()).add(key));
    this.#topicsByKey.set(key, (this.#topicsByKey.get(key) ?? new Set<string>()).add(topic));
  }

  clear(key: string): void {
    for (const topic of this.#topicsByKey.get(key) ?? []) {
      const keys = this.#keysByTopic.get(topic);
      keys?.delete(key);
      if (keys?.size === 0) this.#keysByTopic.delete(topic);
    }
    this.#topicsByKey.delete(key);
  }

  keysFor(topic: string): readonly string[] {
    return [...(this.#keysByTopic.get(topic) ?? [])];
  }
}
