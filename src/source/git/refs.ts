/** Which commit a ref means. */
import { ReconcileError } from "../../api/failure.ts";
import { pickVersion } from "../charts/versions.ts";
import { parseConstraint } from "../semver.ts";

/** Object ids by full name, as a repository lists them. */
export type Refs = ReadonlyMap<string, string>;

export interface Target {
  readonly id: string;
  readonly tag?: string;
}

const TAGS = "refs/tags/";

export function isCommit(ref: string | undefined): ref is string {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/i.test(ref ?? "");
}

/** `1.2` is no range here, or a branch of that name would turn into a tag when it is deleted. */
export function isRange(ref: string): boolean {
  return /[<>=~^*|, ]|\.x$/i.test(ref) && parseConstraint(ref) !== undefined;
}

export function parseRefs(listing: string): Refs {
  const lines = listing.matchAll(/^([0-9a-f]{40}|[0-9a-f]{64})\t(\S+)$/gm);
  return new Map([...lines].flatMap(([, id = "", name = ""]) => (name.endsWith("^{}") ? [] : [[name, id]])));
}

/** A branch goes before a tag of its name, since branches are what hosts protect. */
export function resolveRef(refs: Refs, ref: string | undefined, origin: string): Target {
  const names = ref === undefined ? ["HEAD"] : [`refs/heads/${ref}`, TAGS + ref, ref];
  const tags = [...refs.keys()].flatMap((name) => (name.startsWith(TAGS) ? { version: name.slice(TAGS.length) } : []));
  const newest = ref !== undefined && isRange(ref) ? pickVersion(tags, ref, origin) : undefined;
  for (const name of newest ? [...names, TAGS + newest.version] : names) {
    const id = refs.get(name);
    if (id) return { id, tag: name.startsWith(TAGS) ? name.slice(TAGS.length) : undefined };
  }
  throw new ReconcileError("SourceUnavailable", `${origin} has ${lackOf(ref)}`);
}

function lackOf(ref: string | undefined): string {
  if (ref === undefined) return "no default branch; name one with ?ref=";
  if (isRange(ref)) return `no tag in the range ${JSON.stringify(ref)}`;
  const hint = /^[0-9a-f]{7,39}$/i.test(ref) ? "; a commit needs all of its 40 digits" : "";
  return `no branch or tag ${JSON.stringify(ref)}${hint}`;
}
