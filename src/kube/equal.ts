/** Compares values as they are once sent as JSON: key order and undefined properties do not count. */
import { type Fields, isMapping } from "../api/json.ts";

export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => sameJson(item ?? null, b[index] ?? null));
  }
  if (!isMapping(a) || !isMapping(b)) return false;
  const keys = definedKeys(a);
  return (
    keys.length === definedKeys(b).length && keys.every((key) => Object.hasOwn(b, key) && sameJson(a[key], b[key]))
  );
}

function definedKeys(mapping: Fields): string[] {
  return Object.keys(mapping).filter((key) => mapping[key] !== undefined);
}

export interface PatchOperation {
  readonly op: "add" | "remove" | "replace";
  readonly path: string;
  readonly value?: unknown;
}

/** A JSON patch from one value to another. It goes by position, so it is good for `before` alone. */
export function jsonPatchBetween(before: unknown, after: unknown, path = ""): PatchOperation[] {
  if (sameJson(before, after)) return [];
  const whole: PatchOperation[] = [{ op: "replace", path, value: after }];
  const parts =
    Array.isArray(before) && Array.isArray(after)
      ? itemChanges(before, after, path)
      : isMapping(before) && isMapping(after) && fieldChanges(before, after, path);
  return parts && JSON.stringify(parts).length < JSON.stringify(whole).length ? parts : whole;
}

function fieldChanges(before: Fields, after: Fields, path: string): PatchOperation[] {
  const [had, has] = [new Set(definedKeys(before)), new Set(definedKeys(after))];
  return [...new Set([...had, ...has])].flatMap((key): PatchOperation[] => {
    const at = `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    if (!has.has(key)) return [{ op: "remove", path: at }];
    return had.has(key) ? jsonPatchBetween(before[key], after[key], at) : [{ op: "add", path: at, value: after[key] }];
  });
}

/** Items come and go just before the longest common tail, so that one in the middle does not move all that follow it. */
function itemChanges(before: readonly unknown[], after: readonly unknown[], path: string): PatchOperation[] {
  let paired = Math.min(before.length, after.length);
  const growth = after.length - before.length;
  const [shiftBefore, shiftAfter] = [Math.max(-growth, 0), Math.max(growth, 0)];
  while (paired > 0 && sameJson(before[paired - 1 + shiftBefore], after[paired - 1 + shiftAfter])) paired--;
  return [
    ...after.slice(0, paired).flatMap((item, index) => jsonPatchBetween(before[index], item, `${path}/${index}`)),
    ...Array.from({ length: shiftBefore }, (): PatchOperation => ({ op: "remove", path: `${path}/${paired}` })),
    ...after
      .slice(paired, paired + shiftAfter)
      .map((value, index): PatchOperation => ({ op: "add", path: `${path}/${paired + index}`, value })),
  ];
}
