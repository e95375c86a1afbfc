/** From a syntax tree to plain JSON values. Aliases become copies, so no two places share an object. */
import type { ReconcileError } from "../../api/failure.ts";
import { isMapping } from "../../api/json.ts";
import { type YamlBudget, yamlLimits } from "./limits.ts";
import { type Chunk, invalidAt, mistakeNear, tooLargeAt } from "./problems.ts";
import { CORE_TAG, keyText, PLAIN, resolveScalar, type ScalarValue } from "./scalars.ts";
import { type Mapping, Scalar, type YamlChild, YamlNode } from "./syntax.ts";

const ORDINARY = { enumerable: true, writable: true, configurable: true };

export class ValueBuilder {
  /** For a list, the line of each item. For a mapping, each key followed by its line. */
  readonly #lines = new Map<object, readonly (string | number)[]>();

  constructor(
    private readonly chunk: Chunk,
    private readonly keys: readonly YamlNode[],
    private readonly origin: string,
    private readonly budget: YamlBudget,
  ) {}

  lineOf(parent: object, key: string | number): number | undefined {
    const lines = this.#lines.get(parent) ?? [];
    const line = lines[typeof key === "number" ? key : lines.lastIndexOf(key) + 1];
    return typeof line === "number" ? line : undefined;
  }

  build(child: YamlChild, line: number, depth = 0): unknown {
    const content = child instanceof YamlNode ? child.content : child;
    if (content === null || typeof content === "string" || content instanceof Scalar) {
      return this.#toJson(this.#scalar(content, line), line);
    }
    // This also ends an alias that points into its own anchor.
    if (depth >= yamlLimits.depth) throw tooLargeAt(this.origin, line, "depth");
    this.#count(0, line);
    return Array.isArray(content) ? this.#list(content, line, depth) : this.#mapping(content as Mapping, line, depth);
  }

  #list(items: readonly YamlChild[], line: number, depth: number): unknown[] {
    const lines = items.map((item) => (item instanceof YamlNode ? item.line : line));
    const list = items.map((item, index) => this.build(item, lines[index] ?? line, depth + 1));
    if (list.length > 0) this.#lines.set(list, lines);
    return list;
  }

  /** As in kubectl, whatever comes later wins, be it a repeated key or a merge. */
  #mapping(mapping: Mapping, line: number, depth: number): object {
    const object: Record<string, unknown> = {};
    const lines: (string | number)[] = [];
    const put = (name: string, value: unknown, keyLine: number): void => {
      // Assignment would set the prototype, but `__proto__` is a key like any other.
      if (name === "__proto__") Object.defineProperty(object, name, { value, ...ORDINARY });
      else object[name] = value;
      lines.push(name, keyLine);
    };
    for (const ticket of Object.keys(mapping)) {
      const key = this.keys[Number(ticket)];
      const keyLine = key?.line ?? line;
      const name = this.#key(key, keyLine);
      const value = this.build(mapping[ticket] ?? null, keyLine, depth + 1);
      if (!isMerge(key)) put(name, value, keyLine);
      else for (const entry of this.#merged(value, keyLine)) put(...entry, keyLine);
    }
    if (lines.length > 0) this.#lines.set(object, lines);
    return object;
  }

  /** Within one merge, it is the earlier mapping that wins. */
  #merged(value: unknown, line: number): [string, unknown][] {
    const sources: unknown[] = Array.isArray(value) ? value.toReversed() : [value];
    if (!sources.every(isMapping)) throw this.#invalid(line, "<< takes a mapping or a list of mappings");
    return sources.flatMap((source) => Object.entries(source));
  }

  #key(node: YamlNode | undefined, line: number): string {
    const content = node?.content ?? null;
    if (content !== null && typeof content !== "string" && !(content instanceof Scalar)) {
      throw mistakeNear(this.chunk, this.origin, line) ?? this.#invalid(line, "a key cannot be a list or a mapping");
    }
    const key = this.#scalar(content, line);
    if (key === null) throw this.#invalid(line, "a key cannot be empty or null; quote it if it is meant as text");
    return keyText(key);
  }

  #scalar(content: string | Scalar | null, line: number): ScalarValue {
    this.#count((content instanceof Scalar ? content.text : content)?.length ?? 0, line);
    const value = content instanceof Scalar ? resolveScalar(content.text, content.tag) : content;
    if (value === undefined) throw this.#invalid(line, "a value is not of the type that its tag names");
    return value;
  }

  #toJson(value: ScalarValue, line: number): unknown {
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw this.#invalid(line, "JSON has no infinity or NaN; quote the value if it is meant as text");
    }
    if (typeof value !== "bigint") return value;
    // What counts is that the API server is sent the same digits.
    if (String(Number(value)) === String(value)) return Number(value);
    throw this.#invalid(line, "an integer beyond 2^53 would lose digits; quote it, or use a smaller one");
  }

  #count(characters: number, line: number): void {
    const passed = this.budget.countBuilt(characters);
    if (passed) throw tooLargeAt(this.origin, line, passed);
  }

  #invalid(line: number, problem: string): ReconcileError {
    return invalidAt(this.origin, line, problem);
  }
}

function isMerge(key: YamlNode | undefined): boolean {
  const content = key?.content;
  return content instanceof Scalar && content.text === "<<" && [PLAIN, `${CORE_TAG}merge`].includes(content.tag);
}
