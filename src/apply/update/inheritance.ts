/** Which fields of kubectl and of a former Helm client become ours, so that leaving one out of an apply removes it. */
import { isMapping, parseJson } from "../../api/json.ts";
import { type KubeObject, LAST_APPLIED, type ManagedFieldsEntry, type Manifest } from "../../api/object.ts";
import { asStored } from "../exclusions.ts";
import { HELM_MANAGER, helmKeys } from "../helm/objects.ts";
import { type FieldPath, holds, isAppliedBy, pathsOf, reassigned, valueAt } from "./field-sets.ts";

export interface Inheritor {
  readonly manifest: Manifest;
  readonly fieldManager: string;
  /** For an object of a release, what the release's record says of it. */
  readonly previous?: Manifest;
}

const CLIENT_SIDE = "kubectl-client-side-apply";
const SERVER_SIDE = "kubectl";
const ANNOTATIONS = ["f:metadata", "f:annotations"];

/**
 * Undefined if there is nothing to move. Fields that we state become ours alone. With `replacesApply`, so does all that
 * `kubectl apply` was last given, as if ours were its next run. What was only added by hand stays with its author.
 */
export function inherited(
  live: KubeObject,
  { manifest, fieldManager, previous }: Inheritor,
  replacesApply: boolean,
): ManagedFieldsEntry[] | undefined {
  const { managedFields: entries = [], annotations } = live.metadata;
  const own = entries.find((entry) => isAppliedBy(entry, fieldManager));
  const formers = entries.filter((entry) => entry !== own && !entry.subresource && isFormer(entry));
  if (formers.length === 0) return undefined;

  const text = replacesApply ? annotations?.[LAST_APPLIED] : undefined;
  const lastApplied = text === undefined ? undefined : parseJson(Buffer.from(text));
  const written = [manifest, previous, lastApplied].filter(isMapping).map(stored);
  const applied = new Set(pathsOf(own).map((path) => JSON.stringify(path)));
  const isOurs = (path: FieldPath): boolean =>
    applied.has(JSON.stringify(path)) ||
    (replacesApply && path.at(-1) === `f:${LAST_APPLIED}`) ||
    written.some((each) => valueAt(each, path) !== undefined);

  const moved: FieldPath[] = [];
  const kept = new Map<ManagedFieldsEntry, FieldPath[]>();
  for (const entry of formers) {
    const isWhole = replacesApply && isAppliedBy(entry, SERVER_SIDE);
    // An update claims defaults too. Where we know what was written, the rest are those, and become nobody's:
    // if they stayed claimed, they would keep a dropped parent alive.
    const isKnown = entry.manager === CLIENT_SIDE ? isMapping(lastApplied) : previous && isHelmClient(entry);
    const [taken, rest]: [FieldPath[], FieldPath[]] = [[], []];
    for (const path of pathsOf(entry)) (isWhole || isOurs(path) ? taken : rest).push(path);
    if (taken.length === 0) continue;
    // An update claims a map that it creates. If that were ours, dropping our keys would drop those of others.
    moved.push(...taken.filter((path) => !path.at(-1)?.startsWith("f:") || !hasMembers(entry, path)));
    kept.set(entry, isKnown ? [] : rest);
  }
  return kept.size > 0 ? reassigned(entries, { ...manifest, fieldManager }, moved, kept) : undefined;
}

/** `before-first-apply` is the server's name for the author of an object that had no record. */
function isFormer(entry: ManagedFieldsEntry): boolean {
  return /^(kubectl(-|\.exe$|$)|before-first-apply$)/.test(entry.manager ?? "") || isHelmClient(entry);
}

/** A program that embeds Helm goes by its own name, but has written Helm's annotations. */
function isHelmClient(entry: ManagedFieldsEntry): boolean {
  return entry.manager === HELM_MANAGER || holds(entry, [...ANNOTATIONS, `f:${helmKeys.name}`]);
}

function hasMembers(entry: ManagedFieldsEntry, path: FieldPath): boolean {
  return holds(entry, [...path, "."]);
}

function stored(object: Readonly<Record<string, unknown>>): unknown {
  return object.apiVersion === "v1" && object.kind === "Secret" ? asStored(object as Manifest) : object;
}
