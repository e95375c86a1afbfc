/** Tar archives, read and written in memory. Nothing touches a disk, so no entry can land outside a folder. */
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { Header, Parser, Pax, type ReadEntry } from "tar";
import { messageOf, ReconcileError } from "../api/failure.ts";

/** Regular files only, by normalised relative path, in sorted order. Each may be a view of the whole archive. */
export type Tree = ReadonlyMap<string, Uint8Array>;

export const archiveLimits = { bytes: 100 * 1024 * 1024, entries: 20_000, depth: 64, linkHops: 40 } as const;

interface Directory {
  readonly type: "directory";
  readonly parent?: Directory;
  readonly children: Map<string, Entry>;
}
type File = { readonly type: "file"; readonly chunks: Buffer[] };
type Link = { readonly type: "link"; readonly path: string; readonly from: Directory; readonly target: string };
type Entry = Directory | File | Link;

const BLOCK = 512;
const FILE_TYPES = ["File", "OldFile", "ContiguousFile"];

/** Bytes that are not gzipped come back as they are. */
export async function decompress(bytes: Buffer, origin: string): Promise<Buffer> {
  if (!isGzip(bytes)) return bytes;
  try {
    // The last four bytes claim the size. If they are right, the result is not copied together from pieces.
    const claimed = bytes.length < 4 ? 0 : bytes.readUInt32LE(bytes.length - 4);
    const chunkSize = Math.min(Math.max(claimed, 2 ** 16), archiveLimits.bytes) + 1;
    return await promisify(gunzip)(bytes, { maxOutputLength: archiveLimits.bytes, chunkSize });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(origin, `${archiveLimits.bytes} bytes`);
    throw invalid(origin, `the gzip data is damaged: ${messageOf(error)}`);
  }
}

export function isTar(bytes: Buffer): boolean {
  // The parser would expand whatever starts like gzip data, without our limit.
  if (bytes.length < BLOCK || isGzip(bytes)) return false;
  try {
    return new Header(bytes).cksumValid;
  } catch {
    return false;
  }
}

/** Gzipped or not. A link becomes a copy of what it points to, and counts against the limits as one. */
export async function readArchive(archive: Buffer, origin: string): Promise<Tree> {
  const bytes = await decompress(archive, origin);
  if (!isTar(bytes)) throw invalid(origin, "the content is not a tar archive, or an empty one");
  return flatten(parse(bytes, origin), origin);
}

