/** A chart repository's index.yaml. This runs in a worker. */
import { inflateSync } from "node:zlib";
import { load } from "js-yaml";
import { ReconcileError } from "../../api/failure.ts";
import { type Fields, isMapping } from "../../api/json.ts";
import { STRINGS_AND_NULL } from "../../api/yaml.ts";

export interface Offer {
  readonly version: string;
  /** Absolute, or relative to the repository. An OCI chart's is its tag. */
  readonly location: string;
  readonly digest?: string;
}

/** For what is parsed in one piece: one chart's entries, or all of an index from which they cannot be cut out. */
const parseLimits = { bytes: 32 * 2 ** 20, nodes: 2_500_000, versions: 20_000 } as const;

/** `size` is that of the index before it was deflated. */
export function offersInDeflated(deflated: Uint8Array, size: number, name: string, origin: string): Offer[] {
  return offersIn(inflateSync(deflated, { chunkSize: Math.max(size + 1, 64) }), name, origin);
}

/** Entries that lack a version or a URL are skipped, as Helm skips them. */
export function offersIn(index: Buffer, name: string, origin: string): Offer[] {
  // Read as Latin-1, a large text stays outside the heap, and takes one byte for each of the file's.
  const excerpt = excerptFor(index.toString("latin1"), Buffer.from(name).toString("latin1"));
  // An excerpt can fail alone, by an alias to something outside it.
  const entries = (excerpt && entriesIn(Buffer.from(excerpt, "latin1"), origin)) || entriesIn(index, origin);
  if (!entries) throw new ReconcileError("SourceUnavailable", `${origin} is not the index of a chart repository`);
  const listed = entries[name];
  const offers = (Array.isArray(listed) ? listed : []).flatMap(offerOf);
  // Aliases can repeat one long text in every entry.
  const characters = offers.reduce(
    (sum, offer) => sum + offer.version.length + offer.location.length + (offer.digest?.length ?? 0),
    0,
  );
  if (offers.length <= parseLimits.versions && characters <= parseLimits.bytes) return offers;
  throw tooLarge(origin, `${parseLimits.versions} versions or ${parseLimits.bytes / 2 ** 20} MiB`);
}

function offerOf(entry: unknown): Offer[] {
  const { version, urls, digest = null } = isMapping(entry) ? entry : ({} as Fields);
  const location: unknown = Array.isArray(urls) ? urls[0] : undefined;
  if (typeof version !== "string" || typeof location !== "string") return [];
  return digest === null || typeof digest === "string" ? [{ version, location, digest: digest || undefined }] : [];
}

/** Parsing tens of megabytes takes seconds and many times their size in memory, so the one chart's lines are cut out first. */
function excerptFor(text: string, name: string): string | undefined {
  const start = /^entries: *\r?\n(?=( +)[^\s#])/m.exec(text);
  if (!start) return undefined;
  const body = text.slice(start.index + start[0].length);
  const heads = new RegExp(`^(?:${start[1]})?(?![\\s#]|- |-$).+`, "gm");
  let from: number | undefined;
  for (const { 0: line, index: at } of body.matchAll(heads)) {
    if (from !== undefined) return `entries:\n${body.slice(from, at)}`;
    if (!line.startsWith(" ")) break;
    if ([`${name}:`, `"${name}":`, `'${name}':`].some((key) => line.trimStart().startsWith(key))) from = at;
  }
  return `entries:\n${from === undefined ? "" : body.slice(from)}`;
}

/** Undefined if it is no index. */
function entriesIn(bytes: Buffer, origin: string): Fields | undefined {
  if (bytes.length > parseLimits.bytes) throw tooLarge(origin, `${parseLimits.bytes / 2 ** 20} MiB`);
  let nodes = 0;
  const listener = (event: string): void => {
    if (event === "open" && ++nodes > parseLimits.nodes)
      throw tooLarge(origin, `${parseLimits.nodes.toLocaleString("en")} keys and values`);
  };
  try {
    const index = load(bytes.toString(), { schema: STRINGS_AND_NULL, json: true, listener });
    const entries = isMapping(index) ? index.entries : undefined;
    return entries === null ? {} : isMapping(entries) ? entries : undefined;
  } catch (error) {
    if (error instanceof ReconcileError) throw error;
    return undefined;
  }
}

function tooLarge(origin: string, limit: string): ReconcileError {
  return new ReconcileError(
    "TooLarge",
    `${origin}: finding the chart in it means reading more than the limit of ${limit}`,
  );
}
