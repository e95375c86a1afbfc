/** Lists that a command reads, and, if it stays, keeps current by watching. */
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../api/failure.ts";
import { keyOf, type KubeObject, type ObjectName, type ResourceType } from "../../api/object.ts";
import type { KubeClient, List, ListScope, WatchEvent } from "../../kube/client.ts";
import { ApiError, isExpired } from "../../kube/errors.ts";
import { withoutManagedFields } from "../../kube/snapshot.ts";
import type { Io } from "./io.ts";
import { paint } from "./output.ts";

const RETRY_MS = 1000;
/** Waiting would not help with these. A 401 is among them: the client has already asked for fresh credentials. */
const FATAL_CODES = [401, 403, 404];

export class Feed {
  readonly #lists = new Map<string, Promise<Map<string, KubeObject>>>();
  readonly #warnings = new Set<string>();
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  /** By list: why it is not being kept current. */
  readonly #troubles = new Map<unknown, string>();
  #isChanged = false;
  #wake = (): void => {};

  /** Close one that watches. */
  constructor(
    readonly client: KubeClient,
    private readonly io: Io,
    private readonly isWatching: boolean,
  ) {
    this.#signal = AbortSignal.any([io.signal, this.#stop.signal]);
    setMaxListeners(0, this.#signal);
    this.#signal.addEventListener("abort", () => this.#wake());
  }

  /** Set while a list may be out of date. */
  get trouble(): string | undefined {
    return [...this.#troubles.values()][0];
  }

  /** The first call for a selection is a live list. Later ones cost no request. */
  async list<T extends KubeObject>(type: ResourceType<T>, selection: ListScope = {}): Promise<T[]> {
    return [...(await this.#objects(type, selection)).values()] as T[];
  }

  /** One object of such a list. */
  async find<T extends KubeObject>(
    type: ResourceType<T>,
    selection: ListScope,
    name: ObjectName,
  ): Promise<T | undefined> {
    return (await this.#objects(type, selection)).get(keyOf(name)) as T | undefined;
  }

  /** Resolves once any list has changed since the last call. Rejects if interrupted, or if a watch cannot go on. */
  async changed(): Promise<void> {
    if (!this.#isChanged && !this.#signal.aborted) await new Promise<void>((resolve) => (this.#wake = resolve));
    this.#signal.throwIfAborted();
    this.#isChanged = false;
  }

  /** Says each thing once. */
  warn(message: string): void {
    if (!this.#warnings.has(message)) this.io.err.line(paint("yellow", "warning: "), message);
    this.#warnings.add(message);
  }

  close(): void {
    this.#stop.abort();
  }

  #objects(type: ResourceType, selection: ListScope): Promise<Map<string, KubeObject>> {
    const key = JSON.stringify([type, selection]);
    const objects = this.#lists.get(key) ?? this.#open(type, selection);
    this.#lists.set(key, objects);
    return objects;
  }

  async #open<T extends KubeObject>(type: ResourceType<T>, selection: ListScope): Promise<Map<string, T>> {
    const options = { ...selection, signal: this.#signal };
    const objects = new Map<string, T>();
    let resourceVersion = "";
    const replace = (list: List<T>): void => {
      objects.clear();
      for (const item of list.items) objects.set(keyOf(item.metadata), item);
      resourceVersion = list.resourceVersion;
    };
    const onEvent = (event: WatchEvent<T>): void => {
      resourceVersion = event.type === "BOOKMARK" ? event.resourceVersion : event.object.metadata.resourceVersion;
      if (event.type === "BOOKMARK") return;
      if (event.type === "DELETED") objects.delete(keyOf(event.object.metadata));
      else objects.set(keyOf(event.object.metadata), withoutManagedFields(event.object));
      this.#announce();
    };
    const list = (): Promise<List<T>> => this.client.list(type, { ...options, trim: withoutManagedFields });
    replace(await list());
    if (!this.isWatching) return objects;
    void this.#persist(objects, async (mustList) => {
      if (mustList) {
        replace(await list());
        this.#troubles.delete(objects);
        this.#announce();
      }
      await this.client.watch(type, onEvent, { ...options, resourceVersion });
    });
    return objects;
  }

  /** An API server that restarts must not fail a pipeline that has been waiting for an hour. */
  async #persist(list: unknown, watch: (mustList: boolean) => Promise<void>): Promise<void> {
    for (let mustList = false; !this.#signal.aborted; ) {
      try {
        await watch(mustList);
        mustList = false;
      } catch (error) {
        if (this.#signal.aborted) return;
        if (error instanceof ApiError && FATAL_CODES.includes(error.code)) return this.#stop.abort(error);
        if (!isExpired(error)) {
          this.warn(`${messageOf(error)}; trying again`);
          this.#troubles.set(list, messageOf(error));
          this.#announce();
        }
        mustList = true;
      }
      await sleep(RETRY_MS, undefined, { signal: this.#signal }).catch(() => {});
    }
  }

  #announce(): void {
    this.#isChanged = true;
    this.#wake();
  }
}
