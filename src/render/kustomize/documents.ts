/** Reading and rewriting the files that tell Kustomize what to load. */
import yaml from "js-yaml";
import { ReconcileError } from "../../api/failure.ts";
import { decodeText } from "../../api/text.ts";
import { parseYamlDocuments } from "../yaml.ts";

/** Why this input cannot be built, now or later. */
export class ConfinementError extends Error {}

export function textOf(bytes: Uint8Array, file: string): string {
  return asBuildFailure(() => decodeText(bytes, file));
}

export function parseDocuments(text: string, file: string): unknown[] {
  return asBuildFailure(() => parseYamlDocuments(text, file)).flatMap(({ value }) => (value === null ? [] : [value]));
}

function asBuildFailure<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof ReconcileError ? new ConfinementError(error.message, { cause: error }) : error;
  }
}

/** Kustomize reads these as YAML 1.2, in which `yes` and `on` are strings. */
export function parsePluginDocuments(text: string, file: string): unknown[] {
  // For its limits and its messages.
  parseDocuments(text, file);
  const merge = new yaml.Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (value) => value === "<<" });
  const schema = yaml.CORE_SCHEMA.extend({ implicit: [merge] });
  try {
    return yaml.loadAll(text, undefined, { schema }).filter((value) => value !== null);
  } catch {
    throw new ConfinementError(`${file} repeats a key, or uses a tag that is not supported`);
  }
}

/** Kustomize expands aliases until memory runs out. */
export function checkAliases(text: string, file: string): void {
  if (!/(^|[\s[{,:])&[\w-]/.test(text) || !/\*[\w-]/.test(text)) return;
  parseDocuments(text, file);
}

/** Quoted JSON in printable ASCII, on which no two YAML parsers disagree. */
export function unambiguous(documents: readonly unknown[]): Uint8Array {
  const escape = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`;
  const lines = documents.map((document) => JSON.stringify(document).replace(/[^ -~]/gu, escape));
  return Buffer.from(lines.map((line) => `---\n${line}\n`).join(""));
}
