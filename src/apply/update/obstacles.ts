/**
 * Fields that an apply leaves in place although they cannot go with the manifest: the default `rollingUpdate` beside
 * `Recreate`, or the port or probe handler that somebody put in the place of ours.
 */
import type { V1StatusCause } from "@kubernetes/client-node";
import { isMapping } from "../../api/json.ts";
import { groupVersionKindOf, type KubeObject, type Manifest } from "../../api/object.ts";
import { isBuiltInGroup } from "../inventory.ts";
import { childAt, type FieldPath, holds, isAppliedBy, isWithin, pathsOf, valueAt } from "./field-sets.ts";

export interface Refused {
  readonly live: KubeObject;
  readonly manifest: Manifest;
  readonly fieldManager: string;
  /** The object that the server refused, to which the indexes in its causes refer. */
  readonly merged: unknown;
}

/** How validation says that two fields exclude each other. */
const EXCLUSIVE = /may not (specify|be specified|have more)|(only|exactly) one/;

/** Fields that the manifest does not state, and that may be to blame. Only a trial without one can tell. */
export function suspectsFor(refused: Refused, { field = "", reason, message = "" }: V1StatusCause): FieldPath[] {
  const { live, manifest, fieldManager } = refused;
  const entries = live.metadata.managedFields ?? [];
  const { parent, rest } = locate(refused, field.match(/[^.[\]]+/g) ?? []);
  if (parent.length === 0 || parent[0] === "f:metadata") return [];
  const [stated, present] = [valueAt(manifest, parent), valueAt(live, parent)];
  const members = membersOf(live, parent);
  const unstated = members.filter((step) => valueAt(stated, [step]) === undefined);

  if (Array.isArray(stated)) {
    // An item whose key was edited is another item to the server, and ours is missing.
    const isDisplaced = stated.some((item) => !members.some((step) => childAt(stated, step) === item));
    return isDisplaced && rest.length <= 2 ? unstated.map((step) => [...parent, step]) : [];
  }
  // The rules of a custom kind may be there to guard one of its fields with another.
  const isDisplaced =
    isBuiltInGroup(groupVersionKindOf(manifest).group) &&
    EXCLUSIVE.test(message) &&
    Object.keys(stated ?? {}).some((key) => childAt(present, `f:${key}`) === undefined);
  return unstated
    .map((step) => [...parent, step])
    .filter((path) => {
      const holders = entries.filter((entry) => holds(entry, path));
      const isNamed = rest.length === 1 && path.at(-1) === `f:${rest[0]}`;
      const wasOurs = holders.some((entry) => isAppliedBy(entry, fieldManager));
      return isDisplaced || wasOurs || (isNamed && (reason === "FieldValueForbidden" || holders.length === 0));
    });
}

/** Follows a cause's field to the last map or list that both the manifest and the live object have. */
function locate(
  { live, manifest, merged }: Refused,
  names: readonly string[],
): { parent: FieldPath; rest: readonly string[] } {
  let parent: FieldPath = [];
  for (const name of names) {
    const here = valueAt(merged, parent);
    const step = Array.isArray(here)
      ? membersOf(live, parent).find((each) => childAt(here, each) === here[Number(name)])
      : `f:${name}`;
    const path = [...parent, step ?? ""];
    if (!step || [manifest, live].some((each) => typeof valueAt(each, path) !== "object")) break;
    parent = path;
  }
  return { parent, rest: names.slice(parent.length) };
}

/** A list that is replaced whole has none. */
function membersOf(live: KubeObject, parent: FieldPath): string[] {
  const value = valueAt(live, parent);
  if (isMapping(value)) return Object.keys(value).map((key) => `f:${key}`);
  const steps = (live.metadata.managedFields ?? [])
    .flatMap(pathsOf)
    .flatMap((path) => (isWithin(path, parent) ? (path[parent.length] ?? []) : []));
  return [...new Set(steps)];
}
