/** Lets one run of a template use the random values of an earlier one, although the template has been edited since. */
import type { Callable, CallContext, Part, Remains, Reuse } from "./callable.ts";
import type { Value } from "./values.ts";

/** The calls of random functions in one run, numbered in the order in which they are made. */
export class Draws {
  readonly made: Part[][] = [];

  /** `salt` gives each stub a value of its own, by which it can be found in the output. */
  constructor(
    private readonly salt: string,
    private readonly remainsOf: (index: number) => Remains | undefined = () => undefined,
  ) {}

  call({ call, stub = call }: Callable, reuse: Reuse, args: Value[], context: CallContext): Value {
    const index = this.made.length;
    const remains = this.remainsOf(index);
    const result = context.probe
      ? stub(args, { ...context, salt: `${this.salt}/${index}` })
      : ((remains && reuse.restore(remains, args, context)) ?? call(args, context));
    this.made.push(reuse.partsOf(result, args));
    return result;
  }
}

/** For a function whose result is one text, any of which is as good as another. */
export function reusableText<A>(patternFor: (result: string) => string): Reuse<A> {
  return {
    partsOf: (result) => (typeof result === "string" ? [{ text: result, pattern: patternFor(result) }] : []),
    restore: ([text]) => text,
  };
}
