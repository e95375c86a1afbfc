/** Runs Helm as a user would, with none of this machine's Helm settings. */
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { withScratch } from "../../src/runtime/scratch.ts";
import { contentTools } from "./planes.ts";

/** The chart that installs Fleetwright. */
export const ownChart = fileURLToPath(new URL("../../chart", import.meta.url));

interface HelmOptions {
  /** Without it, Helm finds no cluster. */
  readonly kubeconfig?: string;
  readonly values?: object;
}

/** Returns its output. If it fails, the error's message includes its stderr. */
export function helm(args: readonly string[], { kubeconfig, values }: HelmOptions = {}): Promise<string> {
  return withScratch(async (cwd) => {
    if (values) await writeFile(join(cwd, "values.json"), JSON.stringify(values));
    const all = values ? [...args, "--values=values.json"] : args;
    const options = { cwd, env: { HOME: cwd, KUBECONFIG: kubeconfig }, maxBuffer: Infinity };
    return (await promisify(execFile)((await contentTools()).helm, all, options)).stdout;
  });
}
