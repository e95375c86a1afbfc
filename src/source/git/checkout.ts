/** The files of one commit, in memory. A link becomes a copy of what it points to. */
import { posix } from "node:path";
import { ReconcileError } from "../../api/failure.ts";
import type { Origin } from "../source.ts";
import { archiveLimits, type Tree } from "../tar.ts";

export interface Entry {
  readonly type: "file" | "link" | "submodule";
  readonly path: string;
  /** Of a link, its target. */
  readonly bytes: Uint8Array;
}

export interface Checkout {
  readonly files: Tree;
  /** Submodules, and links that lead nowhere. They matter only in a folder that is used. */
  readonly unreadable: ReadonlyMap<string, "link" | "submodule">;
  readonly origin: Origin;
  readonly size: number;
}

/** A link may lead to a folder that has links. */
const LINK_ROUNDS = 4;
const MAX_LINKS = 1000;

export function requireWithinLimits(entries: readonly { readonly size: number }[], name: string): void {
  const { bytes, entries: most } = archiveLimits;
  if (entries.length <= most && entries.reduce((sum, { size }) => sum + size, 0) <= bytes) return;
  throw new ReconcileError("TooLarge", `${name}: the commit has more than ${most} files or ${bytes / 2 ** 20} MiB`);
}

export function checkoutOf(entries: readonly Entry[], origin: Origin, name: string): Checkout {
  const files = new Map(entries.flatMap(({ type, path, bytes }) => (type === "file" ? [[path, bytes]] : [])));
  const unreadable = new Map(entries.flatMap(({ type, path }) => (type === "file" ? [] : [[path, type]])));
  const links = entries.filter(({ type }) => type === "link");
  if (links.length > MAX_LINKS) throw new ReconcileError("TooLarge", `${name} has more than ${MAX_LINKS} links`);
  for (let round = 0, before = -1; round < LINK_ROUNDS && files.size > before; round++) {
    before = files.size;
    const names = [...files.keys()].sort();
    for (const { path, bytes } of links) {
      const written = Buffer.from(bytes).toString();
      const target = posix.join(posix.dirname(path), written, ".");
      const isLoop = target === "." || `${path}/`.startsWith(`${target}/`);
      for (const found of written.startsWith("/") || isLoop ? [] : [target, ...namesBelow(names, target)]) {
        const content = files.get(found);
        if (!content) continue;
        files.set(path + found.slice(target.length), content);
        unreadable.delete(path);
      }
      if (files.size > archiveLimits.entries) break;
    }
  }
  const sizes = Array.from(files.values(), ({ length: size }) => ({ size }));
  requireWithinLimits(sizes, name);
  return { files, unreadable, origin, size: sizes.reduce((sum, { size }) => sum + size, 0) };
}

/** `names` is sorted. */
function namesBelow(names: readonly string[], folder: string): readonly string[] {
  const firstFrom = (text: string): number => {
    let [low, high] = [0, names.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((names[middle] ?? "") < text) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  // "0" follows "/".
  return names.slice(firstFrom(`${folder}/`), firstFrom(`${folder}0`));
}
