/**
 * What a server-side apply would make of an object, worked out here. The server can try an apply only with the field
 * managers that it has on record, so this is how to ask it about an apply after a change to them.
 */
import { type Fields, isMapping } from "../../api/json.ts";
import type { KubeObject, ManagedFieldsEntry, Manifest } from "../../api/object.ts";
import { sameJson } from "../../kube/equal.ts";
import { childAt, type FieldPath, fieldsOf, holds, isAppliedBy, pathsOf, valueAt, withoutPath } from "./field-sets.ts";

/** What the apply removes: fields that its manager alone has, and that the manifest no longer states. */
export function droppedFields(
  entries: readonly ManagedFieldsEntry[],
  manifest: Manifest,
  fieldManager: string,
): FieldPath[] {
  const own = entries.find((entry) => isAppliedBy(entry, fieldManager));
  // A list's item goes unless another has the item itself, but a field stays while another has any part of it.
  const isShared = (path: FieldPath): boolean =>
    entries.some((entry) => entry !== own && holds(entry, path.at(-1)?.startsWith("k:") ? [...path, "."] : path));
  const dropped = pathsOf(own).flatMap((path) => {
    const parents = path.map((_, index) => path.slice(0, index + 1));
    const first = parents.find((each) => valueAt(manifest, each) === undefined && !isShared(each));
    return first ? [first] : [];
  });
  return [...new Map(dropped.map((path) => [JSON.stringify(path), path])).values()];
}

/** `live` with the manifest laid over it. Its record of field managers tells which lists are merged, and by what. */
export function overlaid(live: KubeObject, manifest: Manifest): unknown {
  return overlay(live, manifest, fieldsOf((live.metadata.managedFields ?? []).flatMap(pathsOf)));
}

function overlay(live: unknown, wanted: unknown, fields: unknown): unknown {
  if (wanted === undefined) return live;
  const below = isMapping(fields) ? fields : {};
  if (isMapping(wanted) && isMapping(live)) {
    const merged = Object.keys(wanted).map((key) => [
      key,
      overlay(childAt(live, `f:${key}`), wanted[key], below[`f:${key}`]),
    ]);
    return { ...live, ...Object.fromEntries(merged) };
  }
  const steps = Object.keys(below).filter((step) => /^[kv]:/.test(step));
  if (!Array.isArray(wanted) || !Array.isArray(live) || steps.length === 0) return wanted;
  const stated = wanted.map((item: unknown) => {
    const step = steps.find((each) => childAt(wanted, each) === item);
    return step ? overlay(childAt(live, step), item, below[step]) : item;
  });
  const others = steps.filter((step) => childAt(wanted, step) === undefined);
  return [...stated, ...others.flatMap((step) => childAt(live, step) ?? [])];
}

export function withoutFields(object: unknown, paths: readonly FieldPath[]): unknown {
  return paths.reduce(withoutPath, object);
}

/** The JSON merge patch that turns one object into the other. */
export function patchBetween(before: Fields, after: Fields): Fields {
  const changes = Object.keys({ ...before, ...after }).flatMap((key) => {
    const [from, to] = [childAt(before, `f:${key}`), childAt(after, `f:${key}`)];
    if (sameJson(from, to)) return [];
    return [[key, isMapping(from) && isMapping(to) ? patchBetween(from, to) : (to ?? null)] as const];
  });
  return Object.fromEntries(changes);
}
