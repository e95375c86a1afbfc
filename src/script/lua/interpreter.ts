import { randomInt } from "node:crypto";
import { atLine, ScriptError } from "../error.ts";
import type { LuaJob } from "../job.ts";
import { memoryExceeded, type ScriptLimits, SizeBudget } from "../limits.ts";
import { type LuaArguments, type HostFunction, Refusal } from "./host.ts";
import { hostGlobals } from "./modules.ts";
import { PRELUDE } from "./prelude.ts";
import { type Bridge, SHAPES, Stack, type StackReader } from "./stack.ts";
import { FIRST_UPVALUE, GLOBALS, type Pointer, REGISTRY, typeCode, type Wasm } from "./wasm.ts";

const SCRIPT = "=script";
const PRELUDE_NAME = "=prelude";
/** The layout of `lua_Debug`, in bytes. */
const FRAME = { size: 128, source: 16, line: 20 };
const COUNT_HOOK = 8;
const HOOK_INTERVAL = 10_000;
const FRAMES_SEARCHED = 50;

/** Unwinds through Lua without stopping at `pcall`. */
class OutOfMemory extends Error {}

/** One instance of the WebAssembly module. Each run has a Lua state of its own. */
export class Interpreter implements Bridge {
  readonly lengthSlot: Pointer;
  /** Whether the latest run asked for a random value or the time, and was not allowed to. */
  hasRefusedChance = false;
  private refusesChance = false;
  private readonly frame: Pointer;
  private readonly strings: Record<"script" | "prelude" | "sourceAndLine", Pointer>;
  private readonly callbacks: Record<"allocate" | "dispatch" | "locate" | "hook", Pointer>;
  private hosts: HostFunction[] = [];
  private allocated = 0;
  private state: Pointer = 0;
  private errorLine: number | undefined;

  constructor(
    readonly wasm: Wasm,
    private readonly limits: ScriptLimits,
    private readonly loadModule: HostFunction,
  ) {
    this.lengthSlot = wasm._malloc(4);
    this.frame = wasm._malloc(FRAME.size);
    this.strings = {
      script: wasm.stringToNewUTF8(SCRIPT),
      prelude: wasm.stringToNewUTF8(PRELUDE_NAME),
      sourceAndLine: wasm.stringToNewUTF8("Sl"),
    };
    const locate = (): number => {
      this.errorLine = this.line();
      return 1;
    };
    this.callbacks = {
      allocate: wasm.addFunction((_, block, from, to) => this.allocate(block, from, to), "iiiii"),
      dispatch: wasm.addFunction((state) => this.dispatch(new Stack(this, state)), "ii"),
      locate: wasm.addFunction(locate, "ii"),
      // Calling a hook makes Lua note where it is, which a tight loop otherwise never does.
      hook: wasm.addFunction(() => {}, "vii"),
    };
  }

  /** False once a run was cut short, which leaves the module's memory in no known state. */
  get usable(): boolean {
    return this.state === 0;
  }

  run(job: LuaJob): unknown {
    this.hosts = [];
    this.errorLine = undefined;
    this.refusesChance = job.refuseChance ?? false;
    this.hasRefusedChance = false;
    this.state = this.wasm._lua_newstate(this.callbacks.allocate, 0);
    try {
      const result = this.evaluate(new Stack(this, this.state), job);
      this.close();
      return result;
    } catch (error) {
      if (error instanceof ScriptError) this.close();
      if (error instanceof OutOfMemory) throw new ScriptError(atLine(this.line(), memoryExceeded(this.limits)));
      if (error instanceof RangeError) throw new ScriptError(atLine(this.line(), error.message));
      throw error;
    }
  }

  /** The line that the script is at, or was at when it was cut short. */
  line(): number | undefined {
    const { wasm, state, frame } = this;
    const field = (offset: number): number => wasm.HEAP32[(frame + offset) / 4] ?? 0;
    try {
      for (let level = 0; state !== 0 && level < FRAMES_SEARCHED && wasm._lua_getstack(state, level, frame); level++) {
        wasm._lua_getinfo(state, this.strings.sourceAndLine, frame);
        const source = wasm.UTF8ToString(field(FRAME.source), SCRIPT.length + 1);
        if (source === SCRIPT && field(FRAME.line) > 0) return field(FRAME.line);
      }
    } catch {
      // The run was stopped with its call stack half written.
    }
    return undefined;
  }

  pushFunction(state: Pointer, host: HostFunction): void {
    this.wasm._lua_pushnumber(state, this.hosts.push(host) - 1);
    this.wasm._lua_pushcclosure(state, this.callbacks.dispatch, 1);
  }

  private close(): void {
    this.wasm._lua_close(this.state);
    this.state = 0;
  }

