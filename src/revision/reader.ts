import type { KubeObject } from "../api/object.ts";
import { type ObjectReadOptions, type ObjectRef, type Objects, objectKey } from "../source/objects.ts";
import { type Source, type SourceId, type Sources, sourceKey } from "../source/sources.ts";

/** All that resolving and rendering can see of the management cluster. Undefined means that it does not exist. */
export interface Reader {
  source(id: SourceId): Promise<Source | undefined>;
  object(ref: ObjectRef, options?: Omit<ObjectReadOptions, "live">): Promise<KubeObject | undefined>;
}

/** `subscribe` is told the key of each thing before it is read, so that no change in between is missed. */
export function subscribingReader(
  { sources, objects }: { readonly sources: Sources; readonly objects: Objects },
  subscribe: (key: string) => void,
  live = false,
): Reader {
  return {
    source(id) {
      subscribe(sourceKey(id));
      return sources.read(id, { live });
    },
    object(ref, options) {
      subscribe(objectKey(ref));
      return objects.read(ref, { ...options, live });
    },
  };
}
