/** Where the references in a spec lead. Names arrive here with their templates rendered. */
import { ReconcileError } from "../api/failure.ts";
import type { ProfileId } from "../api/identity.ts";
import type { KubeObject, ObjectName } from "../api/object.ts";
import type { ProfileSpec } from "../api/resources/profile.ts";
import { CHECK_LISTS, type JobCheck } from "../api/spec/checks.ts";
import type { HelmChart } from "../api/spec/helm.ts";
import type { PolicyRef } from "../api/spec/references.ts";
import type { RenderBudget } from "../render/budget.ts";
import type { ChartRequest } from "../source/chart.ts";
import { isGit } from "../source/git/address.ts";
import { objectKey, type ObjectReadOptions, type ObjectRef, type Objects } from "../source/objects.ts";
import { isOci } from "../source/registry.ts";
import { confinementOf, locate, referencedNamespace, type Scope } from "../source/scope.ts";
import { describeSource, type Source, type SourceId, sourceKey, type Sources } from "../source/sources.ts";

/** What every kind of reference to a source comes down to. */
export interface SourceRef extends Pick<PolicyRef, "kind" | "namespace" | "name" | "optional" | "remoteURL"> {
  /** Whether a ConfigMap or Secret is read as an archive. */
  readonly archive?: true;
  readonly path?: string;
  readonly components?: readonly string[];
  /** Set for a chart in Git. */
  readonly chart?: { readonly ca?: Partial<ObjectName> };
}

const FLUX_KINDS = { gitrepository: "GitRepository", ocirepository: "OCIRepository", bucket: "Bucket" } as const;

export function isTemplated(value: unknown): boolean {
  return JSON.stringify(value ?? null).includes("{{");
}

export function sourceRefsIn(spec: ProfileSpec): SourceRef[] {
  const { policyRefs = [], kustomizationRefs = [], helmCharts = [], patchesFrom = [] } = spec;
  const installed = helmCharts.filter(({ helmChartAction }) => helmChartAction !== "Uninstall");
  return [
    ...policyRefs,
    ...kustomizationRefs.flatMap((ref) => [{ ...ref, archive: true as const }, ...(ref.valuesFrom ?? [])]),
    ...installed.flatMap((chart) => [chartSourceIn(chart) ?? [], chart.valuesFrom ?? []].flat()),
    ...patchesFrom,
    ...jobRefsIn(spec).map(([, ref]) => ref),
  ];
}

/** Each with the field that it is in. */
export function jobRefsIn(spec: ProfileSpec): [field: string, ref: JobCheck["jobRef"]][] {
  return CHECK_LISTS.flatMap((list) =>
    (spec[list] ?? []).flatMap(({ jobCheck }, index) =>
      jobCheck ? [[`spec.${list}[${index}].jobCheck.jobRef`, jobCheck.jobRef]] : [],
    ),
  );
}

/** Undefined when the answer depends on a cluster and the scope has none. */
export function sourceOf(
  scope: Scope,
  { kind = "ConfigMap", remoteURL, archive, ...ref }: SourceRef,
): SourceId | undefined {
  const confinement = confinementOf(scope);
  if (remoteURL) {
    const { url, interval, secretRef, insecureSkipTLSVerify, plainHTTP } = remoteURL;
    const secret = secretRef && placeOf(scope, secretRef);
    if (secretRef && !secret) return undefined;
    const id = { kind: "URL", url, interval, secret, insecureSkipTLSVerify, plainHTTP, ...confinement } as const;
    if (!isGit(url)) return id;
    const { chart, path, components } = ref;
    const ca = chart?.ca && placeOf(scope, chart.ca);
    if (isTemplated([url, chart && path]) || (chart?.ca && !ca)) return undefined;
    return { ...id, git: { use: chart ? "chart" : archive ? "kustomization" : "manifests", path, components, ca } };
  }
  const place = placeOf(scope, ref, ref.optional);
  return (
    place && {
      kind,
      ...place,
      ...confinement,
      ...(archive && (kind === "ConfigMap" || kind === "Secret") && { archive }),
    }
  );
}

