/** `npm run test:pod`: builds the images, then runs the tests in a network namespace that has no way out. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../src/api/failure.ts";
import { findContentTools } from "../../src/sandbox/binaries.ts";
import { createScratch } from "../../src/sandbox/scratch.ts";
import { packagePath } from "../../src/sandbox/shipped.ts";
import { buildImages } from "./images.ts";
import { addresses } from "./network.ts";
import { findKubernetes, findSystemPrograms } from "./programs.ts";

async function main(args: readonly string[]): Promise<number> {
  const programs = await findSystemPrograms();
  // Whatever has to be downloaded must be, before the network goes.
  await findKubernetes(console.log);
  const tools = await findContentTools({ onInstall: console.log });
  const scratch = await createScratch(join(tmpdir(), "fleetwright-images-"));
  try {
    const archives = await buildImages(programs, tools, scratch.path);
    const setUp = ["ip link set lo up", ...Object.values(addresses).map((each) => `ip address add ${each} dev lo`)];
    const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "--project=pod", "--reporter=verbose"];
    const script = `${setUp.join(" && ")} && exec "$@"`;
    const tests = spawn(programs.unshare, ["--net", "sh", "-c", script, "sh", ...vitest, ...args], {
      cwd: packagePath("."),
      env: { ...process.env, FLEETWRIGHT_POD_IMAGES: archives },
      stdio: "inherit",
    });
    const [code] = await once(tests, "exit");
    return code ?? 1;
  } finally {
    await scratch.remove();
  }
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(`error: ${messageOf(error)}`);
  return 1;
});
