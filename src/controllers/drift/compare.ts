/**
 * Compares a manifest with a live object, without asking the server.
 *
 * Whoever changes a field takes it from its manager. So a field that we still manage holds what the server made of
 * our value, however different it looks: `1000m` stored as `1`, or an image that a webhook rewrote.
 */
import { type Fields, isMapping } from "../../api/json.ts";
import type { KubeObject, ManagedFieldsEntry, Manifest } from "../../api/object.ts";
import { ownershipKeys } from "../../apply/ownership/metadata.ts";
import { sameJson } from "../../kube/equal.ts";

/** One manager's part of `managedFields`, at the place that is being compared. */
interface Claim {
  readonly manager: string;
  readonly isOurs: boolean;
  readonly fields: Fields;
}

export interface Suspicion {
  /** Who holds the fields that differ. Nobody holds one that was removed. */
  readonly managers: readonly string[];
}

/** Undefined if an apply would put nothing back. Otherwise only a dry run can tell for sure. */
export function suspect(wanted: Manifest, live: KubeObject, ourManager: string): Suspicion | undefined {
  const claims = (live.metadata.managedFields ?? []).map(({ manager = "", fieldsV1 = {} }) => {
    const isOurs = manager === ourManager;
    // An apply of `stringData` changes `data` without taking it from its manager, so there only values can tell.
    return { manager, isOurs, fields: isOurs && isSecret(live) ? { ...fieldsV1, "f:data": undefined } : fieldsV1 };
  });
  const found = differences(comparable(wanted), live, claims);
  return found.length === 0 ? undefined : { managers: [...new Set(found.flat())] };
}

/** Whether the result of a dry run shows that the apply would change something. */
export function wouldChange(live: KubeObject, trial: KubeObject): boolean {
  const essence = (object: KubeObject): unknown => ({
    ...object,
    status: undefined,
    metadata: {
      ...object.metadata,
      annotations: { ...object.metadata.annotations, [ownershipKeys.liveValues]: undefined },
      managedFields: undefined,
      resourceVersion: undefined,
      generation: undefined,
    },
  });
  return !sameJson(essence(live), essence(trial));
}

/** The likeliest author of a change that left no claim behind. */
export function lastWriter({ metadata }: KubeObject, ourManager: string): string | undefined {
  const isOther = ({ manager, subresource }: ManagedFieldsEntry): boolean =>
    manager !== ourManager && subresource !== "status";
  const others = (metadata.managedFields ?? []).filter(isOther);
  return others.toSorted((a, b) => (a.time ?? "").localeCompare(b.time ?? "")).at(-1)?.manager;
}

function comparable({ metadata, status: _status, ...rest }: Manifest): Fields {
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const body = { ...rest, metadata: { labels, annotations, finalizers, ownerReferences } };
  if (!isSecret(rest)) return body;
  const encoded = (entries: unknown, encoding: BufferEncoding): [string, string][] =>
    Object.entries(isMapping(entries) ? entries : {}).flatMap(([key, text]) =>
      typeof text === "string" ? [[key, Buffer.from(text, encoding).toString("base64")]] : [],
    );
  const data = Object.fromEntries([...encoded(rest.data, "base64"), ...encoded(rest.stringData, "utf8")]);
  return { ...body, stringData: undefined, data };
}

function isSecret({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return apiVersion === "v1" && kind === "Secret";
}

/** For each field that differs, the managers that hold it. */
function differences(wanted: unknown, live: unknown, claims: readonly Claim[]): string[][] {
  if (wanted === null || wanted === undefined) return [];
  if (isMapping(wanted)) return inMapping(wanted, isMapping(live) ? live : {}, claims);
  if (Array.isArray(wanted)) return inList(wanted, Array.isArray(live) ? live : [], claims);
  return wanted === live ? [] : unlessOurs(claims);
}

function inMapping(wanted: Fields, live: Fields, claims: readonly Claim[]): string[][] {
  const found = Object.entries(wanted).flatMap(([key, value]) =>
    differences(value, Object.hasOwn(live, key) ? live[key] : undefined, within(claims, `f:${key}`)),
  );
  // A map that is held whole, such as a selector, is changed by an added key too.
  const isWhole = claims.length > 0 && claims.every(({ fields }) => Object.keys(fields).length === 0);
  if (!isWhole) return found;
  const hasMore = Object.keys(wanted).length > 0 && Object.keys(live).some((key) => !Object.hasOwn(wanted, key));
  // Our own claim proves nothing here: an empty one is also what is left when every key has been removed.
  if (found.length > 0) return [claims.flatMap(({ manager, isOurs }) => (isOurs ? [] : [manager]))];
  return hasMore ? unlessOurs(claims) : [];
}

function inList(wanted: readonly unknown[], live: readonly unknown[], claims: readonly Claim[]): string[][] {
  const members = [...new Set(claims.flatMap(({ fields }) => Object.keys(fields)))];
  if (members.some((member) => member.startsWith("v:"))) {
    return wanted.flatMap((item) => (live.some((each) => sameJson(each, item)) ? [] : [[]]));
  }
  const keys = members.filter((member) => member.startsWith("k:"));
  if (keys.length === 0) return sameJson(wanted, live) ? [] : unlessOurs(claims);

  const parsed = keys.map((member) => ({ member, key: JSON.parse(member.slice(2)) as Fields }));
  return wanted.flatMap((item) => {
    // An item may leave part of its key to a default, as a port does its protocol.
    const candidates = parsed.filter(({ key }) => fits(item, key));
    const outcomes = candidates.map(({ member, key }) => {
      const counterpart = live.find((each) => fits(each, key));
      return differences(item, counterpart, within(claims, member));
    });
    const isAmbiguous = outcomes.length > 1 && outcomes.some((found) => found.length > 0);
    return outcomes.length === 0 || isAmbiguous ? [outcomes.flat(2)] : outcomes.flat();
  });
}

function fits(item: unknown, key: Fields): boolean {
  return isMapping(item) && Object.entries(key).every(([field, value]) => (item[field] ?? value) === value);
}

function within(claims: readonly Claim[], member: string): Claim[] {
  return claims.flatMap((claim) => {
    const fields = claim.fields[member];
    return isMapping(fields) ? [{ ...claim, fields }] : [];
  });
}

function unlessOurs(claims: readonly Claim[]): string[][] {
  return claims.some(({ isOurs }) => isOurs) ? [] : [claims.map(({ manager }) => manager)];
}
