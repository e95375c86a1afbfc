/** What a ClusterSummary looks like given its profile, and the changes that placement makes to it. Every function is pure. */
import {
  deploysTheSame,
  desiredAnnotations,
  type DesiredState,
  desiredStateOf,
  type Instruction,
  instructionOf,
  nextAttempt,
  observedConditionOf,
  type Order,
  orderOf,
  stageOf,
  type Terms,
  withDesiredState,
} from "../../api/desired-state.ts";
import { ownerReferenceTo, type Pair } from "../../api/identity.ts";
import { annotations, finalizers, labels, OWN_PREFIX } from "../../api/labels.ts";
import { withFinalizer, withMetadata, withOwner } from "../../api/metadata.ts";
import { clusterLabels, labelValue, profileLabels } from "../../api/names.ts";
import type { Draft, StringMap } from "../../api/object.ts";
import type { ClusterSummary } from "../../api/resources/cluster-summary.ts";
import type { Profile } from "../../api/resources/profile.ts";
import type { RolloutRecord } from "../../api/resources/rollout-status.ts";
import type { ContentSpec } from "../../revision/profile-version.ts";
import type { Start } from "../../rollout/directive.ts";
import { isTouched, type Update, updateOf } from "../../rollout/member.ts";
import type { Policy } from "../../rollout/policy.ts";
import type { Proposal } from "./assigner.ts";

/**
 * Keys by which a tool recognises what it applied. On a summary they would make Argo CD, Flux, Helm or kubectl
 * take it for an object that has left Git, and delete it.
 */
const TRACKING = [
  /^([^/]+\.)?argoproj\.io\//,
  /^([^/]+\.)?fluxcd\.io\//,
  /^(meta\.helm\.sh|applyset\.kubernetes\.io|config\.k8s\.io|kubectl\.kubernetes\.io)\//,
  /^app\.kubernetes\.io\/(instance|managed-by)$/,
];

const TENANT: readonly string[] = [labels.serviceAccountName, labels.serviceAccountNamespace];
const RESERVED: readonly string[] = [labels.clusterProfileName, labels.profileName, annotations.profilePaused];

function inheritable(entries: StringMap = {}): StringMap {
  const isInheritable = (key: string): boolean =>
    key === annotations.prune ||
    key === annotations.wait ||
    (!key.startsWith(OWN_PREFIX) && !RESERVED.includes(key) && !TRACKING.some((pattern) => pattern.test(key)));
  return Object.fromEntries(Object.entries(entries).filter(([key]) => isInheritable(key)));
}

/** Annotations that were put on the summary itself stay. Those that came from the profile follow it. */
function annotationsFor(profile: Profile, own: StringMap = {}): StringMap | undefined {
  const before = [annotations.inherited, ...(own[annotations.inherited]?.split(",") ?? [])];
  const inherited = inheritable(profile.metadata.annotations);
  const keys = Object.keys(inherited).sort();
  const { name } = profile.metadata;
  const all = {
    ...Object.fromEntries(Object.entries(own).filter(([key]) => !before.includes(key))),
    ...inherited,
    ...(keys.length > 0 && { [annotations.inherited]: keys.join(",") }),
    ...(labelValue(name) !== name && { [annotations.profile]: name }),
  };
  return Object.keys(all).length > 0 ? all : undefined;
}

export interface NewSummary {
  readonly spec: ContentSpec | undefined;
  readonly desired?: DesiredState;
  /** Whether its cluster was registered before. */
  readonly hasReturned?: boolean;
}

/** Complete from the start, finalizer and all, so that a new cluster costs one write here. */
export function draftSummary(
  profile: Profile,
  pair: Pair,
  name: string,
  { spec, desired, hasReturned }: NewSummary,
): Draft<ClusterSummary> {
  const { cluster } = pair;
  return {
    metadata: {
      name,
      namespace: cluster.namespace,
      labels: { ...inheritable(profile.metadata.labels), ...profileLabels(pair.profile), ...clusterLabels(cluster) },
      annotations: annotationsFor(profile, {
        ...(desired && desiredAnnotations(desired)),
        ...(hasReturned && { [annotations.returned]: "true" }),
      }),
      ownerReferences: [ownerReferenceTo(profile)],
      finalizers: [finalizers.ClusterSummary],
    },
    spec: {
      clusterNamespace: cluster.namespace,
      clusterName: cluster.name,
      clusterType: cluster.type,
      clusterProfileSpec: { ...spec, stopMatchingBehavior: profile.spec?.stopMatchingBehavior },
    },
  };
}

