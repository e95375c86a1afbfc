/** A private temporary directory that is removed even when this process is killed. */
import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";

interface Scratch {
  readonly path: string;
  remove(): Promise<void>;
}

/** Waits for our end of its pipe to close. The first try can lose to a dying program that still writes there. */
const janitor = `read -r _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }`;

export async function createScratch(prefix: string): Promise<Scratch> {
  const path = await mkdtemp(prefix);
  const shell = spawn("/bin/sh", ["-c", janitor, "sh", path], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  const exit = new Promise((resolve) => shell.once("exit", resolve).once("error", resolve));
  return {
    path,
    async remove() {
      shell.stdin.destroy();
      await exit;
      await rm(path, { recursive: true, force: true });
    },
  };
}
