import { digestOf } from "../api/digest.ts";
import type { ProfileId } from "../api/identity.ts";
import type { ProfileSpec } from "../api/resources/profile.ts";
import { RenderBudget } from "../render/budget.ts";
import { unconfined } from "../source/chart.ts";
import { isExactVersion } from "../source/charts.ts";
import { type Source, type SourceId, sourceKey } from "../source/sources.ts";
import type { ChartStore, Pin } from "./chart-store.ts";
import {
  chartRequestOf,
  chartSourceIn,
  confined,
  isTemplated,
  type Reader,
  readWithin,
  sourceNotFound,
  sourceOf,
  sourceRefsIn,
} from "./references.ts";

/** The fields that say where and when to deploy, not what. They are no part of a rollout. */
type Steering = "clusterSelector" | "clusterRefs" | "setRefs" | "maxUpdate" | "stopMatchingBehavior";

export type ContentSpec = Omit<ProfileSpec, Steering>;

/** One version of a profile: its spec and the sources that its clusters share, each read once (rule 4). */
export interface ProfileVersion {
  readonly profile: ProfileId;
  readonly spec: ContentSpec;
  /** By source key. Null records that a source did not exist. */
  readonly sources: Readonly<Record<string, Source | null>>;
  /**
   * The charts that all clusters share, by the digest of their request. They are no part of the rollout's digest:
   * a range is resolved when the rollout is first stored, and a version published later changes nothing.
   */
  readonly charts?: Readonly<Record<string, Pin>>;
  /** In a version that is stored for the history: those among `sources` that only some clusters read. */
  readonly own?: Readonly<Record<string, SourceId>>;
}

export interface OwnSource {
  readonly id: SourceId;
  readonly source: Source | null;
}

/** By source key. */
export type OwnSources = ReadonlyMap<string, OwnSource>;

export interface NamedVersion {
  readonly digest: string;
  readonly version: ProfileVersion;
}

export function versionDigest({ profile, spec, sources }: ProfileVersion): string {
  const digests = Object.entries(sources).map(([key, source]) => [key, source?.digest ?? null]);
  return digestOf({ profile, spec, sources: Object.fromEntries(digests) });
}

export function contentSpecOf(profile: ProfileId, spec: ProfileSpec): ContentSpec {
  const {
    clusterSelector: _a,
    clusterRefs: _b,
    setRefs: _c,
    maxUpdate: _d,
    stopMatchingBehavior: _e,
    ...content
  } = spec;
  return confined(profile, content);
}

export async function resolveVersion(
  profile: ProfileId,
  spec: ContentSpec,
  reader: Pick<Reader, "source">,
): Promise<ProfileVersion> {
  const sources: Record<string, Source | null> = {};
  const budget = new RenderBudget();
  for (const ref of sourceRefsIn(spec)) {
    const id = sourceOf({ profile }, ref);
    if (!id) continue;
    const key = sourceKey(id);
    if (sources[key] === undefined) sources[key] = await readWithin(budget, reader, id);
    if (!sources[key] && !ref.optional) throw sourceNotFound(id);
  }
  return { profile, spec, sources };
}

/** An exact version that the previous rollout had is not downloaded again. */
export async function withCharts(
  version: ProfileVersion,
  chartStore: Pick<ChartStore, "pin">,
  previous?: ProfileVersion,
): Promise<ProfileVersion> {
  const charts: Record<string, Pin> = {};
  for (const chart of version.spec.helmCharts ?? []) {
    const isFetched = chart.helmChartAction !== "Uninstall" && !chartSourceIn(chart);
    const request = isFetched && chartRequestOf({ profile: version.profile }, chart);
    if (!request || isTemplated([request, chart.repositoryName])) continue;
    const key = digestOf(unconfined(request));
    charts[key] ??= await chartStore.pin(
      request,
      isExactVersion(request.version) ? previous?.charts?.[key] : undefined,
    );
  }
  return Object.keys(charts).length > 0 ? { ...version, charts } : version;
}

/** Rendered from the result, a cluster reads no source again. What `earlier` has besides is kept. */
export function withOwnSources(version: ProfileVersion, own: OwnSources, earlier?: ProfileVersion): ProfileVersion {
  const read = [...own];
  return {
    ...version,
    sources: {
      ...earlier?.sources,
      ...version.sources,
      ...Object.fromEntries(read.map(([key, { source }]) => [key, source])),
    },
    own: { ...earlier?.own, ...version.own, ...Object.fromEntries(read.map(([key, { id }]) => [key, id])) },
  };
}

export function sourceIdsIn({ profile, spec, own = {} }: ProfileVersion): SourceId[] {
  return [...sourceRefsIn(spec).flatMap((ref) => sourceOf({ profile }, ref) ?? []), ...Object.values(own)];
}

/** The keys of those that differ from what the version has. One that it lacks came with a cluster, and is no edit. */
export function editedSources(version: ProfileVersion | undefined, own: OwnSources): string[] {
  return [...own].flatMap(([key, { source }]) => {
    const stored = version?.sources[key];
    return stored !== undefined && stored?.digest !== source?.digest ? [key] : [];
  });
}

/** As in `web 1.0.0 → 2.0.0`, or for one that is new, `web 1.0.0`. */
export function chartChanges(before: ProfileVersion | undefined, after: ProfileVersion): string[] {
  const listed = (version: ProfileVersion | undefined): string[] => [
    ...Object.values(version?.charts ?? {}).map((chart) => `${chart.name} ${chart.version}`),
    ...Object.values(version?.sources ?? {}).flatMap((source) => source?.origin?.chart ?? []),
  ];
  const [had, has] = [new Set(listed(before)), new Set(listed(after))];
  return [...has]
    .filter((chart) => !had.has(chart))
    .map((chart) => {
      const [name, version] = chart.split(" ");
      const replaced = [...had].find((each) => each.startsWith(`${name} `) && !has.has(each));
      return replaced ? `${replaced} → ${version}` : chart;
    });
}

export function chartsOfVersion({ charts = {} }: ProfileVersion): string[] {
  return Object.values(charts).map(({ digest }) => digest);
}
