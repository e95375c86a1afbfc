/** A syntax error, a runtime error or an exceeded limit. The message names the cause and, where known, the line. */
export class ScriptError extends Error {
  override readonly name = "ScriptError";
}

/** A script that was run with `refuseChance` asked for a random value or the time. It is not at fault. */
export class ChanceRefused extends Error {
  override readonly name = "ChanceRefused";
}

export function atLine(line: number | undefined, message: string): string {
  return line === undefined ? message : `line ${line}: ${message}`;
}
