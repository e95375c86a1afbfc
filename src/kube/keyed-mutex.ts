/** Runs the work for one key one piece at a time, in order of arrival. Work must not wait for its own key. */
export class KeyedMutex {
  readonly #last = new Map<string, Promise<unknown>>();

  /** How many keys have work running or waiting. */
  get size(): number {
    return this.#last.size;
  }

  async take<R>(key: string, work: () => Promise<R>): Promise<R> {
    const result = this.#last.get(key)?.then(work, work) ?? Promise.resolve().then(work);
    this.#last.set(key, result);
    try {
      return await result;
    } finally {
      if (this.#last.get(key) === result) this.#last.delete(key);
    }
  }
}
