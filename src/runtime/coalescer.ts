import { KeyedMutex } from "../kube/keyed-mutex.ts";

/**
 * Lets many callers share one live read without any of them getting an old answer: each is served by a read that
 * starts after its call.
 */
export class Coalescer<T> {
  readonly #mutex = new KeyedMutex();
  readonly #notStarted = new Map<string, Promise<T>>();

  read(key: string, read: () => Promise<T>): Promise<T> {
    const start = (): Promise<T> => {
      this.#notStarted.delete(key);
      return read();
    };
    const result = this.#notStarted.get(key) ?? this.#mutex.take(key, start);
    this.#notStarted.set(key, result);
    return result;
  }
}
