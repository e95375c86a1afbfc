/** Runs `plan` and `render` against a fleet as its user would. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { expect, vi } from "vitest";
import { cleanUp } from "./cleanup.ts";
import { cli } from "./cli.ts";
import { contentTools, startProxy } from "./planes.ts";

export const text = (...objects) => objects.map((object) => `---\n${JSON.stringify(object)}\n`).join("");

/** The user's way to the management cluster, through a proxy that sees every write. */
export async function laptop(fleet) {
  vi.stubEnv("PATH", `${dirname((await contentTools()).helm)}${delimiter}${process.env.PATH}`);
  cleanUp(() => void vi.unstubAllEnvs());
  const proxy = await startProxy(fleet.management.server);
  const directory = await mkdtemp(join(tmpdir(), "plan-"));
  cleanUp(() => rm(directory, { recursive: true }));
  const kubeconfig = join(directory, "kubeconfig");
  await writeFile(kubeconfig, proxy.kubeconfig());
  const shared = ["-n", fleet.namespace, "--controller-namespace", fleet.management.namespace];
  const run = (args, objects = []) =>
    cli([...args, ...shared, ...(objects.length > 0 ? ["-f", "-"] : [])], { kubeconfig, stdin: text(...objects) });
  const plan = async (objects, ...args) => {
    const { code, stdout, stderr } = await run(["plan", "-o", "json", ...args], objects);
    expect(stderr).toBe("");
    return { code, ...JSON.parse(stdout.replaceAll(`${fleet.namespace}/`, "")) };
  };
  return { proxy, directory, run, plan };
}
