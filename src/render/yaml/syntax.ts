/**
 * A syntax tree out of js-yaml. Left to itself it would forget lines, turn any key into a string, and let a merge
 * yield to earlier keys, which kubectl does not. So it only finds the structure, and `values.ts` gives that meaning.
 */
import yaml from "js-yaml";
import { type YamlBudget, yamlLimits } from "./limits.ts";
import { type Chunk, countLineBreaks, invalidAt, mistakeNear, syntaxProblem, tooLargeAt } from "./problems.ts";
import { PLAIN } from "./scalars.ts";

/** A scalar whose meaning depends on its tag. A quoted one without a tag is just a string. */
export class Scalar {
  constructor(
    readonly text: string,
    readonly tag: string,
  ) {}
}

/** Its property names are tickets: see `Node.toString`. */
export type Mapping = { readonly [ticket: string]: YamlChild };
type YamlContent = string | Scalar | readonly YamlChild[] | Mapping | null;
/** js-yaml makes empty values, and the pair in `[a: b]`, without telling the listener. Those come bare. */
export type YamlChild = YamlNode | YamlContent;

export class YamlNode {
  constructor(
    readonly content: YamlContent,
    readonly line: number,
    private readonly keys: YamlNode[],
  ) {}

  /** Without this, js-yaml would not call `toString`. */
  get [Symbol.toStringTag](): string {
    return "Node";
  }

  /** Called when this node becomes a key. Tickets ascend, so repeated keys all survive, in order. */
  toString(): string {
    return String(this.keys.push(this) - 1);
  }
}

interface Syntax {
  /** Documents with nothing in them are left out. */
  readonly documents: readonly YamlNode[];
  /** By ticket. */
  readonly keys: readonly YamlNode[];
}

function tagged(data: YamlChild, tag = PLAIN): Scalar {
  const content = data instanceof YamlNode ? data.content : data;
  return new Scalar(content instanceof Scalar ? content.text : typeof content === "string" ? content : "", tag);
}

/** An empty tag with `multi` matches every tag. */
const schema = new yaml.Schema({
  implicit: [new yaml.Type(PLAIN, { kind: "scalar", construct: tagged })],
  explicit: [
    new yaml.Type("", { kind: "scalar", multi: true, construct: tagged }),
    new yaml.Type("", { kind: "sequence", multi: true }),
    new yaml.Type("", { kind: "mapping", multi: true }),
  ],
});

export function parseSyntax(chunk: Chunk, origin: string, budget: YamlBudget): Syntax {
  const keys: YamlNode[] = [];
  const openLines: number[] = [];

  function listener(event: yaml.EventType, state: yaml.State): void {
    if (event === "open") {
      openLines.push(chunk.firstLine + state.line);
      return;
    }
    const line = openLines.pop() ?? chunk.firstLine;
    if (state.result === null || state.result instanceof YamlNode) return;
    const passed = budget.countWritten();
    if (passed) throw tooLargeAt(origin, line, passed);
    state.result = new YamlNode(state.result, line, keys);
  }

  // js-yaml counts some levels twice. Its limit protects the stack; the exact one is checked on the values.
  const options = { schema, listener, json: true, maxDepth: 2 * yamlLimits.depth };
  try {
    return { documents: yaml.loadAll(chunk.text, null, options).filter((each) => each instanceof YamlNode), keys };
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    // The exception holds the whole text, so it is not kept as a cause.
    const line = lineOfError(error, chunk, openLines);
    if (error.reason.startsWith("nesting exceeded")) throw tooLargeAt(origin, line, "depth");
    // Stray text at the top reads as one long string, and the parser stumbles only where that ends.
    const atTop = error.reason.startsWith("end of the stream")
      ? mistakeNear(chunk, origin, chunk.firstLine)
      : undefined;
    throw mistakeNear(chunk, origin, line) ?? atTop ?? invalidAt(origin, line, syntaxProblem(error.reason));
  }
}

function lineOfError({ reason, mark }: yaml.YAMLException, chunk: Chunk, openLines: readonly number[]): number {
  const { text, firstLine } = chunk;
  if (reason.startsWith("null byte")) return firstLine + countLineBreaks(text.slice(0, mark.position));
  // Where a quote or bracket was opened helps more than where the text ran out.
  return (reason.startsWith("unexpected end") ? openLines.at(-1) : undefined) ?? firstLine + mark.line;
}
