import { posix } from "node:path";
import { type Callable, define } from "../callable.ts";
import type { Value } from "../values.ts";
import type { FunctionFamily } from "./family.ts";

function clean(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/s, "");
}

function onPath(call: (path: string) => Value): Callable {
  return define(["string"], ([path], { budget }) => {
    budget.spendSteps(path.length);
    return call(path);
  });
}

const base = onPath((path) => posix.basename(path) || (path ? "/" : "."));
const dir = onPath((path) => clean(path.slice(0, path.lastIndexOf("/") + 1)));
const ext = onPath((path) => (path.lastIndexOf(".") > path.lastIndexOf("/") ? path.slice(path.lastIndexOf(".")) : ""));
const isAbs = onPath((path) => path.startsWith("/"));

/** The `os` forms behave as on Linux wherever the controller runs. */
export const pathFunctions: FunctionFamily = {
  base,
  dir,
  ext,
  isAbs,
  clean: onPath(clean),
  osBase: base,
  osDir: dir,
  osExt: ext,
  osIsAbs: isAbs,
  osClean: onPath(clean),
};
