/**
 * What a cluster should do, as annotations on its ClusterSummary. They are all that the reconcilers of a profile tell
 * those of a cluster, and are read and written only here. The observed status quotes the attempt that it is about.
 */
import { type Condition, conditionIn, isFailure, type Reason } from "./conditions.ts";
import { canonicalJson } from "./digest.ts";
import type { Failure } from "./failure.ts";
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

export type Instruction =
  /** `inherited` has a status that Sveltos wrote. Only a preview may touch it until it has been adopted. */
  | { readonly type: "unassigned" | "inherited"; readonly assignment?: undefined }
  /** What is `held` must not be deployed until it has been admitted again. */
  | { readonly type: "deploy" | "held"; readonly assignment: Assignment }
  /** Nothing else takes a profile off a cluster. The assignment is a record of what may be there. */
  | { readonly type: "withdraw"; readonly order: Order; readonly assignment?: Assignment };

/** Nothing is deployed, repaired or withdrawn meanwhile. The result goes in `status.preview`. */
interface Previewing {
  readonly type: "preview";
  readonly preview: Preview;
  /** What applies again once the preview ends. */
  readonly suspended: Instruction;
  readonly assignment?: Assignment;
}

/** These ask nothing of the cluster. */
export interface Notes {
  /** Attempts up to this one can no longer be started, so their slots are safe to free. */
  readonly fence?: number;
  /** Which prerequisite keeps the next revision waiting, for `status.dependencies`. */
  readonly awaits?: string;
  /** Why the cluster has not been told to do what its profile says. The profile's status names only a few clusters. */
  readonly waiting?: Condition;
}

export type DesiredState = (Instruction | Previewing) &
  Notes & {
    /** Grows whenever there is something new to do, so that an old status is never taken for a new one. */
    readonly attempt: number;
    readonly terms?: Terms;
  };

const keys = {
  attempt: `${OWN_PREFIX}attempt`,
  terms: `${OWN_PREFIX}terms`,
  held: `${OWN_PREFIX}held`,
  order: `${OWN_PREFIX}withdraw`,
  fence: `${OWN_PREFIX}fence`,
  awaits: `${OWN_PREFIX}awaits`,
  waiting: `${OWN_PREFIX}waiting`,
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
  const { attempt, terms, fence = 0, awaits, waiting } = desired;
  const instruction = desired.type === "preview" ? desired.suspended : desired;
  return {
    [keys.attempt]: String(attempt),
    ...(instruction.assignment && assignmentAnnotations(instruction.assignment)),
    ...(instruction.type === "held" && { [keys.held]: "true" }),
    ...(instruction.type === "withdraw" && { [keys.order]: instruction.order }),
    ...(desired.type === "preview" && { [keys.preview]: canonicalJson(desired.preview) }),
    ...(terms && { [keys.terms]: JSON.stringify(terms) }),
    ...(fence > attempt && { [keys.fence]: String(fence) }),
    ...(awaits && { [keys.awaits]: awaits }),
    ...(waiting && { [keys.waiting]: `${waiting.reason}: ${waiting.message}` }),
  };
}

/** Objects never change, so each version is parsed once. */
const states = new WeakMap<ClusterSummary, DesiredState>();

export function desiredStateOf(summary: ClusterSummary): DesiredState {
  const state = states.get(summary) ?? parse(summary);
  states.set(summary, state);
  return state;
}

/** What the cluster is to do, apart from any preview. */
export function instructionOf(summary: ClusterSummary): Instruction {
  const desired = desiredStateOf(summary);
  return desired.type === "preview" ? desired.suspended : desired;
}

export function previewAskedOf(summary: ClusterSummary): Preview | undefined {
  const desired = desiredStateOf(summary);
  return desired.type === "preview" ? desired.preview : undefined;
}

function parse({ metadata: { annotations = {} }, status }: ClusterSummary): DesiredState {
  const instruction = instructionIn(annotations, status);
  const preview = previewIn(annotations[keys.preview]);
  const [, reason, message = ""] = /^(\w+): (.*)$/s.exec(annotations[keys.waiting] ?? "") ?? [];
  return {
    attempt: Number(annotations[keys.attempt]) || 0,
    terms: termsIn(annotations[keys.terms]),
    fence: Number(annotations[keys.fence]) || undefined,
    awaits: annotations[keys.awaits],
    waiting: reason ? { reason: reason as Reason, message } : undefined,
    // Last, because V8 gives an object that starts with a spread a hidden class of its own: 600 bytes for each summary.
    ...(preview
      ? { type: "preview", preview, suspended: instruction, assignment: instruction.assignment }
      : instruction),
  };
}

