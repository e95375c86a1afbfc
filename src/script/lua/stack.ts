import { ScriptError } from "../error.ts";
import { checkDepth, type SizeBudget } from "../limits.ts";
import type { HostFunction } from "./host.ts";
import { type LuaType, type Pointer, REGISTRY, luaTypeName, type Wasm } from "./wasm.ts";

/**
 * The registry slot of a weak table that remembers what Lua cannot tell about the tables we made. It holds -1 for an
 * empty object; for a list, its length if it has nulls and otherwise 0.
 */
export const SHAPES = 1;
const EMPTY_OBJECT = -1;

export interface Bridge {
  readonly wasm: Wasm;
  /** Four bytes for a length that the C API returns by address. */
  readonly lengthSlot: Pointer;
  pushFunction(state: Pointer, host: HostFunction): void;
}

export interface StackReader {
  readonly budget: SizeBudget;
  /** The result of a script may have any keys, and its `{}` is an object. To `json.encode`, `{}` is a list. */
  readonly dialect: "result" | "json";
}

/** Moves data to and from the stack of one Lua coroutine. Nothing here runs a metamethod. */
export class Stack {
  private readonly wasm: Wasm;

  constructor(
    private readonly bridge: Bridge,
    readonly state: Pointer,
  ) {
    this.wasm = bridge.wasm;
  }

  get top(): number {
    return this.wasm._lua_gettop(this.state);
  }

  type(index: number): LuaType {
    return luaTypeName(this.wasm._lua_type(this.state, index));
  }

  pop(): void {
    this.wasm._lua_settop(this.state, -2);
  }

  /** A view of a string or a number, valid until the next call into Lua. */
  view(index: number): Buffer {
    const { wasm, state, bridge } = this;
    const start = wasm._luaL_checklstring(state, index, bridge.lengthSlot);
    return Buffer.from(wasm.HEAPU8.buffer, start, wasm.HEAP32[bridge.lengthSlot / 4]);
  }

  /** Lends `use` a copy of the bytes in the interpreter's memory. */
  lend(bytes: Uint8Array, use: (start: Pointer, length: number) => number): number {
    const start = this.wasm._malloc(bytes.length + 1);
    if (start === 0) throw new RangeError("out of memory");
    this.wasm.HEAPU8.set(bytes, start);
    const result = use(start, bytes.length);
    this.wasm._free(start);
    return result;
  }

  push(value: unknown, depth = 0): void {
    const { wasm, state } = this;
    this.makeRoom(depth);
    if (typeof value === "string") this.push(Buffer.from(value), depth);
    else if (value instanceof Uint8Array) this.lend(value, (start, size) => wasm._lua_pushlstring(state, start, size));
    else if (typeof value === "number" || typeof value === "bigint") wasm._lua_pushnumber(state, Number(value));
    else if (typeof value === "boolean") wasm._lua_pushboolean(state, Number(value));
    else if (typeof value === "function") this.bridge.pushFunction(state, value as HostFunction);
    else if (typeof value !== "object" || value === null) wasm._lua_pushnil(state);
    else if (Symbol.iterator in value) this.pushList(value as Iterable<unknown>, depth + 1);
    else this.pushObject(value, depth + 1);
  }

  /** `index` counts from the bottom of the stack. */
  read(index: number, reading: StackReader, parents: readonly Pointer[] = []): unknown {
    const { wasm, state } = this;
    const type = this.type(index);
    reading.budget.spend(type === "string" ? this.view(index).length : 0);
    switch (type) {
      case "nil":
        return null;
      case "boolean":
        return wasm._lua_toboolean(state, index) !== 0;
      case "string":
        return this.view(index).toString();
      case "table":
        return this.readTable(index, reading, parents);
      case "number": {
        const number = wasm._lua_tonumber(state, index);
        if (!Number.isFinite(number)) throw new ScriptError(`JSON cannot hold ${number}`);
        return number;
      }
      default:
        throw new ScriptError(`JSON cannot hold a ${type}`);
    }
  }

  private makeRoom(depth: number): void {
    checkDepth(depth);
    if (!this.wasm._lua_checkstack(this.state, 8)) throw new ScriptError("stack overflow");
  }

  private pushList(items: Iterable<unknown>, depth: number): void {
    // Sized up front, a list with nulls in the middle has the right `#`.
    this.wasm._lua_createtable(this.state, Array.isArray(items) ? items.length : 0, 0);
    let length = 0;
    let holes = false;
    for (const item of items) {
      holes ||= item === null || item === undefined;
      this.push(item, depth);
      this.wasm._lua_rawseti(this.state, -2, ++length);
    }
    this.noteShape(holes ? length : 0);
  }

  private pushObject(object: object, depth: number): void {
    const fields = Object.entries(object).filter(([, item]) => item !== null && item !== undefined);
    this.wasm._lua_createtable(this.state, 0, fields.length);
    for (const [key, item] of fields) {
      this.push(key, depth);
      this.push(item, depth);
      this.wasm._lua_rawset(this.state, -3);
    }
    if (fields.length === 0) this.noteShape(EMPTY_OBJECT);
  }

  private noteShape(shape: number): void {
    const { wasm, state } = this;
    wasm._lua_rawgeti(state, REGISTRY, SHAPES);
    wasm._lua_pushvalue(state, -2);
    wasm._lua_pushnumber(state, shape);
    wasm._lua_rawset(state, -3);
    this.pop();
  }

  private shapeOf(index: number): number | undefined {
    const { wasm, state } = this;
    wasm._lua_rawgeti(state, REGISTRY, SHAPES);
    wasm._lua_pushvalue(state, index);
    wasm._lua_rawget(state, -2);
    const shape = this.type(-1) === "number" ? wasm._lua_tonumber(state, -1) : undefined;
    wasm._lua_settop(state, -3);
    return shape;
  }

  private readTable(index: number, reading: StackReader, parents: readonly Pointer[]): unknown {
    const { wasm, state } = this;
    const table = wasm._lua_topointer(state, index);
    if (parents.includes(table)) throw new ScriptError("a table contains itself");
    const path = [...parents, table];
    this.makeRoom(path.length);
    const entries = new Map<string | number, unknown>();
    for (wasm._lua_pushnil(state); wasm._lua_next(state, index); this.pop()) {
      const key = this.read(this.top - 1, reading, path);
      if (typeof key !== "string" && typeof key !== "number")
        throw new ScriptError(`JSON cannot hold a ${this.type(-2)} as a key`);
      entries.set(key, this.read(this.top, reading, path));
    }
    return assemble(entries, this.shapeOf(index), reading.dialect);
  }
}

function assemble(
  entries: ReadonlyMap<string | number, unknown>,
  shape: number | undefined,
  dialect: StackReader["dialect"],
): unknown {
  if (entries.size === 0 && (shape === undefined ? dialect === "result" : shape === EMPTY_OBJECT)) return {};
  const keys = [...entries.keys()];
  const length = Math.max(entries.size, shape ?? 0);
  if (keys.every((key) => typeof key === "number" && Number.isInteger(key) && key >= 1 && key <= length))
    return Array.from({ length }, (_, index) => entries.get(index + 1) ?? null);
  if (dialect === "json" && keys.some((key) => typeof key === "number"))
    throw new ScriptError("a table is neither a list without gaps nor an object with string keys");
  return Object.fromEntries([...entries].sort(([a], [b]) => (String(a) < String(b) ? -1 : 1)));
}
