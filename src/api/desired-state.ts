/**
 * The stamp is all that the profile half says to the deploy half: a few annotations on a ClusterSummary.
 * The deploy half answers in the summary's status, quoting the stamp's attempt.
 */
import { type Condition, conditionIn, type Reason } from "./conditions.ts";
import { canonicalJson } from "./digest.ts";
import { OWN_PREFIX } from "./labels.ts";
import { withMetadata } from "./metadata.ts";
import type { StringMap } from "./object.ts";
import type { ClusterSummary, SummaryStatus } from "./resources/cluster-summary.ts";

/** What one cluster is meant to run. */
export interface Assignment {
  readonly revision: string;
  readonly rollout: string;
  /** Digest of what the revision was rendered from. While it holds, nothing is rendered again. */
  readonly inputs: string;
  /** Which cluster of that name, at which address. A change in either calls for a fresh deployment. */
  readonly clusterUid: string;
  readonly endpoint: string;
}

/** How an update was admitted under a RolloutPolicy. */
export interface Terms {
  /** `join` gives a newcomer the last good rollout, and `verify` repeats the checks at the end of a soak. */
  readonly purpose: "update" | "join" | "rollback" | "verify";
  /** The run of its profile that a failure would halt, if any. */
  readonly run?: number;
  /** By when it must be healthy, in milliseconds since the epoch. */
  readonly deadline: number;
  readonly waitForWorkloads: boolean;
  /** What the cluster last ran in good health. */
  readonly fallback?: Assignment;
}

const ORDERS = ["WithdrawPolicies", "LeavePolicies", "WithdrawLocal"] as const;

/** `WithdrawLocal` is for a cluster that is gone or going: only what was put in the management cluster is removed. */
export type Order = (typeof ORDERS)[number];

/** What to compare the cluster with: a revision, or the profile's absence. */
export type Preview = Assignment | "withdrawal";

export interface DesiredState {
  /** Grows whenever the deploy half has something new to do, so an old answer is never taken for a new one. */
  readonly attempt: number;
  readonly assignment?: Assignment;
  readonly terms?: Terms;
  /** The assignment must not be deployed until it has been admitted again. */
  readonly held?: boolean;
  /** The only thing that makes the deploy half give up a cluster. */
  readonly order?: Order;
  /** Attempts up to this one can no longer be stamped, so their slots are safe to free. */
  readonly fence?: number;
  /** Which prerequisite keeps the next revision waiting. It is only for show. */
  readonly awaits?: string;
  /** While it is set, nothing is deployed, repaired or withdrawn. It is answered in `status.preview`. */
  readonly preview?: Preview;
}

const keys = {
  attempt: `${OWN_PREFIX}attempt`,
  terms: `${OWN_PREFIX}terms`,
  held: `${OWN_PREFIX}held`,
  order: `${OWN_PREFIX}withdraw`,
  fence: `${OWN_PREFIX}fence`,
  awaits: `${OWN_PREFIX}awaits`,
  preview: `${OWN_PREFIX}preview`,
  revision: `${OWN_PREFIX}revision`,
  rollout: `${OWN_PREFIX}rollout`,
  inputs: `${OWN_PREFIX}inputs`,
  clusterUid: `${OWN_PREFIX}cluster-uid`,
  endpoint: `${OWN_PREFIX}endpoint`,
} as const;

export function assignmentAnnotations(assignment: Assignment): StringMap {
  return {
    [keys.revision]: assignment.revision,
    [keys.rollout]: assignment.rollout,
    [keys.inputs]: assignment.inputs,
    [keys.clusterUid]: assignment.clusterUid,
    [keys.endpoint]: assignment.endpoint,
  };
}

export function assignmentIn(annotations: StringMap = {}): Assignment | undefined {
  const revision = annotations[keys.revision];
  if (!revision) return undefined;
  return {
    revision,
    rollout: annotations[keys.rollout] ?? "",
    inputs: annotations[keys.inputs] ?? "",
    clusterUid: annotations[keys.clusterUid] ?? "",
    endpoint: annotations[keys.endpoint] ?? "",
  };
}

export function desiredAnnotations(desired: DesiredState): StringMap {
  const { attempt, assignment, terms, held, order, fence = 0, awaits, preview } = desired;
  return {
    [keys.attempt]: String(attempt),
    ...(assignment && assignmentAnnotations(assignment)),
    ...(terms && { [keys.terms]: JSON.stringify(terms) }),
    ...(held && { [keys.held]: "true" }),
    ...(order && { [keys.order]: order }),
    ...(fence > attempt && { [keys.fence]: String(fence) }),
    ...(awaits && { [keys.awaits]: awaits }),
    ...(preview && { [keys.preview]: canonicalJson(preview) }),
  };
}

