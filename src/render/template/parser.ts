import { Tokens } from "./lexer.ts";
import { parseString } from "./literals.ts";
import { type FindFunction, PipelineParser } from "./pipeline-parser.ts";
import type { Control, Node, Positioned, Program } from "./syntax.ts";
import { decode, encode } from "./values.ts";

interface Scope {
  readonly pipelines: PipelineParser;
  readonly isInRange: boolean;
  readonly isTopLevel: boolean;
}

/** Parses the structure of a template: text, control actions and definitions. */
export class Parser {
  readonly #tokens: Tokens;
  readonly #definitions = new Map<string, readonly Node[]>();

  constructor(
    source: string,
    private readonly findFunction: FindFunction,
  ) {
    this.#tokens = new Tokens(source);
  }

  /** Where parsing stopped. */
  get at(): number {
    return this.#tokens.at;
  }

  parse(): Program {
    const main = this.#list({ ...this.#newScope(), isTopLevel: true });
    const stray = this.#tokens.peek();
    if (stray.type !== "end") this.#tokens.fail(stray, `unexpected {{${stray.text}}}`);
    return { main, definitions: this.#definitions };
  }

  #newScope(): Scope {
    return { pipelines: new PipelineParser(this.#tokens, this.findFunction), isInRange: false, isTopLevel: false };
  }

  /** Stops at the end of the text, or before the keyword of an `else` or `end` action. */
  #list(scope: Scope): Node[] {
    const tokens = this.#tokens;
    const nodes: Node[] = [];
    while (tokens.peek().type !== "end") {
      const { type, text, at } = tokens.next();
      if (type === "text") nodes.push({ type, at, bytes: encode(text) });
      else if (tokens.sees("end") || tokens.sees("else")) break;
      else if (tokens.sees("define")) this.#define(scope);
      else nodes.push(this.#action(scope));
    }
    return nodes;
  }

  #action(scope: Scope): Node {
    const tokens = this.#tokens;
    const { text: keyword, at } = tokens.peek();
    switch (keyword) {
      case "if":
      case "with":
      case "range":
        return tokens.nested(() => scope.pipelines.scoped(() => this.#control(keyword, scope)));
      case "break":
      case "continue":
        if (!scope.isInRange) tokens.fail({ at }, `{{${keyword}}} outside {{range}}`);
        tokens.next();
        tokens.expect("}}");
        return { type: keyword, at };
      case "template":
      case "block": {
        tokens.next();
        const name = this.#name();
        const pipeline = keyword === "template" && tokens.accept("}}") ? undefined : scope.pipelines.parse("}}");
        if (keyword === "block") this.#definition(name, keyword, { at });
        return { type: "template", at, name, pipeline };
      }
      default:
        return { type: "action", at, pipeline: scope.pipelines.parse("}}") };
    }
  }

  #control(type: Control["type"], outer: Scope): Control {
    const tokens = this.#tokens;
    const { at } = tokens.next();
    const scope = { ...outer, isTopLevel: false };
    const pipeline = scope.pipelines.parse("}}", type === "range");
    const body = this.#list({ ...scope, isInRange: scope.isInRange || type === "range" });
    let otherwise: Node[] = [];
    if (tokens.accept("else")) {
      // A chained branch consumes the one `end` that they share.
      if (type !== "range" && tokens.sees(type)) return { type, at, pipeline, body, otherwise: [this.#action(scope)] };
      tokens.expect("}}");
      otherwise = this.#list(scope);
    }
    this.#end(type, { at });
    return { type, at, pipeline, body, otherwise };
  }

  #define({ isTopLevel }: Scope): void {
    const keyword = this.#tokens.next();
    if (!isTopLevel) this.#tokens.fail(keyword, "{{define}} cannot stand inside another action");
    const name = this.#name();
    this.#tokens.expect("}}");
    this.#definition(name, "define", keyword);
  }

  #definition(name: string, keyword: string, start: Positioned): void {
    const body = this.#tokens.nested(() => this.#list(this.#newScope()));
    this.#end(keyword, start);
    const earlier = this.#definitions.get(name);
    if (earlier === undefined || isBlank(earlier)) this.#definitions.set(name, body);
    else if (!isBlank(body)) this.#tokens.fail(start, `template ${JSON.stringify(decode(name))} is defined twice`);
  }

  #name(): string {
    const token = this.#tokens.next();
    return token.type === "string" ? parseString(token.text) : this.#tokens.unexpected(token, "a name in quotes");
  }

  #end(keyword: string, start: Positioned): void {
    const tokens = this.#tokens;
    if (tokens.sees("else")) tokens.fail(tokens.peek(), "unexpected {{else}}");
    if (!tokens.accept("end")) tokens.fail(start, `{{${keyword}}} has no {{end}}`);
    tokens.expect("}}");
  }
}

function isBlank(nodes: readonly Node[]): boolean {
  return nodes.every((node) => node.type === "text" && node.bytes.trim() === "");
}
