/** Finds which of its data can decide how much a template does and prints. It errs towards too much. */
import { isMapping } from "../../api/json.ts";
import type { Node, Operand, Pipeline, Program } from "./syntax.ts";

type Path = readonly string[];

/** `printed` is for a field that only goes into the output, so that nothing but its length matters. */
type Use = "printed" | "printedInLoop" | "computed";

/** These change nothing, and the length of their result hardly depends on what a text says. */
const FORMATTERS = new Set(
  "quote squote lower upper title trim trunc toString print b64enc sha256sum default".split(" "),
);
/** No name is longer. Printed once, any text up to this length is as good as another. */
const SHORT = 256;

/** Two sets of data that give equal results here cost the template the same, give or take the length of a name. */
export function footprintOf({ main }: Program): (data: unknown) => unknown[] {
  const uses = new Map<string, { readonly path: Path; readonly use: Use }>();

  // Anything else that the dot or a variable holds, also in a named template, came from a pipeline that counts in full.
  function visitOperand(operand: Operand, isDotRoot: boolean, use: Use, path: Path = []): void {
    if (operand.type === "chain") {
      const names = [...operand.path, operand.last].map(({ name }) => name);
      visitOperand(operand.receiver, isDotRoot, use, [...names, ...path]);
    } else if (operand.type === "parentheses") visitPipeline(operand.pipeline, isDotRoot, "computed");
    else if (operand.type === "dot" ? isDotRoot : operand.type === "variable" && operand.name === "$")
      uses.set(`${use}/${path.join(".")}`, { path, use });
  }

  function visitPipeline({ commands }: Pipeline, isDotRoot: boolean, use: Use): void {
    for (const { head, args } of commands) for (const operand of [head, ...args]) visitOperand(operand, isDotRoot, use);
  }

  function visit(nodes: readonly Node[], isDotRoot: boolean, printed: Use): void {
    for (const node of nodes) {
      if (!("pipeline" in node) || !node.pipeline) continue;
      visitPipeline(
        node.pipeline,
        isDotRoot,
        node.type === "action" && onlyPrints(node.pipeline) ? printed : "computed",
      );
      if (!("body" in node)) continue;
      visit(node.body, isDotRoot && node.type === "if", node.type === "range" ? "printedInLoop" : printed);
      visit(node.otherwise, isDotRoot, printed);
    }
  }

  visit(main, true, "printed");
  return (data) =>
    [...uses.values()].map(({ path, use }) => {
      const value = valueAt(data, path);
      if (use === "computed" || typeof value !== "string") return value;
      return { length: use === "printed" ? Math.max(value.length, SHORT) : value.length };
    });
}

function onlyPrints({ variables, commands }: Pipeline): boolean {
  const isPlain = (operand: Operand): boolean =>
    operand.type === "chain"
      ? isPlain(operand.receiver)
      : operand.type !== "parentheses" && (operand.type !== "function" || FORMATTERS.has(operand.name));
  return variables.length === 0 && commands.every(({ head, args }) => [head, ...args].every(isPlain));
}

/** Names that are not ASCII are held as bytes and so are not found. The walk then stops early, and takes in more. */
function valueAt(data: unknown, [name, ...rest]: Path): unknown {
  return name !== undefined && isMapping(data) && Object.hasOwn(data, name) ? valueAt(data[name], rest) : data;
}
