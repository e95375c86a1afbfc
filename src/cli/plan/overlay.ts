/** The management cluster as it would be after an apply, for the controller's own parts to read. */
import { once } from "node:events";
import { keyOf, type KubeObject, type ObjectName, type ResourceType } from "../../api/object.ts";
import { KubeClient, type List, type ListOptions, type ReadOptions, type WatchOptions } from "../../kube/client.ts";
import { BlobStore } from "../../revision/blob-store.ts";
import { isForbidden } from "../common/errors.ts";

/** Above any that a server gives out, so that a cache never takes the live object for the newer one. */
const FIRST_VERSION = 2n ** 63n;

/** Gets and lists show the objects laid over the live ones. Watches stay silent, so each list is a snapshot. */
export class Overlay extends KubeClient {
  /** Rejects when a request fails that a cache would retry for ever. */
  readonly failure: Promise<never>;
  readonly #laid = new Map<ResourceType, Map<string, KubeObject>>();
  #fail: (error: unknown) => void = () => {};
  #version = FIRST_VERSION;

  constructor(...args: ConstructorParameters<typeof KubeClient>) {
    super(...args);
    this.failure = new Promise((_resolve, reject) => {
      this.#fail = reject;
    });
    this.failure.catch(() => {});
  }

  lay<T extends KubeObject>(type: ResourceType<T>, object: T): void {
    const metadata = { ...object.metadata, resourceVersion: String(this.#version++) };
    const laid = this.#laid.get(type) ?? new Map<string, KubeObject>();
    this.#laid.set(type, laid.set(keyOf(metadata), { ...object, metadata }));
  }

  override async get<T extends KubeObject>(type: ResourceType<T>, name: ObjectName, options?: ReadOptions): Promise<T> {
    const key = type.namespaced ? keyOf(name) : name.name;
    return (
      this.#laidOf(type).get(key) ?? super.get(type, name, options).catch((error: unknown) => this.#failed(error, type))
    );
  }

  /** A list with a selector has no new objects added, since it only refreshes a cache that has them. */
  override async list<T extends KubeObject>(type: ResourceType<T>, options: ListOptions<T> = {}): Promise<List<T>> {
    const { namespace, labelSelector, trim = (item) => item } = options;
    const live = await super.list(type, options).catch((error: unknown) => {
      // These lists only fill caches. A user who may get the few that profiles name need not see all the others.
      const isCacheFill = type.group === "" && options.metadataOnly && !namespace;
      if (isCacheFill && isForbidden(error)) return { items: [], resourceVersion: "1" };
      this.#fail(error);
      throw error;
    });
    const items = new Map(live.items.map((item) => [keyOf(item.metadata), item]));
    for (const [key, object] of this.#laidOf(type)) {
      const isCovered = !labelSelector && (!namespace || object.metadata.namespace === namespace);
      if (isCovered || items.has(key)) items.set(key, trim(object));
    }
    return { ...live, items: [...items.values()] };
  }

  override async watch(_type: unknown, _onEvent: unknown, { signal }: WatchOptions): Promise<void> {
    if (signal && !signal.aborted) await once(signal, "abort");
  }

  /** Discovery makes its own copies of a type, so they are matched by name. */
  #laidOf<T extends KubeObject>({ group, plural }: ResourceType<T>): ReadonlyMap<string, T> {
    const found = [...this.#laid].find(([type]) => type.group === group && type.plural === plural);
    return (found?.[1] ?? new Map()) as ReadonlyMap<string, T>;
  }

  /** The watch on Cluster API reads its CRD before it lists. */
  #failed(error: unknown, { kind }: ResourceType): never {
    if (kind === "CustomResourceDefinition") this.#fail(error);
    throw error;
  }
}

/** Reads what the controller has stored, and keeps anything new in memory. */
export class Scratch<T extends object> extends BlobStore<T> {
  readonly #saved = new Map<string, T>();

  override async save(digest: string, value: T): Promise<void> {
    this.#saved.set(digest, value);
  }

  override async find(digest: string): Promise<T | undefined> {
    return this.#saved.get(digest) ?? super.find(digest);
  }
}
