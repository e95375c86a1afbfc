import type { Callable } from "./callable.ts";
import type { Value } from "./values.ts";

/** An offset into the template's text. */
export interface Positioned {
  readonly at: number;
}

export interface Field extends Positioned {
  readonly name: string;
}

interface Constant {
  readonly type: "constant";
  readonly value: Value;
}

export type Operand = Positioned &
  (
    | Constant
    | { readonly type: "dot" }
    | { readonly type: "variable"; readonly name: string }
    | { readonly type: "function"; readonly name: string; readonly callable: Callable }
    | { readonly type: "parentheses"; readonly pipeline: Pipeline }
    | { readonly type: "chain"; readonly receiver: Operand; readonly path: readonly Field[]; readonly last: Field }
  );

export interface Command {
  readonly head: Operand;
  readonly args: readonly Operand[];
}

export interface Pipeline {
  readonly variables: readonly string[];
  /** `=` as opposed to `:=`. */
  readonly isAssignment: boolean;
  readonly commands: readonly Command[];
}

export interface Control extends Positioned {
  readonly type: "if" | "with" | "range";
  readonly pipeline: Pipeline;
  readonly body: readonly Node[];
  readonly otherwise: readonly Node[];
}

export type Node =
  | Control
  | (Positioned &
      (
        | { readonly type: "text"; readonly bytes: string }
        | { readonly type: "action"; readonly pipeline: Pipeline }
        | { readonly type: "template"; readonly name: string; readonly pipeline: Pipeline | undefined }
        | { readonly type: "break" | "continue" }
      ));

export interface Program {
  readonly main: readonly Node[];
  readonly definitions: ReadonlyMap<string, readonly Node[]>;
}
