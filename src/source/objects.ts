/** Any object of the management cluster. A kind is watched, as metadata, from the first time that it is read. */
import type { Logger } from "pino";
import { ReconcileError } from "../api/failure.ts";
import {
  describeObject,
  groupVersionKindOf,
  keyOf,
  type KubeObject,
  type ObjectName,
  type ResourceType,
} from "../api/object.ts";
import type { ConfigMap } from "../api/resources/builtin.ts";
import type { KubeClient } from "../kube/client.ts";
import { ContentCache } from "../kube/content-cache.ts";
import { Discovery } from "../kube/discovery.ts";
import { ApiError } from "../kube/errors.ts";
import { isOrdered } from "../kube/snapshot.ts";
import { type Clock, sleep } from "../runtime/clock.ts";
import { Listeners } from "../runtime/listeners.ts";
import { PolledContents } from "../runtime/polled-contents.ts";
import { Memo } from "./memo.ts";
import type { Confinable } from "./scope.ts";
import type { SecretReader } from "./secrets.ts";

export interface ObjectRef extends ObjectName {
  /** `group/` stands for whichever version the server prefers. */
  readonly apiVersion: string;
  readonly kind: string;
}

export interface ObjectReadOptions extends Confinable {
  readonly live?: boolean;
  /** Refuses a cluster-scoped kind, which lies outside any Profile's namespace. */
  readonly namespacedOnly?: boolean;
}

export interface ObjectsOptions {
  readonly client: KubeClient;
  readonly configMaps: ContentCache<ConfigMap>;
  readonly secrets: SecretReader;
  readonly clock: Clock;
  readonly log: Logger;
}

type Kind = Pick<ObjectRef, "apiVersion" | "kind">;

interface Watch {
  readonly type: ResourceType;
  readonly cache: ContentCache<KubeObject> | PolledContents;
  readonly stop: AbortController;
  /** The namespaces that references to a cluster-scoped object came with, by its name. Each makes another key. */
  readonly aliases: Map<string, Set<string>>;
}

/** After this, reads go to the server until the first list is in. */
const syncPatienceMs = 10_000;

/** The key under which `changes` announces the object. A ConfigMap's or Secret's is its `sourceKey`. */
export function objectKey(ref: ObjectRef): string {
  return keyPrefix(ref) + keyOf(ref);
}

export class Objects {
  readonly changes = new Listeners<[key: string]>();
  readonly #discovery: Discovery;
  readonly #watches = new Map<string, Watch>();
  readonly #starts: Memo<Watch>;

  /** The watches end when `signal` aborts. */
  constructor(
    private readonly options: ObjectsOptions,
    private readonly signal: AbortSignal,
  ) {
    this.#discovery = new Discovery(options.client);
    this.#starts = new Memo(options.clock, 1);
    options.configMaps.onChange((key) => this.changes.notify(`ConfigMap/${key}`));
    options.secrets.onChange((key) => this.changes.notify(`Secret/${key}`));
  }

  /** Undefined only when the server serves the kind and says that the object does not exist. */
  async read(ref: ObjectRef, options: ObjectReadOptions = {}): Promise<KubeObject | undefined> {
    const { group, version, kind } = groupVersionKindOf(ref);
    const isCore = group === "" && version === "v1";
    if (isCore && kind === "ConfigMap") return this.options.configMaps.read(namespaced(ref), options);
    if (isCore && kind === "Secret") return this.options.secrets.read(namespaced(ref), options);

    const key = kindKey(ref);
    const watch = this.#watches.get(key) ?? (await this.#starts.get(key, () => this.#start(ref), 0));
    const { type, cache, aliases } = watch;
    if (!type.namespaced && options.namespacedOnly) {
      const problem = "is cluster-scoped, and a Profile can read only its own namespace";
      throw new ReconcileError("InvalidSpec", `${ref.kind} ${ref.name} ${problem}`);
    }
    if (!type.namespaced && ref.namespace)
      aliases.set(ref.name, (aliases.get(ref.name) ?? new Set<string>()).add(ref.namespace));
    const name = type.namespaced ? namespaced(ref) : { name: ref.name };
    const object = await cache.read(name, options).catch((error: unknown) => explain(error, type));
    if (!object) await this.#confirmServed(ref, watch);
    return object;
  }

  async #start(kind: Kind): Promise<Watch> {
    const { client, clock, log } = this.options;
    const gvk = groupVersionKindOf(kind);
    const type = await (gvk.version ? this.#discovery.resolve(gvk) : this.#discovery.resolveAnyVersion(gvk));
    if (!type) throw notServed(kind);
    // A watch that is refused only logs, so an object would be read once and its changes never seen.
    const version = await client.latestVersion(type).catch((error: unknown) => {
      this.#discovery.forget(type);
      explain(error, type);
    });

    const cache = isOrdered(version)
      ? new ContentCache(client, type, { log })
      : new PolledContents(client, type, clock);
    const watch: Watch = { type, cache, stop: new AbortController(), aliases: new Map() };
    void cache.run(AbortSignal.any([this.signal, watch.stop.signal]));
    const waited = new AbortController();
    await Promise.race([
      cache.whenSynced(),
      sleep(clock, syncPatienceMs, AbortSignal.any([this.signal, waited.signal])),
    ]);
    waited.abort();

    const prefix = keyPrefix(kind);
    cache.onChange((key) => {
      this.changes.notify(prefix + key);
      for (const namespace of watch.aliases.get(key) ?? []) this.changes.notify(`${prefix}${namespace}/${key}`);
    });
    this.#watches.set(kindKey(kind), watch);
    return watch;
  }

  /** A kind that has been uninstalled answers 404 too. */
  async #confirmServed(kind: Kind, watch: Watch): Promise<void> {
    this.#discovery.forget(watch.type);
    if (await this.#discovery.resolve(watch.type)) return;
    watch.stop.abort();
    if (this.#watches.get(kindKey(kind)) === watch) this.#watches.delete(kindKey(kind));
    throw notServed(kind);
  }
}

function kindKey({ apiVersion, kind }: Kind): string {
  return `${apiVersion}/${kind}`;
}

function keyPrefix(ref: Kind): string {
  const { group, kind } = groupVersionKindOf(ref);
  return group ? `${kind}.${group}/` : `${kind}/`;
}

function namespaced({ kind, namespace, name }: ObjectRef): ObjectName {
  if (namespace) return { namespace, name };
  throw new ReconcileError("InvalidSpec", `the reference to ${describeObject(kind, { name })} needs a namespace`);
}

/** Retried, which is how a kind that is installed later is noticed. */
function notServed({ apiVersion, kind }: Kind): ReconcileError {
  const message = `the management cluster does not serve ${kind} in ${apiVersion}; install it or correct the reference`;
  return new ReconcileError("SourceUnavailable", message);
}

function explain(error: unknown, { group, kind, plural }: ResourceType): never {
  if (!(error instanceof ApiError && error.code === 403)) throw error;
  const right = `get, list and watch on ${plural} in API group "${group}"`;
  const message = `the controller may not read ${kind} objects; grant its ServiceAccount ${right}, with a ClusterRole`;
  throw new ReconcileError("SourceUnavailable", message, { cause: error });
}
