/** Everything that one cluster's revision depends on. Rendering reads nothing else of the management cluster. */
import { digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { annotations } from "../api/labels.ts";
import { describeObject, type KubeObject, type ObjectName, type StringMap } from "../api/object.ts";
import type { ObjectReference } from "../api/resources/common.ts";
import type { HelmChart } from "../api/spec/helm.ts";
import type { PatchTarget } from "../api/spec/patches.ts";
import type { KustomizationRef, PolicyRef, TemplateResourceRef, ValueSource } from "../api/spec/references.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { type ChartRequest, unconfined } from "../source/chart.ts";
import { confinementOf, type Scope } from "../source/scope.ts";
import { describeSource, type Source, type SourceId, sourceKey } from "../source/sources.ts";
import type { Pin } from "./chart-store.ts";
import type { ContentSpec, NamedVersion, ProfileVersion } from "./profile-version.ts";
import {
  chartRequestOf,
  fluxChartIn,
  isTemplated,
  placeOf,
  type Reader,
  sourceNotFound,
  sourceOf,
  type SourceRef,
} from "./references.ts";
import type { Context, Fragment, Templates } from "./templates.ts";

export interface Inputs {
  readonly digest: string;
  /** The same for all clusters that have these inputs, whether or not values are generated from them. */
  readonly sharedDigest: string;
  /** Whose they are. Other clusters may have the same digest. */
  readonly clusterUid: string;
  /** Digest of the sources that are the cluster's own, if it has any. */
  readonly ownSources?: string;
  readonly spec: ContentSpec;
  readonly manifests: readonly ManifestInput[];
  readonly kustomizations: readonly KustomizeInput[];
  readonly charts: readonly ChartInput[];
  readonly patches: readonly PatchInput[];
}

export interface ManifestInput extends Found {
  readonly ref: PolicyRef;
  readonly fragments: readonly Fragment[];
  /** Present when the fragments are Lua scripts: what they are given. */
  readonly lua?: { readonly resources: Readonly<Record<string, Fields>>; readonly hasSecrets: boolean };
}

export interface KustomizeInput extends Found {
  readonly ref: KustomizationRef;
  readonly values: ReadonlyMap<string, Fragment>;
}

export interface ChartInput {
  readonly entry: HelmChart;
  readonly field: string;
  /** Absent for a release that is to be uninstalled. */
  readonly origin?: { readonly request: ChartRequest; readonly pin?: Pin } | (Found & { readonly path: string });
  /** Weakest first. */
  readonly values: readonly Fragment[];
}

export interface PatchInput extends Fragment {
  /** A key of `patchesFrom` holds its own target. */
  readonly target: PatchTarget | "inside" | undefined;
}

export type ReadFiles = (found: Found, path: string | undefined) => Promise<StringMap>;

/** Gathering runs no Lua, so this guess shapes the stored digest. What a script calls decides how it is rendered. */
function mayUseChance(script: string): boolean {
  return /\b(sprig|random|os)\b/.test(script);
}

export async function gatherInputs(version: ProfileVersion, gatherer: Gatherer, readFiles: ReadFiles): Promise<Inputs> {
  const { spec } = version;
  await gatherer.readResources();
  const manifests = await each(spec.policyRefs, "spec.policyRefs", (ref, field) =>
    manifestInput(gatherer, readFiles, ref, field),
  );
  const kustomizations = await each(spec.kustomizationRefs, "spec.kustomizationRefs", (ref, field) =>
    kustomizeInput(gatherer, ref, field),
  );
  const charts = await each(spec.helmCharts, "spec.helmCharts", (chart, field) =>
    chartInput(gatherer, version, chart, field),
  );
  const inline = await each(spec.patches, "spec.patches", async ({ patch, target }, field) => [
    { ...(await gatherer.fragment(patch, field)), target },
  ]);
  const sourced = await fragmentsFrom(gatherer, spec.patchesFrom, "spec.patchesFrom");
  const patches = [...inline, ...sourced.map((fragment): PatchInput => ({ ...fragment, target: "inside" }))];
  const { digest, sharedDigest, clusterUid, ownSources } = gatherer;
  return { digest, sharedDigest, clusterUid, ownSources, spec, manifests, kustomizations, charts, patches };
}

async function manifestInput(
  gatherer: Gatherer,
  readFiles: ReadFiles,
  ref: PolicyRef,
  field: string,
): Promise<ManifestInput[]> {
  const found = await gatherer.source(ref, field);
  if (!found) return [];
  const files = await readFiles(found, await gatherer.fields(ref.path, `${field}.path`));
  const isTemplate = ref.remoteURL?.template === true || annotations.template in found.source.annotations;
  const fragments = await gatherer.fragments(found, files, isTemplate);
  if (isTemplate || !(annotations.lua in found.source.annotations)) return [{ ...found, ref, fragments }];

  const resources = Object.fromEntries(gatherer.resources);
  gatherer.note(digestOf(resources));
  if (fragments.some(({ text }) => mayUseChance(text))) gatherer.noteChance();
  return [{ ...found, ref, fragments, lua: { resources, hasSecrets: gatherer.hasSecrets } }];
}

async function kustomizeInput(gatherer: Gatherer, written: KustomizationRef, field: string): Promise<KustomizeInput[]> {
  const found = await gatherer.source({ ...written, archive: true }, field);
  if (!found) return [];
  const values = new Map<string, Fragment>();
  for (const [key, text] of Object.entries(written.values ?? {})) {
    values.set(key, await gatherer.fragment(text, `${field}.values.${key}`));
  }
  for (const from of await sourcesFrom(gatherer, written.valuesFrom, `${field}.valuesFrom`)) {
    const keys = sortedEntries(from.source.files).map(([key]) => key);
    for (const [index, fragment] of (await gatherer.fragments(from)).entries()) values.set(keys[index] ?? "", fragment);
  }
  const { path, components } = written;
  return [{ ...found, ref: { ...written, ...(await gatherer.fields({ path, components }, field)) }, values }];
}

async function chartInput(
  gatherer: Gatherer,
  { charts }: ProfileVersion,
  written: HelmChart,
  field: string,
): Promise<ChartInput[]> {
  const { values: inline, valuesFrom, ...rest } = written;
  const entry = await gatherer.fields(rest, field);
  if (entry.helmChartAction === "Uninstall") return [{ entry, field, values: [] }];
  const values = [
    ...(inline ? [await gatherer.fragment(inline, `${field}.values`)] : []),
    ...(await fragmentsFrom(gatherer, valuesFrom, `${field}.valuesFrom`)),
  ];
  const flux = fluxChartIn(entry);
  const found = flux && (await gatherer.source(flux, `${field}.repositoryURL`));
  if (found) return [{ entry, field, values, origin: { ...found, path: flux.path } }];

  const request = chartRequestOf(gatherer.scope, entry);
  if (!request)
    throw new ReconcileError("InvalidSpec", `${field}: a Secret's name is still a template after rendering`);
  const pin = charts?.[digestOf(unconfined(request))];
  gatherer.note(pin?.digest ?? unconfined(request));
  return [{ entry, field, values, origin: { request, pin } }];
}

function sourcesFrom(gatherer: Gatherer, refs: readonly ValueSource[] | undefined, list: string): Promise<Found[]> {
  return each(refs, list, async (ref, field) => [(await gatherer.source(ref, field)) ?? []].flat());
}

async function fragmentsFrom(
  gatherer: Gatherer,
  refs: readonly ValueSource[] | undefined,
  list: string,
): Promise<Fragment[]> {
  return each(await sourcesFrom(gatherer, refs, list), list, (found) => gatherer.fragments(found));
}

/** One after the other, so that the digest does not depend on which read ends first. */
async function each<T, R>(
  items: readonly T[] | undefined,
  list: string,
  gather: (item: T, field: string) => Promise<R[]>,
): Promise<R[]> {
  const results: R[] = [];
  for (const [index, item] of (items ?? []).entries()) results.push(...(await gather(item, `${list}[${index}]`)));
  return results;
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

  /** Whether a template may have read a Secret. */
  get hasSecrets(): boolean {
    return this.#hasSecrets;
  }

  note(input: unknown): void {
    this.#notes.push(input);
  }

  /** Makes `digest` this cluster's own. */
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

  /** One fragment for each file, in the order of their names. */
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

function sortedEntries(files: StringMap): [string, string][] {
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