/** The Git folder, or the Flux source and path, that a chart's `repositoryURL` names, if it names one. */
export function chartSourceIn(chart: HelmChart): SourceRef | undefined {
  const { repositoryURL } = chart;
  if (isGit(repositoryURL)) {
    const { credentials: secretRef, ca, insecureSkipTLSVerify } = chart.registryCredentialsConfig ?? {};
    return { remoteURL: { url: repositoryURL, secretRef, insecureSkipTLSVerify }, path: nameOf(chart), chart: { ca } };
  }
  const [, scheme = "", rest = ""] = /^(gitrepository|ocirepository|bucket):\/\/(.*)$/is.exec(repositoryURL) ?? [];
  if (!scheme) return undefined;
  const [namespace, name = "", ...path] = rest.split("/");
  return { kind: FLUX_KINDS[scheme.toLowerCase() as keyof typeof FLUX_KINDS], namespace, name, path: path.join("/") };
}

/** Undefined when one of its Secrets is beside the cluster and the scope has none. */
export function chartRequestOf(scope: Scope, chart: HelmChart): ChartRequest | undefined {
  const { repositoryURL, chartVersion = "", options } = chart;
  const { credentials, key, ca, insecureSkipTLSVerify, plainHTTP } = chart.registryCredentialsConfig ?? {};
  const { provider, secretRef, matchOIDCIdentity } = chart.signatureVerification ?? {};
  const refs = [
    credentials,
    ca,
    chart.provenanceVerification?.keyringSecretRef,
    provider === "PublicKey" ? secretRef : undefined,
  ];
  const places = refs.map((ref) => ref && placeOf(scope, ref));
  if (refs.some((ref, index) => ref && !places[index])) return undefined;
  return {
    repositoryURL,
    name: nameOf(chart),
    version: chartVersion,
    credentials: places[0] && { ...places[0], key },
    ca: places[1],
    keyring: places[2],
    signedBy: provider && (places[3] ? { key: places[3] } : { identities: matchOIDCIdentity ?? [] }),
    insecureSkipTLSVerify,
    plainHTTP,
    passCredentialsAll: options?.passCredentialsAll,
    dependencyUpdate: options?.dependencyUpdate,
    ...confinementOf(scope),
  };
}

/** A check that cannot be made is never skipped. A repositoryURL that is a template is judged once it is rendered. */
export function refuseUnverifiable(chart: HelmChart, field: string): void {
  const { repositoryURL, signatureVerification: signature, provenanceVerification, options } = chart;
  const problems: [applies: unknown, problem: string][] = [
    [provenanceVerification && isGit(repositoryURL), "provenanceVerification: a chart in Git has no provenance file"],
    [
      signature && !isOci(repositoryURL) && !repositoryURL.startsWith("{{"),
      "signatureVerification: only an oci:// chart has a signature",
    ],
    [
      signature && options?.dependencyUpdate,
      "signatureVerification: it does not cover what dependencyUpdate would fetch",
    ],
    [
      signature?.provider === "PublicKey" && !signature.secretRef?.name,
      "signatureVerification: PublicKey needs secretRef",
    ],
    [
      signature?.provider === "PublicKey" && signature.matchOIDCIdentity?.length,
      "signatureVerification: matchOIDCIdentity is for Keyless",
    ],
    [
      signature?.provider === "Keyless" && !signature.matchOIDCIdentity?.length,
      "signatureVerification: Keyless needs matchOIDCIdentity",
    ],
  ];
  const problem = problems.find(([applies]) => applies)?.[1];
  if (problem && chart.helmChartAction !== "Uninstall") throw new ReconcileError("InvalidSpec", `${field}.${problem}`);
}

export function refuseUnverifiableIn({ helmCharts = [] }: ProfileSpec = {}): void {
  for (const [index, chart] of helmCharts.entries()) refuseUnverifiable(chart, `spec.helmCharts[${index}]`);
}

