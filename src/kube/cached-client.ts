/** One resource type, read from a cache that every response passes through on its way back (rule 3). */
import pRetry from "p-retry";
import {
  describeObject,
  type Draft,
  keyOf,
  type KubeObject,
  type ObjectName,
  type ResourceType,
} from "../api/object.ts";
import type { KubeClient } from "./client.ts";
import { jsonPatchBetween, sameJson } from "./equal.ts";
import { ApiError, isConflict, isInvalid, isNotFound } from "./errors.ts";
import { KeyedMutex } from "./keyed-mutex.ts";
import { type ChangeListener, Reflector, type ReflectorOptions } from "./reflector.ts";
import { deepFreeze, isFinalized, metadataOf, versionOf, withoutManagedFields } from "./snapshot.ts";
import type { Store } from "./store.ts";

export type CachedClientOptions<T> = ReflectorOptions<T>;

type StatusOf<T> = "status" extends keyof T ? T["status"] : never;

export const conflictBackoff = { retries: 8, minTimeout: 2, factor: 3, maxTimeout: 500, randomize: true } as const;

/** A patch costs the server more than a PUT, so it is sent only where it saves this much. */
const PATCH_SAVES_BYTES = 8 * 1024;
/** The API server refuses more than 10,000. */
const MAX_PATCH_OPERATIONS = 5000;

/** Every object that it returns is deeply frozen and has no managedFields. */
export class CachedClient<T extends KubeObject> {
  readonly type: ResourceType<T>;
  readonly #client: KubeClient;
  readonly #options: CachedClientOptions<T>;
  readonly #trim: (object: T) => T;
  readonly #reflector: Reflector<T>;
  readonly #store: Store<T>;
  readonly #mutex = new KeyedMutex();

  constructor(client: KubeClient, type: ResourceType<T>, options: CachedClientOptions<T>) {
    this.type = type;
    this.#client = client;
    this.#options = options;
    this.#trim = options.metadataOnly ? metadataOf : withoutManagedFields;
    this.#reflector = new Reflector(client, type, this.#trim, options);
    this.#store = this.#reflector.store;
  }

  /** Keeps the cache current until aborted. Never rejects. */
  run(signal: AbortSignal): Promise<void> {
    return this.#reflector.run(signal);
  }

  get synced(): boolean {
    return this.#store.synced;
  }

  whenSynced(): Promise<void> {
    return this.#reflector.whenSynced();
  }

  /**
   * Called synchronously after each change, whatever its cause, until the function returned is called.
   * The two objects may have different UIDs.
   */
  onChange(listener: ChangeListener<T>): () => void {
    return this.#reflector.onChange(listener);
  }

  get(key: string): T | undefined {
    return this.#syncedStore().get(key);
  }

  list(): T[] {
    return this.#syncedStore().list();
  }

  byIndex(name: string, value: string): T[] {
    return this.#syncedStore().byIndex(name, value);
  }

  /** A live read. */
  async fetch(name: ObjectName): Promise<T | undefined> {
    const cached = this.#store.get(this.#keyOf(name));
    const askedAt = this.#store.now();
    const live = await this.#client.find(this.type, name, { metadataOnly: this.#options.metadataOnly });
    if (live) return this.#accept(live, askedAt);
    if (cached) this.#store.remove(cached);
    return undefined;
  }

