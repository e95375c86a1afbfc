/** What takes the place of the Dockerfile's downloads, on a machine that reaches only package registries. */
import { execFile } from "node:child_process";
import { cp, mkdir, realpath, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { create } from "tar";
import { type ContentTools, findPrograms } from "../../src/sandbox/binaries.ts";
import { releasePlatform } from "../../src/sandbox/download.ts";

const run = promisify(execFile);

/** A root file system with a shell and the usual commands. */
export async function layOutBusybox(root: string, busybox: string): Promise<void> {
  await copyProgram(busybox, root, "/bin/busybox");
  const { stdout } = await run(busybox, ["--list"]);
  const applets = stdout.split("\n").filter((name) => name && name !== "busybox");
  await Promise.all(applets.map((name) => symlink("busybox", join(root, "bin", name))));
  await mkdir(join(root, "tmp"));
  await run("chmod", ["1777", join(root, "tmp")]);
}

/** Adds Node and npm where the Node image has them. Like that image, it has no root certificates. */
export async function layOutNode(root: string, major: number, tools: ContentTools): Promise<void> {
  const tool = {
    file: "node",
    condaPackage: `nodejs=${major}`,
    required: true,
    oldest: { major, args: ["--version"] },
  };
  const found = await findPrograms<{ node: string }>(
    { title: `Node ${major}`, tools: { node: tool } },
    { onInstall: console.log },
  );
  const node = await realpath(found.node);
  await copyProgram(node, root, "/usr/local/bin/node");
  const npm = "lib/node_modules/npm";
  await cp(join(node, "../..", npm), join(root, "usr/local", npm), { recursive: true, verbatimSymlinks: true });
  await symlink(`../${npm}/bin/npm-cli.js`, join(root, "usr/local/bin/npm"));
  // A distribution's build of these can need parts of the C library that Node does not.
  for (const program of Object.values(tools)) await copyLibraries(program, root);
  await mkdir(join(root, "usr/bin"), { recursive: true });
  await symlink("/bin/busybox", join(root, "usr/bin/env"));
  await mkdir(join(root, "etc"));
  await writeFile(join(root, "etc/passwd"), "root:x:0:0:root:/root:/bin/sh\n");
}

/** Adds this machine's Git and ssh, which the Dockerfile would otherwise get from Debian. */
export async function layOutGit(root: string): Promise<void> {
  const { stdout } = await run("sh", ["-c", "git --exec-path && command -v git && command -v ssh"]);
  const [helpers = "", ...programs] = stdout.trim().split("\n");
  const parts = ["git", "git-remote-http", "git-remote-https"].map((name) => join(helpers, name));
  for (const program of [...programs, ...parts]) await copyProgram(program, root, program);
}

/** The two archives of the Dockerfile's stage `releases`, laid out as their makers' are. */
export async function packReleases(directory: string, tools: ContentTools): Promise<void> {
  await mkdir(directory);
  for (const [name, prefix] of [
    ["helm", releasePlatform()],
    ["kustomize", undefined],
  ] as const) {
    const options = { file: join(directory, `${name}.tar.gz`), cwd: dirname(tools[name]), prefix };
    await create({ ...options, gzip: { level: 1 }, follow: true, portable: true }, [name]);
  }
}

async function copyProgram(program: string, root: string, path: string): Promise<void> {
  await cp(program, join(root, path), { dereference: true });
  await copyLibraries(program, root);
}

/** Those that came with the program go beside it, where it looks for them. The system's keep their paths. */
async function copyLibraries(program: string, root: string): Promise<void> {
  // ldd fails on a static program.
  const { stdout } = await run("ldd", [program]).catch(() => ({ stdout: "" }));
  for (const [, library] of stdout.matchAll(/(\/\S+) \(0x/g)) {
    const path = /^(\/usr)?\/lib/.test(library) ? library : join("/usr/local/lib", basename(library));
    await cp(library, join(root, path), { dereference: true });
  }
}
