import { setImmediate } from "node:timers/promises";
import type { Manifest } from "../api/object.ts";
import type { PackedRevision } from "./job.ts";
import type { Revision, RevisionObject } from "./revision.ts";

/** A few milliseconds of parsing. */
const CHARACTERS_BETWEEN_YIELDS = 2 ** 19;

/** Rebuilds what a worker rendered. Equal manifests are one object, in however many revisions they stand. */
export class Unpacker {
  readonly #manifests = new Map<string, WeakRef<Manifest>>();
  readonly #collected = new FinalizationRegistry<string>((id) => {
    if (!this.#manifests.get(id)?.deref()) this.#manifests.delete(id);
  });

  async unpack({ manifests, rest }: PackedRevision): Promise<Revision> {
    const revision = JSON.parse(rest) as Revision;
    const objects: RevisionObject[] = [];
    let parsed = rest.length;
    for (const [index, { id, json }] of manifests.entries()) {
      if (parsed > CHARACTERS_BETWEEN_YIELDS) parsed = await setImmediate(0);
      let manifest = this.#manifests.get(id)?.deref();
      if (!manifest) {
        manifest = JSON.parse(json) as Manifest;
        parsed += json.length;
        this.#manifests.set(id, new WeakRef(manifest));
        this.#collected.register(manifest, id);
      }
      objects.push({ ...(revision.objects[index] as RevisionObject), manifest });
    }
    return { ...revision, objects };
  }
}
