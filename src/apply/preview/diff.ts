/** Unified diffs that show only what matters, and no secret. */
import { structuredPatch } from "diff";
import { type Fields, isMapping } from "../../api/json.ts";
import { LAST_APPLIED } from "../../api/object.ts";
import { MASK, redactor, type Secrecy, valuesIn } from "../../api/redaction.ts";
import { sameJson } from "../../kube/equal.ts";
import { dumpYaml } from "../../render/yaml.ts";
import { ownershipKeys } from "../ownership/metadata.ts";

const SERVER_FIELDS = ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"];
const IDENTITY = ["name", "namespace"];
const BOOKKEEPING: readonly string[] = [
  ...Object.values(ownershipKeys),
  // It repeats the whole object, a Secret's values included.
  LAST_APPLIED,
];

/** Comparing costs the square of this, and no reader gets further. */
const MAX_EDITS = 1000;

/** Empty if the two differ in nothing but bookkeeping. `live` is undefined for an object that would be created. */
export function diffObjects(live: object | undefined, wanted: object, secrecy: Secrecy): string {
  const [before, after] = [live && essenceOf(live), essenceOf(wanted)];
  if (secrecy.length === 0 || sameJson(before, after)) return unified(before, after);
  const hide = hiderFor(secrecy);
  return unified(
    before && maskedObject(before, after, "before", hide),
    maskedObject(after, before ?? after, "after", hide),
  );
}

/** Shows which keys differ, and those of their values that are no secret. */
export function diffValues(before: Fields, after: Fields, secrecy: Secrecy): string {
  const hide = hiderFor(secrecy);
  return unified(masked(before, after, "before", hide), masked(after, before, "after", hide));
}

/** Keeps the keys, and what says which object it is. */
export function withoutSecrets(object: object, secrecy: Secrecy): object {
  return maskedObject(object as Fields, object as Fields, "", hiderFor(secrecy));
}

/** Gives a scalar back as it is unless it holds a secret. */
type Hide = (scalar: unknown) => unknown;

function hiderFor(secrecy: Secrecy): Hide {
  if (secrecy === "all") return () => MASK;
  const redact = redactor(secrecy);
  return (scalar) => {
    const [text] = valuesIn(scalar);
    const redacted = text && redact(text);
    return redacted === text ? scalar : redacted;
  };
}

function essenceOf(object: object): Fields {
  const { status: _status, metadata, ...rest } = object as Fields;
  const { labels, annotations, ...others } = omitting(metadata, (key) => SERVER_FIELDS.includes(key)) ?? {};
  const isOwnershipKey = (key: string): boolean => BOOKKEEPING.includes(key);
  const stripped = { labels: omitting(labels, isOwnershipKey), annotations: omitting(annotations, isOwnershipKey) };
  return { ...rest, metadata: { ...others, ...stripped } };
}

function omitting(map: unknown, isOmitted: (key: string) => boolean): Fields | undefined {
  const kept = Object.entries(isMapping(map) ? map : {}).filter(([key]) => !isOmitted(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

function maskedObject(object: Fields, other: Fields, side: string, hide: Hide): Fields {
  const hidden = masked(object, other, side, hide) as Fields;
  const identity = omitting(object.metadata, (key) => !IDENTITY.includes(key));
  const { apiVersion, kind } = object;
  return { ...hidden, apiVersion, kind, metadata: { ...(hidden.metadata as Fields), ...identity } };
}

/** A value that differs on the other side gets a mask that does too, so that its line shows as changed. */
function masked(value: unknown, other: unknown, side: string, hide: Hide): unknown {
  if (Array.isArray(value)) {
    return value.map((item, index) => masked(item, Array.isArray(other) ? other[index] : undefined, side, hide));
  }
  if (isMapping(value)) {
    const at = (key: string): unknown => (isMapping(other) && Object.hasOwn(other, key) ? other[key] : undefined);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, masked(item, at(key), side, hide)]));
  }
  if (value === undefined) return undefined;
  const shown = hide(value);
  if (other === undefined || sameJson(value, other)) return shown;
  // What stood in the place of a secret was one too, even if no record says so.
  if (shown === value) return side === "before" && hide(other) !== other ? `${MASK} (${side})` : value;
  return `${shown as string} (${side})`;
}

function unified(before: unknown, after: unknown): string {
  return sameJson(before, after) ? "" : diffTexts(textOf(before), textOf(after));
}

export function diffTexts(from: string, to: string): string {
  const options = { context: 3, maxEditLength: MAX_EDITS };
  const hunks = structuredPatch("", "", from, to, "", "", options)?.hunks ?? [replacement(from, to)];
  const lines = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines: body }) => [
    `@@ -${oldLines > 0 ? oldStart : oldStart - 1},${oldLines} +${newStart},${newLines} @@`,
    ...body,
  ]);
  return ["--- deployed", "+++ proposed", ...lines].join("\n");
}

function replacement(from: string, to: string) {
  const [removed, added] = [from.split("\n").slice(0, -1), to.split("\n").slice(0, -1)];
  const lines = [...removed.map((line) => `-${line}`), ...added.map((line) => `+${line}`)];
  return { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines };
}

function textOf(value: unknown): string {
  return value === undefined ? "" : dumpYaml(JSON.parse(JSON.stringify(value)));
}
