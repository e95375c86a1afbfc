/** A cgroup for a node in each hierarchy, so that its containers' cgroups mix with nobody's and can all be removed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cleanUp } from "../support/cleanup.ts";
import { uniqueName } from "../support/unique-name.ts";

const mount = "/sys/fs/cgroup";

/** Waits for our end of its pipe to close, even by SIGKILL. A cgroup cannot go until its processes have finished dying. */
const janitor = `
read -r _
for _ in $(seq 300); do
  left=
  for cgroup; do [ ! -d "$cgroup" ] || find "$cgroup" -depth -type d -delete || left=yes; done
  [ -n "$left" ] || exit 0
  sleep 0.1
done
exit 1`;

export interface Cgroups {
  readonly directories: readonly string[];
  /** The controllers of each cgroup v1 hierarchy, as in `cpu,cpuacct`. With cgroup v2 there are none. */
  readonly hierarchies: readonly string[];
}

export async function createCgroups(): Promise<Cgroups> {
  const name = uniqueName("fleetwright-node");
  const own = [...(await readFile("/proc/self/cgroup", "utf8")).matchAll(/^\d+:([\w,]+):(.+)$/gm)];
  // Version 2 gives no controllers to the child of a cgroup that has processes, unless that is the root.
  const parents = own.length > 0 ? own.map(([, controllers, path]) => join(mount, controllers, path)) : [mount];
  const directories = parents.map((parent) => join(parent, name));

  const shell = spawn("sh", ["-c", janitor, "sh", ...directories], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const exit = once(shell, "exit");
  cleanUp(async () => {
    shell.stdin.destroy();
    const [code] = await exit;
    if (code !== 0) throw new Error(`could not remove the cgroups ${directories.join(", ")}`);
  });

  for (const directory of directories) {
    await mkdir(directory);
    // A version 1 cpuset admits no process until it has been given processors and memory.
    for (const file of directory.startsWith(join(mount, "cpuset")) ? ["cpuset.cpus", "cpuset.mems"] : []) {
      await writeFile(join(directory, file), await readFile(join(directory, "..", file)));
    }
  }
  return { directories, hierarchies: own.map(([, controllers]) => controllers) };
}
