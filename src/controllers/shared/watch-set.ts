/** Knows which of some objects may have changed since they were last read. It holds none of their contents. */
import { canonicalJson, sha256 } from "../../api/digest.ts";
import type { KubeObject, StringMap } from "../../api/object.ts";
import { type Topic, topicKey, type Watches } from "../../cluster/watches.ts";

export interface WatchTarget extends Topic {
  /** Either names the object, or gives labels that pick some out. */
  readonly name?: string;
  readonly labels?: StringMap;
  /** Whether to share a watch of all namespaces, which is cheap only with a selector. */
  readonly isWide?: boolean;
}

/** The watch on one subject. */
export class ObjectWatch {
  /** False until the watch is in place, since a read before then could still miss a change. */
  isDue = false;
  /** False until the first read, when nothing is known of the subject yet. */
  hasBeenRead = false;
  #seen: string | undefined;

  /** Stays due if `read` fails, or if a change is reported while it runs. */
  async read<R>(read: () => Promise<R>): Promise<R> {
    this.isDue = false;
    this.hasBeenRead = true;
    this.#seen = undefined;
    try {
      return await read();
    } catch (error) {
      this.isDue = true;
      throw error;
    }
  }

  /** From now on, a change to nothing but this object's status is no news. */
  saw(live: KubeObject | undefined): void {
    this.#seen = live && fingerprintOf(live);
  }

  isNews(changed: KubeObject): boolean {
    return fingerprintOf(changed) !== this.#seen;
  }
}

export class WatchSet {
  readonly #watchesOf = new Map<string, { readonly watch: ObjectWatch; readonly cancel: () => void }>();

  constructor(
    private readonly watches: Watches,
    private readonly wake: () => void,
  ) {}

  get isDue(): boolean {
    return [...this.#watchesOf.values()].some(({ watch }) => watch.isDue);
  }

  /** Starts to watch the subject if that is new. It falls due as soon as the watch is in place. */
  watch(subject: WatchTarget): ObjectWatch {
    const { namespace, name, labels = {}, isWide } = subject;
    const key = `${topicKey(subject)}/${name ?? canonicalJson(labels)}/${subject.client.server}`;
    const known = this.#watchesOf.get(key);
    if (known) return known.watch;
    const watch = new ObjectWatch();
    const isAbout = ({ metadata }: KubeObject): boolean =>
      metadata.namespace === namespace &&
      (name === undefined || metadata.name === name) &&
      Object.entries(labels).every(([label, value]) => metadata.labels?.[label] === value);
    const cancel = this.watches[isWide ? "subscribeWidely" : "subscribe"](subject, (changed, isGone) => {
      if (changed && !(isAbout(changed) && (isGone || watch.isNews(changed)))) return;
      watch.isDue = true;
      this.wake();
    });
    this.#watchesOf.set(key, { watch, cancel });
    return watch;
  }

  /** Gives up every watch but these. */
  keep(kept: ReadonlySet<ObjectWatch>): void {
    for (const [key, { watch, cancel }] of this.#watchesOf) {
      if (kept.has(watch)) continue;
      cancel();
      this.#watchesOf.delete(key);
    }
  }

  close(): void {
    this.keep(new Set());
  }
}

/** Where a kind counts generations, they cover everything but its metadata and status. */
function fingerprintOf({ metadata }: KubeObject): string {
  const { uid, generation, resourceVersion, labels, annotations, finalizers, ownerReferences } = metadata;
  if (!generation) return resourceVersion;
  return sha256(canonicalJson({ uid, generation, labels, annotations, finalizers, ownerReferences }));
}
