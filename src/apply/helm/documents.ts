/**
 * The YAML that Helm renders. It is read more leniently than a source, since Helm is the one who judges it. Whatever
 * parses or writes it is a job for a worker: see `output.ts`.
 */
import { type Fields, isMapping } from "../../api/json.ts";
import type { Manifest } from "../../api/object.ts";
import type { LocatedPatch } from "../../api/spec/patches.ts";
import { sameJson } from "../../kube/equal.ts";
import { RenderBudget } from "../../render/budget.ts";
import { compilePatches } from "../../render/patches.ts";
import { dumpYaml, parseYamlDocuments } from "../../render/yaml.ts";

/** Schemas in charts often have the largest int64 as a bound, which no JavaScript number holds. It is carried as text. */
const LONG_INTEGER = /(?<=[:-] +|[[,] *)-?[1-9]\d{15,}(?= *(?:[,\]}#\r]|$))/gm;
const DISGUISE = "fleetwright-long-integer";

/** A chart cannot be split as a profile can, and its CRDs alone may be tens of megabytes. */
const BUDGET_SCALE = 2;

export const HOOK = "helm.sh/hook";

function splitDocuments(text: string): string[] {
  return text.split(/(?<=^|\n)---[ \t]*(?:\r?\n|$)/).filter((document) => document.trim() !== "");
}

/** Undefined for a document that holds no object. A hook's name may be absent, to be generated. See `documentOf`. */
function objectIn(document: string, origin: string, budget: RenderBudget): Manifest | undefined {
  const value = parseYamlDocuments(document.replace(LONG_INTEGER, `${DISGUISE}$&`), origin, budget)[0]?.value;
  return isObject(value) ? value : undefined;
}

function isObject(value: unknown): value is Manifest {
  const isTyped = isMapping(value) && typeof value.apiVersion === "string" && typeof value.kind === "string";
  return isTyped && (isMapping(value.metadata) || itemsOf(value) !== undefined);
}

/** Undefined unless it is a List. One that is a hook stays whole, since its items do not say that they are hooks. */
function itemsOf({ apiVersion, kind, metadata, items }: Fields): unknown[] | undefined {
  if (typeof kind !== "string" || !kind.endsWith("List")) return undefined;
  if (isMapping(metadata) && isMapping(metadata.annotations) && HOOK in metadata.annotations) return undefined;
  if (!Array.isArray(items)) return kind === "List" ? [] : undefined;
  // The items of a ConfigMapList and its like may leave out their type.
  const implied = { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.map((item: unknown) => (isMapping(item) && !item.kind && implied.kind ? { ...implied, ...item } : item));
}

/** The object itself, or for a List, those in it. */
function membersOf(object: Manifest): Manifest[] {
  return itemsOf(object)?.filter(isObject).flatMap(membersOf) ?? [object];
}

/** `results` has one entry for each of `membersOf(object)`, and these are taken out of it. */
function withMembers(object: Manifest, results: Iterator<Manifest | undefined, undefined>): Manifest | undefined {
  const before = itemsOf(object);
  if (!before) return results.next().value;
  const items = before.flatMap((item) => (isObject(item) ? (withMembers(item, results) ?? []) : [item]));
  if (sameJson(items, before)) return object;
  return items.length > 0 ? { ...object, items } : undefined;
}

/** By the index of an object among `objectsWritten`, what takes its place. Undefined drops it. */
export type Changes = ReadonlyMap<number, Manifest | undefined>;

/** With the items of a List in its place, and long integers still in disguise. */
export function objectsWritten(text: string, origin: string): Manifest[] {
  return membersIn(parseDocuments(text, origin, newBudget()));
}

export function objectsRounded(text: string, origin: string): Manifest[] {
  return objectsWritten(text, origin).map(rounded);
}

export function withChanges(text: string, origin: string, changes: Changes): string {
  if (changes.size === 0) return joined(splitDocuments(text));
  const documents = parseDocuments(text, origin, newBudget());
  const results = membersIn(documents).map((object, index) => (changes.has(index) ? changes.get(index) : object));
  return rewritten(documents, results);
}

export function withPatches(
  text: string,
  origin: string,
  patches: readonly LocatedPatch[],
  sparesHooks: boolean,
): string {
  const budget = newBudget();
  const patch = compilePatches(patches, budget);
  const documents = parseDocuments(text, origin, budget);
  const results = membersIn(documents).map((object) => {
    const result = sparesHooks && object.metadata.annotations?.[HOOK] !== undefined ? object : patch(object);
    budget.spendOnResult(result, origin);
    return result;
  });
  return rewritten(documents, results);
}

export function valuesText(values: Fields): string {
  return dumpYaml(values);
}

interface Document {
  readonly document: string;
  readonly object: Manifest | undefined;
}

function newBudget(): RenderBudget {
  return new RenderBudget({}, "the release", BUDGET_SCALE);
}

function parseDocuments(text: string, origin: string, budget: RenderBudget): Document[] {
  budget.spend("characters", text.length, origin);
  return splitDocuments(text).map((document) => ({ document, object: objectIn(document, origin, budget) }));
}

function membersIn(documents: readonly Document[]): Manifest[] {
  return documents.flatMap(({ object }) => (object ? membersOf(object) : []));
}

/** The text with one result for each object. What comes back equal keeps its text, and undefined drops it. */
function rewritten(documents: readonly Document[], results: readonly (Manifest | undefined)[]): string {
  const open = results.values();
  return joined(
    documents.flatMap(({ document, object }) => {
      const result = object && withMembers(object, open);
      if (!object || sameJson(result, object)) return [document];
      return result ? [documentOf(result)] : [];
    }),
  );
}

function joined(documents: readonly string[]): string {
  return `---\n${documents.map((each) => (each.endsWith("\n") ? each : `${each}\n`)).join("---\n")}`;
}

/** The way back from `objectIn`, with every digit kept. */
function documentOf(object: Manifest): string {
  return dumpYaml(object).replaceAll(DISGUISE, "");
}

/** With long integers as numbers, rounded as the API server rounds a schema's bounds. */
export function rounded(object: Manifest): Manifest {
  const json = JSON.stringify(object).replace(new RegExp(`"${DISGUISE}(-?\\d+)"`, "g"), "$1");
  return JSON.parse(json.replaceAll(DISGUISE, "")) as Manifest;
}
