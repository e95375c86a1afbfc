import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { KubeObject } from "../../../src/api/object.ts";
import { Store } from "../../../src/kube/store.ts";

function item(name: string, version: number, uid = name, team = "red"): KubeObject {
  return { apiVersion: "v1", kind: "Item", metadata: { name, uid, resourceVersion: `${version}`, labels: { team } } };
}

const teamOf = ({ metadata }: KubeObject) => metadata.labels?.team ?? "";
const versionOf = ({ metadata }: KubeObject) => Number(metadata.resourceVersion);

function storeAt(version: number, items: KubeObject[] = []) {
  const changes: (string | undefined)[][] = [];
  const store = new Store<KubeObject>({
    indexes: { team: (object) => [teamOf(object)] },
    covers: (object) => teamOf(object) !== "unwatched",
    onChange: (current, previous) => changes.push([previous, current].map((side) => side?.metadata.resourceVersion)),
  });
  store.replace({ items, resourceVersion: `${version}` }, store.now());
  changes.length = 0;
  return { store, changes };
}

describe("a response racing the watch", () => {
  test("an old event does not undo our write, and the write's own event is not announced again", () => {
    const { store, changes } = storeAt(8, [item("a", 8)]);

    store.accept(item("a", 10), store.now());
    store.observe({ type: "MODIFIED", object: item("a", 9) });
    store.observe({ type: "MODIFIED", object: item("a", 10) });

    expect(store.get("a")).toEqual(item("a", 10));
    expect(changes).toEqual([["8", "10"]]);
  });

  test("a relist that began before our writes undoes none of them", () => {
    const { store } = storeAt(2, [item("updated", 1), item("deleted", 2)]);
    const listAskedAt = store.now();

    store.accept(item("updated", 4), store.now());
    store.accept(item("created", 5), store.now());
    store.remove(item("deleted", 2));
    store.replace({ items: [item("updated", 1), item("deleted", 3)], resourceVersion: "3" }, listAskedAt);

    expect(store.list()).toEqual([item("updated", 4), item("created", 5)]);
  });

  test("a response that arrives after the object's deletion does not bring it back", () => {
    const { store } = storeAt(1, [item("a", 1)]);
    const askedAt = store.now();

    store.observe({ type: "DELETED", object: item("a", 3) });
    store.accept(item("a", 2), askedAt);

    expect(store.list()).toEqual([]);
  });

  test("the deletion of an earlier object of the same name leaves its successor", () => {
    const { store } = storeAt(1, [item("a", 1, "first")]);

    store.accept(item("a", 3, "second"), store.now());
    store.observe({ type: "DELETED", object: item("a", 2, "first") });
    store.remove(item("a", 1, "first"));

    expect(store.get("a")?.metadata.uid).toBe("second");
  });

  test("an object that a 404 wrongly removed returns with the next live read", () => {
    const { store } = storeAt(5, [item("a", 1)]);

    store.remove(item("a", 1));
    store.accept(item("a", 1), store.now());

    expect(store.list()).toEqual([item("a", 1)]);
  });

  test("an object that the watch does not cover is kept out", () => {
    const { store } = storeAt(1, [item("a", 1)]);

    store.accept(item("a", 3, "a", "unwatched"), store.now());
    store.accept(item("b", 4, "b", "unwatched"), store.now());
    store.observe({ type: "MODIFIED", object: item("a", 2) });
    expect(store.list()).toEqual([]);

    store.observe({ type: "BOOKMARK", resourceVersion: "4" });
    expect(store.tombstones).toBe(0);
  });
});

test("a relist announces only what differs", () => {
  const { store, changes } = storeAt(3, [item("same", 1), item("changed", 2), item("gone", 3)]);

  store.replace({ items: [item("same", 1), item("changed", 4), item("new", 5)], resourceVersion: "6" }, store.now());

  expect(changes).toEqual([
    ["3", undefined],
    ["2", "4"],
    [undefined, "5"],
  ]);
});

test("a relist after etcd was restored from a backup is believed", () => {
  const { store } = storeAt(90, [item("a", 80), item("b", 90)]);

  store.replace({ items: [item("a", 7)], resourceVersion: "10" }, store.now());

  expect(store.list()).toEqual([item("a", 7)]);
});

test("once versions are known to have gone back, a list is believed even if it has caught up with them", () => {
  const { store } = storeAt(90, [item("a", 80), item("b", 90)]);

  store.rewind();
  store.replace({ items: [item("a", 80, "a", "blue")], resourceVersion: "95" }, store.now());

  expect(store.list()).toEqual([item("a", 80, "a", "blue")]);
});

test.each(["", "12/34", undefined])("the version %j is refused by name", (resourceVersion) => {
  const { store } = storeAt(1);

  expect(() => store.replace({ items: [], resourceVersion: resourceVersion! }, store.now())).toThrow(/not an integer/);
});

test("tombstones do not pile up on a server that sends no bookmarks", () => {
  const { store } = storeAt(1);

  for (let version = 2; version < 100; version += 2) {
    store.accept(item(`other-${version}`, version, "uid", "unwatched"), store.now());
    store.observe({ type: "MODIFIED", object: item("a", version + 1) });
  }

  expect(store.tombstones).toBe(1);
});

