/** Which resource serves a kind. Each group-version is asked for alone, so a dead API group blocks only itself. */
import type { V1APIGroupList, V1APIResource } from "@kubernetes/client-node";
import pLimit from "p-limit";
import { apiVersionOf, type GroupVersionKind, type ResourceType } from "../api/object.ts";
import type { KubeClient } from "./client.ts";
import { ApiError, isNotFound } from "./errors.ts";
import { groupPath, groupVersionPath } from "./paths.ts";

type Kinds = ReadonlyMap<string, ResourceType>;

/** A group version that serves nothing has `null` for its list. */
interface ResourceList {
  readonly resources: readonly V1APIResource[] | null;
}

interface StoredTypes {
  readonly types: readonly ResourceType[];
  /** The API versions that did not answer, and so may serve more. */
  readonly unavailable: readonly string[];
}

interface Refresh {
  readonly result: Promise<Kinds>;
  /** The refresh that follows this one, shared by all who came too late for it. */
  next?: Promise<Kinds>;
}

export class Discovery {
  readonly #client: KubeClient;
  readonly #known = new Map<string, Kinds>();
  readonly #refreshes = new Map<string, Refresh>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Undefined only if the server, asked after this call began, does not serve the kind. Any doubt throws. */
  async resolve(gvk: GroupVersionKind): Promise<ResourceType | undefined> {
    const key = apiVersionOf(gvk);
    const cached = this.#known.get(key)?.get(gvk.kind);
    if (cached) return cached;

    const earlier = this.#refreshes.get(key);
    if (!earlier) return (await this.#refresh(gvk)).get(gvk.kind);

    // A request that is already under way can show that a kind exists, but may predate its CRD.
    const found = (await earlier.result).get(gvk.kind);
    if (found) return found;
    earlier.next ??= this.#refresh(gvk);
    return (await earlier.next).get(gvk.kind);
  }

  /** Like `resolve`, falling back to any other version of the group that serves the kind. The version may be empty. */
  async resolveAnyVersion(gvk: GroupVersionKind): Promise<ResourceType | undefined> {
    const exact = gvk.version === "" ? undefined : await this.resolve(gvk);
    if (exact || gvk.group === "") return exact;
    const group = await this.#find<{ versions: readonly { version: string }[] | null }>(groupPath(gvk.group));
    for (const { version } of group?.versions ?? []) {
      const type = version === gvk.version ? undefined : await this.resolve({ ...gvk, version });
      if (type) return type;
    }
    return undefined;
  }

  /** Like `resolve`, for the resource in a request's path. */
  async resolvePlural(group: string, version: string, plural: string): Promise<ResourceType | undefined> {
    const among = (kinds?: Kinds): ResourceType | undefined =>
      [...(kinds?.values() ?? [])].find((type) => type.plural === plural);
    return among(this.#known.get(apiVersionOf({ group, version }))) ?? among(await this.#load({ group, version }));
  }

  /** Every kind whose objects can be listed and deleted, in one version each. It is never cached. */
  async storedTypes(): Promise<StoredTypes> {
    const { groups } = await this.#client.getJson<V1APIGroupList>("/apis");
    const types = new Map<string, ResourceType>();
    const unavailable: string[] = [];
    await pLimit(8).map([{ name: "", versions: [{ version: "v1" }] }, ...groups], async ({ name: group, versions }) => {
      for (const { version } of versions) {
        const list = await this.#find<ResourceList>(groupVersionPath({ group, version })).catch((error: unknown) => {
          if (!(error instanceof ApiError)) throw error;
          unavailable.push(apiVersionOf({ group, version }));
        });
        for (const { name: plural, kind, namespaced, verbs = [] } of list?.resources ?? []) {
          const isStored = !plural.includes("/") && verbs.includes("list") && verbs.includes("delete");
          const key = `${group}/${plural}`;
          if (isStored && !types.has(key)) types.set(key, { group, version, kind, plural, namespaced });
        }
      }
    });
    return { types: [...types].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, type]) => type), unavailable };
  }

  /** Call this when a request suggests that the kind is no longer served. It covers every version of the group. */
  forget({ group, kind }: GroupVersionKind): void {
    for (const [key, kinds] of this.#known) {
      if (kinds.get(kind)?.group === group) this.#known.delete(key);
    }
  }

  #refresh(gvk: GroupVersionKind): Promise<Kinds> {
    const key = apiVersionOf(gvk);
    const result = this.#load(gvk).finally(() => {
      if (this.#refreshes.get(key)?.result === result) this.#refreshes.delete(key);
    });
    this.#refreshes.set(key, { result });
    return result;
  }

  async #load({ group, version }: Pick<GroupVersionKind, "group" | "version">): Promise<Kinds> {
    const list = await this.#find<ResourceList>(groupVersionPath({ group, version }));
    const kinds = new Map<string, ResourceType>();
    for (const { name, kind, namespaced } of list?.resources ?? []) {
      const isSubresource = name.includes("/");
      if (!isSubresource && !kinds.has(kind)) kinds.set(kind, { group, version, kind, plural: name, namespaced });
    }
    this.#known.set(apiVersionOf({ group, version }), kinds);
    return kinds;
  }

  #find<R>(path: string): Promise<R | undefined> {
    return this.#client.getJson<R>(path).catch((error: unknown) => {
      if (isNotFound(error)) return undefined;
      throw error;
    });
  }
}
