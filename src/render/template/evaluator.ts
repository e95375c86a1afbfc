import { counted } from "../../api/wording.ts";
import { TemplateError, TemplateTooLarge } from "./budget.ts";
import { AND, OR } from "./builtins.ts";
import { type Callable, type CallContext, type Kind, Receiver } from "./callable.ts";
import type { Field, Operand, Pipeline } from "./syntax.ts";
import { decode, isTrue, Opaque, typeName, type Value, wrongType } from "./values.ts";

interface Variable {
  readonly name: string;
  value: Value;
}

/** A call allocates, so it is slower than an action. */
const CALL_STEPS = 2;

/** Computes the values of pipelines in one run. `piped` is the result of the previous command, if there is one. */
export class Evaluator {
  /** Where to report an error. */
  at = 0;
  isImpure = false;
  /** Those of the running template, innermost last. */
  variables: Variable[] = [];

  constructor(private readonly context: CallContext) {}

  pipeline({ commands, variables, isAssignment }: Pipeline, dot: Value): Value {
    let piped: Value | undefined;
    for (const { head, args } of commands) {
      if (head.type === "constant" && head.value === null) this.#fail(head, "nil is not a command");
      piped = this.#operand(head, dot, args, piped);
    }
    const value = piped ?? null;
    for (const name of variables) {
      if (isAssignment) this.variable(name).value = value;
      else this.variables.push({ name, value });
    }
    return value;
  }

  variable(name: string): Variable {
    const index = this.variables.findLastIndex((variable) => variable.name === name);
    this.context.budget.spendSteps(((this.variables.length - index) * (1 + (name.length >> 6))) >> 4);
    const variable = this.variables[index];
    if (variable === undefined) throw new TemplateError(`undefined variable ${name}`);
    return variable;
  }

  #operand(operand: Operand, dot: Value, args: readonly Operand[] = [], piped?: Value): Value {
    this.at = operand.at;
    this.context.budget.spendSteps(1);
    if (operand.type === "function") return this.#call(operand, operand.callable, dot, args, piped);
    if (operand.type === "chain") {
      let receiver = this.#operand(operand.receiver, dot);
      this.context.budget.spendSteps(operand.path.length >> 1);
      for (const field of operand.path) receiver = this.#field(receiver, field, dot, []);
      return this.#field(receiver, operand.last, dot, args, piped);
    }
    if (args.length > 0 || piped !== undefined) throw new TemplateError("only a function can take arguments");
    switch (operand.type) {
      case "constant":
        return operand.value;
      case "dot":
        return dot;
      case "variable":
        return this.variable(operand.name).value;
      case "parentheses":
        return this.pipeline(operand.pipeline, dot);
    }
  }

  #field(receiver: Value, field: Field, dot: Value, args: readonly Operand[], piped?: Value): Value {
    const { name } = field;
    this.context.budget.spendSteps(weight(name));
    let value: Value | undefined;
    if (receiver instanceof Map) value = receiver.get(name);
    else if (receiver instanceof Opaque) {
      const method = receiver instanceof Receiver ? receiver.method(name) : undefined;
      if (method !== undefined) return this.#call(field, method, dot, args, piped);
      value = receiver.field(name);
    }
    if (value === undefined) return this.#fail(field, describeMissing(receiver, decode(name)));
    if (args.length > 0 || piped !== undefined) this.#fail(field, `.${decode(name)} cannot take arguments`);
    return value;
  }

  #call({ name, at }: Field, callable: Callable, dot: Value, args: readonly Operand[], piped?: Value): Value {
    this.at = at;
    checkCount(name, callable, args.length + (piped === undefined ? 0 : 1));
    if (callable === AND || callable === OR) return this.#firstThatIs(callable === OR, dot, args, piped);
    const values = args.map((arg) => this.#operand(arg, dot));
    if (piped !== undefined) values.push(piped);
    this.at = at;

    const { context } = this;
    const { params, rest = "any", call, stub, reuse } = callable;
    if (stub !== undefined) this.isImpure = true;
    let steps = CALL_STEPS;
    for (const value of values) steps += weight(value);
    context.budget.spendSteps(steps);
    try {
      const converted = values.map((value, i) => convert(value, params[i] ?? rest, args[i]?.type === "constant"));
      const result =
        reuse && context.draws
          ? context.draws.call(callable, reuse, converted, context)
          : (context.probe ? (stub ?? call) : call)(converted, context);
      context.budget.spendSteps(weight(result));
      return result;
    } catch (error) {
      if (error instanceof TemplateTooLarge) throw new TemplateTooLarge(`${name}: ${error.message}`);
      // Libraries quote their input, so neither their message nor the error itself is passed on.
      throw new TemplateError(`${name}: ${error instanceof TemplateError ? error.message : "invalid arguments"}`);
    }
  }

  /** Evaluates no further than the argument that decides an `and` or an `or`. */
  #firstThatIs(truth: boolean, dot: Value, args: readonly Operand[], piped?: Value): Value {
    let value: Value = null;
    for (const arg of args) {
      value = this.#operand(arg, dot);
      if (isTrue(value) === truth) return value;
    }
    return piped === undefined ? value : piped;
  }

  #fail({ at }: { readonly at: number }, message: string): never {
    this.at = at;
    throw new TemplateError(message);
  }
}

function describeMissing(receiver: Value, name: string): string {
  if (receiver instanceof Map) return `map has no entry for key "${name}"`;
  return `cannot read "${name}" of ${receiver === null ? "nil" : `a value of type ${typeName(receiver)}`}`;
}

function checkCount(name: string, { params, rest }: Callable, count: number): void {
  if (count === params.length || (count > params.length && rest !== undefined)) return;
  const wanted = `${rest === undefined ? "" : "at least "}${counted(params.length, "argument")}`;
  throw new TemplateError(`${name}: expected ${wanted}, got ${count}`);
}

/** As in Go, only a literal number adapts to its parameter. */
function convert(value: Value, kind: Kind, isLiteral: boolean): Value {
  switch (kind) {
    case "any":
      return value;
    case "string":
      if (typeof value === "string") return value;
      break;
    case "bool":
      if (typeof value === "boolean") return value;
      break;
    case "int":
      if (typeof value === "bigint") return value;
      if (isLiteral && typeof value === "number" && Number.isInteger(value) && Math.abs(value) < 2 ** 63) {
        return BigInt(value);
      }
      break;
    case "float":
      if (typeof value === "number" || (isLiteral && typeof value === "bigint")) return Number(value);
      break;
    case "map":
      if (value === null || value instanceof Map) return value ?? new Map();
      break;
    case "list":
      if (value === null || Array.isArray(value)) return value ?? [];
      break;
  }
  throw wrongType(kind, value);
}

/** The steps that one pass over a value costs. */
function weight(value: Value): number {
  if (typeof value === "string") return value.length >> 6;
  return Array.isArray(value) ? value.length >> 4 : 0;
}
