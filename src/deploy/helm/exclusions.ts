import { groupVersionKindOf, type Manifest } from "../../api/object.ts";
import { excludedPaths, withLiveValues } from "../exclusions.ts";
import type { Target } from "../target.ts";
import { isHook } from "./objects.ts";

/** An object that a chart rendered for an upgrade, with the live values of its excluded fields. */
export async function withLiveExclusions(target: Target, namespace: string, object: Manifest): Promise<Manifest> {
  const { client, discovery, exclusions = [] } = target;
  const { metadata } = object;
  const placed = { ...object, metadata: { ...metadata, namespace: metadata.namespace || namespace } };
  const paths = excludedPaths(exclusions, placed);
  // A hook is created afresh each time.
  if (paths.length === 0 || isHook(object)) return object;
  const type = await discovery.resolve(groupVersionKindOf(object));
  const live = type && (await client.find(type, placed.metadata));
  return live ? withLiveValues(object, live, paths) : object;
}
