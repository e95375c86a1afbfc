import { KeyedMutex } from "./keyed-mutex.ts";

/** Runs one write at a time for each key. The items that arrive while one is under way share the next. */
export class Batches<T, R> {
  readonly #mutex = new KeyedMutex();
  readonly #open = new Map<string, { readonly items: T[]; readonly result: Promise<R> }>();

  async add(key: string, item: T, write: (items: readonly T[]) => Promise<R>): Promise<R> {
    const batch = this.#open.get(key) ?? this.#start(key, write);
    batch.items.push(item);
    try {
      return await batch.result;
    } catch (error) {
      if (batch.items.length === 1) throw error;
      // One item may be what the server refused, and that must not fail the others.
      return this.alone(key, () => write([item]));
    }
  }

  alone<V>(key: string, write: () => Promise<V>): Promise<V> {
    return this.#mutex.take(key, write);
  }

  #start(key: string, write: (items: readonly T[]) => Promise<R>): { items: T[]; result: Promise<R> } {
    const items: T[] = [];
    const result = this.alone(key, () => {
      this.#open.delete(key);
      return write(items);
    });
    this.#open.set(key, { items, result });
    return { items, result };
  }
}
