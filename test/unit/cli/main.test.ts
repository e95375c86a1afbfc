import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { expect, onTestFinished, test } from "vitest";
import type { Io } from "../../../src/cli/common/io.ts";
import { createProgram } from "../../../src/cli/program.ts";
import { cli, cliProcess, MAIN } from "../../support/cli.ts";

function fleetwright(...args: string[]) {
  return spawnSync(process.execPath, [MAIN, ...args], { encoding: "utf8" });
}

test("--version prints the package's version", () => {
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));

  expect(fleetwright("--version")).toMatchObject({ status: 0, stdout: `${version}\n` });
});

test("a bad address is refused, naming the flag and what it takes", () => {
  const { status, stderr } = fleetwright("controller", "--kubeconfig=no-such-file", "--health-addr=9440");

  expect(status).toBe(1);
  expect(stderr).toMatch(/--health-addr.*expected :PORT/);
});

test("a failure to start is one line, without a stack trace", () => {
  const { status, stderr } = fleetwright("controller", "--kubeconfig=no-such-file");

  expect(status).toBe(1);
  expect(stderr).toMatch(/^error: .*kubeconfig.*\n$/);
});

test("--help loads neither the Kubernetes client nor zod, and speaks as a kubectl plugin when run as one", async () => {
  const directory = mkdtempSync(join(tmpdir(), "fleetwright-cli-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [main, hooks, guard] = ["kubectl-fleetwright", "hooks.mjs", "guard.mjs"].map((name) => join(directory, name));
  symlinkSync(MAIN, main!);
  writeFileSync(
    hooks!,
    `export function resolve(name, context, next) {
      if (/^(zod|undici|@kubernetes)/.test(name)) throw new Error("loaded " + name);
      return next(name, context);
    }`,
  );
  writeFileSync(guard!, `import { register } from "node:module"; register("./hooks.mjs", import.meta.url);`);
  const options = { main, env: { NODE_OPTIONS: `--import ${guard}` } };

  const [help, status] = await Promise.all([cliProcess(["--help"], options), cliProcess(["status"], options)]);

  expect(help).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Usage: kubectl fleetwright [^]*  kubectl fleetwright wait/),
  });
  expect(status.stderr).toMatch(/loaded (zod|undici|@kubernetes)/);
});

test("every command's help has examples", async () => {
  const paths = (command: Command): string[][] => [
    [],
    ...command.commands.flatMap((child) => paths(child).map((path) => [child.name(), ...path])),
  ];
  const all = paths(createProgram("fleetwright", {} as Io));

  expect(all).toContainEqual(["rollout", "undo"]);
  for (const path of all) expect((await cli([...path, "--help"])).stdout, path.join(" ")).toContain("Examples:");
});

test.each([
  [["--kubeconfig", "first", "status"], "first"],
  [["-n", "team", "rollout", "--kubeconfig=second", "undo", "web"], "second"],
  [["wait", "web", "--timeout", "5"], "Use a duration"],
  [["--timeout", "5", "wait", "web"], "Use a duration"],
  [["status", "-n", "Team_A"], "lower-case"],
  [["status", "-o", "table"], "json, yaml, wide"],
])("%j is understood, or refused with the cause", async (args, text) => {
  expect(await cli(args)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(text) });
});

test("a reader that goes away gets no stack trace", async () => {
  const child = spawn(process.execPath, [MAIN, "--help"]);
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  child.stdout.destroy();

  await once(child, "close");

  expect(stderr).toBe("");
});
