import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { LRUCache } from "lru-cache";
import { shortDigest } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { labels } from "../api/labels.ts";
import type { ObjectName } from "../api/object.ts";
import { type Secret, secrets } from "../api/resources/builtin.ts";
import type { KubeClient } from "../kube/client.ts";
import { isConflict } from "../kube/errors.ts";
import { KeyedMutex } from "../kube/keyed-mutex.ts";
import type { Clock } from "../runtime/clock.ts";
import { whenLoopHasRoom } from "../runtime/event-loop.ts";
import { FADING } from "../runtime/fading.ts";
import { type Delta, DeltaBase } from "./delta.ts";

/** A Secret holds 1 MiB. */
const PART_BYTES = 900_000;
const MAX_STORED_BYTES = 64 * 2 ** 20;
const CACHE_BYTES = 32 * 2 ** 20;
/** Below this, a compressed value is not much larger than the Secret around it. */
const MIN_SHARED_BYTES = 16 * 1024;
/** A template may give a few kinds of cluster quite different content. */
const BASES_PER_FAMILY = 4;
const BASE = "fleetwright.io/base";
const PARTS = "fleetwright.io/parts";
export const NEEDS = "fleetwright.io/needs";
const REUSED = "fleetwright.io/reused";

export interface BlobStoreOptions<T> {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly clock: Clock;
  /** What it holds, which is also the start of each Secret's name. */
  readonly noun: "revision" | "copy" | "rollout" | "chart" | "inventory";
  readonly digestOf: (value: T) => string;
  /** The digests of other stored values that are of use for as long as this one is. */
  readonly needsOf?: (value: T) => readonly string[];
  /** How long a save vouches for the Secrets. It must be well under the time between two collector scans. */
  readonly freshForMs: number;
}

export type BlobReader<T extends object> = Pick<BlobStore<T>, "load" | "find">;

interface Stored<T> {
  readonly value: T;
  readonly json: string;
  readonly parts: readonly Secret[];
}

/** What goes into the Secrets: a value's JSON, or with `base`, a delta from that of another value which is stored whole. */
interface Content {
  readonly text: string;
  readonly base?: string;
}

