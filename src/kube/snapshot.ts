/** What can be said about one version of an object, and the form in which it is cached. */
import { LRUCache } from "lru-cache";
import { isTerminating, type KubeObject, LAST_APPLIED } from "../api/object.ts";

/** Built-in kinds and CRDs number their versions in order. An aggregated API may use any text, or none. */
export function isOrdered(resourceVersion: string | undefined): resourceVersion is string {
  return resourceVersion !== undefined && /^\d+$/.test(resourceVersion);
}

/** Comparable only within one resource type on one cluster. */
export function parseResourceVersion(resourceVersion: string): bigint {
  if (isOrdered(resourceVersion)) return BigInt(resourceVersion);
  throw new Error(
    `cannot cache a kind whose resourceVersion is not an integer: got ${JSON.stringify(resourceVersion)}`,
  );
}

export function versionOf({ metadata }: KubeObject): bigint {
  return parseResourceVersion(metadata.resourceVersion);
}

/** Terminating with nothing left to wait for: the write that returned this also removed the object. */
export function isFinalized(object: KubeObject): boolean {
  const { metadata, spec } = object as {
    metadata: { finalizers?: readonly string[]; deletionGracePeriodSeconds?: number };
    spec?: { finalizers?: readonly string[] };
  };
  const heldAsNamespace = object.kind === "Namespace" && spec?.finalizers?.length;
  return (
    isTerminating(object) && !metadata.finalizers?.length && !metadata.deletionGracePeriodSeconds && !heldAsNamespace
  );
}

export function withoutManagedFields<T extends KubeObject>(object: T): T {
  const { managedFields, ...metadata } = object.metadata;
  return managedFields ? { ...object, metadata } : object;
}

/** Also drops kubectl's last-applied annotation, which repeats the contents. */
export function metadataOf<T extends KubeObject>(object: T): T {
  const { apiVersion, kind, metadata } = withoutManagedFields(object);
  const { [LAST_APPLIED]: contents, ...annotations } = metadata.annotations ?? {};
  return { apiVersion, kind, metadata: contents === undefined ? metadata : { ...metadata, annotations } } as T;
}

/**
 * The records of a fleet repeat the same digests, names and messages, which would be half of the cache if each had its
 * own copy. So equal strings are made one on the way.
 */
export function deepFreeze<T>(value: T): T {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  const fields = value as Record<string, unknown>;
  for (const key of Object.keys(fields)) {
    const child = fields[key];
    if (typeof child === "string") fields[key] = interned(child);
    else deepFreeze(child);
  }
  return Object.freeze(value);
}

const recentStrings = new LRUCache<string, string>({ max: 10_000 });
const MAX_INTERNED_LENGTH = 256;

function interned(text: string): string {
  if (text.length > MAX_INTERNED_LENGTH) return text;
  const known = recentStrings.get(text);
  if (known === undefined) recentStrings.set(text, text);
  return known ?? text;
}
