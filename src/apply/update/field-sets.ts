/** An object's record of field managers as sets of paths, and what those paths name in an object. */
import { type Fields, isMapping } from "../../api/json.ts";
import type { ManagedFieldsEntry } from "../../api/object.ts";
import { sameJson } from "../../kube/equal.ts";

/** Its steps are those of Kubernetes's FieldsV1: `f:NAME`, `k:KEYS`, `v:VALUE` or `i:INDEX`. */
export type FieldPath = readonly string[];

export function pathsOf(entry: ManagedFieldsEntry | undefined): FieldPath[] {
  const below = (fields: Fields, path: FieldPath): FieldPath[] =>
    Object.entries(fields).flatMap(([step, inner]) => {
      if (step === ".") return [path];
      return isMapping(inner) && Object.keys(inner).length > 0 ? below(inner, [...path, step]) : [[...path, step]];
    });
  return below(entry?.fieldsV1 ?? {}, []);
}

export function fieldsOf(paths: readonly FieldPath[]): Fields {
  interface Tree {
    [step: string]: Tree;
  }
  const root: Tree = {};
  const members = paths.map((path) => path.reduce((node, step) => (node[step] ??= {}), root));
  for (const node of members) if (Object.keys(node).length > 0) node["."] = {};
  return root;
}

export function isWithin(path: FieldPath, parent: FieldPath): boolean {
  return parent.every((step, index) => step === path[index]);
}

/** Whether the entry has the field, or a part of it. */
export function holds({ fieldsV1 }: ManagedFieldsEntry, path: FieldPath): boolean {
  return path.reduce<unknown>((node, step) => (isMapping(node) ? node[step] : undefined), fieldsV1) !== undefined;
}

export function isAppliedBy({ manager, operation, subresource }: ManagedFieldsEntry, fieldManager: string): boolean {
  return manager === fieldManager && operation === "Apply" && !subresource;
}

/** The record once `fieldManager` counts as having applied `paths`, and the entries named in `kept` have only those. */
export function reassigned(
  entries: readonly ManagedFieldsEntry[],
  { fieldManager, apiVersion }: { readonly fieldManager: string; readonly apiVersion: string },
  paths: readonly FieldPath[],
  kept: ReadonlyMap<ManagedFieldsEntry, readonly FieldPath[]>,
): ManagedFieldsEntry[] {
  const own = entries.find((entry) => isAppliedBy(entry, fieldManager));
  const others = entries.flatMap((entry) => {
    const rest = kept.get(entry);
    if (entry === own || rest?.length === 0) return [];
    return [rest ? { ...entry, fieldsV1: fieldsOf(rest) } : entry];
  });
  const blank = { manager: fieldManager, operation: "Apply", apiVersion, fieldsType: "FieldsV1" };
  return [{ ...blank, ...own, fieldsV1: fieldsOf([...pathsOf(own), ...paths]) }, ...others];
}

/** Undefined where there is nothing, or null. */
export function valueAt(value: unknown, path: FieldPath): unknown {
  return path.reduce(childAt, value) ?? undefined;
}

export function childAt(value: unknown, step: string): unknown {
  if (step === ".") return value;
  const [form, argument] = [step[0], step.slice(2)];
  if (form === "f") return isMapping(value) && Object.hasOwn(value, argument) ? value[argument] : undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted: unknown = JSON.parse(argument);
  if (form === "i") return value[Number(wanted)];
  if (form === "v") return value.find((item) => sameJson(item, wanted));
  // A manifest may leave a key to its default, as it often does a port's protocol.
  const keys = Object.entries(wanted as Fields);
  const given = (item: Fields, key: string): unknown => item[key] ?? (key === "protocol" ? "TCP" : undefined);
  return value.find(
    (item) => isMapping(item) && keys.every(([key, expected]) => (given(item, key) ?? expected) === expected),
  );
}

export function withoutPath(value: unknown, [step, ...rest]: FieldPath): unknown {
  const child = step === undefined ? undefined : childAt(value, step);
  if (step === undefined || child === undefined) return value;
  const changed = rest.length > 0 ? withoutPath(child, rest) : undefined;
  if (Array.isArray(value)) return value.flatMap((item: unknown) => (item === child ? (changed ?? []) : [item]));
  const { [step.slice(2)]: _, ...others } = value as Fields;
  return changed === undefined ? others : { ...others, [step.slice(2)]: changed };
}
