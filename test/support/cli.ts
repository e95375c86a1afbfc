/** Runs the command line, inside the test's process (fast) or as a process of its own (real). */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { CliError } from "../../src/cli/common/errors.ts";
import { Output } from "../../src/cli/common/output.ts";
import { runCli } from "../../src/cli/program.ts";

export interface CliOptions {
  /** Becomes KUBECONFIG. Without it, a command finds no cluster: never the developer's own. */
  kubeconfig?: string;
  env?: Record<string, string | undefined>;
  stdin?: string | Uint8Array;
}

export interface CliResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** Await it for the result. Until then, `output` holds what has been printed so far. */
export type CliRun = Promise<CliResult> & { output: { stdout: string; stderr: string }; interrupt(): void };

export const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** With `terminal`, the command takes its streams for a terminal's. */
export function cli(args: readonly string[], options: CliOptions & { terminal?: boolean } = {}): CliRun {
  const { stdin = "", terminal = false } = options;
  // What a command prints must not depend on this machine's terminal or programs.
  const env = environment({ ...options, env: { TERM: "xterm", NO_COLOR: undefined, PATH: "", ...options.env } });
  const output = { stdout: "", stderr: "" };
  const stream = (name: keyof typeof output) =>
    new Output({ write: (text) => (output[name] += text), isTTY: terminal }, env);
  const stop = new AbortController();
  const io = {
    out: stream("stdout"),
    err: stream("stderr"),
    stdin: Readable.from([Buffer.from(stdin)]),
    env,
    isTerminal: terminal,
    signal: stop.signal,
  };
  const result = runCli(args, io).then((code) => ({ code, ...output }));
  return Object.assign(result, { output, interrupt: () => stop.abort(new CliError("", { exitCode: 130 })) });
}

/** `main` is another path to the entry point. */
export function cliProcess(args: readonly string[], options: CliOptions & { main?: string } = {}): CliRun {
  const child = spawn(process.execPath, [options.main ?? MAIN, ...args], {
    env: environment(options),
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  // It may exit without reading its input.
  child.stdin.on("error", () => {}).end(options.stdin ?? "");
  const result = once(child, "close").then(([code]) => ({ code: code ?? -1, ...output }));
  return Object.assign(result, { output, interrupt: () => void child.kill("SIGINT") });
}

function environment({ kubeconfig = "/no/such/kubeconfig", env }: CliOptions) {
  return { ...process.env, KUBECONFIG: kubeconfig, ...env };
}
