/** Collects the objects of a cluster that a list of resource selectors stands for. */
import { isMapping } from "../api/json.ts";
import { isTerminating, type KubeObject } from "../api/object.ts";
import { compileSelector, queryOfFilters } from "../api/selector.ts";
import type { ResourceSelector } from "../api/spec/checks.ts";
import { isNotFound } from "../kube/errors.ts";
import { withoutManagedFields } from "../kube/snapshot.ts";
import type { Scripts } from "../script/scripts.ts";
import type { Connection } from "./connections.ts";

/** A kind that the cluster does not serve selects nothing, and an object that is being deleted is left out. */
export async function selectResources(
  connection: Connection,
  scripts: Scripts,
  selectors: readonly ResourceSelector[],
): Promise<KubeObject[]> {
  const selected: KubeObject[] = [];
  for (const selector of selectors) {
    for (const object of await list(connection, selector)) {
      if (!isTerminating(object) && (await isMatch(scripts, selector, object))) selected.push(object);
    }
  }
  return selected;
}

async function list({ client, discovery }: Connection, selector: ResourceSelector): Promise<KubeObject[]> {
  const { group, version, kind, namespace, name } = selector;
  const type = await discovery.resolve({ group, version, kind });
  if (!type) return [];
  const labels = [compileSelector(selector.selector, "selector").query, queryOfFilters(selector.labelFilters)];
  try {
    const { items } = await client.list(type, {
      namespace: (type.namespaced && namespace) || undefined,
      labelSelector: labels.filter(Boolean).join(","),
      fieldSelector: name && `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`,
      trim: withoutManagedFields<KubeObject>,
    });
    return items;
  } catch (error) {
    if (!isNotFound(error)) throw error;
    discovery.forget(type);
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
  return isMapping(result) && result.matching === true;
}
