/** Keeps a store current: list, then watch from the list's version (rule 2). */
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../api/failure.ts";
import type { KubeObject, ResourceType } from "../api/object.ts";
import { parseSelector } from "../api/selector.ts";
import type { KubeClient, ListScope, WatchEvent, WatchOptions } from "./client.ts";
import { isExpired, isMethodNotAllowed, RewoundError } from "./errors.ts";
import type { Indexes } from "./indexed-map.ts";
import { Store } from "./store.ts";

export interface ReflectorOptions<T> {
  readonly log: Logger;
  readonly namespace?: string;
  readonly labelSelector?: string;
  /** For a user who may see only this one object. */
  readonly name?: string;
  readonly metadataOnly?: boolean;
  /** Each function must be pure and must not throw. */
  readonly indexes?: Indexes<T>;
  /** How long a watch may carry nothing before it is reopened. */
  readonly silenceMs?: number;
}

export type ChangeListener<T> = (current: T | undefined, previous: T | undefined) => void;

const firstBackoffMs = 100;
const maxBackoffMs = 15_000;
/** A watch that lasted this long was healthy, however it ended. */
const healthyWatchMs = 10_000;

export class Reflector<T extends KubeObject> {
  readonly store: Store<T>;
  readonly #listeners = new Set<ChangeListener<T>>();
  readonly #synced: Promise<void>;
  #markSynced = (): void => {};

  constructor(
    private readonly client: KubeClient,
    private readonly type: ResourceType<T>,
    /** Reduces an object to what is worth keeping. */
    private readonly trim: (object: T) => T,
    private readonly options: ReflectorOptions<T>,
  ) {
    const namespace = type.namespaced ? options.namespace : undefined;
    const { matches } = parseSelector(options.labelSelector ?? "");
    this.store = new Store({
      indexes: options.indexes,
      covers: ({ metadata }) => (!namespace || metadata.namespace === namespace) && matches(metadata.labels),
      onChange: (current, previous) => this.#announce(current, previous),
    });
    this.#synced = new Promise((resolve) => {
      this.#markSynced = resolve;
    });
  }

  whenSynced(): Promise<void> {
    return this.#synced;
  }

  onChange(listener: ChangeListener<T>): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Runs until aborted, and never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    setMaxListeners(0, signal);
    let mustList = true;
    let setbacks = 0;
    while (!signal.aborted) {
      let watchingSince = Number.POSITIVE_INFINITY;
      try {
        // Between two watches etcd may have been restored, however the first one ended.
        const checkVersion = !mustList;
        if (mustList) await this.#list(signal);
        mustList = false;
        watchingSince = performance.now();
        await this.#watch({ signal, checkVersion }, () => {
          setbacks = 0;
        });
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof RewoundError) this.store.rewind();
        // Some aggregated APIs have no watch, and listing again and again is the only way to follow them.
        const callsForList = isExpired(error) || isMethodNotAllowed(error);
        mustList ||= callsForList;
        const level = callsForList && !(error instanceof RewoundError) ? "debug" : "warn";
        this.options.log[level]({ kind: this.type.kind, error: messageOf(error) }, "list or watch failed; retrying");
      }
      if (performance.now() - watchingSince > healthyWatchMs) setbacks = 0;
      const backoffMs = Math.min(firstBackoffMs * 2 ** setbacks++, maxBackoffMs);
      await sleep(backoffMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    const askedAt = this.store.now();
    const list = await this.client.list(this.type, { ...this.#scope(), trim: this.trim, signal });
    this.store.replace(list, askedAt);
    this.#markSynced();
  }

  #watch(attempt: Pick<WatchOptions, "signal" | "checkVersion">, onProgress: () => void): Promise<void> {
    const { silenceMs } = this.options;
    const { resourceVersion } = this.store;
    const onEvent = (event: WatchEvent<T>): void => {
      this.store.observe(event.type === "BOOKMARK" ? event : { type: event.type, object: this.trim(event.object) });
      onProgress();
    };
    return this.client.watch(this.type, onEvent, { ...attempt, ...this.#scope(), silenceMs, resourceVersion });
  }

  #scope(): ListScope {
    const { namespace, labelSelector, name, metadataOnly } = this.options;
    return { namespace, labelSelector, fieldSelector: name && `metadata.name=${name}`, metadataOnly };
  }

  #announce(current: T | undefined, previous: T | undefined): void {
    for (const listener of this.#listeners) {
      try {
        listener(current, previous);
      } catch (err) {
        this.options.log.error({ kind: this.type.kind, err }, "a change listener threw");
      }
    }
  }
}
