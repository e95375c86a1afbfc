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
import { FADING } from "../runtime/fading.ts";

/** A Secret holds 1 MiB. */
const PART_BYTES = 900_000;
const MAX_STORED_BYTES = 64 * 2 ** 20;
const CACHE_BYTES = 32 * 2 ** 20;
const PARTS = "fleetwright.io/parts";
export const NEEDS = "fleetwright.io/needs";
const REUSED = "fleetwright.io/reused";

export interface BlobStoreOptions<T> {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly clock: Clock;
  /** What it holds, which is also the start of each Secret's name. */
  readonly noun: "revision" | "rollout" | "chart";
  readonly digestOf: (value: T) => string;
  /** The digests of other stored values that are of use for as long as this one is. */
  readonly needsOf?: (value: T) => readonly string[];
  /** How long a save vouches for the Secrets. It must be well under the time between two collector scans. */
  readonly freshForMs: number;
}

/** Values stored once per digest, as gzipped JSON in one or more immutable Secrets. */
export class BlobStore<T extends object> {
  readonly #values = new LRUCache<string, T>({ ...FADING, maxSize: CACHE_BYTES });
  readonly #savedAt = new LRUCache<string, number>({ ...FADING, max: 20_000 });
  readonly #mutex = new KeyedMutex();

  constructor(private readonly options: BlobStoreOptions<T>) {}

  /** On return the value is stored, and safe from the collector for long enough to refer to it. */
  save(digest: string, value: T): Promise<void> {
    return this.#mutex.take(digest, async () => {
      const { clock, freshForMs, noun } = this.options;
      const now = clock.now();
      if (now - (this.#savedAt.get(digest) ?? -Infinity) < freshForMs) return;

      const json = JSON.stringify(value);
      if (json.length > MAX_STORED_BYTES) {
        throw new ReconcileError(
          "TooLarge",
          `the ${noun} is over ${MAX_STORED_BYTES / 2 ** 20} MiB; split the profile`,
        );
      }
      const needs = this.options.needsOf?.(value).join(",") || undefined;
      if (!(await this.#create(digest, json, needs)) && !(await this.#reuse(digest))) {
        await this.#discard(digest);
        if (!(await this.#create(digest, json, needs))) throw this.#missing(digest);
      }
      this.#values.set(digest, value, { size: json.length });
      this.#savedAt.set(digest, now);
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

  /** Makes the next save go to the API server, for when someone reports the value missing. */
  distrust(digest: string): void {
    this.#savedAt.delete(digest);
  }

  /** False if a part was there already. */
  async #create(digest: string, json: string, needs: string | undefined): Promise<boolean> {
    const bytes = await promisify(gzip)(json);
    const count = Math.ceil(bytes.length / PART_BYTES);
    try {
      for (let index = 0; index < count; index++) {
        await this.options.client.create(secrets, {
          metadata: {
            ...this.#nameOf(digest, index),
            labels: { [labels.digest]: digest },
            annotations: { [PARTS]: String(count), ...(needs && { [NEEDS]: needs }) },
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
  async #reuse(digest: string): Promise<boolean> {
    const { client, clock } = this.options;
    const stored = await this.#read(digest);
    const patch = { metadata: { annotations: { [REUSED]: new Date(clock.now()).toISOString() } } };
    for (const { metadata } of stored?.parts ?? []) await client.mergePatch(secrets, metadata, patch);
    return stored !== undefined;
  }

  /** Clears away a value that a crash left half written or that was tampered with. */
  async #discard(digest: string): Promise<void> {
    const { client, namespace } = this.options;
    const labelSelector = `${labels.digest}=${digest}`;
    const { items } = await client.list(secrets, { namespace, labelSelector, metadataOnly: true });
    for (const { metadata } of items)
      await client.delete(secrets, { namespace, name: metadata.name, uid: metadata.uid });
  }

  async #read(digest: string): Promise<{ value: T; parts: readonly Secret[] } | undefined> {
    const parts: Secret[] = [];
    do {
      const part = await this.options.client.find(secrets, this.#nameOf(digest, parts.length));
      if (!part) return undefined;
      parts.push(part);
    } while (parts.length < Number(parts[0]?.metadata.annotations?.[PARTS]));

    try {
      const bytes = Buffer.concat(parts.map(({ data }) => Buffer.from(data?.part ?? "", "base64")));
      const json = (await promisify(gunzip)(bytes, { maxOutputLength: 4 * MAX_STORED_BYTES })).toString();
      const value = JSON.parse(json) as T;
      if (this.options.digestOf(value) !== digest) return undefined;
      this.#values.set(digest, value, { size: json.length });
      return { value, parts };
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
