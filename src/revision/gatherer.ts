import { digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { annotations } from "../api/labels.ts";
import { describeObject, type KubeObject, type ObjectName, type StringMap } from "../api/object.ts";
import type { ObjectReference } from "../api/resources/common.ts";
import type { TemplateResourceRef } from "../api/spec/references.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { namesVersionLabel, withoutLateVersionLabel } from "../cluster/version-label.ts";
import { RenderBudget, revisionLimits } from "../render/budget.ts";
import { sizeOf } from "../render/size.ts";
import { isGit } from "../source/git/address.ts";
import { confinementOf, type Scope } from "../source/scope.ts";
import { describeSource, type Source, type SourceId, sourceKey } from "../source/sources.ts";
import type { Context, Expansion, FragmentInput, TemplateInput, Text } from "./job.ts";
import type { JobScope, ProfileJobs } from "./profile-jobs.ts";
import type { NamedVersion } from "./profile-version.ts";
import {
  isTemplated,
  placeOf,
  type Reader,
  readWithin,
  sourceNotFound,
  sourceOf,
  type SourceRef,
} from "./references.ts";

/** The files that a source deploys, under a key that changes with their content. */
export interface Files {
  readonly key: string;
  readonly files: StringMap;
}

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
  readonly #files = new Map<string, StringMap>();
  #budget = new RenderBudget();
  #costKey: string;
  #context: Context | undefined;
  #resourcesDigest: string | undefined;
  #hasSecrets = false;
  #hidesVersionLabel: boolean;

  constructor(
    private readonly content: NamedVersion,
    private readonly cluster: Cluster,
    private readonly reader: Reader,
    private readonly jobs: Pick<ProfileJobs, "expand">,
  ) {
    this.#costKey = content.digest;
    this.scope = { profile: content.version.profile, clusterNamespace: cluster.namespace };
    const shown = withoutLateVersionLabel(cluster.object);
    this.#hidesVersionLabel = shown !== cluster.object;
    this.#data = { Cluster: steady(shown), ClusterNamespace: cluster.namespace, ClusterName: cluster.name };
  }

  get digest(): string {
    return digestOf([this.content.digest, this.#notes]);
  }

  get sharedDigest(): string {
    return digestOf([this.content.digest, this.#notes.filter((note) => note !== this.clusterUid)]);
  }

  get clusterUid(): string {
    return this.cluster.uid;
  }

  /** Digest of what was read outside the rollout, statuses aside. Undefined if nothing was. */
  get ownSources(): string | undefined {
    return this.#own.length > 0 ? digestOf(this.#own) : undefined;
  }

  get resourcesDigest(): string {
    return (this.#resourcesDigest ??= digestOf(Object.fromEntries(this.resources)));
  }

  /** Whether a template may have read a Secret. */
  get hasSecrets(): boolean {
    return this.#hasSecrets;
  }

  note(input: unknown): void {
    this.#notes.push(input);
  }

  get jobScope(): JobScope {
    return { profile: this.content.version.profile, files: this.#files, costKey: this.#costKey };
  }

  /** For what can make this cluster's revision larger than another's. */
  noteCost(input: unknown): void {
    this.#costKey = sha256(JSON.stringify([this.#costKey, input]));
  }

  /** Makes `digest` this cluster's own. */
  noteChance(): void {
    this.note(this.clusterUid);
  }

  async readResources(): Promise<void> {
    for (const [index, ref] of (this.content.version.spec.templateResourceRefs ?? []).entries()) {
      const field = `spec.templateResourceRefs[${index}]`;
      const resource = await this.named(ref.resource, `${field}.resource`);
      const object = await readResource({ ...ref, resource }, this.scope, this.reader);
      const { nodes, characters } = sizeOf(object, revisionLimits.nodes, revisionLimits.characters);
      this.#budget.spend("nodes", nodes, field);
      this.#budget.spend("characters", characters, field);
      if (object) this.resources.set(ref.identifier, object);
      this.#own.push(object && { ...object, status: undefined, metadata: undefined });
      this.#hasSecrets ||= resource.kind === "Secret";
    }
  }

  /** The reference with the templates in its name and namespace rendered. */
  async named<T extends Partial<ObjectName>>(ref: T, field: string): Promise<T> {
    const { namespace, name } = ref;
    this.#showVersionLabelTo(`${namespace} ${name}`);
    return { ...ref, ...(await this.#render({ namespace, name }, field, { data: { ...this.#data } })) };
  }

  /** Undefined for an optional source that does not exist. A shared one comes from the rollout, and is not read again. */
  async source(written: SourceRef, field: string): Promise<Found | undefined> {
    const { remoteURL } = written;
    const secretRef = remoteURL?.secretRef && (await this.named(remoteURL.secretRef, `${field}.remoteURL.secretRef`));
    const { url = "" } = remoteURL ?? {};
    const rendered = isGit(url) ? await this.#render(url, `${field}.remoteURL.url`, { data: { ...this.#data } }) : url;
    const id = sourceOf(this.scope, {
      ...(await this.named(written, field)),
      remoteURL: remoteURL && { ...remoteURL, url: rendered, secretRef },
    });
    if (!id) throw new ReconcileError("InvalidSpec", `${field}: its name is still a template after rendering`);
    const key = sourceKey(id);
    let source = [this.content.version.sources[key], this.#read.get(key)].find((each) => each !== undefined);
    if (source === undefined) {
      source = await readWithin(this.#budget, this.reader, id);
      this.#read.set(key, source);
      this.#own.push(source?.digest);
    }
    this.note([key, source?.digest]);
    this.noteCost([key, source?.digest]);
    if (!source && !written.optional) throw sourceNotFound(id);
    return source ? { id, source } : undefined;
  }

  async fragment(text: string, location: string): Promise<FragmentInput> {
    const fragment = await this.#fragment(text, text, location, true);
    await this.#noteOutputs([fragment]);
    return fragment;
  }

  /** One fragment for each file, in the order of their names. */
  async fragments(
    { id, source }: Found,
    { key, files }: Files = { key: source.digest, files: source.files },
    isTemplate = annotations.template in source.annotations,
  ): Promise<FragmentInput[]> {
    this.#files.set(key, files);
    this.noteCost(key);
    const fragments: FragmentInput[] = [];
    for (const [name, text] of sortedEntries(files)) {
      const fragment = await this.#fragment(text, { files: key, name }, describeSource(id, name), isTemplate);
      fragments.push(id.kind === "Secret" ? { ...fragment, sensitive: true, written: undefined } : fragment);
    }
    await this.#noteOutputs(fragments);
    return fragments;
  }

  /** The value with the templates in all of its strings rendered. */
  async fields<T>(value: T, field: string): Promise<T> {
    if (!isTemplated(value)) return value;
    const rendered = await this.#render(value, field, await this.#contextFor(JSON.stringify(value)));
    this.note(rendered);
    return rendered;
  }

  async #fragment(content: string, text: Text, location: string, isTemplate: boolean): Promise<FragmentInput> {
    this.#budget.spend("files", 1, location);
    this.#budget.spend("characters", location.length + content.length, location);
    if (!isTemplate || !content.includes("{{")) return { location, text, isBlank: !/\S/.test(content) };
    return { location, text, context: await this.#contextFor(content), sensitive: this.#hasSecrets, written: text };
  }

  async #noteOutputs(fragments: readonly FragmentInput[]): Promise<void> {
    const templates = fragments.flatMap(({ location, text, context }) =>
      context ? [{ location, text, context, isField: false }] : [],
    );
    for (const { text: hash, isImpure } of await this.#expand(templates)) {
      this.note(hash);
      if (isImpure) this.noteChance();
    }
  }

  async #render<T>(value: T, field: string, context: Context): Promise<T> {
    const templates: TemplateInput[] = [];
    mapTemplates(value, field, (text, location) => templates.push({ location, text, context, isField: true }));
    const outputs = (await this.#expand(templates)).values();
    return mapTemplates(value, field, () => outputs.next().value?.text) as T;
  }

  async #expand(templates: readonly TemplateInput[]): Promise<Expansion["outputs"]> {
    if (templates.length === 0) return [];
    const { outputs, spent, footprint } = await this.jobs.expand(this.jobScope, templates, this.#budget.spent);
    this.#budget = new RenderBudget(spent);
    this.noteCost(footprint);
    return outputs;
  }

  #showVersionLabelTo(text: string): void {
    if (!this.#hidesVersionLabel || !namesVersionLabel(text)) return;
    this.#hidesVersionLabel = false;
    this.#data.Cluster = steady(this.cluster.object);
    this.#context = undefined;
  }

  /** The Cluster API objects need rights and watches of their own, so they are read only where they are mentioned. */
  async #contextFor(text: string): Promise<Context> {
    this.#showVersionLabelTo(text);
    for (const [name, field] of Object.entries(RELATIVES)) {
      if (name in this.#data || !text.includes(name)) continue;
      this.#data[name] = await readRelative(this.cluster, field, this.scope, this.reader);
      this.#context = undefined;
    }
    // One object for all the templates that see the same, so that it is hashed and copied once.
    const { resources } = this;
    return (this.#context ??= { data: { ...this.#data, MgmtResources: Object.fromEntries(resources) }, resources });
  }
}

/** A copy with each string that is a template replaced. */
function mapTemplates(item: unknown, path: string, replace: (text: string, path: string) => unknown): unknown {
  if (typeof item === "string") return item.includes("{{") ? replace(item, path) : item;
  if (Array.isArray(item)) return item.map((each, index) => mapTemplates(each, `${path}[${index}]`, replace));
  if (typeof item !== "object" || item === null) return item;
  return Object.fromEntries(
    Object.entries(item).map(([key, each]) => [key, mapTemplates(each, `${path}.${key}`, replace)]),
  );
}

export function sortedEntries(files: StringMap): [string, string][] {
  return Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** By the name that templates know it under, the field of a Cluster API Cluster that points to it. */
const RELATIVES = {
  InfrastructureProvider: "infrastructureRef",
  KubeadmControlPlane: "controlPlaneRef",
} as const;

/** Leaves out what changes with every write, so that printing a whole object does not redeploy it each time. */
function steady(object: KubeObject): Fields {
  const { resourceVersion: _a, managedFields: _b, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Undefined for an optional object that does not exist. */
async function readResource(ref: TemplateResourceRef, scope: Scope, reader: Reader): Promise<Fields | undefined> {
  const { kind } = ref.resource;
  const apiVersion = ref.resource.apiVersion || "v1";
  const place = placeOf(scope, ref.resource, ref.optional);
  const subject = `templateResourceRefs entry ${JSON.stringify(ref.identifier)}`;
  if (!kind || !place) throw new ReconcileError("InvalidSpec", `${subject} needs kind and name`);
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
async function readRelative(cluster: Cluster, field: string, scope: Scope, reader: Reader): Promise<Fields | null> {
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
