import { canonicalJson } from "../../api/digest.ts";
import { ReconcileError } from "../../api/failure.ts";
import { annotations, DEFAULT_TIER } from "../../api/labels.ts";
import { describeObject, type Manifest } from "../../api/object.ts";
import { valuesIn } from "../../api/redaction.ts";
import type { LocatedPatch } from "../../api/spec/patches.ts";
import { sameJson } from "../../kube/equal.ts";
import { ManifestCache } from "../../render/manifest-cache.ts";
import { compilePatches, parsePatchDocument } from "../../render/patches.ts";
import { parseYamlDocuments } from "../../render/yaml.ts";
import { documentKey } from "../generated/documents.ts";
import type { ObjectsInput, PatchInput, RenderJob } from "../job.ts";
import type { Revision, RevisionObject } from "../revision.ts";
import { type Pass, secretsAmong } from "./fragment.ts";
import { type Patching, renderRelease } from "./releases.ts";

/** Each object takes a line in its summary's status, which has to fit in etcd. */
export const MAX_OBJECTS = 3000;

/** Other objects live in these or are instances of them. */
const FIRST_KINDS = ["Namespace", "CustomResourceDefinition"];

const manifests = new ManifestCache();

export function renderRevision(job: RenderJob, pass: Pass): Revision {
  const { spec } = job;
  const patching = patchingOf(job.patches, pass);
  // Compiled even where there are only releases, so that a bad patch is found before any cluster is touched.
  const patch = compilePatches(patching.patches, pass.budget);
  const finished = job.objects.flatMap((input) => {
    return objectsOf(input, pass).flatMap((object): RevisionObject[] => {
      const patched = patch(object.manifest);
      if (!patched) return [];
      const { location } = object;
      const manifest = withExtras(patched, spec);
      pass.budget.spendOnResult(manifest, location);
      pass.budget.spendOnResult(input.fields, location);
      pass.budget.spendOnResult(location, location);
      if (!object.sensitive && !patching.sensitive)
        return [manifest === object.manifest ? object : { ...object, manifest }];
      const values = new Set(patched === object.manifest ? [] : valuesIn(patched));
      const patchedIn = values.size > 0 ? patching.secrets.filter((text) => values.has(text)) : [];
      const secrets = [...(object.secrets ?? []), ...patchedIn];
      pass.budget.spendOnResult(secrets, location);
      return [{ ...object, manifest, sensitive: true, secrets }];
    });
  });
  const objects = inOrder(withoutRepeats(finished));
  const chartPatching = withExtrasPatch(patching, spec);
  const releases = job.releases.map((input) => renderRelease(input, chartPatching, pass));
  const jobs = (job.jobs ?? []).map(([key, input]) => [key, jobIn(input, pass)] as const);

  const { preDeployChecks = [], validateHealths = [] } = spec;
  return {
    features: job.features,
    objects,
    ...((spec.tier ?? DEFAULT_TIER) !== DEFAULT_TIER && { tier: spec.tier }),
    ...(releases.length > 0 && { releases }),
    ...(preDeployChecks.length + validateHealths.length > 0 && { preDeployChecks, validateHealths }),
    ...(jobs.length > 0 && { jobs: Object.fromEntries(jobs) }),
  };
}

function jobIn(input: ObjectsInput, pass: Pass): RevisionObject {
  const [job, other] = objectsOf(input, pass);
  if (job?.manifest.apiVersion === "batch/v1" && job.manifest.kind === "Job" && !other) return job;
  const { source } = input.fields;
  const problem = "must hold one Job of batch/v1 for a jobCheck, and nothing else";
  throw new ReconcileError("ManifestInvalid", `${describeObject(source.kind, source)} ${problem}`);
}

function patchingOf(inputs: readonly PatchInput[], pass: Pass): Patching {
  const patches: LocatedPatch[] = [];
  const secrets: string[][] = [];
  for (const input of inputs) {
    const { target, location } = input;
    const fragment = pass.read(input);
    const patch = fragment.text;
    // A template may decide that this cluster needs no patch.
    if (patch.trim() === "") continue;
    const located = target === "inside" ? parsePatchDocument(patch, location) : { patch, target, location };
    patches.push(located);
    if (!input.sensitive) continue;
    const values = parseYamlDocuments(located.patch, location, pass.budget).map(({ value }) => value);
    secrets.push(secretsAmong(values, fragment));
  }
  return { patches, secrets: secrets.flat(), sensitive: inputs.some(({ sensitive }) => sensitive) };
}

function withExtras(manifest: Manifest, { extraLabels, extraAnnotations }: RenderJob["spec"]): Manifest {
  if (!extraLabels && !extraAnnotations) return manifest;
  const { metadata } = manifest;
  const labels = extraLabels && { labels: { ...metadata.labels, ...extraLabels } };
  const annotations = extraAnnotations && { annotations: { ...metadata.annotations, ...extraAnnotations } };
  return { ...manifest, metadata: { ...metadata, ...labels, ...annotations } };
}

/** A chart's objects exist only once Helm has rendered them, so they get the extras from a last patch. */
function withExtrasPatch(
  patching: Patching,
  { extraLabels: labels, extraAnnotations: annotations }: RenderJob["spec"],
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
    const key = documentKey(object);
    const earlier = first.get(key);
    if (!earlier) first.set(key, object);
    else if (
      tierOf(earlier) === tierOf(object) &&
      !sameJson(withoutNamespace(earlier.manifest), withoutNamespace(manifest))
    ) {
      const name = describeObject(manifest.kind, manifest.metadata);
      throw new ReconcileError("ManifestInvalid", `${location}: ${name} is defined differently in ${earlier.location}`);
    }
  }
  const kept = new Set(first.values());
  return objects.filter((object) => kept.has(object));
}

function withoutNamespace(manifest: Manifest): Manifest {
  return { ...manifest, metadata: { ...manifest.metadata, namespace: undefined } };
}

function objectsOf(input: ObjectsInput, pass: Pass): RevisionObject[] {
  const { fields, isSecret, targetNamespace: namespace } = input;
  const data = [...(input.values ?? [])].map(([key, value]) => [key, pass.read(value).text] as const);
  // Without values, braces in Kustomize's output are the content's own, such as those of an alert rule.
  const template = data.length > 0 && { context: { data: Object.fromEntries(data) } };
  return input.fragments.flatMap((each) => {
    const fragment = pass.read({ ...each, ...template });
    const sensitive = (fragment.sensitive && !isSecret) || undefined;
    return manifests.parse(fragment.text, fragment.location, pass.budget).map(({ manifest, line }) => ({
      // Spelt out, since spreading them takes longer than all else that an unchanged object costs.
      feature: fields.feature,
      source: fields.source,
      tier: fields.tier,
      local: fields.local,
      skipNamespaceCreation: fields.skipNamespaceCreation,
      subresources: fields.subresources,
      manifest: namespace ? { ...manifest, metadata: { ...manifest.metadata, namespace } } : manifest,
      location: `${fragment.location}, line ${line}`,
      sensitive,
      secrets: sensitive && secretsAmong(manifest, fragment),
      force: fields.force || annotations.forceRecreate in (manifest.metadata.annotations ?? {}) || undefined,
    }));
  });
}
