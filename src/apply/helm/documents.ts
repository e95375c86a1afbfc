/** The YAML that Helm renders. It is read more leniently than a source, since Helm is the one who judges it. */
import { type Fields, isMapping } from "../../api/json.ts";
import type { Manifest } from "../../api/object.ts";
import { sameJson } from "../../kube/equal.ts";
import { dumpYaml, parseYamlDocuments } from "../../render/yaml.ts";

/** Schemas in charts often have the largest int64 as a bound, which no JavaScript number holds. It is carried as text. */
const LONG_INTEGER = /(?<=[:-] +|[[,] *)-?[1-9]\d{15,}(?= *(?:[,\]}#\r]|$))/gm;
const DISGUISE = "fleetwright-long-integer";

export const HOOK = "helm.sh/hook";

function splitDocuments(text: string): string[] {
  return text.split(/(?<=^|\n)---[ \t]*(?:\r?\n|$)/).filter((document) => document.trim() !== "");
}

/** Undefined for a document that holds no object. A hook's name may be absent, to be generated. See `documentOf`. */
function objectIn(document: string, origin: string): Manifest | undefined {
  const value = parseYamlDocuments(document.replace(LONG_INTEGER, `${DISGUISE}$&`), origin)[0]?.value;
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
function withMembers(object: Manifest, results: (Manifest | undefined)[]): Manifest | undefined {
  const before = itemsOf(object);
  if (!before) return results.shift();
  const items = before.flatMap((item) => (isObject(item) ? (withMembers(item, results) ?? []) : [item]));
  if (sameJson(items, before)) return object;
  return items.length > 0 ? { ...object, items } : undefined;
}

export interface Documents {
  /** With the items of a List in its place. */
  readonly objects: readonly Manifest[];
  /** The text with one result for each object. What comes back equal keeps its text, and undefined drops it. */
  readonly rewritten: (results: readonly (Manifest | undefined)[]) => string;
}

export function parseDocuments(text: string, origin: string): Documents {
  const documents = splitDocuments(text).map((document) => ({ document, object: objectIn(document, origin) }));
  return {
    objects: documents.flatMap(({ object }) => (object ? membersOf(object) : [])),
    rewritten(results) {
      const open = [...results];
      const texts = documents.flatMap(({ document, object }) => {
        const result = object && withMembers(object, open);
        if (!object || sameJson(result, object)) return [document];
        return result ? [documentOf(result)] : [];
      });
      return `---\n${texts.map((each) => (each.endsWith("\n") ? each : `${each}\n`)).join("---\n")}`;
    },
  };
}

/** Undefined if `change` returns every object as it was. */
export async function mapObjects(
  text: string,
  origin: string,
  change: (objects: readonly Manifest[]) => Promise<readonly (Manifest | undefined)[]>,
): Promise<string | undefined> {
  const { objects, rewritten } = parseDocuments(text, origin);
  const results = await change(objects);
  return results.every((result, index) => result === objects[index]) ? undefined : rewritten(results);
}

/** The way back from `objectIn`, with every digit kept. */
function documentOf(object: Manifest): string {
  return dumpYaml(object).replaceAll(DISGUISE, "");
}

export function objectsIn(text: string, origin: string): Manifest[] {
  return parseDocuments(text, origin).objects.map(rounded);
}

/** With long integers as numbers, rounded as the API server rounds a schema's bounds. */
export function rounded(object: Manifest): Manifest {
  const json = JSON.stringify(object).replace(new RegExp(`"${DISGUISE}(-?\\d+)"`, "g"), "$1");
  return JSON.parse(json.replaceAll(DISGUISE, "")) as Manifest;
}
