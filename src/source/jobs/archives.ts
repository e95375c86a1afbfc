/** What a worker does with archives. */
import { decompress, isTar, readArchive, type Tree } from "../tar.ts";

export { writeArchive } from "../tar.ts";
export { manifestFiles } from "../tree.ts";

/** The files of an OCI layer, which is an archive or else the one file `name`. Undefined if they pass `maxBytes`. */
export async function layerFiles(
  layer: Uint8Array,
  name: string,
  origin: string,
  maxBytes: number,
): Promise<Tree | undefined> {
  const bytes = await decompress(Buffer.from(layer), origin);
  const files: [string, Uint8Array][] = isTar(bytes) ? [...(await readArchive(bytes, origin))] : [[name, bytes]];
  if (files.reduce((sum, [, { length }]) => sum + length, 0) > maxBytes) return undefined;
  // A view would take the whole unpacked archive with it.
  return new Map(files.map(([path, content]) => [path, new Uint8Array(content)]));
}
