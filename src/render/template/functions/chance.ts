/** Functions of chance and time are written once, and their stubs are the same code on a fixed seed and clock. */
import { createHash, randomBytes } from "node:crypto";
import { type Arguments, type Callable, type CallContext, define, type Kind, type Reuse } from "../callable.ts";
import { show } from "../values.ts";

/** 2020-02-03T04:05:06Z. Changing this, or any stub, makes every template that uses it generate new values. */
const STUB_NOW = 1_580_702_706_000;

export interface Chance extends CallContext {
  readonly bytes: (count: number) => Buffer;
}

export function ofTime(real: Callable): Callable {
  return { ...real, stub: (args, context) => real.call(args, { ...context, now: STUB_NOW }) };
}

/** In a probe, the bytes follow from the arguments alone, and `call` must skip whatever is slow. */
export function ofChance<const P extends readonly Kind[]>(
  params: P,
  reuse: Reuse<Arguments<P>>,
  call: (args: Arguments<P>, chance: Chance) => ReturnType<Callable["call"]>,
): Callable {
  const stub: Callable["call"] = (args, context) => {
    const seed = createHash("sha256")
      .update(JSON.stringify(args.map((arg) => show(arg, context.budget))))
      .update(context.salt ?? "")
      .digest("hex");
    let draws = 0;
    const bytes = (outputLength: number): Buffer =>
      createHash("shake256", { outputLength }).update(`${seed}/${draws++}`).digest();
    return call(args as Arguments<P>, { ...context, probe: true, now: STUB_NOW, bytes });
  };
  const real = define(params, (args, context) => call(args, { ...context, probe: false, bytes: randomBytes }));
  return { ...real, stub, reuse: reuse as unknown as Reuse };
}
