/** What is wrong with a text, said in fixed words only: the text may be a Secret. */
import { ReconcileError } from "../../api/failure.ts";
import { yamlLimits } from "./limits.ts";

const excesses = {
  characters: `the content is longer than ${yamlLimits.characters} characters`,
  depth: `the content is nested more than ${yamlLimits.depth} levels deep`,
  nodes: `the content has more than ${yamlLimits.nodes} keys and values`,
  aliasedNodes: `aliases expand to more than ${yamlLimits.aliasedNodes} keys and values`,
} satisfies Record<keyof typeof yamlLimits, string>;

/** js-yaml's own reasons are never passed on, since some of them embed a tag or an alias. */
const syntaxProblems: readonly (readonly [reason: RegExp, problem: string])[] = [
  [/^tab characters/, "indent with spaces, not tabs"],
  [/^bad indentation/, 'the indentation is wrong, or a value that needs quotes (one with ": ", say) has none'],
  [/^unexpected end .* quoted scalar$/, "a quote is never closed"],
  [/^unexpected end .* flow collection$/, "a bracket or brace is never closed"],
  [/^(missed comma|expected the node content)/, "a comma, bracket or brace is missing or out of place"],
  [/^(can not read|a whitespace character is expected)/, 'a key here or just above is not followed by ": "'],
  [/^(unidentified alias|name of an alias)/, "an alias has no anchor; quote a value that starts with *"],
  [/^(unknown escape|expected hexadecimal)/, "a backslash starts an unknown escape; double it, or use single quotes"],
  [/^(null byte|the stream contains non-printable|expected valid JSON)/, "the text contains a control character"],
  [/^(tag |named tag|undeclared tag|duplication of a tag)/, "a tag is malformed; quote a value that starts with !"],
  [/^end of the stream/, 'this does not continue the document above; check its indentation, or put "---" before it'],
];

/** Things that people paste or leave in. Within quotes or a comment they are harmless. */
const commonMistakes: readonly (readonly [line: RegExp, problem: string])[] = [
  [/^[^"'#]*\{\{/, "this looks like a {{ … }} template that was never rendered; render it, or quote it if it is text"],
  [/^```/, "remove the Markdown code fence"],
  [/^[^"'#]*\u00A0/, "replace the no-break space with an ordinary one"],
  [/(^|\s)\/[/*]\s/, "comments start with #, not // or /*"],
];

/** A likelier cause for an error at `line`. The parser stumbles on these at once, or a line later. */
export function mistakeNear({ text, firstLine }: Chunk, origin: string, line: number): ReconcileError | undefined {
  const lines = text.split(/\r\n?|\n/, line - firstLine + 1);
  for (const suspect of [line, line - 1]) {
    const mistake = commonMistakes.find(([pattern]) => pattern.test(lines[suspect - firstLine] ?? ""));
    if (mistake) return invalidAt(origin, suspect, mistake[1]);
  }
  return undefined;
}

export function syntaxProblem(reason: string): string {
  return syntaxProblems.find(([pattern]) => pattern.test(reason))?.[1] ?? "this is not valid YAML or JSON";
}

export function invalidAt(origin: string, line: number, problem: string): ReconcileError {
  return new ReconcileError("ManifestInvalid", `${origin}, line ${line}: ${problem}`);
}

export function tooLargeAt(origin: string, line: number, limit: keyof typeof yamlLimits): ReconcileError {
  return new ReconcileError("TooLarge", `${origin}, line ${line}: ${excesses[limit]}`);
}

/** A stretch of a file that is parsed by itself. */
export interface Chunk {
  readonly text: string;
  readonly firstLine: number;
}

export function countLineBreaks(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}
