/** The files inside a source. */
import { posix } from "node:path";
import { ReconcileError } from "../api/failure.ts";
import type { StringMap } from "../api/object.ts";
import { decodeText } from "../api/text.ts";
import { describeSource, pathIn, type Source, type SourceId } from "./source.ts";
import { decompress, isTar, readArchive, type Tree } from "./tar.ts";

export type { Tree };

/** Sveltos deploys a Flux source's files whatever their extensions, so only these can be left out without pruning. */
const NEVER_MANIFEST = /\.(md|png|jpe?g|svg)$|(^|\/)(README|LICEN[CS]E|NOTICE|(CODE)?OWNERS|\.git[a-z]+)(\.txt)?$/i;

export async function unpack({ blob }: Pick<Source, "blob">, origin: string): Promise<Tree> {
  return readArchive(Buffer.from(blob ?? "", "base64"), origin);
}

/** What a policyRef deploys, by key or by path. */
export async function manifestFiles(id: SourceId, source: Source, path = "", maxBytes = Infinity): Promise<StringMap> {
  if (source.blob === undefined) return source.files;
  const origin = describeSource(id);
  const checkSize = (bytes: number): void => {
    if (bytes > maxBytes)
      throw new ReconcileError("TooLarge", `${origin}: its files are over the limit of ${maxBytes / 2 ** 20} MiB`);
  };
  const decodeAll = (files: readonly [string, Uint8Array][]): StringMap => {
    checkSize(files.reduce((sum, [name, bytes]) => sum + name.length + bytes.length, 0));
    return Object.fromEntries(files.map(([name, bytes]) => [name, decodeText(bytes, describeSource(id, name))]));
  };
  if (id.kind !== "URL" || id.git) {
    const files = filesAt(await unpack(source, origin), pathIn(source, path) ?? "", origin);
    const manifests = files.filter(([name]) => !NEVER_MANIFEST.test(name));
    if (manifests.length > 0) return decodeAll(manifests);
    throw new ReconcileError("SourceNotFound", `${origin} has no manifests${path && ` at path "${path}"`}`);
  }

  const body = await decompress(Buffer.from(source.blob, "base64"), origin);
  if (!isTar(body)) {
    checkSize(body.length);
    return { [fileNameOf(id.url)]: decodeText(body, origin) };
  }
  const files = filesAt(await readArchive(body, origin), path, origin);
  // Archives made on macOS hold a binary "._NAME" beside each file.
  const manifests = files.filter(([name]) => /\.(ya?ml|json)$/i.test(name) && !posix.basename(name).startsWith("._"));
  if (manifests.length > 0) return decodeAll(manifests);
  throw new ReconcileError("SourceInvalid", `${origin}: the archive has no .yaml, .yml or .json file`);
}

/** A path that a user wrote, as a Tree would have it. The root is the empty string. */
export function treePath(path: string, origin: string): string {
  const parts = posix
    .normalize(`./${path}`)
    .split("/")
    .filter((part) => part !== "" && part !== ".");
  if (parts[0] !== "..") return parts.join("/");
  throw new ReconcileError("SourceInvalid", `${origin}: path "${path}" leads outside the source`);
}

/** The files below a directory, by their paths from there. */
export function subtree(tree: Tree, directory: string): Tree {
  const prefix = directory && `${directory}/`;
  return new Map(
    [...tree].flatMap(([name, bytes]) => (name.startsWith(prefix) ? [[name.slice(prefix.length), bytes]] : [])),
  );
}

function filesAt(tree: Tree, path: string, origin: string): [string, Uint8Array][] {
  const root = treePath(path, origin);
  const files = [...tree].filter(([name]) => !root || name === root || name.startsWith(`${root}/`));
  if (files.length > 0) return files;
  throw new ReconcileError("SourceNotFound", `${origin} has no files${root && ` at path "${path}"`}`);
}

function fileNameOf(url: string): string {
  return (URL.canParse(url) && posix.basename(new URL(url).pathname)) || "content";
}
