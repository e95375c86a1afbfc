/** Reads many objects live, with a list for those of one kind and namespace wherever that is cheaper than a GET each. */
import type { KubeObject, ResourceType } from "../api/object.ts";
import type { KubeClient } from "../kube/client.ts";
import { ApiError, isUnauthorized, ResponseTooLargeError } from "../kube/errors.ts";

export interface Lookup {
  readonly type: ResourceType;
  readonly namespace?: string;
  readonly name: string;
  /** Otherwise only its metadata is read. */
  readonly isWhole?: boolean;
}

/** Below this, a list that turns out useless costs more than a good one saves. */
export const MIN_LISTED = 5;
/** `reach` is how many objects a list may return for each one that is wanted. */
const METADATA = { reach: 8, pageSize: 1000 };
const WHOLE = { reach: 2, pageSize: 250 };

/**
 * Returns what `use` makes of each object, in order, and holds on to no object itself. `onError` is given the error of
 * a GET, and by default rethrows it.
 */
export async function readEach<L extends Lookup, R>(
  client: KubeClient,
  lookups: readonly L[],
  use: (lookup: L, live: KubeObject | undefined) => R,
  onError: (lookup: L, error: unknown) => R = rethrow,
): Promise<R[]> {
  const results = new Map<L, R>();
  const groups = new Map<string, L[]>();
  for (const lookup of lookups) {
    const { type, namespace = "", isWhole = false } = lookup;
    const key = `${type.group}/${type.version}/${type.plural}/${namespace}/${isWhole}`;
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    group.push(lookup);
  }
  const found = (lookup: L, live: KubeObject | undefined): void => void results.set(lookup, use(lookup, live));
  const failed = (lookup: L, error: unknown): void => void results.set(lookup, onError(lookup, error));

  await client.concurrency.map(
    [...groups.values()].filter(({ length }) => length >= MIN_LISTED),
    (group) =>
      list(client, group, found).catch((error: unknown) => {
        // An identity may be allowed to get named objects and not to list them.
        const isRefusal = error instanceof ApiError && !isUnauthorized(error);
        if (isRefusal || error instanceof ResponseTooLargeError) return;
        for (const lookup of group) failed(lookup, error);
      }),
  );
  await client.concurrency.map(
    lookups.filter((lookup) => !results.has(lookup)),
    (lookup) =>
      client.find(lookup.type, lookup, { metadataOnly: !lookup.isWhole }).then(
        (live) => found(lookup, live),
        (error: unknown) => failed(lookup, error),
      ),
  );
  return lookups.map((lookup) => results.get(lookup) as R);
}

/** An object counts as absent only once the list is complete. Whatever a list cut short has not shown stays open. */
async function list<L extends Lookup>(
  client: KubeClient,
  group: readonly L[],
  found: (lookup: L, live: KubeObject | undefined) => void,
): Promise<void> {
  const { type, namespace, isWhole } = group[0] as L;
  const { reach, pageSize } = isWhole ? WHOLE : METADATA;
  const open = new Map<string, L[]>();
  for (const lookup of group) open.set(lookup.name, [...(open.get(lookup.name) ?? []), lookup]);

  let allowance = reach * group.length;
  let next: string | undefined;
  do {
    const limit = Math.min(pageSize, allowance);
    const page = await client.listPage(type, { namespace, metadataOnly: !isWhole, limit, next });
    for (const live of page.items) {
      for (const lookup of open.get(live.metadata.name) ?? []) found(lookup, live);
      open.delete(live.metadata.name);
    }
    allowance -= limit;
    next = page.next;
    if (next && (open.size < MIN_LISTED || (page.remaining ?? 1) > allowance || allowance === 0)) return;
  } while (next);
  for (const lookup of [...open.values()].flat()) found(lookup, undefined);
}

function rethrow(_lookup: Lookup, error: unknown): never {
  throw error;
}
