/** The YAML that Helm renders. It is read more leniently than a source, since Helm is the one who judges it. */
import { isMapping } from "../../api/json.ts";
import type { Manifest } from "../../api/object.ts";
import { dumpYaml, parseYamlDocuments } from "../../render/yaml.ts";

/** Schemas in charts often have the largest int64 as a bound, which no JavaScript number holds. It is carried as text. */
const LONG_INTEGER = /(?<=[:-] +|[[,] *)-?[1-9]\d{15,}(?= *(?:[,\]}#\r]|$))/gm;
const DISGUISE = "fleetwright-long-integer";

export function splitDocuments(text: string): string[] {
  return text.split(/(?<=^|\n)---[ \t]*(?:\r?\n|$)/).filter((document) => document.trim() !== "");
}

/** Undefined for a document that holds no object. A hook's name may be absent, to be generated. See `documentOf`. */
export function objectIn(document: string, origin: string): Manifest | undefined {
  const value = parseYamlDocuments(document.replace(LONG_INTEGER, `${DISGUISE}$&`), origin)[0]?.value;
  const isObject = isMapping(value) && typeof value.apiVersion === "string" && typeof value.kind === "string";
  return isObject && isMapping(value.metadata) ? (value as Manifest) : undefined;
}

/** The way back from `objectIn`, with every digit kept. */
export function documentOf(object: Manifest): string {
  return dumpYaml(object).replaceAll(DISGUISE, "");
}

/** Long integers are rounded, as the API server rounds a schema's bounds. */
export function objectsIn(text: string, origin: string): Manifest[] {
  const json = JSON.stringify(splitDocuments(text).flatMap((document) => objectIn(document, origin) ?? []));
  return JSON.parse(
    json.replace(new RegExp(`"${DISGUISE}(-?\\d+)"`, "g"), "$1").replaceAll(DISGUISE, ""),
  ) as Manifest[];
}
