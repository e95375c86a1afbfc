/** Everything that one cluster's revision depends on. Rendering reads nothing else of the management cluster. */
import { digestOf } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import type { Fields } from "../api/json.ts";
import { annotations } from "../api/labels.ts";
import type { JobCheck } from "../api/spec/checks.ts";
import type { HelmChart } from "../api/spec/helm.ts";
import type { KustomizationRef, PolicyRef, ValueSource } from "../api/spec/references.ts";
import { type ChartRequest, unconfined } from "../source/chart.ts";
import type { Pin } from "./chart-store.ts";
import { type Files, type Found, type Gatherer, sortedEntries } from "./gatherer.ts";
import type { FragmentInput, PatchInput } from "./job.ts";
import type { JobScope } from "./profile-jobs.ts";
import type { ContentSpec, ProfileVersion } from "./profile-version.ts";
import { chartRequestOf, chartSourceIn, jobRefsIn, refuseUnverifiable } from "./references.ts";
import { jobKeyOf } from "./revision.ts";

export interface Inputs extends JobScope {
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
  readonly jobs: readonly JobInput[];
}

export interface JobInput extends Found {
  readonly key: string;
  readonly fragments: readonly FragmentInput[];
}

export interface ManifestInput extends Found {
  readonly ref: PolicyRef;
  readonly fragments: readonly FragmentInput[];
  /** Present when the fragments are Lua scripts: what they are given. */
  readonly lua?: { readonly resources: Readonly<Record<string, Fields>>; readonly hasSecrets: boolean };
}

export interface KustomizeInput extends Found {
  readonly ref: KustomizationRef;
  readonly values: ReadonlyMap<string, FragmentInput>;
}

export interface ChartInput {
  readonly entry: HelmChart;
  readonly field: string;
  /** Absent for a release that is to be uninstalled. */
  readonly origin?: { readonly request: ChartRequest; readonly pin?: Pin } | (Found & { readonly path: string });
  /** Weakest first. */
  readonly values: readonly FragmentInput[];
}

export type ReadFiles = (found: Found, path: string | undefined) => Promise<Files>;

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
  const jobs = await each(jobRefsIn(spec), "", ([field, ref]) => jobInput(gatherer, ref, field));
  const { digest, sharedDigest, clusterUid, ownSources, jobScope } = gatherer;
  return {
    ...jobScope,
    digest,
    sharedDigest,
    clusterUid,
    ownSources,
    spec,
    manifests,
    kustomizations,
    charts,
    patches,
    jobs,
  };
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
  gatherer.note(gatherer.resourcesDigest);
  gatherer.noteCost(gatherer.resourcesDigest);
  if (Object.values(files.files).some(mayUseChance)) gatherer.noteChance();
  return [{ ...found, ref, fragments, lua: { resources, hasSecrets: gatherer.hasSecrets } }];
}

async function kustomizeInput(gatherer: Gatherer, written: KustomizationRef, field: string): Promise<KustomizeInput[]> {
  const found = await gatherer.source({ ...written, archive: true }, field);
  if (!found) return [];
  const values = new Map<string, FragmentInput>();
  for (const [key, text] of Object.entries(written.values ?? {})) {
    values.set(key, await gatherer.fragment(text, `${field}.values.${key}`));
  }
  for (const from of await sourcesFrom(gatherer, written.valuesFrom, `${field}.valuesFrom`)) {
    const keys = sortedEntries(from.source.files).map(([key]) => key);
    for (const [index, fragment] of (await gatherer.fragments(from)).entries()) values.set(keys[index] ?? "", fragment);
  }
  const { path, components } = written;
  const place = await gatherer.fields({ path, components }, field);
  // The values go on into another template, which may do anything with them.
  gatherer.noteCost([place, values.size > 0 && gatherer.sharedDigest]);
  return [{ ...found, ref: { ...written, ...place }, values }];
}

async function chartInput(
  gatherer: Gatherer,
  { charts }: ProfileVersion,
  written: HelmChart,
  field: string,
): Promise<ChartInput[]> {
  const { values: inline, valuesFrom, ...rest } = written;
  const entry = await gatherer.fields(rest, field);
  gatherer.noteCost(entry.helmChartAction);
  if (entry.helmChartAction === "Uninstall") return [{ entry, field, values: [] }];
  refuseUnverifiable(entry, field);
  const values = [
    ...(inline ? [await gatherer.fragment(inline, `${field}.values`)] : []),
    ...(await fragmentsFrom(gatherer, valuesFrom, `${field}.valuesFrom`)),
  ];
  const ref = chartSourceIn(entry);
  const found = ref && (await gatherer.source(ref, `${field}.repositoryURL`));
  if (found) return [{ entry, field, values, origin: { ...found, path: found.source.root ?? ref.path ?? "" } }];

  const request = chartRequestOf(gatherer.scope, entry);
  if (!request)
    throw new ReconcileError("InvalidSpec", `${field}: a Secret's name is still a template after rendering`);
  const pin = charts?.[digestOf(unconfined(request))];
  gatherer.note(pin?.digest ?? unconfined(request));
  return [{ entry, field, values, origin: { request, pin } }];
}

/** A Job's script may have braces of its own, so text that names no cluster is a template only if it is marked as one. */
async function jobInput(gatherer: Gatherer, ref: JobCheck["jobRef"], field: string): Promise<JobInput[]> {
  const found = await gatherer.source(ref, field);
  if (!found) return [];
  const { files, annotations: marks } = found.source;
  const isTemplate =
    annotations.template in marks || Object.values(files).some((text) => /\{\{[^}]*\.Cluster/.test(text));
  return [{ ...found, key: jobKeyOf(ref), fragments: await gatherer.fragments(found, undefined, isTemplate) }];
}

function sourcesFrom(gatherer: Gatherer, refs: readonly ValueSource[] | undefined, list: string): Promise<Found[]> {
  return each(refs, list, async (ref, field) => [(await gatherer.source(ref, field)) ?? []].flat());
}

async function fragmentsFrom(
  gatherer: Gatherer,
  refs: readonly ValueSource[] | undefined,
  list: string,
): Promise<FragmentInput[]> {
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
