/** A real OCI registry on loopback, over plain HTTP. It is stopped when the test ends. */
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { dump } from "js-yaml";
import { onTestFinished } from "vitest";
import { sha256 } from "../../src/api/digest.ts";
import { Child } from "../../src/sandbox/child.ts";
import { loopback, reservePort } from "../../src/sandbox/ports.ts";
import { createScratch } from "../../src/sandbox/scratch.ts";
import { findExecutable } from "../../src/sandbox/tools.ts";
import { basicAuth, chartArchive, type TestChart } from "./content-server.ts";
import { contentTools } from "./planes.ts";

const run = promisify(execFile);

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";

export const registryLogin = { username: "reader", password: "open-sesame" };
/** The registry takes only bcrypt, which Node lacks. */
const passwordHash = "$2y$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G";

export async function startRegistry({ requireLogin = false } = {}) {
  const [program, port, scratch] = await Promise.all([
    findRegistry(),
    reservePort(),
    createScratch(join(tmpdir(), "fleetwright-registry-")),
  ]);
  const file = (name: string) => join(scratch.path, name);
  const host = `${loopback}:${port.number}`;
  const authorization = basicAuth(registryLogin);
  const auth = requireLogin ? { auth: { htpasswd: { realm: "test", path: file("htpasswd") } } } : {};
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: file("data") } },
    http: { addr: host },
    ...auth,
  };
  await writeFile(file("htpasswd"), `${registryLogin.username}:${passwordHash}\n`);
  await writeFile(file("config.yaml"), dump(config));
  await writeFile(
    file("docker.json"),
    JSON.stringify({ auths: { [host]: { auth: authorization.slice("Basic ".length) } } }),
  );
  const child = new Child(program, ["serve", file("config.yaml")], file("log"), { OTEL_TRACES_EXPORTER: "none" });
  onTestFinished(async () => {
    await child.stop();
    port.release();
    await scratch.remove();
  });

  const call = async (path: string, method = "GET", body?: Uint8Array, type = "application/octet-stream") => {
    const headers = { authorization, "content-type": type };
    const response = await fetch(new URL(path, `http://${host}`), { method, body, headers });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return response;
  };
  await child.ready(() => call("/v2/"));

  const pushBlob = async (repository: string, bytes: Uint8Array, mediaType: string) => {
    const digest = `sha256:${sha256(bytes)}`;
    const { headers } = await call(`/v2/${repository}/blobs/uploads/`, "POST");
    await call(`${headers.get("location")}&digest=${digest}`, "PUT", bytes);
    return { mediaType, digest, size: bytes.length };
  };
  const pushManifest = async (repository: string, tag: string, mediaType: string, fields: object) => {
    const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...fields }));
    await call(`/v2/${repository}/manifests/${tag}`, "PUT", bytes, mediaType);
    return { mediaType, digest: `sha256:${sha256(bytes)}`, size: bytes.length };
  };
  const manifestAt = async (repository: string, tag: string) => {
    const response = await fetch(`http://${host}/v2/${repository}/manifests/${tag}`, {
      headers: { authorization, accept: MANIFEST },
    });
    return Buffer.from(await response.arrayBuffer());
  };

  return {
    host,
    /** The `repositoryURL` of the charts. */
    url: `oci://${host}/charts`,
    async pushChart(chart: TestChart): Promise<void> {
      const archive = file(`${chart.name}-${chart.version}.tgz`);
      await writeFile(archive, chartArchive(chart));
      const flags = ["--plain-http", `--registry-config=${file("docker.json")}`];
      await run((await contentTools()).helm, ["push", archive, `oci://${host}/charts`, ...flags], {
        env: { HOME: scratch.path },
      });
    },
    /** One layer for each entry, titled with its key. Returns the manifest's descriptor. */
    async pushArtifact(repository: string, tag: string, contents: Record<string, string | Uint8Array>) {
      const layers = [];
      for (const [title, content] of Object.entries(contents)) {
        const layer = await pushBlob(repository, Buffer.from(content), "application/vnd.oci.image.layer.v1.tar");
        layers.push({ ...layer, annotations: { "org.opencontainers.image.title": title } });
      }
      const empty = await pushBlob(repository, Buffer.from("{}"), "application/vnd.oci.empty.v1+json");
      return pushManifest(repository, tag, MANIFEST, { config: empty, layers });
    },
    async pushLayer(repository: string, tag: string, { bytes, mediaType, annotations }) {
      const layer = { ...(await pushBlob(repository, Buffer.from(bytes), mediaType)), annotations };
      const config = await pushBlob(repository, Buffer.from("{}"), "application/vnd.oci.empty.v1+json");
      return pushManifest(repository, tag, MANIFEST, { config, layers: [layer] });
    },
    digestOf: async (repository: string, tag: string) => `sha256:${sha256(await manifestAt(repository, tag))}`,
    retag: async (repository: string, from: string, to: string) =>
      call(`/v2/${repository}/manifests/${to}`, "PUT", await manifestAt(repository, from), MANIFEST),
    pushIndex: (repository: string, tag: string, manifests: object[]) =>
      pushManifest(repository, tag, "application/vnd.oci.image.index.v1+json", { manifests }),
    /** How many layers the controller has downloaded, by the access log. */
    async downloads(): Promise<number> {
      return (
        (await readFile(file("log"), "utf8")).match(/"GET \S+\/blobs\/\S+ [^"]+" 200 .*"fleetwright"$/gm)?.length ?? 0
      );
    },
  };
}

async function findRegistry(): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "fleetwright");
  const unpacked = join(cache, "docker-registry");
  const directories = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), join(unpacked, "usr/bin")];
  const found =
    (await findExecutable("docker-registry", directories)) ?? (await findExecutable("registry", directories));
  if (found) return found;
  try {
    await unpackDebianPackage(cache, unpacked);
    return join(unpacked, "usr/bin/docker-registry");
  } catch (cause) {
    const advice = "run `apt-get install docker-registry`, or put CNCF Distribution's `registry` on PATH";
    throw new Error(`these tests need an OCI registry: ${advice}`, { cause });
  }
}

/** Needs no root: apt keeps its lists in a directory of ours, and the package is only unpacked. */
async function unpackDebianPackage(cache: string, target: string): Promise<void> {
  await mkdir(cache, { recursive: true });
  const cwd = await mkdtemp(`${target}.partial-`);
  try {
    await mkdir(join(cwd, "lists/partial"), { recursive: true });
    const own = ["-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}`];
    await run("apt-get", [...own, "update"], { cwd });
    await run("apt-get", [...own, "download", "docker-registry"], { cwd });
    const deb = (await readdir(cwd)).find((name) => name.endsWith(".deb")) ?? "docker-registry.deb";
    await run("dpkg-deb", ["--extract", deb, "root"], { cwd });
    await rename(join(cwd, "root"), target).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOTEMPTY") throw error;
    });
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
