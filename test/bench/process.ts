/** A program under measurement, and what it uses. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync } from "node:fs";
import { readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../src/api/failure.ts";
import type { Peer } from "./case.ts";

export interface Program extends Peer {
  readonly env: NodeJS.ProcessEnv;
  readonly stopWith: NodeJS.Signals;
}

/** Of a program and of those that it starts, such as Helm. */
export interface Usage {
  readonly cpuSeconds: number;
  readonly residentBytes: number;
  /** Since the program started. */
  readonly peakBytes: number;
}

export interface Running {
  readonly pid: number;
  readonly logPath: string;
  usage(): Usage;
}

const quotedLogChars = 4000;
const ticksPerSecond = 100;
const sampleMs = 250;

/** The program runs for as long as `work` does. If either fails, the error quotes the program's log. */
export async function withProcess<R>(
  { label, command, args, env, stopWith }: Program,
  logDirectory: string,
  work: (running: Running) => Promise<R>,
): Promise<R> {
  mkdirSync(logDirectory, { recursive: true });
  const logPath = join(logDirectory, `${Date.now()}-${label.replaceAll(/\W+/g, "-")}.log`);
  const log = openSync(logPath, "w");
  const child = spawn(command, args, { env, stdio: ["ignore", log, log] });
  closeSync(log);
  await once(child, "spawn");
  let peakBytes = 0;
  const usage = (): Usage => {
    const now = usageOf(child.pid!);
    peakBytes = Math.max(peakBytes, now.peakBytes);
    return { ...now, peakBytes };
  };
  // The kernel keeps the peak of one process, but not that of several together.
  const sampling = setInterval(usage, sampleMs);
  const closed = once(child, "close");
  const died = closed.then(([code, signal]) => Promise.reject(new Error(`${label} exited with ${signal ?? code}`)));
  try {
    return await Promise.race([died, work({ pid: child.pid!, logPath, usage })]);
  } catch (cause) {
    const tail = (await readFile(logPath, "utf8")).slice(-quotedLogChars);
    throw new Error(`${messageOf(cause)}\nThe last logs of ${label}:\n${tail}`, { cause });
  } finally {
    clearInterval(sampling);
    child.kill(stopWith);
    await closed;
  }
}

/** Read from outside, so that it costs the process nothing and works for any program. */
function usageOf(pid: number): Usage {
  const descendants = descendantsOf(pid);
  // Children share the pages of their executables, so only what is each one's own is added.
  const residentBytes = descendants.reduce((sum, each) => sum + memoryOf(each, "RssAnon"), memoryOf(pid, "VmRSS"));
  return {
    cpuSeconds: [pid, ...descendants].reduce((sum, each) => sum + ticksOf(each), 0) / ticksPerSecond,
    residentBytes,
    peakBytes: Math.max(residentBytes, memoryOf(pid, "VmHWM")),
  };
}

function descendantsOf(pid: number): number[] {
  const threads = ifAlive(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((thread) => procFile(pid, `task/${thread}/children`).match(/\d+/g) ?? []);
  return children.map(Number).flatMap((child) => [child, ...descendantsOf(child)]);
}

/** User and system time, of the process and of the children it has waited for. */
function ticksOf(pid: number): number {
  const stat = procFile(pid, "stat");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields.slice(11, 15).reduce((sum, count) => sum + Number(count), 0);
}

function memoryOf(pid: number, field: string): number {
  return Number(new RegExp(`^${field}:\\s*(\\d+) kB`, "m").exec(procFile(pid, "status"))?.[1] ?? 0) * 1024;
}

function procFile(pid: number, name: string): string {
  return ifAlive(() => readFileSync(`/proc/${pid}/${name}`, "utf8")) ?? "";
}

function ifAlive<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code!)) return undefined;
    throw error;
  }
}

export async function socketsOf(pid: number): Promise<number> {
  const directory = `/proc/${pid}/fd`;
  // A descriptor may be closed between the listing and the look.
  const links = (await readdir(directory)).map((name) => readlink(join(directory, name)).catch(() => ""));
  return (await Promise.all(links)).filter((target) => target.startsWith("socket:")).length;
}
