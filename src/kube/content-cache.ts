/** Secrets or ConfigMaps: all are watched as metadata, and only those that are read are fetched, once per version. */
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { keyOf, type KubeObject, type ObjectName, type ResourceType } from "../api/object.ts";
import type { KubeClient } from "./client.ts";
import { Reflector } from "./reflector.ts";
import { deepFreeze, metadataOf, versionOf } from "./snapshot.ts";

const maxContentBytes = 32 * 1024 * 1024;

/** Starts the labels by which a tenant's kubeconfig is found. */
export const ROLE_PREFIX = "projectsveltos.io/role-";

const indexes = {
  role: ({ metadata }: KubeObject): string[] => (metadata.labels ? [metadata.namespace ?? ""] : []),
};

interface ContentCacheOptions {
  readonly log: Logger;
  /** An object that it leaves out is read live every time, and its changes are not announced. */
  readonly labelSelector?: string;
}

export class ContentCache<T extends KubeObject> {
  readonly #client: KubeClient;
  readonly #type: ResourceType<T>;
  readonly #reflector: Reflector<KubeObject>;
  readonly #requests = new Map<string, Promise<T | undefined>>();
  readonly #contents = new LRUCache<string, T>({
    maxSize: maxContentBytes,
    sizeCalculation: (object) => JSON.stringify(object).length,
  });

  constructor(client: KubeClient, type: ResourceType<T>, options: ContentCacheOptions) {
    this.#client = client;
    this.#type = type;
    this.#reflector = new Reflector<KubeObject>(client, type, identityOf, { ...options, metadataOnly: true, indexes });
    this.onChange((key) => {
      // A request that is under way may predate this change, so later readers must not share it.
      this.#requests.delete(key);
      if (!this.#cached(key)) this.#contents.delete(key);
    });
  }

  /** Keeps the metadata current until aborted. Never rejects. */
  run(signal: AbortSignal): Promise<void> {
    return this.#reflector.run(signal);
  }

  get synced(): boolean {
    return this.#reflector.store.synced;
  }

  whenSynced(): Promise<void> {
    return this.#reflector.whenSynced();
  }

  /** Called when an object appears, changes or goes, whether the watch or a read found out. */
  onChange(
    listener: (key: string, current: KubeObject | undefined, previous: KubeObject | undefined) => void,
  ): () => void {
    return this.#reflector.onChange((current, previous) => {
      const changed = current ?? previous;
      if (changed) listener(keyOf(changed.metadata), current, previous);
    });
  }

  /** The metadata of those in a namespace that have a label under `ROLE_PREFIX`. */
  withRoleLabels(namespace: string): KubeObject[] {
    return this.#reflector.store.byIndex("role", namespace);
  }

  /** Undefined only when the server said so. Never older than what an earlier read returned. */
  async read(name: ObjectName, { live = false }: { readonly live?: boolean } = {}): Promise<T | undefined> {
    const key = keyOf(name);
    const shared = live ? undefined : (this.#cached(key) ?? this.#requests.get(key));
    if (shared) return shared;
    const request = this.#fetch(name).finally(() => {
      if (this.#requests.get(key) === request) this.#requests.delete(key);
    });
    this.#requests.set(key, request);
    return request;
  }

  /** The contents, if they are of the newest version we know of. */
  #cached(key: string): T | undefined {
    const known = this.synced ? this.#reflector.store.get(key) : undefined;
    const contents = this.#contents.get(key);
    return known && contents && versionOf(contents) === versionOf(known) ? contents : undefined;
  }

  async #fetch(name: ObjectName): Promise<T | undefined> {
    const { store } = this.#reflector;
    const key = keyOf(name);
    const known = store.get(key);
    const askedAt = store.now();
    const response = await this.#client.find(this.#type, name);
    if (!response) {
      if (known) store.remove(known);
      return undefined;
    }
    const overtaking = this.#cached(key);
    if (overtaking && versionOf(overtaking) > versionOf(response)) return overtaking;

    const object = deepFreeze({ ...response, metadata: metadataOf(response).metadata });
    // Stored first, so that a listener who reads it straight away finds it.
    this.#contents.set(key, object);
    store.accept(identityOf(object), askedAt);
    return object;
  }
}

/** There may be tens of thousands of these, so annotations and all but the role labels are dropped. */
function identityOf({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { namespace, name, uid, resourceVersion } = metadata;
  const roles = Object.entries(metadata.labels ?? {}).filter(([key]) => key.startsWith(ROLE_PREFIX));
  const labels = roles.length > 0 && { labels: Object.fromEntries(roles) };
  return { apiVersion, kind, metadata: { namespace, name, uid, resourceVersion, ...labels } };
}