export function desiredStateOf({ metadata: { annotations = {} } }: ClusterSummary): DesiredState {
  const order = annotations[keys.order];
  return {
    attempt: Number(annotations[keys.attempt]) || 0,
    assignment: assignmentIn(annotations),
    terms: termsIn(annotations[keys.terms]),
    held: annotations[keys.held] !== undefined,
    order: ORDERS.find((each) => each === order),
    fence: Number(annotations[keys.fence]) || undefined,
    awaits: annotations[keys.awaits],
    preview: previewIn(annotations[keys.preview]),
  };
}

function termsIn(text: string | undefined): Terms | undefined {
  const terms = parsed<Terms>(text);
  return typeof terms?.deadline === "number" ? terms : undefined;
}

function previewIn(text: string | undefined): Preview | undefined {
  const preview = parsed<Preview>(text);
  return preview === "withdrawal" || typeof preview?.revision === "string" ? preview : undefined;
}

function parsed<T>(text: string | undefined): T | undefined {
  try {
    return text === undefined ? undefined : ((JSON.parse(text) as T | null) ?? undefined);
  } catch {
    // Only an edit by hand gets here, and it must not stop every other summary from being read.
    return undefined;
  }
}

export function withDesiredState(summary: ClusterSummary, desired: DesiredState): ClusterSummary {
  const ownKeys: readonly string[] = Object.values(keys);
  const others = Object.entries(summary.metadata.annotations ?? {}).filter(([key]) => !ownKeys.includes(key));
  return withMetadata(summary, { annotations: { ...Object.fromEntries(others), ...desiredAnnotations(desired) } });
}

/** Counts on from the status as well, so that a stamp erased by hand cannot be matched with an old answer. */
export function nextAttempt(summary: ClusterSummary): number {
  const { attempt, fence = 0 } = desiredStateOf(summary);
  return Math.max(attempt, fence, summary.status?.attempt ?? 0) + 1;
}

/** Whether moving from one assignment to the other leaves the cluster nothing to do. */
export function deploysTheSame(a: Assignment | undefined, b: Assignment): boolean {
  return a?.revision === b.revision && a.clusterUid === b.clusterUid && a.endpoint === b.endpoint;
}

/** The deploy half's answer to the current stamp; undefined until it has given one. */
export function observedConditionOf(summary: ClusterSummary): Condition | undefined {
  return conditionIn(observedStatusOf(summary)?.conditions);
}

/** How far the deploy half has come with the current stamp; undefined while it has written nothing to the cluster. */
export function stageOf(summary: ClusterSummary): SummaryStatus["stage"] {
  return observedStatusOf(summary)?.stage;
}

function observedStatusOf(summary: ClusterSummary): SummaryStatus | undefined {
  const { attempt, assignment } = desiredStateOf(summary);
  const { status } = summary;
  return status?.attempt === attempt && status.revision === assignment?.revision ? status : undefined;
}

/** Names the request for a preview. The generation stands for the options in the summary's spec. */
export function previewIdOf(summary: ClusterSummary): string | undefined {
  const { preview } = desiredStateOf(summary);
  return preview && `${preview === "withdrawal" ? preview : preview.revision}/${summary.metadata.generation}`;
}

/** The answer to the current request for a preview; undefined until there is one. */
export function previewOf(summary: ClusterSummary): (Condition & { readonly changes?: number }) | undefined {
  const { id, reason, message = "", changes } = summary.status?.preview ?? {};
  return id !== undefined && id === previewIdOf(summary) ? { reason: reason as Reason, message, changes } : undefined;
}

/** Whether Sveltos wrote its status and we have yet to take it over. Only a preview may touch such a summary. */
export function isInherited(summary: ClusterSummary): boolean {
  const { attempt, featureSummaries, deployedGVKs, helmReleaseSummaries } = summary.status ?? {};
  const { assignment, order } = desiredStateOf(summary);
  return (
    !assignment && !order && attempt === undefined && Boolean(featureSummaries ?? deployedGVKs ?? helmReleaseSummaries)
  );
}

/** How to get out of a withdrawal that cannot finish. */
export const ABANDON_HINT = `to leave the cluster as it is instead, annotate the ClusterSummary or its profile with ${OWN_PREFIX}abandon=true`;
