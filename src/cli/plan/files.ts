/** Finds the objects in the files and directories that `-f` names. */
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Manifest } from "../../api/object.ts";
import { decodeText } from "../../api/text.ts";
import { parseManifests } from "../../render/manifests.ts";
import { CliError, explainRead } from "../common/errors.ts";
import type { Io } from "../common/io.ts";

export interface Given {
  readonly manifest: Manifest;
  /** File and line. */
  readonly origin: string;
}

const MANIFEST = /\.(ya?ml|json)$/i;
const KUSTOMIZATION = /(^|[\\/])kustomization\.ya?ml$/i;

/** A path that holds no object is an error: an empty pipe or the wrong directory must not pass for "no change". */
export async function readFiles(paths: readonly string[], recursive: boolean, stdin: Io["stdin"]): Promise<Given[]> {
  const all: Given[] = [];
  for (const path of new Set(paths)) {
    const found = path === "-" ? objectsIn(await buffer(stdin), "standard input") : await readPath(path, recursive);
    if (found.length === 0) throw new CliError(`${path === "-" ? "standard input" : path} holds no objects`);
    all.push(...found);
  }
  return all;
}

async function readPath(path: string, recursive: boolean): Promise<Given[]> {
  const isDirectory = (await explainRead(path, stat(path))).isDirectory();
  const files = isDirectory ? await filesIn(path, recursive) : [path];
  if (files.length === 0) {
    throw new CliError(`${path} has no .yaml, .yml or .json file${recursive ? "" : "; -R reads its subdirectories"}`);
  }
  const found: Given[] = [];
  for (const file of files) {
    if (KUSTOMIZATION.test(file)) {
      throw new CliError(`${file} has to be built first: kubectl kustomize DIRECTORY | fleetwright plan -f -`);
    }
    found.push(...objectsIn(await explainRead(file, readFile(file)), file));
  }
  return found;
}

/** Hidden entries are skipped: .git, .github, editors' lock files and the `._` twins that macOS leaves. */
async function filesIn(directory: string, recursive: boolean): Promise<string[]> {
  const entries = await explainRead(directory, readdir(directory, { withFileTypes: true }));
  const files: string[] = [];
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    const path = join(directory, entry.name);
    if (entry.isDirectory()) files.push(...(recursive ? await filesIn(path, true) : []));
    else if (MANIFEST.test(entry.name)) files.push(path);
  }
  return files.sort();
}

function objectsIn(bytes: Uint8Array, name: string): Given[] {
  const located = parseManifests(decodeText(bytes, name), name);
  return located.map(({ manifest, line }) => ({ manifest, origin: `${name}, line ${line}` }));
}
