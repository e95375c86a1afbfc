import { ScriptError } from "./error.ts";

/** What one run of a script may use. */
export interface ScriptLimits {
  /** Running time. Waiting in the queue or for a thread to start is not counted. */
  readonly timeMs: number;
  /** Memory that the script may hold. In Lua this includes its input. */
  readonly memoryBytes: number;
  /** The size of the result: its text, and eight bytes for each value. */
  readonly resultBytes: number;
}

export const defaultLimits: ScriptLimits = { timeMs: 2000, memoryBytes: 32 * 2 ** 20, resultBytes: 8 * 2 ** 20 };

const MAX_DEPTH = 200;
const VALUE_BYTES = 8;

export function formatBytes(bytes: number): string {
  return bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20} MiB` : `${bytes} bytes`;
}

export function memoryExceeded({ memoryBytes }: ScriptLimits): string {
  return `exceeded the memory limit of ${formatBytes(memoryBytes)}`;
}

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new ScriptError(`a value is nested more than ${MAX_DEPTH} levels deep`);
}

/** Counts data on its way out of a script, where parts that are shared can make a small value a huge one. */
export class SizeBudget {
  private spent = 0;

  constructor(private readonly bytes: number) {}

  spend(textBytes = 0): void {
    this.spent += VALUE_BYTES + textBytes;
    if (this.spent > this.bytes) throw new ScriptError(`a value exceeds the size limit of ${formatBytes(this.bytes)}`);
  }
}
