/** The verbs of the Kubernetes API, against one server. A call fails with an ApiError or a ConnectionError. */
import {
  apiVersionOf,
  type Draft,
  type KubeObject,
  type Manifest,
  type ObjectName,
  type ResourceType,
} from "../api/object.ts";
import type { Endpoint } from "./endpoint.ts";
import type { PatchOperation } from "./equal.ts";
import {
  ApiError,
  ConnectionError,
  isExpired,
  isNotFound,
  isUidMismatch,
  ResponseTooLargeError,
  RewoundError,
  SilenceError,
  type Status,
} from "./errors.ts";
import type { Concurrency } from "./http/concurrency.ts";
import { type CallOptions, type ClientOptions, Requester } from "./http/requester.ts";
import { listPath, objectPath, withQuery } from "./paths.ts";
import { isFinalized, isOrdered, withoutManagedFields } from "./snapshot.ts";
import { announce } from "./traffic.ts";

export type { CallOptions, ClientOptions };

export interface ReadOptions extends CallOptions {
  /** The result has only `apiVersion`, `kind` and `metadata`, whatever its type says. */
  readonly metadataOnly?: boolean;
}

export interface ListScope extends ReadOptions {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface ListOptions<T> extends ListScope {
  readonly pageSize?: number;
  /** Applied page by page, so that what it drops is never held for the whole list. */
  readonly trim?: (item: T) => T;
}

export interface List<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

export interface CreateOptions extends CallOptions {
  readonly dryRun?: boolean;
  readonly fieldManager?: string;
  readonly fieldValidation?: "Ignore" | "Warn" | "Strict";
}

export interface ApplyOptions extends ReadOptions {
  readonly fieldManager: string;
  readonly dryRun?: boolean;
  readonly subresource?: string;
}

export interface DeleteTarget extends ObjectName {
  readonly uid: string;
  readonly resourceVersion?: string;
}

export interface DeleteOptions extends CallOptions {
  /** `Background` by default. */
  readonly propagationPolicy?: string;
}

export interface WatchOptions extends ListScope {
  readonly resourceVersion: string;
  /** A watch that carries nothing for this long is ended. Most servers send a bookmark a minute, but none has to. */
  readonly silenceMs?: number;
  /** Makes sure first that the server has reached the version, which is otherwise done only after a silence. */
  readonly checkVersion?: boolean;
}

export type WatchEvent<T> =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED"; readonly object: T }
  | { readonly type: "BOOKMARK"; readonly resourceVersion: string };

type RawEvent<T> = { type: WatchEvent<T>["type"]; object: T } | { type: "ERROR"; object: Status };

interface Page<T> {
  readonly items: T[] | null;
  readonly metadata: {
    readonly resourceVersion: string;
    readonly continue?: string;
    readonly remainingItemCount?: number;
  };
}

const maxListRestarts = 3;
const minWatchSeconds = 300;

export class KubeClient {
  readonly server: string;
  readonly endpoint: Endpoint;
  readonly #requester: Requester;

  constructor(endpoint: Endpoint, options: ClientOptions = {}) {
    this.server = endpoint.server;
    this.endpoint = endpoint;
    this.#requester = new Requester(endpoint, options);
  }

  /** Runs work for many objects side by side, within what the server will take. */
  get concurrency(): Concurrency {
    return this.#requester.concurrency;
  }

  /** False once it has been told to close, at once or when idle. */
  get isOpen(): boolean {
    return this.#requester.isOpen;
  }

  /** Aborts every call in flight. Later calls fail. */
  close(): void {
    this.#requester.close();
  }

  /** For a client that has been replaced: whoever still holds it can finish, but it keeps no idle connection. */
  closeWhenIdle(): void {
    this.#requester.closeWhenIdle();
  }

