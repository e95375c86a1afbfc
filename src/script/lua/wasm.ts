/** Lua's C API. The package's own bridge goes unused: it hands JavaScript objects to scripts and cuts strings at NUL. */
import wasmoon from "wasmoon-lua5.1";

/** An address in the interpreter's memory. */
export type Pointer = number;

export const REGISTRY = -10_000;
export const GLOBALS = -10_002;
export const FIRST_UPVALUE = -10_003;

/** By the number that `lua_type` returns. */
const TYPES = ["nil", "boolean", "userdata", "number", "string", "table", "function", "userdata", "thread"] as const;
export type LuaType = (typeof TYPES)[number];

type Call =
  | `_lua_${"call" | "checkstack" | "close" | "createtable" | "error" | "getinfo" | "getstack" | "gettop"}`
  | `_lua_${"newstate" | "next" | "pcall" | "rawget" | "rawgeti" | "rawset" | "rawseti" | "sethook" | "settop"}`
  | `_lua_push${"boolean" | "cclosure" | "lstring" | "nil" | "number" | "value"}`
  | `_lua_${"toboolean" | "tolstring" | "tonumber" | "topointer" | "type"}`
  | `_luaL_${"checklstring" | "checknumber" | "checktype" | "loadbuffer" | "openlibs"}`
  | "_malloc"
  | "_realloc"
  | "_free";

export interface Wasm extends Record<Call, (...args: number[]) => number> {
  /** Replaced whenever memory grows, so never kept. */
  readonly HEAPU8: Uint8Array;
  readonly HEAP32: Int32Array;
  addFunction(callback: (...args: number[]) => number | void, signature: string): Pointer;
  stringToNewUTF8(text: string): Pointer;
  UTF8ToString(text: Pointer, maxBytes: number): string;
}

export async function loadWasm(): Promise<Wasm> {
  return (await wasmoon.LuaApi.initialize()).module as Wasm;
}

export function luaTypeName(code: number): LuaType {
  return TYPES[code] ?? "nil";
}

export function typeCode(name: LuaType): number {
  return TYPES.indexOf(name);
}
