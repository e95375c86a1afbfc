/** Reading and rewriting the files that tell Kustomize what to load. */
import yaml from "js-yaml";
import { ReconcileError } from "../../api/failure.ts";
import { decodeText } from "../../api/text.ts";
import type { RenderBudget } from "../budget.ts";
import { parseYamlDocuments } from "../yaml.ts";

/** Why this input cannot be built, now or later. */
export class ConfinementError extends Error {}

export function textOf(bytes: Uint8Array, file: string): string {
  return asBuildFailure(() => decodeText(bytes, file));
}

export function parseDocuments(text: string, file: string, budget: RenderBudget): unknown[] {
  return asBuildFailure(() => parseYamlDocuments(text, file, budget)).flatMap(({ value }) =>
    value === null ? [] : [value],
  );
}

function asBuildFailure<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    const isMistake = error instanceof ReconcileError && error.reason !== "TooLarge";
    throw isMistake ? new ConfinementError(error.message, { cause: error }) : error;
  }
}

/** Kustomize reads these as YAML 1.2, in which `yes` and `on` are strings. */
export function parsePluginDocuments(text: string, file: string, budget: RenderBudget): unknown[] {
  // For its limits and its messages.
  parseDocuments(text, file, budget);
  const merge = new yaml.Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (value) => value === "<<" });
  const schema = yaml.CORE_SCHEMA.extend({ implicit: [merge] });
  try {
    return yaml.loadAll(text, undefined, { schema }).filter((value) => value !== null);
  } catch {
    throw new ConfinementError(`${file} repeats a key, or uses a tag that is not supported`);
  }
}

/** Kustomize takes many times the memory that we do for each value, and expands aliases until there is none left. */
export function checkSize(text: string, file: string, budget: RenderBudget): void {
  try {
    parseDocuments(text, file, budget);
  } catch (error) {
    // Without aliases, whether it is valid is for Kustomize to say.
    const hasAliases = /(^|[\s[{,:])&[\w-]/.test(text) && /\*[\w-]/.test(text);
    if (hasAliases || !(error instanceof ConfinementError)) throw error;
  }
}

/** Quoted JSON in printable ASCII, on which no two YAML parsers disagree. */
export function unambiguous(documents: readonly unknown[]): Uint8Array {
  const escape = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, "0")}`;
  const lines = documents.map((document) => JSON.stringify(document).replace(/[^ -~]/gu, escape));
  return Buffer.from(lines.map((line) => `---\n${line}\n`).join(""));
}
