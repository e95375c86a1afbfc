/** Finds what stood in the place of each generated value in an earlier version of a field. Every function is pure. */

/** A stretch of a field that a random function filled. */
export interface ValueSpan {
  readonly start: number;
  readonly end: number;
  /** A regular expression that its earlier value has to fit. */
  readonly pattern: string;
}

/** `new`: the earlier version had no such place. `lost`: it had, but what stood there cannot be told or used. */
export type Earlier = { readonly text: string } | "new" | "lost";

interface Candidate {
  readonly span: ValueSpan;
  readonly start: number;
  readonly text: string;
  readonly score: number;
}

/** How much of the surrounding text is compared, on each side. */
const CONTEXT = 200;

/** Each span gets the stretch of the earlier text whose surroundings are most like its own. */
export function earlierValues(field: string, spans: readonly ValueSpan[], earlier: string): Earlier[] {
  const matches = new Map(spans.map(({ pattern }) => [pattern, [] as RegExpExecArray[]]));
  for (const [pattern, found] of matches) {
    // A lookahead, since matches may overlap.
    for (const match of earlier.matchAll(new RegExp(`(?=(${pattern}))`, "g"))) found.push(match);
  }
  const candidates = spans
    .flatMap((span) => matches.get(span.pattern)?.flatMap((match) => candidateFor(field, span, earlier, match)) ?? [])
    .sort((a, b) => b.score - a.score || a.span.start - b.span.start || a.start - b.start);

  const chosen = new Map<ValueSpan, Candidate>();
  const isFree = ({ start, text }: Candidate): boolean =>
    [...chosen.values()].every(
      (other) => start >= other.start + other.text.length || other.start >= start + text.length,
    );
  for (const candidate of candidates)
    if (!chosen.has(candidate.span) && isFree(candidate)) chosen.set(candidate.span, candidate);
  return spans.map((span) => chosen.get(span) ?? (hadPlaceFor(field, span, spans, earlier) ? "lost" : "new"));
}

function candidateFor(field: string, span: ValueSpan, earlier: string, match: RegExpExecArray): Candidate[] {
  const { index: start, 1: text = "" } = match;
  const before = agreement(field, span.start - 1, earlier, start - 1, -1);
  const after = before && agreement(field, span.end, earlier, start + text.length, 1);
  // What the template itself says is no generated value.
  const isWritten = (): boolean =>
    text.length >= 8 && field.includes(text) && field.slice(span.start, span.end) !== text;
  if (after === 0 || isWritten()) return [];
  const entry = entryAround(field, span);
  const own = Math.min(before, entry.before) + Math.min(after, entry.after);
  return [{ span, start, text, score: own * 2 * CONTEXT + before + after }];
}

/**
 * How much of the text on each side says whose value it is: its list item, section or block. The neighbouring entries
 * count for less, since they change when one is added.
 */
function entryAround(field: string, { start, end }: ValueSpan): { before: number; after: number } {
  const lines = field.slice(Math.max(start - CONTEXT, 0), start).split("\n");
  const indentOf = (line: string): number => line.length - line.trimStart().length;
  const indent = indentOf(lines.at(-1) ?? "");
  const isEdge = (line: string): boolean => /^\s*([-[{}]|$)/.test(line) || indentOf(line) < indent;
  const [rest = "", ...following] = field.slice(end, end + CONTEXT).split("\n");
  const first = lines.findLastIndex(isEdge);
  // With nothing to mark entries, a name is likelier to come before its password than after it.
  const count = first === -1 ? 0 : [...following, ""].findIndex(isEdge);
  return {
    before: lines.slice(Math.max(first, 0)).join("\n").length,
    after: [rest, ...following.slice(0, count)].join("\n").length,
  };
}

/** For how many characters two texts go on alike. The edge of a text is like a line break. */
function agreement(a: string, atA: number, b: string, atB: number, step: number): number {
  for (let count = 0; count < CONTEXT; count++) {
    const [x, y] = [a[atA + count * step], b[atB + count * step]];
    if ((x ?? "\n") !== (y ?? "\n")) return count;
    if (x === undefined || y === undefined) return count + 1;
  }
  return CONTEXT;
}

/** Whether the text that leads up to the span on its line occurs as often in the earlier version. */
function hadPlaceFor(field: string, span: ValueSpan, spans: readonly ValueSpan[], earlier: string): boolean {
  const lineStart = field.slice(0, span.start).lastIndexOf("\n") + 1;
  const from = Math.max(lineStart, ...spans.map(({ end }) => (end <= span.start ? end : 0)));
  const lead = (from === lineStart ? "\n" : "") + field.slice(from, span.start);
  return `\n${earlier}`.split(lead).length >= `\n${field}`.split(lead).length;
}

const WORD = /[\w+/$.-]+=*/g;
/** Keys and certificates vary in length by a few bytes. */
const LONG_WORD = 100;

/** The words of one sample that a second sample lacks, for values that came from no call that can be repeated. */
export function varyingWords(sample: string, other: string): ValueSpan[] {
  const [words, others] = [[...sample.matchAll(WORD)], other.match(WORD) ?? []];
  const steady = new Set(others);
  const isAligned = words.length === others.length;
  return words.flatMap(({ 0: word, index: start }, at) => {
    if (isAligned ? others[at] === word : steady.has(word)) return [];
    const isFixed = word.length < LONG_WORD && others[at]?.length === word.length && !/^\d+$/.test(word);
    return [
      { start, end: start + word.length, pattern: String.raw`[\w+/$.=-]` + (isFixed ? `{${word.length}}` : "+") },
    ];
  });
}

export function withWordsReplaced(sample: string, other: string, replacements: ReadonlyMap<string, string>): string {
  const varying = new Set(varyingWords(sample, other).map(({ start }) => start));
  return sample.replace(WORD, (word, start: number) => (varying.has(start) && replacements.get(word)) || word);
}
