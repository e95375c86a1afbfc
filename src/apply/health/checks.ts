/** Runs one of a profile's lists of checks against a cluster. It writes nothing. */
import { apiVersionOf, describeObject, type GroupVersionKind, type KubeObject } from "../../api/object.ts";
import type { FeatureID } from "../../api/resources/cluster-summary.ts";
import { queryOfFilters } from "../../api/selector.ts";
import type { Check, LabelFilters } from "../../api/spec/checks.ts";
import type { Topic } from "../../cluster/watches.ts";
import { isNotFound } from "../../kube/errors.ts";
import { withoutManagedFields } from "../../kube/snapshot.ts";
import type { Scripts } from "../../script/scripts.ts";
import { refusalOf } from "../errors.ts";
import type { Target } from "../target.ts";
import { judge } from "./judge.ts";
import { MetricError, queryMetrics } from "./metrics.ts";

/** The objects whose change could end a wait. */
export interface Interest extends Topic {
  readonly name?: string;
  readonly labelFilters?: LabelFilters;
}

export type CheckList = "preDeployChecks" | "validateHealths" | "preDeleteChecks" | "postDeleteChecks";

export interface Checker {
  readonly target: Target;
  readonly scripts: Scripts;
}

type Owner = { readonly [List in CheckList]?: readonly Check[] };

export function checksFor(list: CheckList, owner: Owner | undefined, features: readonly FeatureID[]): Check[] {
  return (owner?.[list] ?? []).filter(({ featureID }) => features.includes(featureID));
}

/** In order, up to the first that fails. */
export async function runChecks(
  checker: Checker,
  list: CheckList,
  owner: Owner | undefined,
  features: readonly FeatureID[],
): Promise<Hold | undefined> {
  const allowsNone = list === "preDeleteChecks" || list === "postDeleteChecks";
  for (const check of checksFor(list, owner, features)) {
    const hold = await runCheck(checker, check, allowsNone).catch((error: unknown): Hold => {
      if (error instanceof MetricError) return { message: error.message };
      return { message: refusalOf(error, "CheckFailed", `listing ${check.kind}`).message };
    });
    if (hold) return { ...hold, message: `${list} "${check.name}": ${hold.message}` };
  }
  return undefined;
}

async function runCheck({ target, scripts }: Checker, check: Check, allowsNone: boolean): Promise<Hold | undefined> {
  const { group = "", version, kind } = check;
  const hasMetrics = Boolean(check.metricQueries?.length);
  if (!kind) {
    if (!hasMetrics && !check.script) return { message: "it has no kind, metricQueries or script to go by" };
    const objection = await judge(
      scripts,
      check,
      undefined,
      await queryMetrics(target.client, check, target.signal, target.addressRule),
    );
    return objection && { message: objection.message };
  }
  if (!version) return { message: `it names kind ${kind} but no version` };

  const found = await select(target, { group, version, kind }, check);
  if (!found?.items.length && allowsNone) return undefined;
  // Passing here would turn a misspelt kind into a gate that is always open.
  if (!found) return { message: `the cluster does not serve ${kind} in ${apiVersionOf({ group, version })}` };
  const { items, interest } = found;
  if (items.length === 0) return { message: noneMatch(interest), interest };

  const metrics = await queryMetrics(target.client, check, target.signal, target.addressRule);
  for (const object of items) {
    target.checkpoint();
    const objection = await judge(scripts, check, object, metrics);
    if (!objection) continue;
    const { namespace, name } = object.metadata;
    return {
      message: `${describeObject(kind, object.metadata)}: ${objection.message}`,
      // Without the filters, since losing a label is one way for this object to stop failing.
      interest: hasMetrics ? undefined : { client: target.client, type: interest.type, namespace, name },
      isDoubtful: objection.isError,
    };
  }
  return undefined;
}

/** Undefined if the kind is not served. */
async function select(
  { client, discovery }: Target,
  gvk: GroupVersionKind,
  check: Check,
): Promise<{ items: KubeObject[]; interest: Interest } | undefined> {
  const type = await discovery.resolve(gvk);
  if (!type) return undefined;
  const { labelFilters } = check;
  const namespace = (type.namespaced && check.namespace) || undefined;
  try {
    const options = { namespace, labelSelector: queryOfFilters(labelFilters), trim: withoutManagedFields<KubeObject> };
    return { items: (await client.list(type, options)).items, interest: { client, type, namespace, labelFilters } };
  } catch (error) {
    if (!isNotFound(error)) throw error;
    discovery.forget(gvk);
    if (await discovery.resolve(gvk)) throw error;
    return undefined;
  }
}

function noneMatch({ type, namespace, labelFilters }: Interest): string {
  const selector = queryOfFilters(labelFilters);
  return `there is no ${type.kind}${namespace ? ` in namespace ${namespace}` : ""}${selector ? ` with ${selector}` : ""}`;
}

/** Why a gate is shut. Every gate must open, so only the first thing that holds one shut needs watching. */
export interface Hold {
  readonly message: string;
  /** Absent where no watch could tell of a change, so that only polling helps. */
  readonly interest?: Interest;
  /** The hold might also end without an event, so it deserves a second look now and then. */
  readonly isDoubtful?: boolean;
  /** Its message may change without an event, as a Pod's trouble does, so it is polled as well. */
  readonly isChanging?: boolean;
}
