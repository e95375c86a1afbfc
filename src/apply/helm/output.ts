/** Reads and rewrites what Helm renders, in a worker. Clusters that have the same text share the work and the result. */
import { digestOf, sha256 } from "../../api/digest.ts";
import type { Fields } from "../../api/json.ts";
import type { Manifest } from "../../api/object.ts";
import type { LocatedPatch } from "../../api/spec/patches.ts";
import { renderPool } from "../../runtime/pool/pool.ts";
import { Results } from "../../runtime/pool/results.ts";
import { moduleUrl } from "../../runtime/pool/thread.ts";
import type * as Documents from "./documents.ts";

export type Change = (objects: readonly Manifest[]) => Promise<readonly (Manifest | undefined)[]>;

const CACHE_BYTES = 16 * 2 ** 20;

const inWorker = renderPool.jobsOf<typeof Documents>(moduleUrl("./documents", import.meta.url));
const parsed = new Results<{ objects: readonly Manifest[]; size: number }>(CACHE_BYTES, ({ size }) => size);
const patched = new Results<string>(CACHE_BYTES, ({ length }) => length);

/** With the items of a List in its place. The objects are shared, and must not be changed. */
export function objectsIn(text: string, origin: string): Promise<Manifest[]> {
  return parse("objectsRounded", text, origin);
}

async function parse(job: "objectsRounded" | "objectsWritten", text: string, origin: string): Promise<Manifest[]> {
  if (text === "") return [];
  const { objects } = await parsed.get(`${job}/${origin}/${sha256(text)}`, async () => ({
    objects: await inWorker(job, [text, origin], { subject: origin }),
    size: text.length,
  }));
  return [...objects];
}

export function patchObjects(
  text: string,
  origin: string,
  patches: readonly LocatedPatch[],
  sparesHooks: boolean,
): Promise<string> {
  return patched.get(digestOf([sha256(text), origin, patches, sparesHooks]), () =>
    inWorker("withPatches", [text, origin, patches, sparesHooks], { subject: origin }),
  );
}

/** An object that comes back equal keeps its text, and undefined drops it. */
export async function rewriteObjects(text: string, origin: string, change: Change): Promise<string> {
  return inWorker("withChanges", [text, origin, await changesBy(change, text, origin)], { subject: origin });
}

/** The same, but undefined if `change` returns every object as it was. */
export async function mapObjects(text: string, origin: string, change: Change): Promise<string | undefined> {
  const changes = await changesBy(change, text, origin);
  return changes.size === 0 ? undefined : inWorker("withChanges", [text, origin, changes], { subject: origin });
}

async function changesBy(change: Change, text: string, origin: string): Promise<Documents.Changes> {
  const objects = await parse("objectsWritten", text, origin);
  const results = await change(objects);
  return new Map(objects.flatMap((object, index) => (results[index] === object ? [] : [[index, results[index]]])));
}

export function dumpValues(values: Fields, release: string): Promise<string> {
  return inWorker("valuesText", [values], { subject: `the values of ${release}` });
}
