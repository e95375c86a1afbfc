/** Runs one of a profile's lists of checks against a cluster. */
import { apiVersionOf, describeObject, type GroupVersionKind, type KubeObject } from "../../api/object.ts";
import type { FeatureID } from "../../api/resources/cluster-summary.ts";
import { queryOfFilters } from "../../api/selector.ts";
import type { Check, CHECK_LISTS } from "../../api/spec/checks.ts";
import { isNotFound } from "../../kube/errors.ts";
import { withoutManagedFields } from "../../kube/snapshot.ts";
import type { Revision } from "../../revision/revision.ts";
import type { Scripts } from "../../script/scripts.ts";
import type { Attempt } from "../attempt.ts";
import { refusalOf } from "../errors.ts";
import type { Target } from "../target.ts";
import type { Hold, Interest } from "./hold.ts";
import { runJobCheck } from "./jobs.ts";
import { judge } from "./judge.ts";
import { MetricError, queryMetrics } from "./metrics.ts";

export type CheckList = (typeof CHECK_LISTS)[number];

export interface Checker {
  readonly attempt: Attempt;
  readonly target: Target;
  readonly scripts: Scripts;
}

type Owner = { readonly [List in CheckList]?: readonly Check[] };

export function checksFor(list: CheckList, owner: Owner | undefined, features: readonly FeatureID[]): Check[] {
  return (owner?.[list] ?? []).filter(({ featureID }) => features.includes(featureID));
}

/** In order, up to the first that fails. `revision` has the manifests of their Jobs. */
export async function runChecks(
  checker: Checker,
  list: CheckList,
  owner: Owner | undefined,
  features: readonly FeatureID[],
  revision: Revision | undefined,
): Promise<Hold | undefined> {
  const allowsNone = list === "preDeleteChecks" || list === "postDeleteChecks";
  for (const check of checksFor(list, owner, features)) {
    const hold = await (check.jobCheck
      ? runJobCheck(checker, check.jobCheck, `${list}[${owner?.[list]?.indexOf(check)}]`, revision)
      : runCheck(checker, check, allowsNone).catch((error: unknown): Hold => {
          if (error instanceof MetricError) return { message: error.message };
          return { message: refusalOf(error, "CheckFailed", `listing ${check.kind}`).message };
        }));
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
