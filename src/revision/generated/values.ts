/**
 * Renders a revision so that generated passwords and keys stay what they were. A value is known by where it ends up,
 * not by where it is written, so it outlives edits, renames and the loss of every record but the cluster itself.
 */
import { ReconcileError } from "../../api/failure.ts";
import { unlessEmpty } from "../../api/json.ts";
import { annotations } from "../../api/labels.ts";
import type { Part, Remains } from "../../render/template/callable.ts";
import { Draws } from "../../render/template/draws.ts";
import type { GeneratedValue, Revision } from "../revision.ts";
import type { Generator, TextOf } from "../worker/fragment.ts";
import { decoded, type Document, documentsOf, holds, squeezed } from "./documents.ts";
import { EarlierDocuments, earlierField, type KnownHistory } from "./history.ts";
import { type Earlier, earlierValues, type ValueSpan, varyingWords, withWordsReplaced } from "./spans.ts";

export type Render = (textOf: TextOf) => Revision;

/** One rendering. Its lists follow the order in which generating fragments are met. */
interface Run {
  readonly revision: Revision;
  readonly documents: ReadonlyMap<string, Document>;
  readonly texts: readonly string[];
  /** Undefined for a fragment whose text was known. */
  readonly draws: readonly (readonly Part[][] | undefined)[];
  /** Whether a script was run, whose calls cannot be seen. */
  readonly ranScript: boolean;
}

/** A generated value in one field. `id` is the same wherever the same value stands. */
interface Use {
  readonly id: string;
  readonly document: Document;
  readonly path: string;
  readonly earlier: Earlier | "rotated";
  /** Whether the cluster is known to hold the earlier value, or has no place for it to displace another. */
  readonly isSafe: boolean;
}

/** Anything shorter could turn up in a longer text by accident. */
const MIN_TRACEABLE = 8;

export function renderKeepingValues(render: Render, history: KnownHistory, now: number): Revision {
  const { previous } = history;
  const trace = (known: Revision["generated"]): Run =>
    run(render, known, (generator, draws) => generator.trace?.(draws) ?? generator.generate(draws, now));
  let known = previous?.generated;
  let traced = trace(known);
  const earlier = new EarlierDocuments(history, traced.documents);
  if (known && earlier.isAnyRotated) traced = trace((known = undefined));
  const inherited = history.isApplied ? [] : (previous?.unconfirmed ?? []);
  if (traced.draws.every((draws) => !draws)) return withUnconfirmed(traced, inherited);

  const generate = (remainsOf: (id: string) => string | undefined): Run =>
    run(render, known, (generator, draws) => generator.generate(draws, now), remainsOf);
  const parts = partsOf(traced);
  const direct = usesIn(traced, earlier, history, (field) => spansOfParts(field, parts));
  const kept = keptValues(direct);
  const first = kept.size > 0 ? blamingKept(() => generate((id) => kept.get(id))) : generate(() => undefined);
  const drawn = partsOf(first);
  const values = direct.map((use) => ({ use, text: drawn.get(use.id)?.text ?? "" }));
  const found = new Set(direct.map(({ id }) => callOf(id)));
  const isExplained = !traced.ranScript && [...parts.keys()].every((id) => found.has(callOf(id)));
  if (isExplained) return finish(first, values, inherited);

  // What still differs between two runs was changed on its way into the output, or came from a script.
  const second = generate((id) => (found.has(callOf(id)) && drawn.get(id)?.text) || undefined);
  const indirect = usesIn(first, earlier, history, (field, document, path, view) => {
    const other = view(second.documents.get(document.key)?.fields.get(path) ?? field);
    return varyingWords(field, other).map((span) => ({ ...span, id: field.slice(span.start, span.end) }));
  });
  const words = keptValues(indirect);
  const last = withOldWords(render, first, second, indirect, words);
  return finish(last, [...values, ...indirect.map((use) => ({ use, text: words.get(use.id) ?? use.id }))], inherited);
}

