import { LRUCache } from "lru-cache";
import { type Failure, isRetriable, ReconcileError } from "../../api/failure.ts";
import { FADING } from "../fading.ts";

/** A mistake is kept as plain data: an Error's stack holds on to whatever threw it, and all that it had read. */
type Result<T> = { readonly value: T } | Failure;

/** Roughly what an entry takes besides its value, with its key and its timer. */
const ENTRY_BYTES = 500;

/** The results of jobs, by a key that covers their input. A job runs once for all who ask, and a mistake is found once. */
export class Results<T> {
  readonly #known: LRUCache<string, Result<T>>;
  readonly #underWay = new Map<string, Promise<Result<T>>>();

  constructor(maxBytes: number, sizeOf: (value: T) => number) {
    this.#known = new LRUCache({
      ...FADING,
      maxSize: maxBytes,
      sizeCalculation: (result) => ENTRY_BYTES + ("value" in result ? sizeOf(result.value) : result.message.length),
    });
  }

  async get(key: string, run: () => Promise<T>): Promise<T> {
    const result = await (this.#known.get(key) ?? this.#underWay.get(key) ?? this.#start(key, run));
    if ("value" in result) return result.value;
    throw new ReconcileError(result.reason, result.message);
  }

  #start(key: string, run: () => Promise<T>): Promise<Result<T>> {
    const running = resultOf(run)
      .then((result) => {
        this.#known.set(key, result);
        return result;
      })
      .finally(() => this.#underWay.delete(key));
    this.#underWay.set(key, running);
    return running;
  }
}

async function resultOf<T>(run: () => Promise<T>): Promise<Result<T>> {
  try {
    return { value: await run() };
  } catch (error) {
    if (!(error instanceof ReconcileError) || isRetriable(error)) throw error;
    return { reason: error.reason, message: error.message };
  }
}