  async get<T extends KubeObject>(type: ResourceType<T>, name: ObjectName, options: ReadOptions = {}): Promise<T> {
    const call = { method: "GET", path: objectPath(type, name), accept: accept(options) } as const;
    return typed(type, await this.#requester.json<T>(call, options));
  }

  /** Like `get`, with undefined for a 404. */
  find<T extends KubeObject>(type: ResourceType<T>, name: ObjectName, options?: ReadOptions): Promise<T | undefined> {
    return this.get(type, name, options).catch((error: unknown) => {
      if (isNotFound(error)) return undefined;
      throw error;
    });
  }

  /** One consistent snapshot, at least as new as the call. The deadline applies to each page. */
  async list<T extends KubeObject>(type: ResourceType<T>, options: ListOptions<T> = {}): Promise<List<T>> {
    let pageSize = options.pageSize ?? 500;
    for (let restarts = 0; ; restarts++) {
      try {
        return await this.#listPages(type, pageSize, options);
      } catch (error) {
        const tooLarge = error instanceof ResponseTooLargeError;
        if (restarts === maxListRestarts || !(tooLarge || isExpired(error))) throw error;
        if (tooLarge) pageSize = Math.ceil(pageSize / 10);
      }
    }
  }

  /** For a caller that may not want the whole list. `next` leads to the page after, and `remaining` is an estimate. */
  async listPage<T extends KubeObject>(
    type: ResourceType<T>,
    options: ListScope & { readonly limit: number; readonly next?: string },
  ): Promise<List<T> & { readonly next?: string; readonly remaining?: number }> {
    const { namespace, labelSelector, fieldSelector, limit, next } = options;
    const path = withQuery(listPath(type, namespace), { limit, labelSelector, fieldSelector, continue: next });
    const { items, metadata } = await this.#requester.json<Page<T>>(
      { method: "GET", verb: "list", path, accept: accept(options, "List") },
      options,
    );
    return {
      items: (items ?? []).map((item) => typed(type, item)),
      resourceVersion: metadata.resourceVersion,
      next: metadata.continue,
      remaining: metadata.remainingItemCount,
    };
  }

