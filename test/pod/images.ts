/** Builds the images that the node runs, in a store of their own. */
import { execFile } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../src/api/failure.ts";
import type { ContentTools } from "../../src/sandbox/binaries.ts";
import { Child } from "../../src/sandbox/child.ts";
import { releasePlatform } from "../../src/sandbox/download.ts";
import { packagePath } from "../../src/sandbox/shipped.ts";
import type { SystemPrograms } from "./programs.ts";
import { layOutBusybox, layOutGit, layOutNode, packReleases } from "./stand-ins.ts";

const run = promisify(execFile);

export const repository = "localhost/fleetwright";
/** The version in package.json of the image `next`, which is otherwise the same as `current`. */
export const nextVersion = "99.0.0";
export const images = {
  current: `${repository}:current`,
  next: `${repository}:next`,
  /** For workloads, and as every pod's pause container. */
  busybox: "localhost/busybox:test",
};

/** Returns a directory with an archive of each image. */
export async function buildImages(programs: SystemPrograms, tools: ContentTools, directory: string): Promise<string> {
  const builder = new Builder(programs, directory);
  const busybox = join(directory, "busybox");
  await layOutBusybox(busybox, programs.busybox);
  await builder.fromText(images.busybox, busybox, 'FROM scratch\nCOPY . /\nCMD ["/bin/sleep", "inf"]');

  const args = [...(await chooseInputs(builder, programs, tools)), ...(await npmSettings(directory))];
  console.log("Building the Dockerfile");
  await builder.build(images.current, packagePath("."), args);

  const next = join(directory, "next");
  const manifest = JSON.parse(await readFile(packagePath("package.json"), "utf8"));
  await mkdir(next);
  await writeFile(join(next, "package.json"), JSON.stringify({ ...manifest, version: nextVersion }));
  await builder.fromText(images.next, next, `FROM ${images.current}\nCOPY package.json ./`);

  const archives = join(directory, "archives");
  await mkdir(archives);
  for (const [name, image] of Object.entries(images)) {
    await builder.run("push", "--disable-compression", image, `docker-archive:${join(archives, name)}.tar:${image}`);
  }
  return archives;
}

/** The arguments that replace the Dockerfile's downloads. The real ones are used only on request. */
async function chooseInputs(builder: Builder, programs: SystemPrograms, tools: ContentTools): Promise<string[]> {
  const dockerfile = await readFile(packagePath("Dockerfile"), "utf8");
  const [, base, major] = /^ARG NODE_IMAGE=(node:(\d+)\S*)$/m.exec(dockerfile)!;
  const real = `docker.io/library/${base}`;
  const isPulled = Boolean(process.env.FLEETWRIGHT_POD_PULL);
  const image = isPulled ? real : "localhost/node:stand-in";
  console.log(isPulled ? `The base image is ${real}` : `The base image is a stand-in, with Node ${major} and BusyBox`);
  if (isPulled) {
    await builder.run("pull", "--quiet", real);
  } else {
    const root = join(builder.directory, "node");
    await layOutBusybox(root, programs.busybox);
    await layOutNode(root, Number(major), tools);
    await layOutGit(root);
    await builder.fromText(image, root, "FROM scratch\nCOPY . /\nENV PATH=/usr/local/bin:/usr/bin:/bin");
  }
  const args = [`--build-arg=NODE_IMAGE=${image}`];
  if (isPulled && (await builder.verifiesDownloads())) return args;

  console.log("Helm and Kustomize come from this machine");
  const releases = join(builder.directory, "releases");
  await packReleases(releases, tools);
  return [...args, `--build-context=releases=${releases}`];
}

/** Gives `npm ci` this machine's registry, authorities and cache. They are mounted, so the image keeps none of it. */
async function npmSettings(directory: string): Promise<string[]> {
  const setting = async (name: string) => (await run("npm", ["config", "get", name])).stdout.trim();
  const [registry, cache] = await Promise.all([setting("registry"), setting("cache")]);
  const authorities = process.env.NODE_EXTRA_CA_CERTS;
  const npmrc = join(directory, "npmrc");
  const lines = [`registry=${registry}`, "prefer-offline=true", "audit=false", "update-notifier=false"];
  await writeFile(npmrc, [...lines, ...(authorities ? ["cafile=/root/authorities.pem"] : [])].join("\n"));
  await mkdir(cache, { recursive: true });
  return [
    `--volume=${npmrc}:/root/.npmrc:ro`,
    `--volume=${cache}:/root/.npm`,
    ...(authorities ? [`--volume=${authorities}:/root/authorities.pem:ro`] : []),
  ];
}

class Builder {
  readonly #programs: SystemPrograms;
  readonly directory: string;

  constructor(programs: SystemPrograms, directory: string) {
    this.#programs = programs;
    this.directory = directory;
  }

  /** In namespaces of its own, so that no mount or process is left if it is interrupted. */
  run(...args: string[]): Promise<void> {
    const { unshare, buildah } = this.#programs;
    const path = (name: string) => join(this.directory, name);
    const namespaces = ["--pid", "--mount-proc", "--kill-child"];
    const store = [`--root=${path("store")}`, `--runroot=${path("run")}`, "--storage-driver=overlay"];
    const env = { ...process.env, TMPDIR: this.directory };
    return new Child(unshare, [...namespaces, buildah, ...store, ...args], path(`${args[0]}.log`), env)
      .finished()
      .catch((cause: unknown) => {
        throw new Error(messageOf(cause).replace(/^unshare/, `buildah ${args[0]}`), { cause });
      });
  }

  build(image: string, context: string, args: readonly string[]): Promise<void> {
    const platform = `--platform=${releasePlatform().replace("-", "/")}`;
    // A chroot needs no cgroup, and shares this machine's network.
    return this.run("build", "--isolation=chroot", "--pull-never", platform, `--tag=${image}`, ...args, context);
  }

  async fromText(image: string, context: string, dockerfile: string): Promise<void> {
    const file = join(this.directory, "Containerfile");
    await writeFile(file, dockerfile);
    await this.build(image, context, [`--file=${file}`]);
  }

  /** Debian 12's Buildah is older than `ADD --checksum`. */
  async verifiesDownloads(): Promise<boolean> {
    return (await run(this.#programs.buildah, ["add", "--help"])).stdout.includes("--checksum");
  }
}