/** Values stored once per digest, as gzipped JSON in one or more immutable Secrets. */
export class BlobStore<T extends object> {
  readonly #values = new LRUCache<string, T>({ ...FADING, maxSize: CACHE_BYTES });
  readonly #savedAt = new LRUCache<string, number>({ ...FADING, max: 20_000 });
  readonly #bases = new LRUCache<string, DeltaBase>({
    ...FADING,
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ text }) => text.length,
  });
  /** The digests of each family's bases. */
  readonly #families = new LRUCache<string, readonly string[]>({ ...FADING, max: 1000 });
  readonly #mutex = new KeyedMutex();

  constructor(private readonly options: BlobStoreOptions<T>) {}

  /**
   * On return the value is stored, and safe from the collector for long enough to refer to it. What values of one
   * `family` have in common is stored once.
   */
  save(digest: string, value: T, family?: string): Promise<void> {
    return this.#mutex.take(digest, async () => {
      if (this.#isFresh(digest)) return;
      const json = await whenLoopHasRoom(() => JSON.stringify(value));
      if (json.length > MAX_STORED_BYTES) {
        const message = `the ${this.options.noun} is over ${MAX_STORED_BYTES / 2 ** 20} MiB; split the profile`;
        throw new ReconcileError("TooLarge", message);
      }
      const needs = this.options.needsOf?.(value) ?? [];
      if (family === undefined || json.length < MIN_SHARED_BYTES) await this.#store(digest, { text: json }, needs);
      else await this.#storeAmong(family, digest, json, needs);
      this.#values.set(digest, value, { size: json.length });
    });
  }

  /** Throws `RevisionMissing` unless the whole value is there and matches its digest. */
  async load(digest: string): Promise<T> {
    const value = await this.find(digest);
    if (!value) throw this.#missing(digest);
    return value;
  }

  async find(digest: string): Promise<T | undefined> {
    const cached = (): T | undefined => this.#values.get(digest);
    return cached() ?? this.#mutex.take(digest, async () => cached() ?? (await this.#read(digest))?.value);
  }

  /** The names of the Secrets that hold it. Undefined if it is stored as a difference, which needs another value's too. */
  async secretsOf(digest: string): Promise<string[] | undefined> {
    const first = await this.options.client.find(secrets, this.#nameOf(digest, 0), { metadataOnly: true });
    if (!first) throw this.#missing(digest);
    const length = Number(first.metadata.annotations?.[PARTS]) || 1;
    return baseOf([first]) ? undefined : Array.from({ length }, (_, index) => this.#nameOf(digest, index).name);
  }

  /** Makes the next save go to the API server, for when someone reports the value missing. Its base may be the cause. */
  distrust(digest: string): void {
    this.#savedAt.delete(digest);
    for (const base of [...this.#families.values()].flat()) this.#savedAt.delete(base);
    this.#bases.clear();
  }

  #isFresh(digest: string): boolean {
    const { clock, freshForMs } = this.options;
    return clock.now() - (this.#savedAt.get(digest) ?? -Infinity) < freshForMs;
  }

  /** One at a time looks for a base, or the first of a fleet would all be stored whole. */
  async #storeAmong(family: string, digest: string, json: string, needs: readonly string[]): Promise<void> {
    const content = await this.#mutex.take(`family ${family}`, async () => {
      const others = (this.#families.get(family) ?? []).filter((each) => each !== digest);
      for (const base of others) {
        const delta = await (await this.#keepBase(base))?.deltaTo(json);
        if (delta) return { text: JSON.stringify(delta), base };
      }
      const stored = await this.#store(digest, { text: json }, needs);
      if (stored.base) return undefined;
      this.#bases.set(digest, new DeltaBase(stored.text));
      this.#families.set(family, [digest, ...others].slice(0, BASES_PER_FAMILY));
      return undefined;
    });
    if (content) await this.#store(digest, content, [...needs, content.base]);
  }

  /** Undefined if it is no longer stored whole. */
  async #keepBase(digest: string): Promise<DeltaBase | undefined> {
    if (this.#isFresh(digest)) return this.#base(digest);
    const now = this.options.clock.now();
    this.#bases.delete(digest);
    const stored = await this.#reuse(digest);
    if (!stored || stored.base) return undefined;
    this.#savedAt.set(digest, now);
    const base = new DeltaBase(stored.text);
    this.#bases.set(digest, base);
    return base;
  }

  #base(digest: string): Promise<DeltaBase | undefined> {
    return this.#mutex.take(`base ${digest}`, async () => {
      const known = this.#bases.get(digest);
      const stored = known ? undefined : await this.#read(digest, true);
      const base = known ?? (stored && new DeltaBase(stored.json));
      if (base && !known) this.#bases.set(digest, base);
      return base;
    });
  }

  /** Returns the value's JSON and base as they are stored. If it was there already, both may differ from `content`. */
  async #store(digest: string, content: Content, needs: readonly string[]): Promise<Content> {
    const now = this.options.clock.now();
    let stored = (await this.#create(digest, content, needs)) ? content : await this.#reuse(digest);
    if (!stored) {
      await this.#discard(digest);
      if (!(await this.#create(digest, content, needs))) throw this.#missing(digest);
      stored = content;
    }
    this.#savedAt.set(digest, now);
    return stored;
  }

  /** False if a part was there already. */
  async #create(digest: string, { text, base }: Content, needs: readonly string[]): Promise<boolean> {
    const bytes = await promisify(gzip)(text);
    const count = Math.ceil(bytes.length / PART_BYTES);
    try {
      for (let index = 0; index < count; index++) {
        await this.options.client.create(secrets, {
          metadata: {
            ...this.#nameOf(digest, index),
            labels: { [labels.digest]: digest },
            annotations: {
              [PARTS]: String(count),
              ...(needs.length > 0 && { [NEEDS]: needs.join(",") }),
              ...(base && { [BASE]: base }),
            },
          },
          type: `fleetwright.io/${this.options.noun}`,
          immutable: true,
          data: { part: bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString("base64") },
        });
      }
      return true;
    } catch (error) {
      if (isConflict(error)) return false;
      throw error;
    }
  }

  /** Gives each part a new resourceVersion, which fails the precondition of a collector about to delete it. */
  async #reuse(digest: string): Promise<Content | undefined> {
    const { client, clock } = this.options;
    const stored = await this.#read(digest);
    const patch = { metadata: { annotations: { [REUSED]: new Date(clock.now()).toISOString() } } };
    for (const { metadata } of stored?.parts ?? []) await client.mergePatch(secrets, metadata, patch);
    return stored && { text: stored.json, base: baseOf(stored.parts) };
  }

  /** Clears away a value that a crash left half written or that was tampered with. */
  async #discard(digest: string): Promise<void> {
    const { client, namespace, noun } = this.options;
    const labelSelector = `${labels.digest}=${digest}`;
    const { items } = await client.list(secrets, { namespace, labelSelector, metadataOnly: true });
    for (const { metadata } of items.filter((item) => item.metadata.name.startsWith(noun)))
      await client.delete(secrets, { namespace, name: metadata.name, uid: metadata.uid });
  }

  async #read(digest: string, mustBeWhole = false): Promise<Stored<T> | undefined> {
    const parts: Secret[] = [];
    do {
      const part = await this.options.client.find(secrets, this.#nameOf(digest, parts.length));
      if (!part) return undefined;
      parts.push(part);
    } while (parts.length < Number(parts[0]?.metadata.annotations?.[PARTS]));

    const baseDigest = baseOf(parts);
    const base = baseDigest && !mustBeWhole ? await this.#base(baseDigest) : undefined;
    if (baseDigest && !base) return undefined;
    try {
      const bytes = Buffer.concat(parts.map(({ data }) => Buffer.from(data?.part ?? "", "base64")));
      const text = (await promisify(gunzip)(bytes, { maxOutputLength: 4 * MAX_STORED_BYTES })).toString();
      const json = base ? base.apply(JSON.parse(text) as Delta, MAX_STORED_BYTES) : text;
      const value = await whenLoopHasRoom(() => JSON.parse(json) as T);
      if ((await whenLoopHasRoom(() => this.options.digestOf(value))) !== digest) return undefined;
      this.#values.set(digest, value, { size: json.length });
      return { value, json, parts };
    } catch {
      // Damaged is as good as missing: either way it has to be rendered and stored again.
      return undefined;
    }
  }

  #nameOf(digest: string, index: number): ObjectName {
    return { namespace: this.options.namespace, name: `${this.options.noun}-${digest}-${index}` };
  }

  #missing(digest: string): ReconcileError {
    const { noun, namespace } = this.options;
    return new ReconcileError(
      "RevisionMissing",
      `${noun} ${shortDigest(digest)} is missing from namespace ${namespace}`,
    );
  }
}

function baseOf(parts: readonly Secret[]): string | undefined {
  return parts[0]?.metadata.annotations?.[BASE];
}
