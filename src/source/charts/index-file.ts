/** A chart repository's index.yaml. */
import { load } from "js-yaml";
import { z } from "zod";
import { ReconcileError } from "../../api/failure.ts";
import { STRINGS_AND_NULL } from "../../api/yaml.ts";

export interface Offer {
  readonly version: string;
  /** Absolute, or relative to the repository. An OCI chart's is its tag. */
  readonly location: string;
  readonly digest?: string;
}

const index = z.object({ entries: z.record(z.string(), z.unknown()).nullable() });
const entry = z.object({
  version: z.string(),
  urls: z.custom<[string]>((urls) => Array.isArray(urls) && typeof urls[0] === "string"),
  digest: z.string().nullish(),
});

/** Entries that lack a version or a URL are skipped, as Helm skips them. */
export function offersIn(text: string, name: string, origin: string): Offer[] {
  const excerpt = excerptFor(text, name);
  // An excerpt can fail alone, by an alias to something outside it.
  const parsed = (excerpt === undefined ? undefined : parse(excerpt)) ?? parse(text);
  if (!parsed) throw new ReconcileError("SourceUnavailable", `${origin} is not the index of a chart repository`);
  const listed = parsed.entries?.[name];
  const offers = (Array.isArray(listed) ? listed : []).flatMap((each) => {
    const { data } = entry.safeParse(each);
    return data ? [{ version: data.version, location: data.urls[0], digest: data.digest || undefined }] : [];
  });
  // The parser's strings are slices, and one slice would keep the whole text in memory.
  return structuredClone(offers);
}

/** Parsing tens of megabytes would stop everything else for seconds, so the one chart's lines are cut out first. */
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

function parse(text: string): z.infer<typeof index> | undefined {
  try {
    return index.safeParse(load(text, { schema: STRINGS_AND_NULL, json: true })).data;
  } catch {
    return undefined;
  }
}
