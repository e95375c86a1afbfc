import { digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { annotations } from "../api/labels.ts";
import { describeObject, type KubeObject, type ObjectName, type StringMap } from "../api/object.ts";
import type { ObjectReference } from "../api/resources/common.ts";
import type { TemplateResourceRef } from "../api/spec/references.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { confinementOf, type Scope } from "../source/scope.ts";
import { describeSource, type Source, type SourceId, sourceKey } from "../source/sources.ts";
import type { NamedVersion } from "./profile-version.ts";
import { isTemplated, placeOf, type Reader, sourceNotFound, sourceOf, type SourceRef } from "./references.ts";
import type { Context, Fragment, Templates } from "./templates.ts";

export interface Found {
  readonly id: SourceId;
  readonly source: Source;
}

/**
 * Reads sources and expands templates for one cluster, and keeps a digest of all that came of it. A template counts
 * by what it prints, so a change to a field that it does not use, such as a heartbeat, changes nothing.
 */
export class Gatherer {
  readonly scope: Scope;
  readonly resources = new Map<string, Fields>();
  readonly #notes: unknown[] = [];
  readonly #own: unknown[] = [];
  readonly #read = new Map<string, Source | null>();
  readonly #data: Record<string, unknown>;
  #hasSecrets = false;

  constructor(
    private readonly content: NamedVersion,
    private readonly cluster: Cluster,
    private readonly reader: Reader,
    private readonly templates: Templates,
  ) {
    this.scope = { profile: content.version.profile, clusterNamespace: cluster.namespace };
    this.#data = { Cluster: steady(cluster.object), ClusterNamespace: cluster.namespace, ClusterName: cluster.name };
  }

  get digest(): string {
    return digestOf([this.content.digest, this.#notes]);
  }

  get clusterUid(): string {
    return this.cluster.uid;
  }

  /** Digest of what was read outside the rollout, statuses aside. Undefined if nothing was. */
  get ownSources(): string | undefined {
    return this.#own.length > 0 ? digestOf(this.#own) : undefined;
  }

  /** Whether a template may have read a Secret. */
  get hasSecrets(): boolean {
    return this.#hasSecrets;
  }

  note(input: unknown): void {
    this.#notes.push(input);
  }

  /** Makes the revision this cluster's own, so that no two clusters share a generated password. */
  noteChance(): void {
    this.note(this.clusterUid);
  }

  async readResources(): Promise<void> {
    for (const [index, ref] of (this.content.version.spec.templateResourceRefs ?? []).entries()) {
      const resource = this.named(ref.resource, `spec.templateResourceRefs[${index}].resource`);
      const object = await readResource({ ...ref, resource }, this.scope, this.reader);
      if (object) this.resources.set(ref.identifier, object);
      this.#own.push(object && { ...object, status: undefined, metadata: undefined });
      this.#hasSecrets ||= resource.kind === "Secret";
    }
  }

  /** The reference with the templates in its name and namespace rendered. */
  named<T extends Partial<ObjectName>>(ref: T, field: string): T {
    const render = (key: "namespace" | "name"): string | undefined =>
      ref[key] && this.templates.field(ref[key], `${field}.${key}`, { data: this.#data });
    return { ...ref, namespace: render("namespace"), name: render("name") };
  }

  /** Undefined for an optional source that does not exist. A shared one comes from the rollout, and is not read again. */
  async source(written: SourceRef, field: string): Promise<Found | undefined> {
    const { remoteURL } = written;
    const secretRef = remoteURL?.secretRef && this.named(remoteURL.secretRef, `${field}.remoteURL.secretRef`);
    const id = sourceOf(this.scope, {
      ...this.named(written, field),
      remoteURL: remoteURL && { ...remoteURL, secretRef },
    });
    if (!id) throw new ReconcileError("InvalidSpec", `${field}: its name is still a template after rendering`);
    const key = sourceKey(id);
    let source = [this.content.version.sources[key], this.#read.get(key)].find((each) => each !== undefined);
    if (source === undefined) {
      source = (await this.reader.source(id)) ?? null;
      this.#read.set(key, source);
      this.#own.push(source?.digest);
    }
    this.note([key, source?.digest]);
    if (!source && !written.optional) throw sourceNotFound(id);
    return source ? { id, source } : undefined;
  }

  async fragment(text: string, location: string): Promise<Fragment> {
    if (!text.includes("{{")) return { location, text };
    const fragment = this.templates.expand(text, location, await this.#contextFor(text));
    this.note(sha256(fragment.text));
    if (fragment.generator) this.noteChance();
    return { ...fragment, sensitive: this.#hasSecrets, written: text };
  }

  /** One passage for each file, in the order of their names. */
  async fragments(
    { id, source }: Found,
    files: StringMap = source.files,
    isTemplate = annotations.template in source.annotations,
  ): Promise<Fragment[]> {
    const fragments: Fragment[] = [];
    for (const [key, text] of sortedEntries(files)) {
      const location = describeSource(id, key);
      const fragment =
        isTemplate && text.includes("{{")
          ? await this.fragment(text, location)
          : { location, text, isBlank: text.trim() === "" };
      fragments.push(id.kind === "Secret" ? { ...fragment, sensitive: true, written: undefined } : fragment);
    }
    return fragments;
  }

  /** The value with the templates in all of its strings rendered. */
  async fields<T>(value: T, field: string): Promise<T> {
    if (!isTemplated(value)) return value;
    const context = await this.#contextFor(JSON.stringify(value));
    const render = (item: unknown, path: string): unknown => {
      if (typeof item === "string") return this.templates.field(item, path, context);
      if (Array.isArray(item)) return item.map((each, index) => render(each, `${path}[${index}]`));
      if (typeof item !== "object" || item === null) return item;
      return Object.fromEntries(Object.entries(item).map(([key, each]) => [key, render(each, `${path}.${key}`)]));
    };
    const rendered = render(value, field) as T;
    this.note(rendered);
    return rendered;
  }

  /** The Cluster API objects need rights and watches of their own, so they are read only where they are mentioned. */
  async #contextFor(text: string): Promise<Context> {
    for (const [name, field] of Object.entries(RELATIVES)) {
      if (text.includes(name) && !(name in this.#data))
        this.#data[name] = await readRelative(this.cluster, field, this.scope, this.reader);
    }
    return { data: { ...this.#data, MgmtResources: Object.fromEntries(this.resources) }, resources: this.resources };
  }
}

export function sortedEntries(files: StringMap): [string, string][] {
  return Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** By the name that templates know it under, the field of a Cluster API Cluster that points to it. */
export const RELATIVES = {
  InfrastructureProvider: "infrastructureRef",
  KubeadmControlPlane: "controlPlaneRef",
} as const;

/** Leaves out what changes with every write, so that printing a whole object does not redeploy it each time. */
export function steady(object: KubeObject): Fields {
  const { resourceVersion: _a, managedFields: _b, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Undefined for an optional object that does not exist. */
export async function readResource(
  ref: TemplateResourceRef,
  scope: Scope,
  reader: Reader,
): Promise<Fields | undefined> {
  const { apiVersion, kind } = ref.resource;
  const place = placeOf(scope, ref.resource);
  const subject = `templateResourceRefs entry ${JSON.stringify(ref.identifier)}`;
  if (!apiVersion || !kind || !place)
    throw new ReconcileError("InvalidSpec", `${subject} needs apiVersion, kind and name`);
  const object = await reader.object(
    { apiVersion, kind, ...place },
    { namespacedOnly: scope.profile.kind === "Profile", ...confinementOf(scope) },
  );
  if (!object) {
    if (ref.optional) return undefined;
    const message = `${subject}: ${describeObject(kind, place)} does not exist; create it or mark it optional`;
    throw new ReconcileError("SourceNotFound", message);
  }
  const fields = steady(object);
  if (ref.watchFields?.length)
    return picked(
      fields,
      [...IDENTITY, ...ref.watchFields].map((path) => path.split(".")),
    );
  const { status: _, ...rest } = fields;
  return ref.ignoreStatusChanges ? rest : fields;
}

const IDENTITY = ["apiVersion", "kind", "metadata.namespace", "metadata.name"];

function picked(fields: Fields, paths: readonly (readonly string[])[]): Fields {
  const entries = Object.entries(fields).flatMap(([key, value]) => {
    const rests = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    if (rests.some((rest) => rest.length === 0)) return [[key, value]];
    return rests.length > 0 && isMapping(value) ? [[key, picked(value, rests)]] : [];
  });
  return Object.fromEntries(entries);
}

/** Null if the cluster names none. Cluster API v1beta2 gives only the group, and leaves the version open. */
export async function readRelative(
  cluster: Cluster,
  field: string,
  scope: Scope,
  reader: Reader,
): Promise<Fields | null> {
  const spec: Fields = cluster.type === "Capi" ? (cluster.object.spec ?? {}) : {};
  const {
    apiGroup,
    apiVersion = `${apiGroup}/`,
    kind,
    name,
  } = (spec[field] ?? {}) as ObjectReference & { apiGroup?: string };
  if (!kind || !name) return null;
  const place = { namespace: cluster.namespace, name };
  const object = await reader.object({ apiVersion, kind, ...place }, { namespacedOnly: true, ...confinementOf(scope) });
  if (object) return steady(object);
  throw new ReconcileError("SourceNotFound", `${describeObject(kind, place)}, the cluster's ${field}, does not exist`);
}
