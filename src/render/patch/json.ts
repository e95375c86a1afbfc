/** JSON Patch (RFC 6902), as leniently as Kustomize reads it. A change copies the path to it and shares the rest. */
import { canonicalJson } from "../../api/digest.ts";
import { isMapping } from "../../api/json.ts";
import { yamlLimits } from "../yaml/limits.ts";
import { own, PatchProblem } from "./problem.ts";

type Pointer = readonly string[];
type Change = "add" | "replace" | "remove";

interface PatchOperation {
  readonly op: (typeof OPERATIONS)[number];
  /** Names it in messages. */
  readonly title: string;
  readonly path: Pointer;
  readonly from: Pointer;
  readonly value: unknown;
}

const OPERATIONS = ["add", "remove", "replace", "move", "copy", "test"] as const;
/** Copying a key of a large mapping is far slower than visiting it. */
const KEY_STEPS = 10;

/** Told what applying a patch costs, as it goes. Either may throw. */
export interface PatchMeter {
  readonly steps: (count: number) => void;
  readonly copy: (item: unknown) => void;
}

export function parseOperations(items: readonly unknown[]): PatchOperation[] {
  return items.map((item, index) => {
    const title = `operation ${index + 1}`;
    const fields = isMapping(item) ? item : {};
    const op = OPERATIONS.find((name) => name === fields.op);
    if (!op) throw new PatchProblem(`${title} needs an op, one of ${OPERATIONS.join(", ")}`);
    if (["add", "replace", "test"].includes(op) && fields.value === undefined) {
      throw new PatchProblem(`${title} (${op}) needs a value`);
    }
    const path = parsePointer(fields.path, `the path of ${title}`);
    const from = op === "move" || op === "copy" ? parsePointer(fields.from, `the from of ${title}`) : [];
    return { op, title: `${title} (${op} ${String(fields.path)})`, path, from, value: fields.value };
  });
}

function parsePointer(text: unknown, what: string): Pointer {
  if (typeof text !== "string" || !/^(\/|$)/.test(text)) {
    throw new PatchProblem(`${what} must be a JSON Pointer, like /spec/replicas`);
  }
  return text
    .split("/")
    .slice(1)
    .map((token) => token.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function applyOperations(document: unknown, operations: readonly PatchOperation[], meter: PatchMeter): unknown {
  return operations.reduce((current, { op, title, path, from, value }) => {
    const fail = (problem: string): never => {
      throw new PatchProblem(`${title}: ${problem}`);
    };
    meter.steps(widthAlong(current, path) + widthAlong(current, from));
    const put = (into: unknown, change: Change, item: unknown): unknown => {
      if (isDeeper(item, yamlLimits.depth - path.length, meter)) fail("the result is nested too deeply");
      return edit(into, path, change, item, fail);
    };
    if (op === "add" || op === "replace") return put(current, op, value);
    if (op === "remove") return find(current, path) === undefined ? current : edit(current, path, op, undefined, fail);
    if (op === "test") {
      const found = find(current, path) ?? null;
      return canonicalJson(found) === canonicalJson(value) ? current : fail("the object holds something else there");
    }
    const item = find(current, from);
    if (item === undefined) fail("there is nothing at from");
    if (op === "move") return put(edit(current, from, "remove", undefined, fail), "add", item);
    meter.copy(item);
    return put(current, "add", item);
  }, document);
}

function find(document: unknown, path: Pointer): unknown {
  return path.reduce(child, document);
}

/** A change copies every list and mapping on the way to it. */
function widthAlong(node: unknown, path: Pointer): number {
  let width = 0;
  for (const token of path) {
    if (typeof node !== "object" || node === null) break;
    width += Array.isArray(node) ? node.length : KEY_STEPS * Object.keys(node).length;
    node = child(node, token);
  }
  return width;
}

function child(parent: unknown, token: string): unknown {
  if (Array.isArray(parent)) return parent[position(token, parent.length) ?? parent.length];
  return isMapping(parent) ? own(parent, token) : undefined;
}

/** Among `count` places. A negative index counts from the end. */
function position(token: string, count: number): number | undefined {
  if (!/^-?\d+$/.test(token)) return undefined;
  const index = Number(token) < 0 ? Number(token) + count : Number(token);
  return index >= 0 && index < count ? index : undefined;
}

function edit(node: unknown, path: Pointer, change: Change, item: unknown, fail: (problem: string) => never): unknown {
  const [token, ...rest] = path;
  if (token === undefined) return item;
  const here = rest.length === 0 ? change : "replace";
  const next = (): unknown => edit(child(node, token), rest, change, item, fail);
  if (Array.isArray(node)) {
    const isAdding = here === "add";
    const index = isAdding && token === "-" ? node.length : position(token, node.length + Number(isAdding));
    if (index === undefined) return fail("the list has no such position");
    return here === "remove" ? node.toSpliced(index, 1) : node.toSpliced(index, Number(!isAdding), next());
  }
  if (!isMapping(node)) return fail("the parent of that path does not exist; add it first");
  if (here === "remove") return Object.fromEntries(Object.entries(node).filter(([key]) => key !== token));
  // A computed key defines a property, even one named __proto__.
  return { ...node, [token]: next() };
}

function isDeeper(value: unknown, levels: number, meter: PatchMeter): boolean {
  meter.steps(1);
  if (levels < 0) return true;
  return (
    typeof value === "object" &&
    value !== null &&
    Object.values(value).some((item) => isDeeper(item, levels - 1, meter))
  );
}
