import type { Callable } from "../callable.ts";
import { Opaque, type Value } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

/** A Go value whose methods are a table. */
export abstract class Struct extends Opaque {
  protected abstract methods(): FunctionFamily;

  override method(name: string): Callable | undefined {
    const methods = this.methods();
    return Object.hasOwn(methods, name) ? methods[name] : undefined;
  }

  override toValue(): Value {
    return this.underlying() ?? this.toString();
  }
}