function run(
  render: Render,
  known: Revision["generated"],
  make: (generator: Generator, draws: Draws, fragment: number) => string,
  remainsOf?: (id: string) => string | undefined,
): Run {
  const texts = new Map<string, string>();
  const draws: (Part[][] | undefined)[] = [];
  let ranScript = false;
  const revision = render(({ text, generator }) => {
    if (!generator) return text;
    const { key } = generator;
    if (texts.has(key)) return texts.get(key) ?? "";
    const fragment = texts.size;
    const calls = new Draws(String(fragment), (call): Remains | undefined => {
      const remains = [0, 1].map((part) => remainsOf?.(`${fragment}/${call}/${part}`));
      return remains.some(Boolean) ? remains : undefined;
    });
    const made = known?.[key] ?? make(generator, calls, fragment);
    texts.set(key, made);
    ranScript ||= !generator.trace && known?.[key] === undefined;
    draws.push(known?.[key] === undefined ? calls.made : undefined);
    return made;
  });
  const generated = Object.fromEntries(texts);
  return {
    revision: { ...revision, generated },
    documents: documentsOf(revision),
    texts: [...texts.values()],
    draws,
    ranScript,
  };
}

function partsOf({ draws }: Run): Map<string, Part> {
  return new Map(
    draws.flatMap((calls = [], fragment) =>
      calls.flatMap((parts, call) => parts.map((part, index) => [`${fragment}/${call}/${index}`, part] as const)),
    ),
  );
}

function callOf(partId: string): string {
  return partId.slice(0, partId.lastIndexOf("/"));
}

type NamedSpan = ValueSpan & { readonly id: string };

function spansOfParts(field: string, parts: ReadonlyMap<string, Part>): NamedSpan[] {
  return [...parts].flatMap(([id, { text, pattern }]): NamedSpan[] => {
    if (text.length < MIN_TRACEABLE) return text && field === text ? [{ id, pattern, start: 0, end: text.length }] : [];
    const isBlock = text.includes("\n");
    if (!field.includes(isBlock ? "-----BEGIN" : text)) return [];
    return [...field.matchAll(new RegExp(`(?=(${pattern}))`, "g"))]
      .filter(({ 1: match = "" }) => (isBlock ? squeezed(match) === squeezed(text) : match === text))
      .map(({ index: start, 1: match = "" }) => ({ id, pattern, start, end: start + match.length }));
  });
}

function usesIn(
  { documents }: Run,
  earlierDocuments: EarlierDocuments,
  { isApplied }: KnownHistory,
  spansIn: (field: string, document: Document, path: string, view: (text: string) => string) => NamedSpan[],
): Use[] {
  const places = [...documents.values()].flatMap((document) =>
    [...document.fields].flatMap(([path, raw]) => {
      const view = (text: string): string => (decoded(raw) && decoded(text)) ?? text;
      const spans = spansIn(view(raw), document, path, view);
      return spans.length > 0 ? [{ document, path, raw, view, spans }] : [];
    }),
  );
  const befores = earlierDocuments.of([...new Set(places.map(({ document }) => document))]);
  return places.flatMap(({ document, path, raw, view, spans }) => {
    const before = befores.get(document);
    const { text, isRenamed } = before ? earlierField(path, document.fields, before) : { text: "", isRenamed: false };
    const values = text ? earlierValues(view(raw), spans, view(text)) : [];
    // A release's record does not say which patches it was given.
    const absent = before?.isLive && path.startsWith(".patches[") ? "lost" : "new";
    return spans.map(({ id }, index): Use => {
      const value = values[index] ?? absent;
      const earlier = before?.isRotated ? "rotated" : value === "lost" && text && isRenamed ? "new" : value;
      const isSafe = text !== "" && (earlier === "new" || (isApplied && !before?.isLive));
      return { id, document, path, earlier, isSafe };
    });
  });
}

