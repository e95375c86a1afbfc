/**
 * Keeps text from a cluster from becoming code. What a trigger renders may be rendered again as a profile's template,
 * and may be split into documents. So the author's own actions and separators are set aside first, and whatever else
 * looks like one afterwards has come from the cluster.
 */
import { ReconcileError } from "../../api/failure.ts";

export interface Use {
  /** Whether the result is a template in its turn. */
  readonly isTemplate?: boolean;
  /** Whether each of its documents is deployed. */
  readonly isManifests?: boolean;
}

const STRING = /"(?:[^"\\\n]|\\.)*"|`[^`]*`/g;
const ACTION = /\{\{(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`|[^"`}]|\}(?!\}))*\}\}/g;
/** `{{ "{{" }} .Field {{ "}}" }}`, the other way to write an action for later. */
const SPELT_OUT = /\{\{ *["`]\{\{["`] *\}\}((?:[^{}])*)(?:\{\{ *["`]\}\}["`] *\}\}|\}\})/g;
const WHOLE_ACTION = /\{\{(?:[^}]|\}(?!\}))*\}\}/g;
const SEPARATOR = /^(---|\.\.\.)(?=\s|$)/gm;
/** YAML 1.1 breaks lines at these too. */
const ANY_SEPARATOR = /(?:^|[\n\r\u0085\u2028\u2029])(?:---|\.\.\.)(?:[\s\u0085]|$)/;

interface Protected {
  readonly text: string;
  /** Turns what `text` gives into the result. */
  readonly restore: (output: string) => string;
  /** Turns it into YAML, with a word for each action that is left for later, unless that has a line to itself. */
  readonly asYaml: (output: string) => string;
}

/** `nonce` is a word that the data cannot contain. */
export function protect(text: string, { isTemplate, isManifests }: Use, nonce: string, location: string): Protected {
  const kept: string[] = [];
  const keep = (original: string): string => `${nonce}x${kept.push(original) - 1}x`;
  const token = new RegExp(`${nonce}x(\\d+)x`, "g");
  const inString = (literal: string): string =>
    literal.replace(WHOLE_ACTION, (action) =>
      keep(literal.startsWith("`") ? action : action.replace(/\\(["\\])/g, "$1")),
    );
  let prepared = text;
  if (isTemplate)
    prepared = prepared
      .replace(SPELT_OUT, (_, inside: string) => keep(`{{${inside}}}`))
      .replace(ACTION, (action) => action.replace(STRING, inString));
  const actions = kept.length;
  if (isManifests) prepared = prepared.replace(SEPARATOR, keep);
  const opening = new RegExp(`\\{(?=\\{|${nonce})`, "g");
  return {
    text: prepared,
    asYaml: (output) =>
      output
        .replace(token, (word, index: string) => (Number(index) < actions ? word : (kept[Number(index)] ?? "")))
        .replace(new RegExp(`^ *(${token.source} *)+\\r?$`, "gm"), ""),
    restore(output) {
      if (isManifests && ANY_SEPARATOR.test(output))
        throw new ReconcileError(
          "TemplateInvalid",
          `${location}: a value would start another YAML document; pass it through quote`,
        );
      const escaped = isTemplate ? output.replace(opening, '{{"{"}}') : output;
      return escaped.replace(token, (_, index: string) => kept[Number(index)] ?? "");
    },
  };
}