/** Passes on what needs no rollout: ownership, annotations, the tenant and `stopMatchingBehavior`. */
export function following(summary: ClusterSummary, profile: Profile): ClusterSummary {
  const owned = withFinalizer(withOwner(summary, ownerReferenceTo(profile)), finalizers.ClusterSummary);
  const tenant = Object.entries(profile.metadata.labels ?? {}).filter(([key]) => TENANT.includes(key));
  const others = Object.entries(summary.metadata.labels ?? {}).filter(([key]) => !TENANT.includes(key));
  const annotated = withMetadata(owned, {
    labels: Object.fromEntries([...others, ...tenant]),
    annotations: annotationsFor(profile, summary.metadata.annotations),
  });
  const stopMatchingBehavior = profile.spec?.stopMatchingBehavior ?? "WithdrawPolicies";
  const clusterProfileSpec = { ...summary.spec.clusterProfileSpec, stopMatchingBehavior };
  return { ...annotated, spec: { ...summary.spec, clusterProfileSpec } };
}

/** A cluster re-created under the same name has had no update, whatever its predecessor had. */
export function updateOn(clusterUid: string | undefined, summary: ClusterSummary): Update {
  const update = updateOf(summary);
  const { assignment } = desiredStateOf(summary);
  const isInherited = assignment && clusterUid !== undefined && assignment.clusterUid !== clusterUid;
  return isInherited ? { ...update, state: "unassigned", terms: undefined, hasSucceeded: false } : update;
}

/** Whether the cluster has been told to run the proposal. A missed deadline binds only while a policy does. */
export function carries(summary: ClusterSummary, { assignment }: Proposal, keepsDeadlines: boolean): boolean {
  const instruction = instructionOf(summary);
  const hasLapsed = !keepsDeadlines && observedConditionOf(summary)?.reason === "ProgressDeadlineExceeded";
  return instruction.type === "deploy" && deploysTheSame(instruction.assignment, assignment) && !hasLapsed;
}

export function started(summary: ClusterSummary, { assignment, spec }: Proposal, terms?: Terms): ClusterSummary {
  return withContent(
    withDesiredState(summary, { type: "deploy", attempt: nextAttempt(summary), assignment, terms }),
    spec,
  );
}

/** Notes that the revision it runs now stands for a newer rollout. The cluster has nothing to do. */
export function renewed(summary: ClusterSummary, { assignment, spec }: Proposal): ClusterSummary {
  return withContent(
    withDesiredState(summary, { ...desiredStateOf(summary), type: "deploy", assignment, awaits: undefined }),
    spec,
  );
}

/** Calls off whatever the cluster was told last. The assignment stays, as a record of what may be there. */
export function held(summary: ClusterSummary, assignment = desiredStateOf(summary).assignment): ClusterSummary {
  const instruction: Instruction = assignment ? { type: "held", assignment } : { type: "unassigned" };
  return withDesiredState(summary, {
    ...instruction,
    attempt: nextAttempt(summary),
    terms: desiredStateOf(summary).terms,
  });
}

export function lifted(summary: ClusterSummary): ClusterSummary {
  const { type, assignment } = instructionOf(summary);
  return type === "held"
    ? withDesiredState(summary, { type: "deploy", attempt: nextAttempt(summary), assignment })
    : summary;
}

export function ordered(summary: ClusterSummary, order: Order): ClusterSummary {
  const { attempt, assignment, terms } = desiredStateOf(summary);
  const next = orderOf(summary) === order ? attempt : nextAttempt(summary);
  return withDesiredState(summary, { type: "withdraw", order, attempt: next, assignment, terms });
}

/** Takes back an update that has not touched its cluster yet, so that a cluster that is away takes no slot. */
export function recalled(summary: ClusterSummary): ClusterSummary {
  const { state, terms } = updateOf(summary);
  // A canary that goes away at the end of its soak is bad news, and has to miss its deadline.
  const isUntouched = state === "busy" && stageOf(summary) === undefined && terms?.purpose !== "verify";
  return isUntouched ? held(summary) : summary;
}

export function termsFor(
  { purpose, run }: Start,
  context: { policy: Policy; record: RolloutRecord; summary: ClusterSummary; update: Update; now: number },
): Terms {
  const { policy, record, summary, update, now } = context;
  const isProven = update.hasSucceeded && !isTouched(update, record);
  const fallback = isProven ? desiredStateOf(summary).assignment : update.terms?.fallback;
  return { purpose, run, deadline: now + policy.deadlineMs, waitForWorkloads: policy.waitForWorkloads, fallback };
}

export function withContent(summary: ClusterSummary, content: ContentSpec): ClusterSummary {
  const stopMatchingBehavior = summary.spec.clusterProfileSpec?.stopMatchingBehavior;
  return { ...summary, spec: { ...summary.spec, clusterProfileSpec: { ...content, stopMatchingBehavior } } };
}
