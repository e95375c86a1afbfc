/** Collects the objects of a cluster that a list of resource selectors stands for. */
import { isMapping } from "../api/json.ts";
import { isTerminating, type KubeObject, type ResourceType } from "../api/object.ts";
import { compileSelector, queryOfFilters } from "../api/selector.ts";
import type { ResourceSelector } from "../api/spec/checks.ts";
import type { ListScope } from "../kube/client.ts";
import { isNotFound } from "../kube/errors.ts";
import { withoutManagedFields } from "../kube/snapshot.ts";
import { ScriptError, type Scripts } from "../script/scripts.ts";
import type { Connection } from "./connections.ts";

/** What the scripts of each selector have said of each object, by UID. It spares running them again on the same version. */
export type Verdicts = Map<
  ResourceSelector,
  ReadonlyMap<string, { readonly version: string; readonly isMatch: boolean }>
>;

/** A list for each selector. A kind that the cluster does not serve selects nothing, and an object that is being deleted is left out. */
export async function selectResources(
  connection: Connection,
  scripts: Scripts,
  selectors: readonly ResourceSelector[],
  verdicts: Verdicts = new Map(),
): Promise<KubeObject[][]> {
  const found: KubeObject[][] = [];
  for (const selector of selectors) {
    const objects = (await list(connection, selector)).filter((object) => !isTerminating(object));
    const judged = new Map<string, { version: string; isMatch: boolean }>();
    const selected: KubeObject[] = [];
    for (const object of objects) {
      const { uid, resourceVersion: version } = object.metadata;
      const known = verdicts.get(selector)?.get(uid);
      const verdict =
        version && known?.version === version ? known : { version, isMatch: await isMatch(scripts, selector, object) };
      judged.set(uid, verdict);
      if (verdict.isMatch) selected.push(object);
    }
    verdicts.set(selector, judged);
    found.push(selected);
  }
  return found;
}

export function scopeOf(
  { namespaced }: ResourceType,
  selector: ResourceSelector,
): Pick<ListScope, "namespace" | "labelSelector"> {
  const labels = [compileSelector(selector.selector, "selector").query, queryOfFilters(selector.labelFilters)];
  return {
    namespace: (namespaced && selector.namespace) || undefined,
    labelSelector: labels.filter(Boolean).join(",") || undefined,
  };
}

async function list({ client, discovery }: Connection, selector: ResourceSelector): Promise<KubeObject[]> {
  const { group, version, kind, name } = selector;
  const type = await discovery.resolve({ group, version, kind });
  if (!type) return [];
  try {
    const { items } = await client.list(type, {
      ...scopeOf(type, selector),
      fieldSelector: name && `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`,
      trim: withoutManagedFields<KubeObject>,
    });
    return items;
  } catch (error) {
    if (!isNotFound(error)) throw error;
    discovery.forget(type);
    // A server that is starting, or a proxy, also answers 404. Only discovery can say that the kind has gone.
    if (await discovery.resolve({ group, version, kind })) throw error;
    return [];
  }
}

async function isMatch(
  scripts: Scripts,
  { evaluate, evaluateCEL = [] }: ResourceSelector,
  obj: KubeObject,
): Promise<boolean> {
  for (const { rule } of evaluateCEL) if ((await scripts.cel(rule, { resource: obj })) === true) return true;
  if (!evaluate) return evaluateCEL.length === 0;
  const result = await scripts.lua(evaluate, { globals: { obj }, args: [obj] });
  if (isMapping(result) || Array.isArray(result)) return "matching" in result && result.matching === true;
  throw new ScriptError("evaluate must return a table with matching");
}