  private evaluate(stack: Stack, { source, globals = {}, args = [] }: LuaJob): unknown {
    const { wasm, state } = this;
    const pushGlobal = (name: string): void => {
      stack.push(name);
      wasm._lua_rawget(state, GLOBALS);
    };
    wasm._luaL_openlibs(state);
    wasm._lua_pushcclosure(state, this.callbacks.locate, 0);
    this.load(stack, PRELUDE, this.strings.prelude);
    const refuseChance = this.refusesChance && (() => this.noteChance());
    for (const value of [this.loadModule, hostGlobals, randomInt(2 ** 31), refuseChance]) stack.push(value);
    this.call(stack, 4);
    wasm._lua_rawseti(state, REGISTRY, SHAPES);
    wasm._lua_sethook(state, this.callbacks.hook, COUNT_HOOK, HOOK_INTERVAL);

    for (const [name, value] of Object.entries(globals)) {
      stack.push(name);
      stack.push(value);
      wasm._lua_rawset(state, GLOBALS);
    }
    // An object given both ways is one table. Arguments are taken now, before the script can reassign the global.
    const firstArgument = stack.top + 1;
    for (const value of args) {
      const name = Object.keys(globals).find((key) => globals[key] === value);
      if (name === undefined) stack.push(value);
      else pushGlobal(name);
    }

    this.load(stack, source, this.strings.script);
    this.call(stack, 0);
    pushGlobal("evaluate");
    if (stack.type(-1) !== "function") throw new ScriptError("the script defines no global function evaluate");
    if (!wasm._lua_checkstack(state, args.length)) throw new ScriptError("too many arguments");
    for (const offset of args.keys()) wasm._lua_pushvalue(state, firstArgument + offset);
    this.call(stack, args.length);
    try {
      return stack.read(stack.top, this.reading("result"));
    } catch (error) {
      throw error instanceof ScriptError ? new ScriptError(`in the result of evaluate: ${error.message}`) : error;
    }
  }

  private load(stack: Stack, source: string, name: Pointer): void {
    if (source.startsWith("\x1b")) throw new ScriptError("binary chunks are not allowed");
    if (stack.lend(Buffer.from(source), (start, size) => this.wasm._luaL_loadbuffer(stack.state, start, size, name)))
      throw gotoError(source, stack.view(-1).toString()) ?? this.failure(stack, "syntax error: ");
  }

  /** Leaves one result. The error handler is at the bottom of the stack. */
  private call(stack: Stack, argumentCount: number): void {
    if (this.wasm._lua_pcall(stack.state, argumentCount, 1, 1)) throw this.failure(stack, "");
  }

  private failure(stack: Stack, kind: string): ScriptError {
    const type = stack.type(-1);
    const text = type === "string" || type === "number" ? stack.view(-1).toString() : `error raised with a ${type}`;
    const [place = "", line] = /^(?:script:(\d+): |prelude:\d+: )+/.exec(text) ?? [];
    return new ScriptError(atLine(line ? Number(line) : this.errorLine, kind + text.slice(place.length)));
  }

  private reading(dialect: StackReader["dialect"]): StackReader {
    return { dialect, budget: new SizeBudget(this.limits.resultBytes) };
  }

  private noteChance(): void {
    if (!this.refusesChance) return;
    this.hasRefusedChance = true;
    throw new ScriptError("random values and the time are not available in this run");
  }

  private reserve(bytes: number): void {
    if (this.allocated + bytes > this.limits.memoryBytes) throw new OutOfMemory();
  }

  private allocate(block: Pointer, from: number, to: number): Pointer {
    // Sizes are unsigned, and arrive as signed.
    const growth = (to >>> 0) - (from >>> 0);
    this.reserve(growth);
    this.allocated += growth;
    if (to === 0) {
      this.wasm._free(block);
      return 0;
    }
    const moved = this.wasm._realloc(block, to);
    if (moved === 0) throw new OutOfMemory();
    return moved;
  }

  private dispatch(stack: Stack): number {
    const { top, state } = stack;
    try {
      stack.push(this.hosts[this.wasm._lua_tonumber(state, FIRST_UPVALUE)]?.(this.argumentsOn(stack)));
      return 1;
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof ScriptError)) throw error;
      this.wasm._lua_settop(state, top);
      stack.push(null);
      stack.push(error.message);
      return error instanceof Refusal ? 2 : this.wasm._lua_error(state);
    }
  }

  private argumentsOn(stack: Stack): LuaArguments {
    const { wasm, limits } = this;
    const { state } = stack;
    const data = (position: number): unknown => stack.read(position, this.reading("json"));
    return {
      count: stack.top,
      limits,
      data,
      reserve: (bytes) => this.reserve(bytes),
      noteChance: () => this.noteChance(),
      bytes: (position) => stack.view(position).toString("latin1"),
      text: (position) => stack.view(position).toString(),
      integer: (position, fallback) =>
        fallback !== undefined && stack.type(position) === "nil"
          ? fallback
          : Math.trunc(wasm._luaL_checknumber(state, position)) || 0,
      list: (position) => {
        wasm._luaL_checktype(state, position, typeCode("table"));
        return Object.values(data(position) as object);
      },
      callback: (position) => {
        wasm._luaL_checktype(state, position, typeCode("function"));
        return (argument) => {
          wasm._lua_pushvalue(state, position);
          stack.push(argument);
          wasm._lua_call(state, 1, 1);
          const result = data(stack.top);
          stack.pop();
          return result;
        };
      },
    };
  }
}

/** Sveltos's interpreter adds `goto` to Lua 5.1, whose own complaint is about the token that follows. */
function gotoError(source: string, complaint: string): ScriptError | undefined {
  const [, line, token] = /^script:(\d+): .* near '(\w+|:)'$/.exec(complaint) ?? [];
  const text = source.split(/\r\n|\n\r|\r|\n/)[Number(line) - 1] ?? "";
  const construct = token === ":" ? /::\s*\w+\s*::/ : new RegExp(String.raw`\bgoto\s+${token}\b`);
  if (!token || !construct.test(text)) return undefined;
  const advice = 'to skip the rest of a loop\'s body, put it in "repeat ... until true" and use break';
  return new ScriptError(atLine(Number(line), `syntax error: goto and its labels are not in Lua 5.1; ${advice}`));
}