/** Equal trees give equal bytes: there are no times, owners or modes to differ. */
export function writeArchive(tree: Tree): Buffer {
  const blocks = [...tree].sort(byName).flatMap(([path, bytes]) => {
    const block = Buffer.alloc(BLOCK);
    const header = new Header({ path, type: "File", size: bytes.length, mode: 0o644, mtime: new Date(0) });
    const extension = header.encode(block) ? [new Pax({ path }).encode()] : [];
    return [...extension, block, bytes, Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]);
}

function parse(bytes: Buffer, origin: string): Directory {
  const entries: [ReadEntry, Buffer[]][] = [];
  let problem: string | undefined;
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  parser.on("error", (error) => {
    problem ??= `the tar archive is damaged: ${messageOf(error)}`;
  });
  parser.on("ignoredEntry", ({ path }: ReadEntry) => {
    problem ??= `"${path}" is not a file, directory or link`;
  });
  parser.on("entry", (entry: ReadEntry) => {
    const chunks: Buffer[] = [];
    entries.push([entry, chunks]);
    entry.on("data", (chunk) => chunks.push(chunk));
  });
  // The parser works as it is fed, so feeding it in steps lets us stop at the limit.
  for (let offset = 0, step = 1024 * BLOCK; offset < bytes.length && !problem; offset += step) {
    parser.write(bytes.subarray(offset, offset + step));
    if (entries.length > archiveLimits.entries) throw tooLarge(origin, `${archiveLimits.entries} entries`);
  }
  parser.end();
  if (problem) throw invalid(origin, problem);

  const root: Directory = { type: "directory", children: new Map() };
  for (const [entry, chunks] of entries) insert(root, entry, chunks, origin);
  return root;
}

function insert(root: Directory, { path, type, linkpath = "" }: ReadEntry, chunks: Buffer[], origin: string): void {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  if (path.startsWith("/") || parts.includes("..")) throw invalid(origin, `"${path}" leads outside the archive`);
  if (parts.length > archiveLimits.depth) throw tooLarge(origin, `${archiveLimits.depth} levels of directories`);
  const name = type === "Directory" ? "" : (parts.pop() ?? "");
  const clash = (): Error => invalid(origin, `"${path}" clashes with another entry`);
  let directory = root;
  for (const part of parts) {
    const child = directory.children.get(part) ?? { type: "directory", parent: directory, children: new Map() };
    if (child.type !== "directory") throw clash();
    directory.children.set(part, child);
    directory = child;
  }
  if (type === "Directory") return;
  if (!name || directory.children.get(name)?.type === "directory") throw clash();
  if (FILE_TYPES.includes(type)) directory.children.set(name, { type: "file", chunks });
  else if (type === "SymbolicLink" || type === "Link") {
    directory.children.set(name, { type: "link", path, from: type === "Link" ? root : directory, target: linkpath });
  } else throw invalid(origin, `"${path}" is not a file, directory or link`);
}

function flatten(root: Directory, origin: string): Tree {
  const tree = new Map<string, Uint8Array>();
  let [entries, bytes] = [0, 0];
  const visit = (directory: Directory, prefix: string, above: readonly Directory[]): void => {
    if (above.includes(directory)) throw invalid(origin, `the link "${prefix.slice(0, -1)}" makes a loop`);
    if (above.length > archiveLimits.depth) throw tooLarge(origin, `${archiveLimits.depth} levels of directories`);
    for (const [name, entry] of directory.children) {
      if (++entries > archiveLimits.entries) throw tooLarge(origin, `${archiveLimits.entries} entries`);
      const found = entry.type === "link" ? follow(entry, origin, { hops: 0 }) : entry;
      if (found.type === "directory") visit(found, `${prefix}${name}/`, [...above, directory]);
      else {
        const content = joined(found.chunks);
        bytes += content.length;
        if (bytes > archiveLimits.bytes) throw tooLarge(origin, `${archiveLimits.bytes} bytes`);
        tree.set(prefix + name, content);
      }
    }
  };
  visit(root, "", []);
  return new Map([...tree].sort(byName));
}

/** The chunks of a file lie side by side in the archive, so a view of them saves a second copy of it. */
function joined(chunks: readonly Buffer[]): Buffer {
  const [first] = chunks;
  let end = first?.byteOffset;
  for (const chunk of chunks)
    end = chunk.buffer === first?.buffer && chunk.byteOffset === end ? end + chunk.length : undefined;
  return first && end !== undefined
    ? Buffer.from(first.buffer, first.byteOffset, end - first.byteOffset)
    : Buffer.concat(chunks);
}

function follow({ path, from, target }: Link, origin: string, spent: { hops: number }): Directory | File {
  if (++spent.hops > archiveLimits.linkHops) throw invalid(origin, `the link "${path}" makes a loop`);
  const astray = (): Error => invalid(origin, `the link "${path}" leads to nothing inside the archive`);
  const parts = target.split("/").filter((part) => part !== "" && part !== ".");
  if (target.startsWith("/") || parts.length > archiveLimits.depth) throw astray();
  let here: Directory | File = from;
  for (const part of parts) {
    if (here.type !== "directory") throw astray();
    const next: Entry | undefined = part === ".." ? here.parent : here.children.get(part);
    if (!next) throw astray();
    here = next.type === "link" ? follow(next, origin, spent) : next;
  }
  return here;
}

export function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

function byName([a]: readonly [string, unknown], [b]: readonly [string, unknown]): number {
  return a < b ? -1 : 1;
}

function invalid(origin: string, problem: string): ReconcileError {
  return new ReconcileError("SourceInvalid", `${origin}: ${problem}`);
}

function tooLarge(origin: string, limit: string): ReconcileError {
  return new ReconcileError("TooLarge", `${origin}: the archive expands to more than ${limit}`);
}
