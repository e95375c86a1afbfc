/** Whether two values are the same once sent as JSON: key order and undefined properties do not count. */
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
