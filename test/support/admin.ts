/** Reads and changes objects on one API server as its administrator, past any proxy. */
import {
  describeObject,
  groupVersionKindOf,
  type KubeObject,
  type Manifest,
  type ResourceType,
} from "../../src/api/object.ts";
import { customResourceDefinitions } from "../../src/api/resources/builtin.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { isNotFound } from "../../src/kube/errors.ts";
import { eventually } from "./eventually.ts";

/** An object of any kind, whose fields a test may reach into. */
export type AnyObject = KubeObject & { readonly [field: string]: any };

/** A ResourceType, a well-known kind such as `Deployment`, or a kind with its version: `example.com/v1/Widget`. */
export type Kind<T extends KubeObject = AnyObject> = ResourceType<T> | string;

const wellKnown = [
  "v1",
  "apps/v1",
  "batch/v1",
  "rbac.authorization.k8s.io/v1",
  "apiextensions.k8s.io/v1",
  "networking.k8s.io/v1",
  "coordination.k8s.io/v1",
  "config.projectsveltos.io/v1beta1",
  "lib.projectsveltos.io/v1beta1",
  "fleetwright.io/v1alpha1",
];

export class Admin {
  readonly #discovery: Discovery;

  constructor(
    readonly client: KubeClient,
    /** Where namespaced objects are, unless a call says otherwise. */
    readonly namespace: string,
  ) {
    this.#discovery = new Discovery(client);
  }

  async find<T extends KubeObject = AnyObject>(kind: Kind<T>, name: string, namespace = this.namespace) {
    return this.client.find(await this.#resolve(kind), { namespace, name });
  }

  async get<T extends KubeObject = AnyObject>(kind: Kind<T>, name: string, namespace = this.namespace): Promise<T> {
    return this.client.get(await this.#resolve(kind), { namespace, name });
  }

  async has(kind: Kind<KubeObject>, name: string, namespace = this.namespace): Promise<boolean> {
    return (await this.find(kind, name, namespace)) !== undefined;
  }

  async list<T extends KubeObject = AnyObject>(kind: Kind<T>, namespace = this.namespace): Promise<T[]> {
    return (await this.client.list(await this.#resolve(kind), { namespace })).items;
  }

  async names(kind: Kind<KubeObject>, namespace = this.namespace): Promise<string[]> {
    return (await this.list(kind, namespace)).map(({ metadata }) => metadata.name).sort();
  }

  /** Server-side apply. It creates a missing namespace, and waits until a CRD is served. */
  async apply<T extends KubeObject = AnyObject>(manifest: Manifest, fieldManager = "test"): Promise<T> {
    const type = await this.#resolve<T>(`${manifest.apiVersion}/${manifest.kind}`);
    const namespace = type.namespaced ? (manifest.metadata.namespace ?? this.namespace) : undefined;
    const send = () =>
      this.client.apply(type, { ...manifest, metadata: { ...manifest.metadata, namespace } }, { fieldManager });
    const applied = await send().catch(async (error) => {
      if (!namespace || !isNotFound(error)) throw error;
      await this.createNamespace(namespace);
      return send();
    });
    if (type.kind === customResourceDefinitions.kind) await this.#served(applied);
    return applied;
  }

  async createNamespace(name = this.namespace): Promise<void> {
    await this.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  }

  /** A JSON merge patch: null removes a field. */
  async patch<T extends KubeObject = AnyObject>(
    kind: Kind<T>,
    name: string,
    patch: object,
    namespace = this.namespace,
  ) {
    return this.client.mergePatch(await this.#resolve(kind), { namespace, name }, patch);
  }

  /** Stands in for the kubelet or controller that would write the status. */
  async setStatus(kind: Kind<KubeObject>, name: string, status: object, namespace = this.namespace): Promise<void> {
    const type = await this.#resolve(kind);
    const { apiVersion, metadata } = await this.get(type, name, namespace);
    const manifest = { apiVersion, kind: type.kind, metadata: { name, namespace: metadata.namespace }, status };
    await this.client.apply(type, manifest, { fieldManager: "test", subresource: "status" });
  }

  /** Asks for deletion, and does not wait for finalizers. */
  async delete(kind: Kind<KubeObject>, name: string, namespace = this.namespace): Promise<void> {
    const type = await this.#resolve(kind);
    const { uid } = (await this.get(type, name, namespace)).metadata;
    await this.client.delete(type, { namespace, name, uid });
  }

  /** Waits for the object to exist, and returns it. */
  appears<T extends KubeObject = AnyObject>(kind: Kind<T>, name: string, namespace = this.namespace): Promise<T> {
    return eventually(() => this.get(kind, name, namespace));
  }

  /** Waits for the object not to exist. */
  gone(kind: Kind<KubeObject>, name: string, namespace = this.namespace): Promise<void> {
    return eventually(async () => {
      const object = await this.find<AnyObject>(kind as Kind, name, namespace);
      if (!object) return;
      const { deletionTimestamp, finalizers } = object.metadata;
      const state = JSON.stringify({ deletionTimestamp, finalizers, status: object.status });
      throw new Error(`${describeObject(object.kind, object.metadata)} still exists: ${state}`);
    });
  }

  async #served({ spec }: AnyObject): Promise<void> {
    for (const { name, served } of spec.versions) {
      if (served) await eventually(() => this.list(`${spec.group}/${name}/${spec.names.kind}`));
    }
  }

  async #resolve<T extends KubeObject>(kind: Kind<T>): Promise<ResourceType<T>> {
    if (typeof kind !== "string") return kind;
    const slash = kind.lastIndexOf("/");
    for (const apiVersion of slash === -1 ? wellKnown : [kind.slice(0, slash)]) {
      const type = await this.#discovery.resolve(groupVersionKindOf({ apiVersion, kind: kind.slice(slash + 1) }));
      if (type) return type as ResourceType<T>;
    }
    throw new Error(`${this.client.server} does not serve ${kind}`);
  }
}
