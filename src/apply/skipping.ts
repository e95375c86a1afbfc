/** Finds the steps of a plan that need not be sent. It writes nothing. */
import { isReady } from "../api/conditions.ts";
import { observedConditionOf, stageOf } from "../api/desired-state.ts";
import { annotations } from "../api/labels.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { ApplyContext } from "./context.ts";
import { refusalOf } from "./errors.ts";
import { readEach } from "./live-objects.ts";
import { type Apply, type Step, subjectOf } from "./plan.ts";
import { currentConditionOf } from "./summary-status.ts";
import { targetFor } from "./target.ts";
import { compareWithApplied } from "./update/unchanged.ts";

/** Whether someone has asked for everything to be applied. Give it the summary before the reconcile reports anything. */
export function isRetriggered(summary: ClusterSummary): boolean {
  const { metadata, status } = summary;
  const retrigger = metadata.annotations?.[annotations.retrigger];
  const current = currentConditionOf(summary);
  const isAskedFor = retrigger !== status?.retrigger || (observedConditionOf(summary) && !current);
  // A retrigger goes on record before anything is applied, so a try that was cut short may still owe it.
  const mayBeOwed = retrigger !== undefined && stageOf(summary) && !isReady(current);
  return Boolean(isAskedFor || mayBeOwed);
}

/** For steps that go to one cluster. */
export async function markUnchanged(context: ApplyContext, steps: readonly Step[]): Promise<readonly Step[]> {
  const unchanged = new Set<Step>();
  const unknown: Apply[] = [];
  for (const step of steps) {
    if (step.action !== "apply" || !step.live || !maySkip(step)) continue;
    const comparison = compareWithApplied(step.manifest, step.live, step.isWhole ?? false);
    if (comparison === "unchanged") unchanged.add(step);
    if (comparison === "unknown") unknown.push(step);
  }

  const { client } = await targetFor(context, unknown[0]?.object ?? {});
  await readEach(
    client,
    unknown.map((step) => ({
      type: step.type,
      namespace: step.entry.namespace,
      name: step.entry.name,
      isWhole: true,
      step,
    })),
    ({ step }, live) => {
      const isSame = live && live.metadata.uid === step.live?.metadata.uid && !live.metadata.deletionTimestamp;
      if (isSame && compareWithApplied(step.manifest, live, true) === "unchanged") unchanged.add(step);
    },
    // An object that cannot be read is applied. Only an outage ends the reconcile.
    ({ step }, error) => void refusalOf(error, "ApplyFailed", subjectOf(step.object)),
  );
  return steps.map((step) => (step.action === "apply" && unchanged.has(step) ? { ...step, isUnchanged: true } : step));
}

function maySkip({ ownership, awaitsDefinition, object }: Apply): boolean {
  return (ownership?.type ?? "own") === "own" && !awaitsDefinition && !object.subresources?.length;
}
