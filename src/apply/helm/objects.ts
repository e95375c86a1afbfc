/** The objects of a release, as Helm labels, places and deletes them. */
import {
  groupVersionKindOf,
  type KubeObject,
  type Manifest,
  NAMESPACE_NAME,
  type ResourceType,
} from "../../api/object.ts";
import { RELEASE_NAME } from "../../api/spec/helm.ts";
import type { Discovery } from "../../kube/discovery.ts";
import type { Release, RevisionObject } from "../../revision/revision.ts";
import { entryFor, entryKey, type RemovalCandidate } from "../inventory.ts";
import { definitionOf, definitionsAmong, isNamespaced } from "../provisions.ts";
import type { Target } from "../target.ts";
import { HOOK } from "./documents.ts";
import { objectsIn } from "./output.ts";
import {
  describeRelease,
  type History,
  isSensitive,
  type ReleaseName,
  type ReleaseRecord,
  secretsIn,
} from "./records.ts";

export const HELM_MANAGER = "helm";

export const helmKeys = {
  managedBy: "app.kubernetes.io/managed-by",
  name: "meta.helm.sh/release-name",
  namespace: "meta.helm.sh/release-namespace",
  policy: "helm.sh/resource-policy",
} as const;

/** Helm adds its ownership metadata on the way to the cluster, so they are in neither its output nor its records. */
export function withHelmOwnership({ metadata, ...rest }: Manifest, { namespace, name }: ReleaseName): Manifest {
  const labels = { ...metadata.labels, [helmKeys.managedBy]: "Helm" };
  const annotations = { ...metadata.annotations, [helmKeys.name]: name, [helmKeys.namespace]: namespace };
  return { ...rest, metadata: { ...metadata, labels, annotations } };
}

export function isPartOf({ metadata: { annotations = {} } }: KubeObject, release: Partial<ReleaseName>): boolean {
  return annotations[helmKeys.name] === release.name && annotations[helmKeys.namespace] === release.namespace;
}

export function releaseNamedOn({ metadata: { annotations = {} } }: KubeObject): ReleaseName | undefined {
  const { [helmKeys.name]: name, [helmKeys.namespace]: namespace } = annotations;
  return name && namespace && RELEASE_NAME.test(name) && NAMESPACE_NAME.test(namespace)
    ? { namespace, name }
    : undefined;
}

export function isHook({ metadata }: Manifest): boolean {
  return metadata.annotations?.[HOOK] !== undefined;
}

/** Helm itself never deletes such an object. */
export function isKeptByHelm({ metadata }: KubeObject | Manifest): boolean {
  return metadata.annotations?.[helmKeys.policy] === "keep";
}

/** Hooks are not among them. */
export function manifestsOf(release: ReleaseName, record: ReleaseRecord | undefined): Promise<Manifest[]> {
  return objectsIn(record?.manifest ?? "", `the manifest of ${describeRelease(release)}`);
}

/** Those of the latest record, as Helm sent them. */
export async function releaseObjects(release: Release, history: History): Promise<RevisionObject[]> {
  const { namespace, name } = release;
  return (await manifestsOf(release, history.latest)).map(({ metadata, ...rest }) => {
    const placed = { ...rest, metadata: { ...metadata, namespace: metadata.namespace || namespace } };
    return {
      feature: "Helm",
      manifest: withHelmOwnership(placed, release),
      source: { kind: "Release", namespace, name },
      location: describeRelease(release),
      sensitive: isSensitive(release, history) || undefined,
      secrets: secretsIn(release, history),
    };
  });
}

/** Puts each in the namespace that Helm would. `company` may define kinds that are not served yet. */
export async function placeInNamespace(
  { discovery }: Target,
  manifests: readonly Manifest[],
  release: ReleaseName,
  company: readonly Manifest[] = [],
): Promise<Manifest[]> {
  const placed: Manifest[] = [];
  const definitions = definitionsAmong(company);
  const typeOf = typeResolver(discovery);
  for (const manifest of manifests) {
    const definition = definitionOf(definitions, groupVersionKindOf(manifest));
    const hasNamespace = definition ? isNamespaced(definition) : (await typeOf(manifest))?.namespaced;
    const namespace = hasNamespace === false ? undefined : manifest.metadata.namespace || release.namespace;
    placed.push({ ...manifest, metadata: { ...manifest.metadata, namespace } });
  }
  return placed;
}

/** Asks once for each kind. Discovery itself would ask the cluster again for every object of one that is missing. */
export function typeResolver(discovery: Discovery): (manifest: Manifest) => Promise<ResourceType | undefined> {
  const types = new Map<string, Promise<ResourceType | undefined>>();
  return (manifest) => {
    const key = `${manifest.apiVersion}/${manifest.kind}`;
    const type = types.get(key) ?? discovery.resolveAnyVersion(groupVersionKindOf(manifest));
    types.set(key, type);
    return type;
  };
}

/** For a manifest that has been placed. */
export function manifestKey(manifest: Manifest | KubeObject): string {
  const { namespace, name } = manifest.metadata;
  return entryKey({ ...groupVersionKindOf(manifest), namespace, name });
}

/** The objects of a release's record that `after` lacks, which Helm would ask to delete. */
export async function droppedBy(
  target: Target,
  release: ReleaseName,
  record: ReleaseRecord | undefined,
  after: readonly Manifest[],
): Promise<RemovalCandidate[]> {
  const wanted = new Set((await placeInNamespace(target, after, release)).map(manifestKey));
  const owner = { namespace: release.namespace, name: release.name };
  return (await placeInNamespace(target, await manifestsOf(release, record), release))
    .filter((manifest) => !wanted.has(manifestKey(manifest)))
    .map((manifest) => ({ ...entryFor("Helm", manifest), release: owner }));
}