test("objects cannot be modified through the cache", () => {
  const { store } = storeAt(1, [item("a", 1)]);

  expect(() => Object.assign(store.get("a")?.metadata.labels ?? {}, { team: "blue" })).toThrow(TypeError);
});

/** A history of writes, with each way of learning about it delayed at will. */
class Race {
  readonly live = new Map<string, KubeObject>();
  readonly announced = new Map<string, KubeObject>();
  readonly store = new Store<KubeObject>({
    indexes: { team: (object) => [teamOf(object)] },
    onChange: (current, previous) => this.#checkChange(current, previous),
  });
  #version = 1;
  #events: { type: "MODIFIED" | "DELETED"; object: KubeObject }[] = [];
  readonly #responses: (() => void)[] = [];
  #finishRelist: (() => void) | undefined;
  readonly #newestSeen = new Map<string, number>();
  readonly #seenGone = new Set<string>();

  constructor() {
    this.store.replace({ items: [], resourceVersion: "1" }, this.store.now());
  }

  write(name: string, ours: boolean) {
    const version = ++this.#version;
    const object = item(name, version, this.live.get(name)?.metadata.uid ?? `uid-${version}`, `team-${version % 2}`);
    this.live.set(name, object);
    this.#events.push({ type: "MODIFIED", object });
    if (ours) this.#replyWith(object);
  }

  delete(name: string, ours: boolean) {
    const object = this.live.get(name);
    if (!object) return;
    this.live.delete(name);
    this.#events.push({ type: "DELETED", object: item(name, ++this.#version, object.metadata.uid) });
    if (ours) this.#replyGone(object);
  }

  read(name: string) {
    const [object, cached] = [this.live.get(name), this.store.get(name)];
    if (object) this.#replyWith(object);
    else if (cached) this.#replyGone(cached);
  }

  deliverResponse(choice: number) {
    this.#responses.splice(choice % this.#responses.length, 1)[0]?.();
  }

  deliverEvent() {
    const event = this.#finishRelist ? undefined : this.#events.shift();
    if (event) this.store.observe(event);
  }

  toggleRelist() {
    if (this.#finishRelist) return this.#finishRelist();
    const list = { items: structuredClone([...this.live.values()]), resourceVersion: `${this.#version}` };
    const askedAt = this.store.now();
    this.#events = [];
    this.#finishRelist = () => {
      this.#finishRelist = undefined;
      this.store.replace(list, askedAt);
    };
  }

  settle() {
    this.#finishRelist?.();
    while (this.#events.length > 0) this.deliverEvent();
    while (this.#responses.length > 0) this.deliverResponse(0);
  }

  #replyWith(object: KubeObject) {
    const askedAt = this.store.now();
    this.#responses.push(() => {
      this.store.accept(structuredClone(object), askedAt);
      const cached = this.store.get(object.metadata.name);
      if (cached) expect(versionOf(cached)).toBeGreaterThanOrEqual(versionOf(object));
      else expect(this.live.get(object.metadata.name)?.metadata.uid).not.toBe(object.metadata.uid);
    });
  }

  #replyGone(object: KubeObject) {
    this.#responses.push(() => {
      this.store.remove(object);
      this.#seenGone.add(object.metadata.uid);
      expect(this.store.get(object.metadata.name)?.metadata.uid).not.toBe(object.metadata.uid);
    });
  }

  #checkChange(current: KubeObject | undefined, previous: KubeObject | undefined) {
    const name = (current ?? previous)?.metadata.name ?? "";
    expect(previous).toBe(this.announced.get(name));
    if (previous && previous.metadata.uid !== current?.metadata.uid) {
      expect(this.live.get(name)?.metadata.uid).not.toBe(previous.metadata.uid);
      this.#seenGone.add(previous.metadata.uid);
    }
    if (!current) return void this.announced.delete(name);
    expect(versionOf(current)).toBeGreaterThan(this.#newestSeen.get(name) ?? 0);
    expect(this.#seenGone.has(current.metadata.uid)).toBe(false);
    this.#newestSeen.set(name, versionOf(current));
    this.announced.set(name, current);
  }
}

test("under any ordering the cache never goes back, never revives the deleted, and ends equal to the server", () => {
  const step = fc.record({
    action: fc.constantFrom("write", "write", "delete", "read", "response", "response", "event", "relist"),
    name: fc.constantFrom("a", "b"),
    ours: fc.boolean(),
    choice: fc.nat(5),
  });
  const property = fc.property(fc.array(step, { maxLength: 50, size: "max" }), (steps) => {
    const race = new Race();
    for (const { action, name, ours, choice } of steps) {
      if (action === "write") race.write(name, ours);
      if (action === "delete") race.delete(name, ours);
      if (action === "read") race.read(name);
      if (action === "response") race.deliverResponse(choice);
      if (action === "event") race.deliverEvent();
      if (action === "relist") race.toggleRelist();
    }
    race.settle();

    const live = [...race.live.values()];
    expect(new Set(race.store.list())).toEqual(new Set(live));
    expect(race.announced).toEqual(race.live);
    expect(new Set(race.store.byIndex("team", "team-0"))).toEqual(new Set(live.filter((o) => teamOf(o) === "team-0")));
    expect(race.store.tombstones).toBe(0);
  });

  fc.assert(property, { seed: 1, numRuns: 1500 });
});
