import { isUtf8 } from "node:buffer";
import { Budget, MAX_NESTING, MAX_OUTPUT_BYTES, TemplateError, TemplateTooLarge } from "./budget.ts";
import type { CallContext } from "./callable.ts";
import { escapeHtmlText } from "./escapes.ts";
import { Evaluator } from "./evaluator.ts";
import type { Control, Node, Pipeline, Program } from "./syntax.ts";
import { decode, encode, isAscii, isTrue, show, entriesByKey, unwrap, type Value, wrongType } from "./values.ts";

export type Replace = (value: string, pipeline: Pipeline) => string;

type Jump = "break" | "continue" | undefined;

/** One run of a template: control flow and output. */
export class Execution {
  readonly #budget = new Budget();
  readonly #evaluator: Evaluator;
  #output = "";
  #depth = 0;
  /** The first action that printed bytes which are not text by themselves. A later one may still complete them. */
  #binaryAt: number | undefined;

  constructor(
    private readonly program: Program,
    context: Omit<CallContext, "budget">,
    private readonly escapeHtml: boolean,
    private readonly replace?: Replace,
  ) {
    this.#evaluator = new Evaluator({ ...context, budget: this.#budget });
  }

  /** Where the run stopped. */
  get at(): number {
    return this.#evaluator.at;
  }

  get spentSteps(): number {
    return this.#budget.spentSteps;
  }

  run(data: Value): { text: string; isImpure: boolean } {
    this.#invoke(this.program.main, data);
    if (this.#binaryAt !== undefined && !isText(this.#output)) {
      this.#evaluator.at = this.#binaryAt;
      throw new TemplateError("the output is not valid UTF-8; pass binary data through b64enc");
    }
    return { text: decode(this.#output), isImpure: this.#evaluator.isImpure };
  }

  #invoke(body: readonly Node[], dot: Value): void {
    const callers = this.#evaluator.variables;
    this.#evaluator.variables = [{ name: "$", value: dot }];
    this.#list(body, dot);
    this.#evaluator.variables = callers;
  }

  #list(nodes: readonly Node[], dot: Value): Jump {
    if (this.#depth++ > MAX_NESTING) throw new TemplateError(`template calls are nested over ${MAX_NESTING} deep`);
    let jump: Jump;
    for (const node of nodes) {
      jump = this.#node(node, dot);
      if (jump !== undefined) break;
    }
    this.#depth--;
    return jump;
  }

  #node(node: Node, dot: Value): Jump {
    const evaluator = this.#evaluator;
    evaluator.at = node.at;
    this.#budget.spendSteps(1);
    switch (node.type) {
      case "text":
        this.#write(node.bytes);
        return undefined;
      case "action": {
        const value = evaluator.pipeline(node.pipeline, dot);
        evaluator.at = node.at;
        if (node.pipeline.variables.length === 0) this.#print(value, node.pipeline);
        return undefined;
      }
      case "template": {
        const body = this.program.definitions.get(node.name);
        if (body === undefined) throw new TemplateError(`template ${JSON.stringify(decode(node.name))} is not defined`);
        this.#budget.spendSteps(node.name.length >> 6);
        this.#invoke(body, node.pipeline === undefined ? null : evaluator.pipeline(node.pipeline, dot));
        return undefined;
      }
      case "break":
      case "continue":
        return node.type;
      default: {
        const mark = evaluator.variables.length;
        const jump = this.#control(node, dot);
        this.#forgetVariables(mark);
        return jump;
      }
    }
  }

  #control(node: Control, dot: Value): Jump {
    const value = this.#evaluator.pipeline(node.pipeline, dot);
    if (node.type === "range") return this.#range(node, value, dot);
    return isTrue(value) ? this.#list(node.body, node.type === "with" ? value : dot) : this.#list(node.otherwise, dot);
  }

  #range({ at, pipeline, body, otherwise }: Control, container: Value, dot: Value): Jump {
    const evaluator = this.#evaluator;
    evaluator.at = at;
    const mark = evaluator.variables.length;
    const [element, index] = pipeline.variables.map((name) => evaluator.variable(name)).reverse();
    if (index !== undefined && typeof container === "bigint") {
      throw new TemplateError("a range over an int takes one variable");
    }
    let isEmpty = true;
    for (const [key, value] of entriesOf(unwrap(container), this.#budget)) {
      isEmpty = false;
      this.#budget.spendSteps(1);
      if (index !== undefined) index.value = typeof key === "number" ? BigInt(key) : key;
      if (element !== undefined) element.value = value;
      if (this.#list(body, value) === "break") break;
      this.#forgetVariables(mark);
    }
    // In Go, a break in the else branch ends this range, while a continue reaches the one around it.
    return isEmpty && this.#list(otherwise, dot) === "continue" ? "continue" : undefined;
  }

  #forgetVariables(mark: number): void {
    const { variables } = this.#evaluator;
    while (variables.length > mark) variables.pop();
  }

  #print(value: Value, pipeline: Pipeline): void {
    if (value === null) return this.#write(this.escapeHtml ? "" : "<no value>");
    const shown = show(value, this.#budget);
    const bytes = this.replace ? encode(this.replace(decode(shown), pipeline)) : shown;
    if (typeof value === "number") this.#budget.spendSteps(4);
    if (this.#binaryAt === undefined && !isText(bytes)) this.#binaryAt = this.at;
    this.#write(this.escapeHtml ? escapeHtmlText(bytes, this.#budget) : bytes);
  }

  #write(bytes: string): void {
    if (this.#output.length + bytes.length > MAX_OUTPUT_BYTES) {
      throw new TemplateTooLarge(`the output is larger than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`);
    }
    this.#output += bytes;
  }
}

function isText(bytes: string): boolean {
  return isAscii(bytes) || isUtf8(Buffer.from(bytes, "latin1"));
}

function entriesOf(container: Value, budget: Budget): Iterable<readonly [number | string, Value]> {
  if (container === null) return [];
  if (Array.isArray(container)) return container.entries();
  if (container instanceof Map) return entriesByKey(container, budget);
  if (typeof container === "bigint") return countTo(container);
  throw wrongType("a list, a map or an int to range over", container);
}

function* countTo(end: bigint): Generator<[number, bigint]> {
  for (let i = 0; i < end; i++) yield [i, BigInt(i)];
}
