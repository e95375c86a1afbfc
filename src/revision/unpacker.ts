import type { Manifest } from "../api/object.ts";
import { whenLoopHasRoom } from "../runtime/event-loop.ts";
import type { PackedManifest, PackedRevision } from "./job.ts";
import type { Revision, RevisionObject } from "./revision.ts";

/** Rebuilds what a worker rendered. Equal manifests are one object, in however many revisions they stand. */
export class Unpacker {
  readonly #manifests = new Map<string, WeakRef<Manifest>>();
  readonly #collected = new FinalizationRegistry<string>((id) => {
    if (!this.#manifests.get(id)?.deref()) this.#manifests.delete(id);
  });

  async unpack({ manifests, rest }: PackedRevision): Promise<Revision> {
    const revision = await whenLoopHasRoom(() => JSON.parse(rest) as Revision);
    const objects: RevisionObject[] = [];
    for (const [index, packed] of manifests.entries()) {
      const manifest = await whenLoopHasRoom(() => this.#manifestOf(packed));
      objects.push({ ...(revision.objects[index] as RevisionObject), manifest });
    }
    return { ...revision, objects };
  }

  #manifestOf({ id, json }: PackedManifest): Manifest {
    const known = this.#manifests.get(id)?.deref();
    if (known) return known;
    const manifest = JSON.parse(json) as Manifest;
    this.#manifests.set(id, new WeakRef(manifest));
    this.#collected.register(manifest, id);
    return manifest;
  }
}
