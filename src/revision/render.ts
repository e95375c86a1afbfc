import { canonicalJson } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { describeObject, type Manifest } from "../api/object.ts";
import { valuesIn } from "../api/redaction.ts";
import type { LocatedPatch } from "../api/spec/patches.ts";
import { DEFAULT_TIER } from "../api/spec/references.ts";
import { sameJson } from "../kube/equal.ts";
import { compilePatches, parsePatchDocument } from "../render/patches.ts";
import { parseYamlDocuments } from "../render/yaml.ts";
import { documentKey } from "./generated/documents.ts";
import type { Inputs, PatchInput } from "./inputs.ts";
import { kustomizedObjects, manifestObjects } from "./objects.ts";
import { type Patching, renderReleases } from "./releases.ts";
import type { Revision, RevisionObject } from "./revision.ts";
import type { ContentSpec } from "./rollout.ts";
import { secretsAmong, type TextOf } from "./templates.ts";
import type { RenderDeps } from "./workshop.ts";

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
  const entries = [
    ["Resources", spec.policyRefs],
    ["Helm", spec.helmCharts],
    ["Kustomize", spec.kustomizationRefs],
  ] as const;
  return {
    features: entries.flatMap(([feature, refs]) => (refs?.length ? [feature] : [])),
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