  /** Resolves when it is time to resume: the server ended it, as it does every few minutes, or it fell silent. */
  async watch<T extends KubeObject>(
    type: ResourceType<T>,
    onEvent: (event: WatchEvent<T>) => void,
    options: WatchOptions,
  ): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, silenceMs = 150_000 } = options;
    const path = withQuery(listPath(type, namespace), {
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion,
      labelSelector,
      fieldSelector,
      timeoutSeconds: Math.round(minWatchSeconds * (1 + Math.random())),
    });
    const onValue = (value: unknown): void => {
      const event = value as RawEvent<T>;
      if (event.type === "ERROR") throw new ApiError(event.object);
      onEvent(
        event.type === "BOOKMARK"
          ? { type: event.type, resourceVersion: event.object.metadata.resourceVersion }
          : { type: event.type, object: typed(type, event.object) },
      );
    };
    const call = { method: "GET", verb: "watch", path, accept: accept(options) } as const;
    const end = { type: "watchEnd", server: this.server } as const;
    try {
      if (options.checkVersion) await this.#confirmReached(type, options);
      await this.#requester.stream(call, options, silenceMs, onValue).catch((error: unknown) => {
        if (!(error instanceof SilenceError)) throw error;
        return this.#confirmReached(type, options);
      });
      announce({ ...end, cause: "closed" });
    } catch (error) {
      if (!options.signal?.aborted) announce({ ...end, cause: isExpired(error) ? "expired" : "error" });
      throw error;
    }
  }

  /** The version that a list would have now, at the cost of one object's metadata. */
  async latestVersion(
    type: ResourceType,
    options: CallOptions & Pick<ListScope, "namespace" | "fieldSelector"> = {},
  ): Promise<string | undefined> {
    const path = withQuery(listPath(type, options.namespace), { limit: 1, fieldSelector: options.fieldSelector });
    const call = { method: "GET", verb: "list", path, accept: accept({ metadataOnly: true }, "List") } as const;
    return (await this.#requester.json<Partial<Page<KubeObject>>>(call, options)).metadata?.resourceVersion;
  }

  async create<T extends KubeObject>(type: ResourceType<T>, draft: Draft<T>, options: CreateOptions = {}): Promise<T> {
    const { dryRun, fieldManager, fieldValidation } = options;
    const query = { dryRun: dryRun && "All", fieldManager, fieldValidation };
    const path = withQuery(listPath(type, draft.metadata.namespace ?? ""), query);
    const body = { ...draft, apiVersion: apiVersionOf(type), kind: type.kind };
    return this.#requester.json({ method: "POST", path, body }, options);
  }

  /** For a subresource that is asked rather than stored, such as a ServiceAccount's token. */
  postSubresource<R>(type: ResourceType, name: ObjectName, subresource: string, body: object): Promise<R> {
    return this.#requester.json({ method: "POST", path: objectPath(type, name, subresource), body }, {});
  }

  /** Fails with a 409 unless the object's resourceVersion is still the latest. */
  async update<T extends KubeObject>(type: ResourceType<T>, object: T, options: CallOptions = {}): Promise<T> {
    return this.#put(objectPath(type, object.metadata), object, options);
  }

  async updateStatus<T extends KubeObject>(type: ResourceType<T>, object: T, options: CallOptions = {}): Promise<T> {
    return this.#put(objectPath(type, object.metadata, "status"), object, options);
  }

  async mergePatch<T extends KubeObject>(
    type: ResourceType<T>,
    name: ObjectName,
    patch: object,
    options: CallOptions = {},
  ): Promise<T> {
    const contentType = "application/merge-patch+json";
    return this.#requester.json({ method: "PATCH", path: objectPath(type, name), contentType, body: patch }, options);
  }

  async patchStatus<T extends KubeObject>(
    type: ResourceType<T>,
    name: ObjectName,
    body: readonly PatchOperation[],
  ): Promise<T> {
    const path = objectPath(type, name, "status");
    return this.#requester.json({ method: "PATCH", path, contentType: "application/json-patch+json", body }, {});
  }

  /** Server-side apply. It takes over fields that other managers own, and refuses unknown ones. */
  async apply<T extends KubeObject>(type: ResourceType<T>, manifest: Manifest, options: ApplyOptions): Promise<T> {
    const { fieldManager, dryRun, subresource } = options;
    const query = { fieldManager, force: "true", fieldValidation: "Strict", dryRun: dryRun && "All" };
    const call = {
      method: "PATCH",
      path: withQuery(objectPath(type, manifest.metadata, subresource), query),
      accept: accept(options),
      contentType: "application/apply-patch+yaml",
      body: manifest,
    } as const;
    return typed(type, await this.#requester.json<T>(call, options));
  }

  /** Returns the object while it is still there, terminating, and undefined once the one with that UID is gone. */
  async delete<T extends KubeObject>(
    type: ResourceType<T>,
    target: DeleteTarget,
    { propagationPolicy = "Background", ...options }: DeleteOptions = {},
  ): Promise<T | undefined> {
    const preconditions = { uid: target.uid, resourceVersion: target.resourceVersion };
    const body = { apiVersion: "v1", kind: "DeleteOptions", propagationPolicy, preconditions };
    try {
      const reply = await this.#requester.json<T>({ method: "DELETE", path: objectPath(type, target), body }, options);
      // Most types answer a completed delete with a Status, and some with the object's last state.
      return reply.metadata?.deletionTimestamp && !isFinalized(reply) ? reply : undefined;
    } catch (error) {
      if (isNotFound(error) || isUidMismatch(error)) return undefined;
      throw error;
    }
  }

  /** See `Requester.forward`. */
  forward(...args: Parameters<Requester["forward"]>): Promise<void> {
    return this.#requester.forward(...args);
  }

  /** The server's gitVersion, such as `v1.34.1`. */
  async version(options?: CallOptions): Promise<string> {
    const info = await this.getJson<{ gitVersion?: unknown } | null>("/version", options);
    if (typeof info?.gitVersion === "string") return info.gitVersion;
    throw new ConnectionError(this.server, "the answer is not from a Kubernetes API server");
  }

  getJson<R = unknown>(path: string, options: CallOptions = {}): Promise<R> {
    return this.#requester.json({ method: "GET", path }, options);
  }

  /**
   * Throws a RewoundError if the server has yet to reach the version. A watch from there would not be refused: it
   * would stay silent, and miss every change until the server caught up.
   */
  async #confirmReached(type: ResourceType, options: WatchOptions): Promise<void> {
    const { namespace, fieldSelector, resourceVersion, signal } = options;
    if (!isOrdered(resourceVersion)) return;
    const latest = await this.latestVersion(type, { namespace, fieldSelector, signal });
    if (isOrdered(latest) && BigInt(latest) < BigInt(resourceVersion)) throw new RewoundError(resourceVersion, latest);
  }

  #put<T extends KubeObject>(path: string, object: T, options: CallOptions): Promise<T> {
    // The server keeps its record of field managers when an update leaves it out.
    return this.#requester.json({ method: "PUT", path, body: withoutManagedFields(object) }, options);
  }

  async #listPages<T extends KubeObject>(
    type: ResourceType<T>,
    limit: number,
    options: ListOptions<T>,
  ): Promise<List<T>> {
    const { trim = (item) => item } = options;
    const items: T[] = [];
    for (let next: string | undefined; ; ) {
      const page = await this.listPage(type, { ...options, limit, next });
      for (const item of page.items) items.push(trim(item));
      ({ next } = page);
      if (!next) return { items, resourceVersion: page.resourceVersion };
    }
  }
}

/** Some aggregated APIs cannot answer with metadata alone, so the whole object stays acceptable. */
function accept({ metadataOnly }: ReadOptions, suffix = ""): string | undefined {
  if (!metadataOnly) return undefined;
  return `application/json;as=PartialObjectMetadata${suffix};g=meta.k8s.io;v=v1,application/json`;
}

/** Items of built-in lists come without a kind, and metadata-only answers with the wrong one. */
function typed<T extends KubeObject>(type: ResourceType<T>, object: T): T {
  return Object.assign(object, { apiVersion: apiVersionOf(type), kind: type.kind });
}