/** A value that is rotated in one place is rotated in all. */
function keptValues(uses: readonly Use[]): Map<string, string> {
  const rotated = new Set(uses.flatMap(({ id, earlier }) => (earlier === "rotated" ? [id] : [])));
  const others = uses.filter(({ id }) => !rotated.has(id));
  const kept = new Map<string, string>();
  for (const use of others) {
    if (typeof use.earlier === "string") continue;
    const { text } = use.earlier;
    if (squeezed(kept.get(use.id) ?? text) !== squeezed(text))
      throw atRisk(use, "the template gives one value to fields that differ now");
    kept.set(use.id, text);
  }
  const lost = others.find(({ id, earlier }) => earlier === "lost" && !kept.has(id));
  if (lost) throw atRisk(lost, "the deployed value is not one that the template could generate");
  return kept;
}

/** Nothing tells whether one such word is made from another, as a hash is from a password, so a fragment keeps all or none. */
function withOldWords(
  render: Render,
  first: Run,
  second: Run,
  uses: readonly Use[],
  words: ReadonlyMap<string, string>,
): Run {
  if (words.size === 0) return first;
  const replacements = new Map(words);
  const encodingsOf = ({ id, document, path }: Use): [string, string][] => {
    const field = document.fields.get(path) ?? "";
    const plain = decoded(field) ?? field;
    const replaced = [...words].reduce((text, [word, old]) => text.replaceAll(word, () => old), plain);
    return [
      [id, words.get(id) ?? id],
      [base64(plain), base64(replaced)],
    ];
  };
  const encodings = new Map(uses.map((use) => [use, encodingsOf(use)]));
  for (const [from, to] of [...encodings.values()].flat()) replacements.set(from, to);
  for (const text of first.texts) {
    const here = uses.filter((use) => encodings.get(use)?.some(([from]) => text.includes(from)));
    const fresh = here.find(({ id }) => !words.has(id));
    if (fresh && here.some(({ id }) => words.has(id))) {
      throw atRisk(fresh, "it may be made from a value that is kept; if it is not, generate it in a key of its own");
    }
  }
  return run(render, undefined, (_generator, _draws, fragment) =>
    withWordsReplaced(first.texts[fragment] ?? "", second.texts[fragment] ?? "", replacements),
  );
}

function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}

function finish(
  last: Run,
  values: readonly { use: Use; text: string }[],
  inherited: readonly GeneratedValue[],
): Revision {
  const rotated = new Set(values.flatMap(({ use }) => (use.earlier === "rotated" ? [use.id] : [])));
  const unconfirmed = [...inherited];
  for (const { use, text } of values) {
    const { id, document, path, earlier, isSafe } = use;
    const isKept = typeof earlier !== "string" && holds(earlier.text, text);
    if (isKept && !holds(last.documents.get(document.key)?.fields.get(path), text)) {
      throw atRisk(use, "it cannot be put back in the form that the template gives it");
    }
    // A hash or a certificate that had to be made again replaces the old one on purpose.
    if (!isSafe && !rotated.has(id) && (isKept || earlier === "new"))
      unconfirmed.push({ document: document.key, path, text });
  }
  return withUnconfirmed(last, unconfirmed);
}

function withUnconfirmed({ revision, documents }: Run, values: readonly GeneratedValue[]): Revision {
  const present = values.filter(({ document, path, text }) => holds(documents.get(document)?.fields.get(path), text));
  const distinct = new Map(present.map((value) => [JSON.stringify(value), value]));
  return { ...revision, unconfirmed: unlessEmpty([...distinct.values()]) };
}

export const ROTATION_HINT = `to replace it, give ${annotations.rotate} a new value in the object's annotations or the release's values`;

function atRisk({ document, path }: Use, why: string): ReconcileError {
  return new ReconcileError(
    "GeneratedValueAtRisk",
    `${document.title}, ${path.slice(1)}: a generated value cannot be kept, since ${why}; ${ROTATION_HINT}`,
  );
}

/** The same templates have run with stubs, so a value that was put back is at fault. */
function blamingKept(generate: () => Run): Run {
  try {
    return generate();
  } catch (error) {
    if (!(error instanceof ReconcileError) || error.reason !== "TemplateInvalid") throw error;
    throw new ReconcileError("GeneratedValueAtRisk", `${error.message}; ${ROTATION_HINT}`);
  }
}
