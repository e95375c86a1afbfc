/** A failure whose message is safe to show: it never quotes data, which may be secret. The caller adds the position. */
export class TemplateError extends Error {
  override readonly name = "TemplateError";
}

/** The template asks for more work, memory or output than it may have. */
export class TemplateTooLarge extends TemplateError {}

const MIB = 1024 * 1024;

const MAX_STEPS = 1_000_000;
const MAX_BYTES = 64 * MIB;
export const MAX_OUTPUT_BYTES = 16 * MIB;
/** Of actions and parentheses in the text, and of calls between templates. */
export const MAX_NESTING = 500;
/** Of values. */
const MAX_DEPTH = 200;

/**
 * What one run may still spend. Work is counted instead of timed, so that a template which renders on an idle machine
 * also renders on a busy one.
 */
export class Budget {
  #steps = MAX_STEPS;
  #bytes = MAX_BYTES;

  get spentSteps(): number {
    return MAX_STEPS - this.#steps;
  }

  /** A step is worth about a fifth of a microsecond: one action, or one element visited. */
  spendSteps(steps: number | bigint): void {
    this.#steps -= Math.max(0, Number(steps));
    if (!(this.#steps >= 0)) throw new TemplateTooLarge(`the template takes more than ${MAX_STEPS} steps`);
  }

  /** To be called before allocating. Nothing is ever given back. */
  spendBytes(bytes: number | bigint): void {
    this.#bytes -= Math.max(0, Number(bytes));
    if (!(this.#bytes >= 0))
      throw new TemplateTooLarge(`the template builds more than ${MAX_BYTES / MIB} MiB of values`);
  }

  /** For each element of a recursive walk: `set` can make a map contain itself, and shared parts multiply. */
  visit(depth: number): void {
    if (depth > MAX_DEPTH) throw new TemplateError(`a value contains itself or is nested over ${MAX_DEPTH} deep`);
    this.spendSteps(1);
  }
}
