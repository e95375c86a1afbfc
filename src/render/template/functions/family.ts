import { type Callable, Receiver } from "../callable.ts";
import type { Value } from "../values.ts";

/** Related functions, by the names that templates call them. */
export type FunctionFamily = Readonly<Record<string, Callable>>;

/** Adds `mustFirst` beside `first`. In Sprig one panics where the other returns an error, and both stop a template. */
export function withMustForms(family: FunctionFamily): FunctionFamily {
  const forms = Object.entries(family).map(([name, f]) => [`must${name.charAt(0).toUpperCase()}${name.slice(1)}`, f]);
  return { ...family, ...Object.fromEntries(forms) };
}

/** A Go value whose methods are a table. */
export abstract class Struct extends Receiver {
  protected abstract methods(): FunctionFamily;

  method(name: string): Callable | undefined {
    const methods = this.methods();
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }

  override toValue(): Value {
    return this.underlying() ?? this.toString();
  }
}
