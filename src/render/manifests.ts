/** Finds the objects in a file, whichever way they are bundled. */
import { isMapping } from "../api/json.ts";
import type { Manifest } from "../api/object.ts";
import { type Blame, toManifest } from "./manifest.ts";
import { type LocatedDocument, parseLocatedDocuments } from "./yaml.ts";
import { YamlBudget } from "./yaml/limits.ts";
import { invalidAt } from "./yaml/problems.ts";

export interface LocatedManifest {
  readonly manifest: Manifest;
  readonly line: number;
}

interface Context extends Pick<LocatedDocument, "lineOf"> {
  readonly origin: string;
}

const NOT_AN_OBJECT = "expected a Kubernetes object, with apiVersion, kind and metadata";

/**
 * In the order written. An empty result leads to pruning, so only a text that is blank, all comments or an
 * empty list gives one; anything else that is not a manifest throws.
 */
export function parseManifests(text: string, origin: string, budget = new YamlBudget()): LocatedManifest[] {
  return documentsIn(text, origin, budget).flatMap(({ value, line, lineOf }) =>
    itemsOf({ value, line, lineOf }).flatMap((item) =>
      typeof item.value === "string" && Array.isArray(value)
        ? manifestsInString(item.value, item.line, origin, budget)
        : manifestsIn(item.value, item.line, { origin, lineOf }),
    ),
  );
}

/** kubectl skips a document that says `null`, but does not accept a file of nothing else. */
function documentsIn(text: string, origin: string, budget: YamlBudget): LocatedDocument[] {
  const documents = parseLocatedDocuments(text, origin, budget);
  const filled = documents.filter(({ value }) => value !== null);
  return filled.length > 0 ? filled : documents;
}

/** A document is one item, unless it is a sequence of them. */
function itemsOf(document: LocatedDocument): LocatedDocument[] {
  const { value, line, lineOf } = document;
  if (!Array.isArray(value)) return [document];
  return value.map((item: unknown, index) => ({ value: item, line: lineOf(value, index) ?? line, lineOf }));
}

function manifestsInString(text: string, line: number, outer: string, budget: YamlBudget): LocatedManifest[] {
  const origin = `${outer}, line ${line}: in this string`;
  return documentsIn(text, origin, budget)
    .flatMap(itemsOf)
    .flatMap((item) => manifestsIn(item.value, item.line, { origin, lineOf: item.lineOf }))
    .map(({ manifest }) => ({ manifest, line }));
}

function manifestsIn(value: unknown, line: number, context: Context, implied: object = {}): LocatedManifest[] {
  const { origin, lineOf } = context;
  if (!isMapping(value)) throw invalidAt(origin, line, NOT_AN_OBJECT);
  const object = "apiVersion" in value || "kind" in value ? value : { ...value, ...implied };
  if (!("apiVersion" in object || "kind" in object)) throw invalidAt(origin, line, NOT_AN_OBJECT);
  const blame: Blame = (parent, key, problem) =>
    invalidAt(origin, lineOf(parent === object ? value : parent, key) ?? line, problem);
  if (!isList(object)) return [{ manifest: toManifest(object, blame), line }];

  const { apiVersion, kind, items } = object;
  if (items === null) return [];
  if (!Array.isArray(items)) throw blame(object, "items", "a List must have a list of objects under items");
  // The API server leaves the type off the items of a ConfigMapList and its like.
  const itemType = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.flatMap((item: unknown, index) => manifestsIn(item, lineOf(items, index) ?? line, context, itemType));
}

/** A custom kind may end in "List" too, but its objects have names. */
function isList(object: Readonly<Record<string, unknown>>): object is Record<string, unknown> & { kind: string } {
  const { kind, metadata } = object;
  if (typeof kind !== "string" || !kind.endsWith("List")) return false;
  return kind === "List" || ("items" in object && !(isMapping(metadata) && metadata.name));
}
