/** A profile's patches, applied in process to one object at a time. Errors never quote a value. */
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { describeObject, type Manifest } from "../api/object.ts";
import { type LocatedPatch, patch as patchSchema, type PatchTarget } from "../api/spec/patches.ts";
import { toManifest } from "./manifest.ts";
import { applyOperations, parseOperations } from "./patch/json.ts";
import { schemaOf } from "./patch/merge-keys.ts";
import { PatchProblem } from "./patch/problem.ts";
import { merge } from "./patch/strategic.ts";
import { identityMatcher, type Matcher, targetMatcher } from "./patch/target.ts";
import { parseYaml, parseYamlDocuments } from "./yaml.ts";

interface Step {
  readonly location: string;
  readonly matches: Matcher;
  apply(manifest: Manifest): Manifest | undefined;
}

const TARGET_FIELDS = ["group", "version", "kind", "namespace", "name", "labelSelector", "annotationSelector"];

/**
 * A malformed patch throws here, whether or not it would match anything. The function gives undefined for an object
 * that `$patch: delete` removes. Its result may share parts with its argument and with other results.
 */
export function compilePatches(patches: readonly LocatedPatch[]): (manifest: Manifest) => Manifest | undefined {
  const steps = patches.flatMap((patch) => blaming(patch.location, () => stepsOf(patch)));
  return (original) =>
    steps.reduce<Manifest | undefined>((manifest, step) => {
      if (!manifest || !step.matches(manifest, original)) return manifest;
      const object = describeObject(original.kind, original.metadata);
      return blaming(`${step.location}, applied to ${object}`, () => step.apply(manifest));
    }, original);
}

/** An absent or empty target matches everything. */
export function compileTarget(target: PatchTarget | undefined, location = "a patch"): (manifest: Manifest) => boolean {
  const matches = blaming(location, () => targetMatcher(target ?? {}));
  return (manifest) => matches(manifest, manifest);
}

/** Reads one key of a `patchesFrom` source: a YAML or JSON mapping of `patch` and `target`. */
export function parsePatchDocument(text: string, location: string): LocatedPatch {
  return blaming(location, () => {
    const document = parseYaml(text, location);
    if (!isMapping(document) || typeof document.patch !== "string") {
      throw new PatchProblem('expected the text of a patch under "patch: |", and optionally a target');
    }
    const target = isMapping(document.target) ? document.target : {};
    // A misspelt field would widen the target to objects that were not meant.
    const unknown = [
      ...Object.keys(document).filter((key) => key !== "patch" && key !== "target"),
      ...Object.keys(target).flatMap((key) => (TARGET_FIELDS.includes(key) ? [] : `target.${key}`)),
    ];
    if (unknown.length > 0) throw new PatchProblem(`unknown field ${unknown[0]}`);
    const { data } = patchSchema.safeParse(document.target === null ? { patch: document.patch } : document);
    if (!data) throw new PatchProblem("target must be a mapping of strings");
    return { ...data, location };
  });
}

function stepsOf({ patch, target, location }: LocatedPatch): Step[] {
  const documents = parseYamlDocuments(patch, location)
    .map(({ value }) => value)
    .filter((value) => value !== null);
  const matches = target && targetMatcher(target);
  const [first] = documents;
  if (documents.length > 1 && (matches || Array.isArray(first))) {
    throw new PatchProblem("only strategic merge patches without a target may have several documents");
  }
  // A template may well render to nothing for some clusters.
  if (!Array.isArray(first)) return documents.map((document) => strategicStep(document, matches, location));

  if (!matches) throw new PatchProblem("a JSON patch needs a target");
  const operations = parseOperations(first);
  const apply = (manifest: Manifest): Manifest => {
    // Kustomize keeps notes in annotations, so patches written for it count on that mapping being there.
    const metadata = { ...manifest.metadata, annotations: manifest.metadata.annotations ?? {} };
    return checked(applyOperations({ ...manifest, metadata }, operations));
  };
  return [{ location, matches, apply }];
}

function strategicStep(patch: unknown, matches: Matcher | undefined, location: string): Step {
  if (!isMapping(patch)) throw new PatchProblem("expected a strategic merge patch or a list of JSON patch operations");
  const { name, namespace } = isMapping(patch.metadata) ? patch.metadata : ({} as Fields);
  if (typeof patch.kind !== "string" || typeof name !== "string" || !name) {
    throw new PatchProblem("a strategic merge patch needs kind and metadata.name, even if it has a target");
  }
  return {
    location,
    matches: matches ?? identityMatcher(patch.apiVersion, patch.kind, name, namespace),
    apply(manifest) {
      const { apiVersion, kind, metadata } = manifest;
      const merged = merge(manifest, patch, schemaOf(apiVersion, kind));
      if (!isMapping(merged)) return undefined;
      const identity = { name: metadata.name, namespace: metadata.namespace };
      return checked({ ...merged, apiVersion, kind, metadata: { ...(merged.metadata as Fields), ...identity } });
    },
  };
}

function checked(result: unknown): Manifest {
  if (!isMapping(result)) throw new PatchProblem("the result is not an object");
  const metadata = isMapping(result.metadata)
    ? { ...result.metadata, labels: quoted(result.metadata.labels), annotations: quoted(result.metadata.annotations) }
    : result.metadata;
  return toManifest({ ...result, metadata }, (_parent, _key, problem) => {
    throw new PatchProblem(`in the result, ${problem}`);
  });
}

/** Kustomize forgives missing quotes here. Fractions stay an error: 1.10 would become 1.1. */
function quoted(map: unknown): unknown {
  if (!isMapping(map)) return map;
  const quote = (value: unknown): unknown =>
    typeof value === "boolean" || Number.isSafeInteger(value) ? JSON.stringify(value) : value;
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, quote(value)]));
}

function blaming<T>(location: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof PatchProblem) throw new ReconcileError("PatchInvalid", `${location}: ${error.message}`);
    const isSyntax = error instanceof ReconcileError && error.reason === "ManifestInvalid";
    throw isSyntax ? new ReconcileError("PatchInvalid", error.message) : error;
  }
}