function nameOf({ repositoryName, chartName = "" }: HelmChart): string {
  return chartName.startsWith(`${repositoryName}/`) ? chartName.slice(`${repositoryName}/`.length) : chartName;
}

/** An optional reference may have a name that nothing can have, which a Reader then does not find. */
export function placeOf(
  scope: Scope,
  { namespace, name = "" }: Partial<ObjectName>,
  isOptional = false,
): Required<ObjectName> | undefined {
  const place = locate(scope, { namespace, name });
  if (!place || isTemplated(place)) return undefined;
  if (isOptional || couldExist(place)) return place;
  const written = JSON.stringify(`${place.namespace}/${place.name}`);
  throw new ReconcileError("InvalidSpec", `the reference to ${written} needs a valid namespace and name`);
}

/** Any other name would change the path of a request. */
function couldExist({ namespace, name }: ObjectName): boolean {
  return [namespace ?? "none", name].every((part) => /^[^\s/%]+$/.test(part) && !/^\.\.?$/.test(part));
}

/** Summaries carry this copy, so it shows the namespaces that are really read. */
export function confined<Spec extends ProfileSpec>(profile: ProfileId, spec: Spec): Spec {
  const own = <T extends { readonly namespace?: string }>(ref: T): T => ({
    ...ref,
    namespace: referencedNamespace({ profile }, ref.namespace),
  });
  const source = <T extends SourceRef>({ remoteURL, ...ref }: T) => ({
    ...own(ref),
    remoteURL: remoteURL && { ...remoteURL, secretRef: remoteURL.secretRef && own(remoteURL.secretRef) },
  });
  return {
    ...spec,
    policyRefs: spec.policyRefs?.map(source),
    kustomizationRefs: spec.kustomizationRefs?.map((ref) => ({ ...source(ref), valuesFrom: ref.valuesFrom?.map(own) })),
    helmCharts: spec.helmCharts?.map((chart) => ({ ...chart, valuesFrom: chart.valuesFrom?.map(own) })),
    patchesFrom: spec.patchesFrom?.map(own),
    templateResourceRefs: spec.templateResourceRefs?.map((ref) => ({ ...ref, resource: own(ref.resource) })),
  };
}

export function sourceNotFound(id: SourceId): ReconcileError {
  return new ReconcileError(
    "SourceNotFound",
    `${describeSource(id)} does not exist; create it or remove the reference`,
  );
}

/** All that resolving and rendering can see of the management cluster. Undefined means that it does not exist. */
export interface Reader {
  source(id: SourceId): Promise<Source | undefined>;
  object(ref: ObjectRef, options?: Omit<ObjectReadOptions, "live">): Promise<KubeObject | undefined>;
}

/** Null if it does not exist. Each source is charged as it arrives, before the next is asked for. */
export async function readWithin(
  budget: RenderBudget,
  reader: Pick<Reader, "source">,
  id: SourceId,
): Promise<Source | null> {
  const source = await reader.source(id);
  const texts = source ? [source.blob ?? "", ...Object.values(source.files)] : [];
  budget.spend(
    "sourceCharacters",
    texts.reduce((sum, { length }) => sum + length, 0),
    describeSource(id),
  );
  return source ?? null;
}

/** `subscribe` is told the key of each thing before it is read, so that no change in between is missed. */
export function subscribingReader(
  { sources, objects }: { readonly sources: Sources; readonly objects: Objects },
  subscribe: (key: string) => void,
  live = false,
): Reader {
  return {
    source(id) {
      if (id.kind !== "URL" && !couldExist(id)) return Promise.resolve(undefined);
      subscribe(sourceKey(id));
      return sources.read(id, { live });
    },
    object(ref, options) {
      if (!couldExist(ref)) return Promise.resolve(undefined);
      subscribe(objectKey(ref));
      return objects.read(ref, { ...options, live });
    },
  };
}
