import { createHash, hash } from "node:crypto";

/**
 * Stored digests are compared with fresh ones to decide whether to deploy, so whatever feeds a digest must keep
 * its shape for as long as this prefix stays the same.
 */
const SCHEME = "v1";

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map((item) => canonicalJson(item ?? null)).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const fields = value as Readonly<Record<string, unknown>>;
  let text = "";
  for (const key of Object.keys(fields).sort()) {
    if (fields[key] !== undefined) text += `${text && ","}${JSON.stringify(key)}:${canonicalJson(fields[key])}`;
  }
  return `{${text}}`;
}

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

/** Identifies a JSON value. The result is valid in a label and in an object's name. */
export function digestOf(value: unknown): string {
  return `${SCHEME}-${sha256(canonicalJson(value)).slice(0, 40)}`;
}

/** Gives what `digestOf` gives without building the whole text. `known` has the canonical JSON of parts of the value. */
export function digestOfParts(value: unknown, known: ReadonlyMap<unknown, string>): string {
  const hasher = createHash("sha256");
  let pending = "";
  const visit = (lead: string, item: unknown): void => {
    if (pending.length > 2 ** 16) {
      hasher.update(pending);
      pending = "";
    }
    const json = typeof item === "object" && item !== null ? known.get(item) : JSON.stringify(item ?? null);
    if (json !== undefined) pending += lead + json;
    else if (Array.isArray(item)) {
      pending += `${lead}[`;
      item.forEach((each, index) => visit(index > 0 ? "," : "", each));
      pending += "]";
    } else {
      const fields = item as Readonly<Record<string, unknown>>;
      const keys = Object.keys(fields).filter((key) => fields[key] !== undefined);
      pending += `${lead}{`;
      keys.sort().forEach((key, index) => visit(`${index > 0 ? "," : ""}${JSON.stringify(key)}:`, fields[key]));
      pending += "}";
    }
  };
  visit("", value);
  return `${SCHEME}-${hasher.update(pending).digest("hex").slice(0, 40)}`;
}

/** Enough of a digest for a message. */
export function shortDigest(digest: string): string {
  return digest.slice(0, SCHEME.length + 9);
}

export function digestsIn(text: string): readonly string[] {
  return text.match(/v\d+-[0-9a-f]{40}/g) ?? [];
}
