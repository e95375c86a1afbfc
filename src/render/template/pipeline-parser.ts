import type { Callable } from "./callable.ts";
import type { Tokens } from "./lexer.ts";
import { parseCharacter, parseNumber, parseString } from "./literals.ts";
import type { Command, Field, Operand, Pipeline } from "./syntax.ts";
import { encode } from "./values.ts";

export type FindFunction = (name: string) => Callable | undefined;

/** Parses what stands inside the actions of one template or definition, and knows which variables are in scope. */
export class PipelineParser {
  readonly #variables = new Set(["$"]);
  readonly #declared: string[] = [];

  constructor(
    private readonly tokens: Tokens,
    private readonly findFunction: FindFunction,
  ) {}

  scoped<T>(parse: () => T): T {
    const mark = this.#declared.length;
    const result = parse();
    for (const name of this.#declared.splice(mark)) this.#variables.delete(name);
    return result;
  }

  /** Consumes the closer too. */
  parse(closer: "}}" | ")", isRange = false): Pipeline {
    const { tokens } = this;
    const variables = this.#targets(isRange);
    const isAssignment = variables.length > 0 && tokens.accept("=");
    if (variables.length > 0 && !isAssignment) tokens.expect(":=");
    const commands = [this.#command()];
    while (tokens.accept("|") && !tokens.sees(closer)) {
      const command = this.#command();
      const { head } = command;
      if (head.type === "constant" || head.type === "dot") tokens.fail(head, "only a function can follow |");
      commands.push(command);
    }
    tokens.expect(closer);
    return { variables, isAssignment, commands };
  }

  #targets(isRange: boolean): string[] {
    const { tokens } = this;
    if (tokens.peek().type !== "variable") return [];
    const isPair = isRange && tokens.sees(",", 1);
    if (!isPair && !tokens.sees(":=", 1) && !tokens.sees("=", 1)) return [];
    const first = this.#declare();
    return tokens.accept(",") ? [first, this.#declare()] : [first];
  }

  #declare(): string {
    const token = this.tokens.next();
    if (token.type !== "variable") this.tokens.unexpected(token, "a variable");
    if (!this.#variables.has(token.text)) this.#declared.push(token.text);
    this.#variables.add(token.text);
    return token.text;
  }

  #command(): Command {
    const { tokens } = this;
    const head = this.#operand();
    const args: Operand[] = [];
    while (!tokens.sees("}}") && !tokens.sees("|") && !tokens.sees(")")) {
      const next = tokens.peek();
      if (!next.isAfterSpace) {
        const isHyphenated = next.text.startsWith("-");
        if (isHyphenated) tokens.fail(next, 'a name cannot contain "-"; use index to read such a key');
        tokens.unexpected(next, "a space");
      }
      args.push(this.#operand());
    }
    return { head, args };
  }

  #operand(): Operand {
    const { tokens } = this;
    const { at, type } = tokens.peek();
    const receiver: Operand = type === "field" ? { type: "dot", at } : this.#term();
    const path: Field[] = [];
    if (type === "field") path.push(this.#field());
    else if (receiver.type === "constant" || receiver.type === "dot") return receiver;
    while (tokens.peek().type === "field" && !tokens.peek().isAfterSpace) path.push(this.#field());
    const last = path.pop();
    return last === undefined ? receiver : { type: "chain", at, receiver, path, last };
  }

  #field(): Field {
    const { text, at } = this.tokens.next();
    return { name: encode(text.slice(1)), at };
  }

  #term(): Operand {
    const token = this.tokens.next();
    const { text, at } = token;
    switch (token.type) {
      case "string":
        return { type: "constant", at, value: parseString(text) };
      case "character":
        return { type: "constant", at, value: parseCharacter(text) };
      case "number":
        return { type: "constant", at, value: parseNumber(text) };
      case "variable":
        if (!this.#variables.has(text)) this.tokens.fail(token, `undefined variable ${text}`);
        return { type: "variable", at, name: text };
      case "word": {
        if (text === "nil") return { type: "constant", at, value: null };
        if (text === "true" || text === "false") return { type: "constant", at, value: text === "true" };
        const callable = this.findFunction(text) ?? this.tokens.fail(token, `function "${text}" is not defined`);
        return { type: "function", at, name: text, callable };
      }
      default:
        if (text === ".") return { type: "dot", at };
        if (text === "(") return { type: "parentheses", at, pipeline: this.tokens.nested(() => this.parse(")")) };
        return this.tokens.unexpected(token, "a value");
    }
  }
}
