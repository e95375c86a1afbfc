/** A profile's patches, applied in process to one object at a time. Errors never quote a value. */
import { ReconcileError } from "../api/failure.ts";
import { type Fields, isMapping } from "../api/json.ts";
import { describeObject, type Manifest } from "../api/object.ts";
import type { LocatedPatch, PatchTarget } from "../api/spec/patches.ts";
import { RenderBudget, revisionLimits } from "./budget.ts";
import { toManifest } from "./manifest.ts";
import { applyOperations, parseOperations, type PatchMeter } from "./patch/json.ts";
import { schemaOf } from "./patch/merge-keys.ts";
import { PatchProblem } from "./patch/problem.ts";
import { merge } from "./patch/strategic.ts";
import { identityMatcher, type Matcher, targetMatcher } from "./patch/target.ts";
import { sizeOf } from "./size.ts";
import { parseYaml, parseYamlDocuments } from "./yaml.ts";

interface Step {
  readonly location: string;
  readonly matches: Matcher;
  /** The keys and values in the patch. */
  readonly nodes: number;
  apply(manifest: Manifest, meter: PatchMeter): Manifest | undefined;
}

const TARGET_FIELDS = ["group", "version", "kind", "namespace", "name", "labelSelector", "annotationSelector"];

/** For one object, over all patches. Each copy can double it, and no API server stores one of this size. */
const MAX_COPIED = { nodes: 100_000, characters: 4 * 2 ** 20 };
/** In steps, for matching a target and for each key or value in a patch that is applied. */
const COST = { match: 20, patchNode: 10 };

/**
 * A malformed patch throws here, whether or not it would match anything. The function gives undefined for an object
 * that `$patch: delete` removes. Its result may share parts with its argument and with other results.
 */
export function compilePatches(
  patches: readonly LocatedPatch[],
  budget = new RenderBudget(),
): (manifest: Manifest) => Manifest | undefined {
  const steps = patches.flatMap((patch) => blaming(patch.location, () => stepsOf(patch, budget)));
  return (original) => {
    const copied = { nodes: 0, characters: 0 };
    return steps.reduce<Manifest | undefined>((manifest, step) => {
      budget.spend("patchSteps", COST.match, step.location);
      if (!manifest || !step.matches(manifest, original)) return manifest;
      const location = `${step.location}, applied to ${describeObject(original.kind, original.metadata)}`;
      const meter = meterFor(budget, copied, location);
      meter.steps(COST.patchNode * step.nodes + nodesIn(manifest));
      return blaming(location, () => step.apply(manifest, meter));
    }, original);
  };
}

function meterFor(budget: RenderBudget, copied: typeof MAX_COPIED, location: string): PatchMeter {
  return {
    steps: (count) => budget.spend("patchSteps", count, location),
    copy(item) {
      const { nodes, characters } = sizeOf(item, MAX_COPIED.nodes, MAX_COPIED.characters);
      copied.nodes += nodes;
      copied.characters += characters;
      if (copied.nodes <= MAX_COPIED.nodes && copied.characters <= MAX_COPIED.characters) return;
      const limit = `${MAX_COPIED.nodes.toLocaleString("en")} keys and values or ${MAX_COPIED.characters / 2 ** 20} MiB`;
      throw new ReconcileError("TooLarge", `${location}: the patch copies too much; the limit is ${limit}`);
    },
  };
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
    const { patch } = document;
    if (document.target === undefined || document.target === null) return { patch, location };
    if (target !== document.target || Object.values(target).some((value) => typeof value !== "string"))
      throw new PatchProblem("target must be a mapping of strings");
    return { patch, target, location };
  });
}

function stepsOf({ patch, target, location }: LocatedPatch, budget: RenderBudget): Step[] {
  const documents = parseYamlDocuments(patch, location, budget)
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
  const apply = (manifest: Manifest, meter: PatchMeter): Manifest => {
    // Kustomize keeps notes in annotations, so patches written for it count on that mapping being there.
    const metadata = { ...manifest.metadata, annotations: manifest.metadata.annotations ?? {} };
    return checked(applyOperations({ ...manifest, metadata }, operations, meter));
  };
  return [{ location, matches, nodes: nodesIn(first), apply }];
}

function strategicStep(patch: unknown, matches: Matcher | undefined, location: string): Step {
  if (!isMapping(patch)) throw new PatchProblem("expected a strategic merge patch or a list of JSON patch operations");
  const { name, namespace } = isMapping(patch.metadata) ? patch.metadata : ({} as Fields);
  if (typeof patch.kind !== "string" || typeof name !== "string" || !name) {
    throw new PatchProblem("a strategic merge patch needs kind and metadata.name, even if it has a target");
  }
  return {
    location,
    nodes: nodesIn(patch),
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

function nodesIn(value: unknown): number {
  return sizeOf(value, revisionLimits.resultNodes, revisionLimits.resultCharacters).nodes;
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
