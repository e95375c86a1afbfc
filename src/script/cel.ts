import {
  type CelEnv,
  celEnv,
  celFunc,
  type CelInput,
  celListConcat,
  type CelMap,
  celMap,
  CelScalar,
  celType,
  type CelValue,
  isCelError,
  isCelList,
  isCelMap,
  isCelUint,
  listType,
  parse,
  plan,
} from "@bufbuild/cel";
import { Deadline } from "./deadline.ts";
import { atLine, ScriptError } from "./error.ts";
import type { CelJob, JobResult } from "./job.ts";
import { checkDepth, memoryExceeded, type ScriptLimits, SizeBudget } from "./limits.ts";

const { BOOL, BYTES, DYN, STRING } = CelScalar;
const LIST = listType(DYN);
const LIST_ITEM_BYTES = 32;

/** Strings are matched too, raw ones first, so that the `//` of a URL is passed over. */
const STRING_OR_COMMENT = /\bb?r("""|'''|"|')[^]*?(?:\1|$)|("""|'''|"|')(?:\\[^]|[^\\])*?(?:\2|\\?$)|\/\/[^\r\n]*/gi;

// The library takes a key whose value is null for absent. `has`, `in` and map literals all go through this method.
(Object.getPrototypeOf(celMap(new Map())) as CelMap).has = function (this: CelMap, key) {
  return this.get(key) !== undefined;
};

/** The library has `matches` only as a method. */
const matchesMethod = plan(celEnv(), parse("text.matches(pattern)"));

function matches(text: string, pattern: string): boolean {
  const result = matchesMethod({ text, pattern });
  if (isCelError(result)) throw new Error(result.message);
  return result === true;
}

/** The parser takes a comment only before a line break, and never two in a row. Blanks keep every position. */
function withoutComments(source: string): string {
  return source.replace(STRING_OR_COMMENT, (token) => (token.startsWith("//") ? " ".repeat(token.length) : token));
}

function toCel(value: unknown, depth = 0): CelInput {
  checkDepth(depth);
  if (typeof value === "number") return Number.isInteger(value) && Math.abs(value) < 2 ** 63 ? BigInt(value) : value;
  if (typeof value === "string" || typeof value === "boolean" || typeof value === "bigint") return value;
  if (typeof value !== "object" || value === null) return null;
  if (Array.isArray(value)) return value.map((item) => toCel(item, depth + 1));
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return new Map(fields.map(([key, item]) => [key, toCel(item, depth + 1)]));
}

function fromCel(value: CelValue, budget: SizeBudget, depth = 0): unknown {
  checkDepth(depth);
  budget.spend(typeof value === "string" || value instanceof Uint8Array ? value.length : 0);
  const inner = (item: CelValue): unknown => fromCel(item, budget, depth + 1);
  if (typeof value === "number" && !Number.isFinite(value)) throw new ScriptError(`JSON cannot hold ${value}`);
  if (typeof value === "bigint") return Number(value);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (isCelUint(value)) return Number(value.value);
  if (isCelList(value)) return Array.from(value, inner);
  if (isCelMap(value)) return Object.fromEntries(Array.from(value, ([key, item]) => [inner(key), inner(item)]));
  throw new ScriptError(`JSON cannot hold a ${celType(value).name}`);
}

function parseRule(source: string): ReturnType<typeof parse> {
  try {
    return parse(source);
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    throw new ScriptError(message.replace(/^<input>:(\d+):(\d+): /, "line $1: syntax error at column $2: "));
  }
}

export class CelRunner {
  private readonly deadline: Deadline;
  private readonly env: CelEnv;
  private builtBytes = 0;
  private exhausted = false;

  constructor(private readonly limits: ScriptLimits) {
    this.deadline = new Deadline(limits.timeMs);
    // Only `+` can double a value in one step, and one huge allocation can end the process and not just this thread.
    this.env = celEnv({
      funcs: [
        celFunc("matches", [STRING, STRING], BOOL, matches),
        celFunc("_+_", [STRING, STRING], STRING, (left, right) => {
          this.checkMemory((this.builtBytes += left.length + right.length));
          return left + right;
        }),
        celFunc("_+_", [BYTES, BYTES], BYTES, (left, right) => {
          this.checkMemory((this.builtBytes += left.length + right.length));
          return Buffer.concat([left, right]);
        }),
        // Bytes live outside the heap, where the limit of the thread does not reach.
        celFunc("bytes", [STRING], BYTES, (text) => {
          this.checkMemory((this.builtBytes += text.length));
          return Buffer.from(text);
        }),
        celFunc("_+_", [LIST, LIST], LIST, (left, right) => {
          this.checkMemory((left.size + right.size) * LIST_ITEM_BYTES);
          return celListConcat(left, right);
        }),
      ],
    });
  }

  run(job: CelJob): JobResult {
    this.builtBytes = 0;
    this.exhausted = false;
    const outcome = this.deadline.run(() => this.evaluate(job));
    // `||` and `exists` absorb errors, and must not hide this one.
    return this.exhausted ? { type: "failed", message: memoryExceeded(this.limits) } : outcome;
  }

  private evaluate({ source: written, variables }: CelJob): unknown {
    const source = withoutComments(written);
    const parsed = parseRule(source);
    const bindings: Record<string, CelInput> = Object.create(null);
    for (const [name, value] of Object.entries(variables)) bindings[name] = toCel(value);
    const result = plan(this.env, parsed)(bindings);
    if (!isCelError(result)) return fromCel(result, new SizeBudget(this.limits.resultBytes));
    // Errors of arithmetic carry no position.
    const offset = source.trim().includes("\n")
      ? parsed.sourceInfo?.positions[String(result.exprId)]
      : source.search(/\S/);
    const line = offset === undefined ? undefined : source.slice(0, offset + 1).split("\n").length;
    throw new ScriptError(atLine(line, result.message));
  }

  private checkMemory(bytes: number): void {
    this.exhausted ||= bytes > this.limits.memoryBytes;
    if (this.exhausted) throw new ScriptError(memoryExceeded(this.limits));
  }
}
