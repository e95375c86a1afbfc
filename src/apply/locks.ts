/**
 * Keeps two profiles from looking at one object at the same time, each finding it free, and both claiming it.
 * A holder gets all of its keys at once or none, so there is no order to get wrong.
 */
export class Locks {
  readonly #held = new Map<string, Promise<unknown>>();
  readonly #reserved = new Map<string, string>();

  async hold<R>(keys: readonly string[], work: () => Promise<R>): Promise<R> {
    for (let busy = this.#firstBusy(keys); busy; busy = this.#firstBusy(keys)) await busy;
    const result = Promise.resolve()
      .then(work)
      .finally(() => {
        for (const key of keys) this.#held.delete(key);
      });
    const released = result.catch(() => {});
    for (const key of keys) this.#held.set(key, released);
    return result;
  }

  /**
   * For objects that Helm is about to create. It may go on to wait for minutes, so others are told to come back
   * rather than made to wait. Returns the function that ends the reservation.
   */
  reserve(keys: readonly string[], holder: string): () => void {
    for (const key of keys) this.#reserved.set(key, holder);
    return () => {
      for (const key of keys) this.#reserved.delete(key);
    };
  }

  reservedFor(key: string): string | undefined {
    return this.#reserved.get(key);
  }

  #firstBusy(keys: readonly string[]): Promise<unknown> | undefined {
    const key = keys.find((each) => this.#held.has(each));
    return key === undefined ? undefined : this.#held.get(key);
  }
}
