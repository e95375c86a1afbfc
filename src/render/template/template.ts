import { ReconcileError } from "../../api/failure.ts";
import type { RenderBudget } from "../budget.ts";
import { TemplateError, TemplateTooLarge } from "./budget.ts";
import { builtins } from "./builtins.ts";
import type { Functions } from "./callable.ts";
import type { Draws } from "./draws.ts";
import { Execution, type Replace } from "./execution.ts";
import { footprintOf } from "./footprint.ts";
import { Parser } from "./parser.ts";
import { encode, fromJson, type Value, type ValueMap } from "./values.ts";

export interface RenderOptions {
  /** Plain JSON. Each run works on its own copy, so `set` and the like never change what is passed here. */
  readonly data: Readonly<Record<string, unknown>>;
  /** Plain JSON, by identifier. An object that is also in `data` is copied once, so an edit shows in both. */
  readonly resources?: ReadonlyMap<string, object>;
  /** Puts deterministic stubs in place of the functions of chance and time. */
  readonly probe?: boolean;
  /** Sees, and may answer, every call of a random function. */
  readonly draws?: Draws;
  /** Milliseconds since the epoch. */
  readonly now: number;
  /** Escapes what actions print, as Go's html/template does in running text. */
  readonly escapeHtml?: boolean;
  /** Gives what an action prints in place of its value. */
  readonly replace?: Replace;
  /** Leads this run's messages, for a text that was parsed once and stands in several places. */
  readonly origin?: string;
  /** Is charged this run's steps. */
  readonly budget?: RenderBudget;
}

interface TemplateOutput {
  readonly text: string;
  /** Whether this run called a function of chance or time, or its stub. */
  readonly isImpure: boolean;
}

/** Holds no state between runs. Throws `TemplateInvalid` or `TooLarge`. */
export interface Template {
  render(options: RenderOptions): TemplateOutput;
  /** What there is in `data` that can decide the cost of a run. */
  footprint(data: RenderOptions["data"]): unknown[];
}

/**
 * Parses Go's text/template language. `functions` add to the built-in ones, and `origin` leads every error message.
 * Text without actions renders as itself, and its data is never copied.
 */
export function parseTemplate(text: string, origin: string, functions: Functions): Template {
  if (!text.includes("{{")) return { render: () => ({ text, isImpure: false }), footprint: () => [] };
  const parser = new Parser(text, (name) => functions.get(name) ?? builtins.get(name));

  function locating<T>(place: string, progress: { readonly at: number }, work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      const reason = error instanceof TemplateTooLarge ? "TooLarge" : "TemplateInvalid";
      throw new ReconcileError(reason, `${place}, ${position(text, progress.at)}: ${error.message}`);
    }
  }

  const program = locating(origin, parser, () => parser.parse());
  let footprint: Template["footprint"] | undefined;
  return {
    footprint: (data) => (footprint ??= footprintOf(program))(data),
    render(options) {
      const { data, resources = new Map<string, object>(), probe = false, now, escapeHtml = false } = options;
      const converted = new Map<unknown, Value>();
      const copies: ValueMap = new Map();
      for (const [identifier, resource] of resources) {
        const copy = fromJson(resource);
        converted.set(resource, copy);
        copies.set(encode(identifier), copy);
      }
      const context = { now, probe, draws: options.draws, resources: copies };
      const execution = new Execution(program, context, escapeHtml, options.replace);
      const place = options.origin ?? origin;
      const output = locating(place, execution, () => execution.run(fromJson(data, converted)));
      options.budget?.spend("templateSteps", execution.spentSteps, place);
      return output;
    },
  };
}

function position(text: string, at: number): string {
  const lines = text.slice(0, at).split("\n");
  return `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}
