import { digestOf } from "../api/digest.ts";
import type { Manifest } from "../api/object.ts";
import { type Secrecy, secretValuesIn, valuesIn } from "../api/redaction.ts";
import type { FeatureID } from "../api/resources/cluster-summary.ts";
import type { ProfileSpec } from "../api/resources/profile.ts";
import type { Check, JobCheck } from "../api/spec/checks.ts";
import type { HelmOptions } from "../api/spec/helm.ts";
import type { LocatedPatch } from "../api/spec/patches.ts";
import type { ChartInfo } from "../source/chart.ts";

/**
 * What a rollout renders to for one cluster. It is stored, and its digest decides whether to deploy: a new field
 * must be optional and absent by default, or upgrading the controller would redeploy the fleet.
 */
export interface Revision {
  /** The features that the profile has entries for, even if those came to nothing. */
  readonly features: readonly FeatureID[];
  /** Absent at its default. */
  readonly tier?: number;
  /** In the order in which they are applied. */
  readonly objects: readonly RevisionObject[];
  /** In the order of `helmCharts`. */
  readonly releases?: readonly Release[];
  readonly preDeployChecks?: readonly Check[];
  readonly validateHealths?: readonly Check[];
  /** The Jobs of the checks in all four lists, by `jobKeyOf`. */
  readonly jobs?: Readonly<Record<string, RevisionObject>>;
  /** What templates with random or time functions gave, by the digest of what they read. It is reused while that holds. */
  readonly generated?: Readonly<Record<string, string>>;
  /** Generated values that the cluster is not known to hold. None may replace another that has turned up there. */
  readonly unconfirmed?: readonly GeneratedValue[];
}

export interface GeneratedValue {
  readonly document: string;
  readonly path: string;
  readonly text: string;
}

export type Release = WantedRelease | (ReleaseEntry & { readonly action: "Uninstall" });

interface ReleaseEntry {
  readonly namespace: string;
  readonly name: string;
  readonly options?: HelmOptions;
}

export interface WantedRelease extends ReleaseEntry {
  readonly action: "Install";
  readonly chart: PinnedChart;
  /** Final: every source has been rendered and merged. The chart's defaults are not in it. */
  readonly values: Readonly<Record<string, unknown>>;
  readonly patches?: readonly LocatedPatch[];
  /** Whether a Secret went into it, so that what Helm says about it could give that away. */
  readonly sensitive?: true;
  /** The values that may have come from that Secret. Without the list, any may have. */
  readonly secrets?: readonly string[];
}

export interface PinnedChart extends ChartInfo {
  /** Names its package in the store of charts. */
  readonly digest: string;
  readonly repositoryURL: string;
  readonly repositoryName?: string;
}

export interface RevisionObject {
  readonly feature: FeatureID;
  readonly manifest: Manifest;
  readonly source: { readonly kind: string; readonly namespace: string; readonly name: string };
  /** Source, key and line, for messages. */
  readonly location: string;
  /** Whether a Secret other than its source went into it. */
  readonly sensitive?: true;
  /** The values that may have come from that Secret. Without the list, any may have. */
  readonly secrets?: readonly string[];
  /** Its reference's tier, absent at the default. */
  readonly tier?: number;
  /** Whether it goes to the management cluster. */
  readonly local?: true;
  readonly force?: true;
  readonly skipNamespaceCreation?: true;
  readonly subresources?: readonly string[];
}

export function revisionDigest(revision: Revision): string {
  return digestOf(digested(revision));
}

/** What only describes the content is left out, so that adding a comment to a source deploys nothing. */
export function digested(revision: Revision): object {
  const bare = <T extends object>(item: T): T => ({ ...item, location: undefined, secrets: undefined });
  const releases = revision.releases?.map((release) =>
    release.action === "Install" ? { ...bare(release), patches: release.patches?.map(bare) } : release,
  );
  return {
    ...revision,
    objects: revision.objects.map(bare),
    releases,
    jobs: revision.jobs && Object.fromEntries(Object.entries(revision.jobs).map(([key, job]) => [key, bare(job)])),
    generated: undefined,
    unconfirmed: undefined,
  };
}

export function jobKeyOf({ kind, namespace, name }: JobCheck["jobRef"]): string {
  return `${kind}/${namespace}/${name}`;
}

export function chartsOfRevision({ releases = [] }: Revision): string[] {
  return releases.flatMap((release) => (release.action === "Install" ? [release.chart.digest] : []));
}

export function isEmpty({ objects, releases = [] }: Revision): boolean {
  return objects.length === 0 && releases.every(({ action }) => action === "Uninstall");
}

/** What a message or a diff must not show of this object. */
export function secrecyOf({ manifest, source, sensitive, secrets }: RevisionObject): Secrecy {
  if (source.kind === "Secret" || manifest.kind === "Secret") return "all";
  return sensitive ? (secrets ?? "all") : [];
}

/** The same as a list, for a message. */
export function secretsOf(object: RevisionObject): readonly string[] {
  const secrecy = secrecyOf(object);
  return secrecy === "all" ? secretValuesOf(object.manifest) : secrecy;
}

/** What names the object is no secret. */
export function secretValuesOf({ apiVersion: _apiVersion, kind: _kind, metadata, ...body }: Manifest): string[] {
  return secretValuesIn([body, metadata.labels, metadata.annotations]);
}

export function secretsOfRelease({ sensitive, secrets, values, patches }: WantedRelease): readonly string[] {
  return sensitive ? (secrets ?? valuesIn([values, patches?.map(({ patch }) => patch)])) : [];
}

/** The features that a spec has entries for. */
export function featuresIn({
  policyRefs,
  helmCharts,
  kustomizationRefs,
}: Pick<ProfileSpec, "policyRefs" | "helmCharts" | "kustomizationRefs">): FeatureID[] {
  const entries = [
    ["Resources", policyRefs],
    ["Helm", helmCharts],
    ["Kustomize", kustomizationRefs],
  ] as const;
  return entries.flatMap(([feature, refs]) => (refs?.length ? [feature] : []));
}
