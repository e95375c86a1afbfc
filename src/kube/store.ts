/**
 * The newest known state of one resource type, merged from two sources that race: the list and its watch, which
 * arrive in order but late, and the responses to our own requests, which arrive early but in any order.
 */
import { keyOf, type KubeObject } from "../api/object.ts";
import type { List, WatchEvent } from "./client.ts";
import { IndexedMap, type Indexes } from "./indexed-map.ts";
import { deepFreeze, parseResourceVersion, versionOf } from "./snapshot.ts";

interface StoreOptions<T> {
  readonly indexes?: Indexes<T>;
  /** Whether the watch covers an object. One that it does not cover would never be updated, so it is kept out. */
  readonly covers?: (object: T) => boolean;
  /** Called after the store has changed. The first list announces every object; nothing is announced before it. */
  readonly onChange: (current: T | undefined, previous: T | undefined) => void;
}

/** Marks a removal that we learned of ahead of the watch, until the watch catches up. */
interface Tombstone {
  /** Nothing up to this version may come back. */
  readonly version: bigint;
  /** A deleted object. The version of its deletion is not told to us, so none of its versions may come back. */
  readonly uid?: string;
  readonly laidAt: number;
}

export class Store<T extends KubeObject> {
  readonly #options: StoreOptions<T>;
  readonly #tombstones = new Map<string, Tombstone>();
  #objects: IndexedMap<T>;
  /** The list and watch have delivered everything up to this version. */
  #horizon = 0n;
  /** What was held when versions went back. It stands in until the next list, and anything replaces it. */
  #outdated = new WeakSet<T>();
  #synced = false;
  #clock = 0;

  constructor(options: StoreOptions<T>) {
    this.#options = options;
    this.#objects = new IndexedMap(options.indexes ?? {});
  }

  get synced(): boolean {
    return this.#synced;
  }

  /** Where a watch resumes. */
  get resourceVersion(): string {
    return String(this.#horizon);
  }

  get tombstones(): number {
    return this.#tombstones.size;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  list(): T[] {
    return this.#objects.values();
  }

  byIndex(name: string, value: string): T[] {
    return this.#objects.lookUp(name, value);
  }

  /** A logical time. Take it before sending a request, and hand it back with the response. */
  now(): number {
    return ++this.#clock;
  }

  /** Takes in that the server's versions have gone back, so that ours mean nothing. A list must follow. */
  rewind(): void {
    this.#outdated = new WeakSet(this.list());
    this.#tombstones.clear();
    this.#horizon = 0n;
  }

  /** Takes in a complete list, keeping whatever we have learned since that list was made. */
  replace({ items, resourceVersion }: List<T>, askedAt: number): void {
    const listedAt = parseResourceVersion(resourceVersion);
    // A list is never older than the watch before it, unless etcd was restored.
    if (listedAt < this.#horizon) this.rewind();
    const before = this.#objects;
    const after = new IndexedMap(this.#options.indexes ?? {});
    const listed = new Map(items.map((item) => [keyOf(item.metadata), item]));

    for (const [key, { uid, version, laidAt }] of this.#tombstones) {
      const listShowsRemoval = version <= listedAt && (uid === undefined || listed.get(key)?.metadata.uid !== uid);
      if (laidAt < askedAt || listShowsRemoval) this.#tombstones.delete(key);
    }
    for (const [key, item] of listed) {
      const known = before.get(key);
      const same = known?.metadata.uid === item.metadata.uid && this.#versionHeld(known) === versionOf(item);
      if (!this.#isBuried(key, item)) after.set(key, same ? known : deepFreeze(item));
    }
    for (const known of before.values()) {
      if (this.#versionHeld(known) > listedAt) after.set(keyOf(known.metadata), known);
    }

    const announced = this.#synced ? before : new IndexedMap<T>({});
    this.#objects = after;
    this.#horizon = listedAt;
    this.#synced = true;
    for (const previous of announced.values()) {
      if (!after.get(keyOf(previous.metadata))) this.#options.onChange(undefined, previous);
    }
    for (const current of after.values()) {
      const previous = announced.get(keyOf(current.metadata));
      if (current !== previous) this.#options.onChange(current, previous);
    }
  }

  /** Takes in the next watch event. */
  observe(event: WatchEvent<T>): void {
    if (event.type === "BOOKMARK") {
      this.#advance(parseResourceVersion(event.resourceVersion));
      this.#sweep();
      return;
    }
    const { object } = event;
    const key = keyOf(object.metadata);
    const version = versionOf(object);
    this.#advance(version);
    if (event.type !== "DELETED") {
      if (this.#isNews(key, object)) this.#set(key, object);
      return;
    }
    // From here on the horizon keeps this object's versions out.
    const tombstone = this.#tombstones.get(key);
    if (tombstone && tombstone.version <= version) this.#tombstones.delete(key);
    const known = this.get(key);
    if (known && versionOf(known) <= version) this.#set(key, undefined);
  }

  /** Takes in an object that one of our own requests returned. */
  accept(object: T, askedAt: number): void {
    const key = keyOf(object.metadata);
    const tombstone = this.#tombstones.get(key);
    // Seen alive by a request sent after its burial: the 404 was wrong, as when its API was briefly not served.
    const revived = tombstone?.uid === object.metadata.uid && tombstone.laidAt < askedAt;
    if (!revived && (versionOf(object) <= this.#horizon || !this.#isNews(key, object))) return;
    if (this.#covers(object)) this.#set(key, object);
    else this.#bury(key, versionOf(object), undefined);
  }

  /** Takes in that a response showed this object to be gone. A successor under the same name is left alone. */
  remove(object: T): void {
    const key = keyOf(object.metadata);
    const { uid } = object.metadata;
    const known = this.get(key);
    if (known?.metadata.uid === uid) {
      this.#bury(key, this.#versionHeld(known), uid);
    } else if (versionOf(object) > this.#horizon && this.#isNews(key, object)) {
      this.#bury(key, versionOf(object), this.#covers(object) ? uid : undefined);
    }
  }

  #covers(object: T): boolean {
    return this.#options.covers?.(object) ?? true;
  }

  #advance(version: bigint): void {
    if (version > this.#horizon) this.#horizon = version;
  }

  #versionHeld(known: T): bigint {
    return this.#outdated.has(known) ? 0n : versionOf(known);
  }

  /** No event will come for an object that the watch does not cover, so its tombstone goes with the horizon. */
  #sweep(): void {
    for (const [key, { uid, version }] of this.#tombstones) {
      if (uid === undefined && version <= this.#horizon) this.#tombstones.delete(key);
    }
  }

  #isNews(key: string, object: T): boolean {
    const known = this.get(key);
    return known ? versionOf(object) > this.#versionHeld(known) : !this.#isBuried(key, object);
  }

  #isBuried(key: string, object: T): boolean {
    const tombstone = this.#tombstones.get(key);
    return tombstone !== undefined && (tombstone.uid === object.metadata.uid || versionOf(object) <= tombstone.version);
  }

  #bury(key: string, version: bigint, uid: string | undefined): void {
    // Bookmarks sweep too, but a server need not send any.
    if (uid === undefined) this.#sweep();
    this.#tombstones.set(key, { version, uid, laidAt: this.now() });
    if (this.get(key)) this.#set(key, undefined);
  }

  #set(key: string, object: T | undefined): void {
    const previous = this.get(key);
    if (object) this.#tombstones.delete(key);
    this.#objects.set(key, deepFreeze(object));
    if (this.#synced) this.#options.onChange(object, previous);
  }
}