  /** A live list. It adds to the cache and removes nothing. */
  async refresh(selection: { readonly namespace?: string; readonly labelSelector?: string } = {}): Promise<void> {
    const askedAt = this.#store.now();
    const { items } = await this.#client.list(this.type, {
      namespace: selection.namespace ?? this.#options.namespace,
      labelSelector: [this.#options.labelSelector, selection.labelSelector].filter(Boolean).join(","),
      metadataOnly: this.#options.metadataOnly,
      trim: this.#trim,
    });
    for (const item of items) this.#store.accept(item, askedAt);
  }

  create(draft: Draft<T>): Promise<T> {
    return this.#mutex.take(this.#keyOf(draft.metadata), async () => {
      const askedAt = this.#store.now();
      return this.#accept(await this.#client.create(this.type, draft), askedAt);
    });
  }

  /**
   * Writes what `change` makes of `object`, or of a newer cached version of it, and nothing if that is undefined
   * or the same. After each 409 it reads live once and calls `change` again, so `change` must be safe to repeat.
   * Throws a 404 if the object turns out to be gone or replaced.
   */
  update(object: T, change: (current: T) => T | undefined): Promise<T> {
    return this.#update(object, change);
  }

  /** Like `update`, for the status subresource. */
  updateStatus(object: T, change: (current: T) => StatusOf<T> | undefined): Promise<T> {
    const withStatus = (current: T): T | undefined => {
      const status = change(current);
      return status === undefined ? undefined : { ...current, status };
    };
    return this.#update(object, withStatus, "status");
  }

  /** One write of `next` in place of `current`, or none if they are the same. A 409 is the caller's to deal with. */
  replace(current: T, next: T, subresource?: "status"): Promise<T> {
    if (sameJson(next, current)) return Promise.resolve(current);
    return this.#mutex.take(keyOf(current.metadata), () => this.#write(current, next, subresource));
  }

  /**
   * Deletes by UID. Returns the object while finalizers hold it, and undefined once it is gone. With
   * `ifUnchanged`, throws a 409 if there is a newer version than the one handed in.
   */
  delete(object: T, { ifUnchanged = false }: { readonly ifUnchanged?: boolean } = {}): Promise<T | undefined> {
    const { namespace, name, uid, resourceVersion } = object.metadata;
    const target = { namespace, name, uid, resourceVersion: ifUnchanged ? resourceVersion : undefined };
    return this.#mutex.take(keyOf(target), async () => {
      const askedAt = this.#store.now();
      const terminating = await this.#client.delete(this.type, target);
      if (terminating) return this.#accept(terminating, askedAt);
      this.#store.remove(object);
      return undefined;
    });
  }

  async #update(object: T, change: (current: T) => T | undefined, subresource?: "status"): Promise<T> {
    if (this.#options.metadataOnly) {
      throw new Error(`updating a ${this.type.kind} from its metadata alone would erase its contents`);
    }
    return this.#mutex.take(keyOf(object.metadata), () => {
      // Kept apart from the error, because a 409 that `change` throws is no reason to retry.
      let conflict: unknown;
      const attempt = async (attemptNumber: number): Promise<T> => {
        const current = this.#newest(attemptNumber === 1 ? object : await this.reread(object));
        const next = change(current);
        if (next === undefined || sameJson(next, current)) return current;
        return this.#write(current, next, subresource).catch((error: unknown) => {
          if (isConflict(error)) conflict = error;
          throw error;
        });
      };
      return pRetry(attempt, { ...conflictBackoff, shouldRetry: ({ error }) => error === conflict });
    });
  }

  async #write(current: T, next: T, subresource?: "status"): Promise<T> {
    const { uid, resourceVersion } = current.metadata;
    const askedAt = this.#store.now();
    try {
      const sent = { ...next, metadata: { ...next.metadata, uid, resourceVersion } };
      // The server takes a status only through its subresource, and an inventory can be most of an object.
      const written = await (subresource
        ? this.#writeStatus(current, sent)
        : this.#client.update(this.type, { ...sent, status: undefined }));
      if (!isFinalized(written)) return this.#accept(written, askedAt);
      this.#store.remove(current);
      return deepFreeze(this.#trim(written));
    } catch (error) {
      if (isNotFound(error)) this.#store.remove(current);
      throw error;
    }
  }

  /** A small change to a large status goes as a patch, which like a PUT holds only for the version that it names. */
  async #writeStatus(current: T, next: T): Promise<T> {
    const put = (): Promise<T> => this.#client.updateStatus(this.type, next);
    const [before, after] = [current, next].map((each: KubeObject & { status?: unknown }) => each.status);
    const size = JSON.stringify(after).length;
    if (size < PATCH_SAVES_BYTES || !before) return put();
    const changes = jsonPatchBetween(before, after, "/status");
    if (changes.length > MAX_PATCH_OPERATIONS || size - JSON.stringify(changes).length < PATCH_SAVES_BYTES)
      return put();
    const version = { op: "replace", path: "/metadata/resourceVersion", value: next.metadata.resourceVersion } as const;
    return this.#client.patchStatus(this.type, next.metadata, [version, ...changes]).catch((error: unknown) => {
      // The server applies a patch before it compares versions, so a stale one may not fit. A PUT gets the true answer.
      if (isInvalid(error)) return put();
      throw error;
    });
  }

  /** A live read that throws a 404 if the object is gone, or another has taken its name. */
  async reread(object: T): Promise<T> {
    const live = await this.fetch(object.metadata);
    if (live?.metadata.uid === object.metadata.uid) return live;
    this.#store.remove(object);
    const { kind, group, plural } = this.type;
    throw new ApiError({
      code: 404,
      reason: "NotFound",
      message: `${describeObject(kind, object.metadata)} was deleted`,
      details: { name: object.metadata.name, kind: plural, group },
    });
  }

  #newest(object: T): T {
    const cached = this.#store.get(keyOf(object.metadata));
    return cached?.metadata.uid === object.metadata.uid && versionOf(cached) > versionOf(object) ? cached : object;
  }

  #accept(response: T, askedAt: number): T {
    const object = deepFreeze(this.#trim(response));
    this.#store.accept(object, askedAt);
    return object;
  }

  #keyOf({ namespace, name }: ObjectName): string {
    return this.type.namespaced ? keyOf({ namespace, name }) : name;
  }

  #syncedStore(): Store<T> {
    if (!this.synced) throw new Error(`the ${this.type.kind} cache was read before its first list`);
    return this.#store;
  }
}