function instructionIn(annotations: StringMap, status: SummaryStatus = {}): Instruction {
  const assignment = assignmentIn(annotations);
  const order = ORDERS.find((each) => each === annotations[keys.order]);
  if (order) return { type: "withdraw", order, assignment };
  if (assignment) return { type: keys.held in annotations ? "held" : "deploy", assignment };
  const isSveltos =
    status.attempt === undefined && (status.featureSummaries ?? status.deployedGVKs ?? status.helmReleaseSummaries);
  return { type: isSveltos ? "inherited" : "unassigned" };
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

export function withNotes(summary: ClusterSummary, notes: Notes): ClusterSummary {
  const desired = desiredStateOf(summary);
  const noted = { ...desired, ...notes };
  return canonicalJson(noted) === canonicalJson(desired) ? summary : withDesiredState(summary, noted);
}

/** Without `preview`, it ends the one that was asked for. */
export function withPreview(summary: ClusterSummary, preview: Preview | undefined): ClusterSummary {
  const { attempt, terms, fence, awaits, waiting } = desiredStateOf(summary);
  const suspended = instructionOf(summary);
  const state: Instruction | Previewing = preview ? { type: "preview", preview, suspended } : suspended;
  return withDesiredState(summary, { ...state, attempt, terms, fence, awaits, waiting });
}

/** Counts on from the status as well, so that a desired state erased by hand cannot be matched with an old status. */
export function nextAttempt(summary: ClusterSummary): number {
  const { attempt, fence = 0 } = desiredStateOf(summary);
  return Math.max(attempt, fence, summary.status?.attempt ?? 0) + 1;
}

/** Whether moving from one assignment to the other leaves the cluster nothing to do. */
export function deploysTheSame(a: Assignment | undefined, b: Assignment): boolean {
  return a?.revision === b.revision && a.clusterUid === b.clusterUid && a.endpoint === b.endpoint;
}

/** The condition that the status gives for the current attempt, once it gives one. */
export function observedConditionOf(summary: ClusterSummary): Condition | undefined {
  return conditionIn(observedStatusOf(summary)?.conditions);
}

/** In Sveltos's sense: the revision is applied and its checks have passed, though its workloads may not run yet. */
export function isProvisioned(summary: ClusterSummary | undefined): boolean {
  const reason = summary && observedConditionOf(summary)?.reason;
  return reason === "Provisioned" || reason === "AwaitingHealth";
}

/** Why no new revision can be made for the cluster, if none can. It keeps what it runs. */
export function contentFailureOf(summary: ClusterSummary): Failure | undefined {
  const { waiting } = desiredStateOf(summary);
  return waiting && isFailure(waiting) && !orderOf(summary) ? waiting : undefined;
}

/** How far the current attempt has come. Undefined while nothing has been written to the cluster. */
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
  const preview = previewAskedOf(summary);
  return preview && `${preview === "withdrawal" ? preview : preview.revision}/${summary.metadata.generation}`;
}

/** The result of the preview that is asked for; undefined until there is one. */
export function previewOf(summary: ClusterSummary): (Condition & { readonly changes?: number }) | undefined {
  const { id, reason, message = "", changes } = summary.status?.preview ?? {};
  return id !== undefined && id === previewIdOf(summary) ? { reason: reason as Reason, message, changes } : undefined;
}

export function isInherited(summary: ClusterSummary): boolean {
  return instructionOf(summary).type === "inherited";
}

/** The order to withdraw that the summary has, if any. */
export function orderOf(summary: ClusterSummary | undefined): Order | undefined {
  const instruction = summary && instructionOf(summary);
  return instruction?.type === "withdraw" ? instruction.order : undefined;
}

/** How to get out of a withdrawal that cannot finish. */
export const ABANDON_HINT = `to leave the cluster as it is instead, annotate the ClusterSummary or its profile with ${OWN_PREFIX}abandon=true`;
