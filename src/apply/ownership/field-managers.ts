/** Rewrites an object's record of field managers, so that leaving a field out of a later apply removes it. */
import { isMapping } from "../../api/json.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../api/object.ts";
import { childAt } from "../update/field-sets.ts";

/** Kubernetes's FieldsV1: a tree whose keys are `f:NAME`, `k:KEYS`, `v:VALUE`, `i:INDEX`, and `.` for the node itself. */
type Fields = Readonly<Record<string, unknown>>;

export interface Succession {
  /** The field manager that applies the object from now on. */
  readonly successor: string;
  /** The path of a field that only the program that applied the object writes. */
  readonly ownField: readonly string[];
  /** What that program says about the object. */
  readonly manifest: { readonly apiVersion: string };
}

/** Where Sveltos names no manager, the name is its program's: `manager` in its image, or that of a local build. */
const PROGRAMS = ["manager", "addon-controller"];

/** Undefined if there is nothing to move. */
export function succeeded(
  entries: readonly ManagedFieldsEntry[],
  { successor, ownField, manifest }: Succession,
): ManagedFieldsEntry[] | undefined {
  const whole = entries.filter(({ subresource }) => !subresource);
  const own = whole.find(({ manager, operation }) => manager === successor && operation === "Apply");
  // Many operators are called `manager` too, so the name alone proves nothing.
  const former = whole.filter(
    (entry) =>
      entry !== own && [...PROGRAMS, successor].includes(entry.manager ?? "") && owns(entry.fieldsV1, ownField),
  );
  if (former.length === 0) return undefined;

  // An update also claims defaults, and whatever a namesake wrote. Those become nobody's: the next apply would remove
  // them if they were the next owner's, and if they stayed claimed they would keep a dropped parent alive.
  const bequests = former.map(({ operation, fieldsV1 = {} }) =>
    operation === "Apply" ? fieldsV1 : statedIn(fieldsV1, manifest),
  );
  const inherited: ManagedFieldsEntry = {
    manager: successor,
    operation: "Apply",
    apiVersion: own?.apiVersion ?? manifest.apiVersion,
    time: (own ?? former[0])?.time,
    fieldsType: "FieldsV1",
    fieldsV1: bequests.reduce(merged, own?.fieldsV1 ?? {}),
  };
  return [inherited, ...entries.filter((entry) => entry !== own && !former.includes(entry))];
}

/** What `from` has applied becomes `to`'s. Undefined if it has applied nothing. */
export function withManagerRenamed(
  { metadata }: KubeObject,
  from: string,
  to: string,
): ManagedFieldsEntry[] | undefined {
  const { managedFields: entries = [] } = metadata;
  const [old, own] = [from, to].map((name) =>
    entries.find(({ manager, operation, subresource }) => manager === name && operation === "Apply" && !subresource),
  );
  if (!old) return undefined;
  const renamed = { ...old, manager: to, fieldsV1: merged(old.fieldsV1 ?? {}, own?.fieldsV1 ?? {}) };
  return [renamed, ...entries.filter((entry) => entry !== old && entry !== own)];
}

function owns(fields: unknown, path: readonly string[]): boolean {
  return path.reduce((node, name) => (isMapping(node) ? node[`f:${name}`] : undefined), fields) !== undefined;
}

function statedIn(fields: Fields, value: unknown): Fields {
  const stated = Object.entries(fields).flatMap(([step, below]) => {
    const child = childAt(value, step);
    return child === undefined || child === null ? [] : [[step, statedIn(below as Fields, child)] as const];
  });
  return Object.fromEntries(stated);
}

function merged(a: Fields, b: Fields): Fields {
  const steps = [...new Set([...Object.keys(a), ...Object.keys(b)])];
  return Object.fromEntries(steps.map((step) => [step, merged((a[step] ?? {}) as Fields, (b[step] ?? {}) as Fields)]));
}
