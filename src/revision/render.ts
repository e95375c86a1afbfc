import { canonicalJson, digestOf, sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { annotations } from "../api/labels.ts";
import { describeObject, type Manifest } from "../api/object.ts";
import { redactMessage, secretValuesIn, valuesIn } from "../api/redaction.ts";
import type { LocatedPatch } from "../api/spec/patches.ts";
import { DEFAULT_TIER } from "../api/spec/references.ts";
import { sameJson } from "../kube/equal.ts";
import { parseManifests } from "../render/manifests.ts";
import { compilePatches, parsePatchDocument } from "../render/patches.ts";
import { parseYamlDocuments } from "../render/yaml.ts";
import { ChanceRefused, ScriptError } from "../script/scripts.ts";
import { describeSource } from "../source/sources.ts";
import { unpack } from "../source/tree.ts";
import { documentKey } from "./generated/documents.ts";
import { type Inputs, type KustomizeInput, type ManifestInput, type PatchInput } from "./inputs.ts";
import type { ContentSpec } from "./profile-version.ts";
import { type Patching, renderReleases } from "./releases.ts";
import type { RenderDeps } from "./render-deps.ts";
import { featuresIn, type Revision, type RevisionObject } from "./revision.ts";
import { type Fragment, secretsAmong, type TextOf } from "./templates.ts";

/** Each object takes a line in its summary's status, which has to fit in etcd. */
export const MAX_OBJECTS = 3000;

/** Other objects live in these or are instances of them. */
const FIRST_KINDS = ["Namespace", "CustomResourceDefinition"];

export async function renderRevision(inputs: Inputs, deps: RenderDeps, textOf: TextOf): Promise<Revision> {
  const { spec } = inputs;
  const patching = await patchingOf(inputs.patches, textOf);
  // Compiled even where there are only releases, so that a bad patch is found before any cluster is touched.
  const patch = compilePatches(patching.patches);
  const rendered: RevisionObject[][] = [];
  for (const input of inputs.manifests) rendered.push(await manifestObjects(input, deps, textOf));
  for (const input of inputs.kustomizations) rendered.push(await kustomizedObjects(input, deps, textOf));
  const finished = rendered.flat().flatMap((object): RevisionObject[] => {
    const manifest = patch(object.manifest);
    const sensitive = object.sensitive ?? (patching.sensitive || undefined);
    const isPatchedIn = (text: string): boolean => manifest !== object.manifest && valuesIn(manifest).includes(text);
    const secrets = sensitive && [...(object.secrets ?? []), ...patching.secrets.filter(isPatchedIn)];
    return manifest ? [{ ...object, manifest: withExtras(manifest, spec), sensitive, secrets }] : [];
  });
  const objects = inOrder(withoutRepeats(finished));
  const releases = await renderReleases(inputs.charts, withExtrasPatch(patching, spec), deps, textOf);

  const { preDeployChecks = [], validateHealths = [] } = spec;
  return {
    features: featuresIn(spec),
    objects,
    ...((spec.tier ?? DEFAULT_TIER) !== DEFAULT_TIER && { tier: spec.tier }),
    ...(releases.length > 0 && { releases }),
    ...(preDeployChecks.length + validateHealths.length > 0 && { preDeployChecks, validateHealths }),
  };
}

async function patchingOf(inputs: readonly PatchInput[], textOf: TextOf): Promise<Patching> {
  const patches: LocatedPatch[] = [];
  const secrets: string[] = [];
  for (const input of inputs) {
    const { target, location } = input;
    const patch = await textOf(input);
    // A template may decide that this cluster needs no patch.
    if (patch.trim() === "") continue;
    const located = target === "inside" ? parsePatchDocument(patch, location) : { patch, target, location };
    patches.push(located);
    if (input.sensitive)
      secrets.push(
        ...secretsAmong(
          parseYamlDocuments(located.patch, location).map(({ value }) => value),
          input,
        ),
      );
  }
  return { patches, secrets, sensitive: inputs.some(({ sensitive }) => sensitive) };
}

function withExtras(manifest: Manifest, { extraLabels, extraAnnotations }: ContentSpec): Manifest {
  const { metadata } = manifest;
  const labels = extraLabels && { labels: { ...metadata.labels, ...extraLabels } };
  const annotations = extraAnnotations && { annotations: { ...metadata.annotations, ...extraAnnotations } };
  return { ...manifest, metadata: { ...metadata, ...labels, ...annotations } };
}

/** A chart's objects exist only once Helm has rendered them, so they get the extras from a last patch. */
function withExtrasPatch(
  patching: Patching,
  { extraLabels: labels, extraAnnotations: annotations }: ContentSpec,
): Patching {
  if (Object.keys({ ...labels, ...annotations }).length === 0) return patching;
  const patch = canonicalJson({ apiVersion: "v1", kind: "Any", metadata: { name: "any", labels, annotations } });
  const extras = { patch, target: { kind: ".*" }, location: "spec.extraLabels and spec.extraAnnotations" };
  return { ...patching, patches: [...patching.patches, extras] };
}

function inOrder(objects: readonly RevisionObject[]): RevisionObject[] {
  if (objects.length > MAX_OBJECTS) {
    const message = `the sources hold ${objects.length} objects and the limit is ${MAX_OBJECTS}; split the profile`;
    throw new ReconcileError("TooLarge", message);
  }
  const rank = ({ manifest }: RevisionObject): number => {
    const index = FIRST_KINDS.indexOf(manifest.kind);
    return index === -1 ? FIRST_KINDS.length : index;
  };
  return objects.toSorted((a, b) => rank(a) - rank(b));
}

/** A copy is harmless, but two different versions of one object would overwrite each other, unless a tier decides. */
function withoutRepeats(objects: readonly RevisionObject[]): RevisionObject[] {
  const first = new Map<string, RevisionObject>();
  const tierOf = ({ tier = DEFAULT_TIER }: RevisionObject): number => tier;
  for (const object of objects.toSorted((a, b) => tierOf(a) - tierOf(b))) {
    const { manifest, location } = object;
    const earlier = first.get(documentKey(object));
    if (!earlier) first.set(documentKey(object), object);
    else if (
      tierOf(earlier) === tierOf(object) &&
      !sameJson(withoutNamespace(earlier.manifest), withoutNamespace(manifest))
    ) {
      const name = describeObject(manifest.kind, manifest.metadata);
      throw new ReconcileError("ManifestInvalid", `${location}: ${name} is defined differently in ${earlier.location}`);
    }
  }
  return objects.filter((object) => first.get(documentKey(object)) === object);
}

function withoutNamespace(manifest: Manifest): Manifest {
  return { ...manifest, metadata: { ...manifest.metadata, namespace: undefined } };
}

async function manifestObjects(input: ManifestInput, deps: RenderDeps, textOf: TextOf): Promise<RevisionObject[]> {
  const { id, lua } = input;
  const source =
    id.kind === "URL"
      ? { kind: "", namespace: "", name: id.url }
      : { kind: id.kind, namespace: id.namespace, name: id.name };
  const objects: RevisionObject[] = [];
  for (const written of input.fragments) {
    const fragment = lua ? await evaluated(written, lua, deps) : written;
    objects.push(...objectsIn({ ...fragment, text: await textOf(fragment) }, input, { feature: "Resources", source }));
  }
  return objects;
}

async function kustomizedObjects(
  input: KustomizeInput,
  { kustomize, templates }: RenderDeps,
  textOf: TextOf,
): Promise<RevisionObject[]> {
  const { id, ref, source } = input;
  const origin = describeSource(id);
  const { path, components, targetNamespace } = ref;
  const built = await kustomize.build({
    sensitive: id.kind === "Secret",
    digest: source.digest,
    tree: () => unpack(source, origin),
    path,
    components,
    origin,
  });

  const data: [string, string][] = [];
  for (const [key, value] of input.values) data.push([key, await textOf(value)]);
  const location = `the Kustomize output of ${origin}`;
  // Without values, braces in the output are the content's own, such as those of an alert rule.
  const fragment =
    data.length > 0 ? templates.expand(built, location, { data: Object.fromEntries(data) }) : { location, text: built };
  const sensitive = id.kind === "Secret" || [...input.values.values()].some((value) => value.sensitive);
  const written = { kind: ref.kind ?? "", namespace: ref.namespace ?? "", name: ref.remoteURL?.url ?? ref.name ?? "" };
  const objects = objectsIn(
    { location, text: await textOf(fragment), sensitive, written: id.kind === "Secret" ? undefined : built },
    input,
    {
      feature: "Kustomize",
      source: written,
    },
  );
  return objects.map(({ manifest, ...object }) => ({
    ...object,
    manifest: targetNamespace
      ? { ...manifest, metadata: { ...manifest.metadata, namespace: targetNamespace } }
      : manifest,
  }));
}

function objectsIn(
  fragment: Fragment,
  { ref, id, source }: ManifestInput | KustomizeInput,
  provenance: Pick<RevisionObject, "feature" | "source">,
): RevisionObject[] {
  const { text, location, sensitive } = fragment;
  const subresources = source.annotations[annotations.subresources]?.split(/[\s,]+/).filter(Boolean);
  return parseManifests(text, location).map(({ manifest, line }) => ({
    ...provenance,
    manifest,
    location: `${location}, line ${line}`,
    sensitive: (sensitive && id.kind !== "Secret") || undefined,
    secrets: sensitive && id.kind !== "Secret" ? secretsAmong(manifest, fragment) : undefined,
    tier: ref.tier === DEFAULT_TIER ? undefined : ref.tier,
    local: ref.deploymentType === "Local" || undefined,
    force: ref.force || annotations.forceRecreate in (manifest.metadata.annotations ?? {}) || undefined,
    skipNamespaceCreation: ref.skipNamespaceCreation || undefined,
    subresources,
  }));
}

async function evaluated(
  script: Fragment,
  lua: NonNullable<ManifestInput["lua"]>,
  { scripts }: RenderDeps,
): Promise<Fragment> {
  const { resources, hasSecrets } = lua;
  const invalid = (problem: string): ReconcileError =>
    new ReconcileError("TemplateInvalid", `${script.location}: ${problem}`);
  const withheld = (message: string): string => {
    const secrets = Object.values(resources).filter(({ kind }) => kind === "Secret");
    const values = secretValuesIn(secrets.map(({ data }) => data));
    // Lua quotes the script's own names and strings, and here the script is a secret.
    return redactMessage(
      message,
      script.sensitive ? [...values, ...(script.text.match(/(?<=["'])[^"'\n]+(?=["'])/g) ?? [])] : values,
    );
  };
  const run = async (refuseChance: boolean): Promise<string> => {
    const result = await scripts
      .lua(script.text, { globals: { resources }, args: [resources], refuseChance })
      .catch((error: unknown) => {
        throw error instanceof ScriptError ? invalid(withheld(error.message)) : error;
      });
    const text = (result as { resources?: unknown } | null)?.resources;
    // Taking a missing result for no objects would prune everything that the script made before.
    if (typeof text !== "string") throw invalid("evaluate must return a table whose field resources is a string");
    return text;
  };
  const output = {
    location: `the output of ${script.location}`,
    sensitive: script.sensitive || hasSecrets,
    written: script.sensitive ? undefined : script.text,
  };
  try {
    return { ...output, text: await run(true) };
  } catch (error) {
    if (!(error instanceof ChanceRefused)) throw error;
  }
  return {
    ...output,
    text: "",
    generator: { key: sha256(digestOf([script.location, script.text, resources])), generate: () => run(false) },
  };
}
