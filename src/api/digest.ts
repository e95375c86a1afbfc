import { createHash } from "node:crypto";

/**
 * Stored digests are compared with fresh ones to decide whether to deploy, so whatever feeds a digest must keep
 * its shape for as long as this prefix stays the same.
 */
const SCHEME = "v1";

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map((item) => canonicalJson(item ?? null)).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const fields = Object.entries(value)
    .filter(([, field]) => field !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, field]) => `${JSON.stringify(key)}:${canonicalJson(field)}`);
  return `{${fields.join(",")}}`;
}

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Identifies a JSON value. The result is valid in a label and in an object's name. */
export function digestOf(value: unknown): string {
  return `${SCHEME}-${sha256(canonicalJson(value)).slice(0, 40)}`;
}

/** Gives what `digestOf` gives without building the whole text. `known` has the canonical JSON of parts of the value. */
export function digestOfParts(value: unknown, known: ReadonlyMap<unknown, string>): string {
  const hash = createHash("sha256");
  let pending = "";
  const write = (text: string): void => {
    pending += text;
    if (pending.length < 2 ** 16) return;
    hash.update(pending);
    pending = "";
  };
  const visit = (item: unknown): void => {
    if (typeof item !== "object" || item === null) return write(JSON.stringify(item ?? null));
    const json = known.get(item);
    if (json !== undefined) return write(json);
    const isList = Array.isArray(item);
    const fields = item as Readonly<Record<string, unknown>>;
    const keys = isList
      ? Object.keys(item)
      : Object.keys(item)
          .filter((key) => fields[key] !== undefined)
          .sort();
    write(isList ? "[" : "{");
    for (const [index, key] of keys.entries()) {
      write((index > 0 ? "," : "") + (isList ? "" : `${JSON.stringify(key)}:`));
      visit(fields[key]);
    }
    write(isList ? "]" : "}");
  };
  visit(value);
  return `${SCHEME}-${hash.update(pending).digest("hex").slice(0, 40)}`;
}

/** Enough of a digest for a message. */
export function shortDigest(digest: string): string {
  return digest.slice(0, SCHEME.length + 9);
}

export function digestsIn(text: string): readonly string[] {
  return text.match(/v\d+-[0-9a-f]{40}/g) ?? [];
}
