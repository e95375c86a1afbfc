/** Runs another program within limits. Callers bound how many run at once. */
import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import type { Readable } from "node:stream";
import { type Clock, systemClock } from "./clock.ts";

export { withScratch } from "./scratch.ts";

interface ProcessOptions {
  /** The program's whole environment. Only PATH is inherited, and only if this has none. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  readonly stdin?: string | Uint8Array;
  /** Of stdout. UTF-8 by default. */
  readonly encoding?: BufferEncoding;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  /** A program that writes more to stdout is ended. Of stderr, only the end is kept. */
  readonly maxOutputBytes?: number;
  /** How long the program has between SIGTERM and SIGKILL. */
  readonly graceMs?: number;
  readonly clock?: Clock;
  readonly onStart?: (pid: number) => void;
}

export interface ProcessResult {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

type ProcessProblem = "NotFound" | "NotStarted" | "TimedOut" | "TooMuchOutput" | "Killed";

/** The program gave no exit status of its own. The message quotes neither its arguments nor its output. */
export class ProcessError extends Error {
  override readonly name = "ProcessError";

  constructor(
    readonly problem: ProcessProblem,
    message: string,
    readonly stderr = "",
  ) {
    super(message);
  }
}

const DEFAULT_OUTPUT_BYTES = 32 * 2 ** 20;
const STDERR_BYTES = 64 * 2 ** 10;
const DEFAULT_GRACE_MS = 5000;

/**
 * Resolves with any exit status, so check it. Rejects with the signal's reason if that aborts, and otherwise with a
 * ProcessError. Either way the program has ended, and whatever remained of its process group has been killed.
 */
export async function runProcess(
  program: string,
  args: readonly string[],
  options: ProcessOptions,
): Promise<ProcessResult> {
  const { signal, timeoutMs, clock = systemClock, maxOutputBytes = DEFAULT_OUTPUT_BYTES } = options;
  const name = basename(program);
  signal?.throwIfAborted();
  const env = { PATH: process.env.PATH, ...options.env };
  // Detached, it leads a process group that holds whatever it starts.
  const child = spawn(program, args, { env, cwd: options.cwd, detached: true });
  const ending = new Promise<number | string | Error>((resolve) => {
    child.on("error", resolve).once("close", (status, killedBy) => resolve(status ?? String(killedBy)));
  });
  if (child.pid === undefined) throw startFailure(program, await ending);
  options.onStart?.(child.pid);

  const cleanups: (() => void)[] = [];
  const afterGrace = (act: () => void): number => cleanups.push(clock.after(options.graceMs ?? DEFAULT_GRACE_MS, act));
  let interruption: (() => unknown) | undefined;
  const interrupt = (error: () => unknown): void => {
    if (interruption) return;
    interruption = error;
    signalGroup(child, "SIGTERM");
    afterGrace(() => signalGroup(child, "SIGKILL"));
  };
  const stderr = keepEnd(child.stderr);
  const exceed = (problem: ProcessProblem, what: string): void =>
    interrupt(() => new ProcessError(problem, `${name} ${what}`, stderr()));
  const stdout = keepAll(child.stdout, maxOutputBytes, () =>
    exceed("TooMuchOutput", `wrote more than ${maxOutputBytes} bytes`),
  );
  const abort = (): void => interrupt(() => signal?.reason);
  signal?.addEventListener("abort", abort);
  cleanups.push(
    () => signal?.removeEventListener("abort", abort),
    clock.after(timeoutMs, () => exceed("TimedOut", `did not finish within ${timeoutMs / 1000} s`)),
  );
  child.once("exit", () => {
    signalGroup(child, "SIGKILL");
    // A descendant that has left the group could hold the pipes open for ever.
    afterGrace(() => {
      exceed("Killed", "left a process behind that holds its output open");
      child.stdout.destroy();
      child.stderr.destroy();
    });
  });
  // A program is free to exit without reading its input.
  child.stdin.on("error", () => {}).end(options.stdin);

  const status = await ending;
  for (const cleanup of cleanups) cleanup();
  if (interruption) throw interruption();
  if (typeof status !== "number") throw new ProcessError("Killed", `${name} was ended by ${status}`, stderr());
  return { status, stdout: stdout().toString(options.encoding), stderr: stderr() };
}

/** The memory that a process shares with no other, and that cannot be paged out to a file. Only Linux tells. */
export function privateBytesOf(pid: number): number | undefined {
  try {
    return Number(/^RssAnon:\s+(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024 || undefined;
  } catch {
    return undefined;
  }
}

function startFailure(program: string, error: unknown): ProcessError {
  const { code } = error as NodeJS.ErrnoException;
  if (code !== "ENOENT") return new ProcessError("NotStarted", `${program} could not be started: ${code}`);
  const advice = program.includes("/") ? "" : "; install it and put it on PATH";
  return new ProcessError("NotFound", `the program ${program} was not found${advice}`);
}

function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // Nothing is left of the group.
  }
}

function keepAll(stream: Readable, limit: number, onExcess: () => void): () => Buffer {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size > limit) onExcess();
    else chunks.push(chunk);
  });
  return () => Buffer.concat(chunks);
}

function keepEnd(stream: Readable): () => string {
  let end = Buffer.alloc(0);
  stream.on("data", (chunk: Buffer) => {
    end = Buffer.concat([end, chunk]).subarray(-STDERR_BYTES);
  });
  return () => end.toString();
}
