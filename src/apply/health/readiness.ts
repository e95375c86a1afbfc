/** Whether an object has become what its spec asks for, judged from the object alone. */
import type { V1ContainerStatus } from "@kubernetes/client-node";
import { annotations } from "../../api/labels.ts";
import { groupVersionKindOf, isTerminating, type KubeObject, type Manifest } from "../../api/object.ts";
import type { LabelSelector } from "../../api/resources/common.ts";
import { isBuiltInGroup } from "../inventory.ts";

interface ObjectCondition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly observedGeneration?: number;
}

interface Strategy {
  readonly type?: string;
  readonly rollingUpdate?: { readonly partition?: number };
}

/** The fields that the rules read, of all kinds together. */
export interface Workload extends KubeObject {
  readonly spec?: {
    readonly replicas?: number;
    readonly selector?: LabelSelector;
    readonly paused?: boolean;
    readonly suspend?: boolean;
    readonly updateStrategy?: Strategy;
    readonly storageClassName?: string;
    readonly volumeName?: string;
  };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly conditions?: readonly (ObjectCondition | null)[];
    readonly phase?: string;
    readonly initContainerStatuses?: readonly V1ContainerStatus[];
    readonly containerStatuses?: readonly V1ContainerStatus[];
    readonly replicas?: number;
    readonly updatedReplicas?: number;
    readonly readyReplicas?: number;
    readonly availableReplicas?: number;
    readonly desiredNumberScheduled?: number;
    readonly updatedNumberScheduled?: number;
    readonly numberAvailable?: number;
  } | null;
}

/** Says what is still lacking, or nothing. */
type Rule = (object: Workload) => string | undefined;

const STARTING = ["ContainerCreating", "PodInitializing"];
const UNSEEN = "its controller has not seen the latest spec yet";

const rules: Readonly<Record<string, Rule>> = {
  "apps/Deployment": onceObserved(deployment),
  "apps/StatefulSet": onceObserved(statefulSet),
  "apps/DaemonSet": onceObserved(daemonSet),
  "apps/ReplicaSet": onceObserved(replicaSet),
  "/ReplicationController": onceObserved(replicaSet),
  "batch/Job": job,
  "/Pod": pod,
  "/PersistentVolumeClaim": ({ status }) =>
    status?.phase === "Bound" ? undefined : `it is ${status?.phase ?? "Pending"}, not Bound`,
  "apiextensions.k8s.io/CustomResourceDefinition": definition,
};

/** Built-in kinds that have no Ready condition, and so need not be read at all. */
const INERT_GROUPS = ["rbac.authorization.k8s.io", "admissionregistration.k8s.io", "scheduling.k8s.io"];
const INERT_CORE_KINDS = ["ConfigMap", "Secret", "ServiceAccount", "Service", "Namespace", "LimitRange"];

export function hasReadiness(object: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  const { group, kind } = groupVersionKindOf(object);
  return !(group === "" ? INERT_CORE_KINDS.includes(kind) : INERT_GROUPS.includes(group));
}

export function isWaitedFor({ metadata }: KubeObject | Manifest): boolean {
  return metadata.annotations?.[annotations.wait]?.toLowerCase() !== "false";
}

/** Whether it can stop being ready once it has been. A Job cannot, and most built-in kinds never say. */
export function canDegrade(object: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  const { group, kind } = groupVersionKindOf(object);
  if (!isBuiltInGroup(group)) return true;
  return Object.hasOwn(rules, `${group}/${kind}`) && kind !== "Job" && kind !== "CustomResourceDefinition";
}

/** Why the object is not ready; undefined if it is. */
export function unreadiness(object: Workload): string | undefined {
  if (isTerminating(object)) return "it is being deleted";
  // As in kstatus, what any kind may say of itself comes before the rule for its kind.
  if (isBehind(object, object.status?.observedGeneration)) return UNSEEN;
  const stalled = conditionOf(object, "Stalled", "True");
  if (stalled) return `it has stalled${detail(stalled)}`;
  const reconciling = conditionOf(object, "Reconciling", "True");
  if (reconciling) return `it is still being reconciled${detail(reconciling)}`;
  const { group, kind } = groupVersionKindOf(object);
  return (rules[`${group}/${kind}`] ?? byReadyCondition)(object);
}

/** A claim that no Pod has asked for yet. If its class binds on first use, there is nothing to wait for. */
export function isUnusedClaim({ apiVersion, kind, metadata, spec, status }: Workload): boolean {
  const isPending = apiVersion === "v1" && kind === "PersistentVolumeClaim" && status?.phase === "Pending";
  const isAskedFor = spec?.volumeName ?? metadata.annotations?.["volume.kubernetes.io/selected-node"];
  return isPending && !isAskedFor && !metadata.deletionTimestamp;
}

function onceObserved(rule: Rule): Rule {
  return (object) => (isBehind(object, object.status?.observedGeneration ?? 0) ? UNSEEN : rule(object));
}

function deployment(object: Workload): string | undefined {
  const { replicas: wanted = 1, paused } = object.spec ?? {};
  const { replicas = 0, updatedReplicas = 0, availableReplicas } = object.status ?? {};
  const old = replicas - updatedReplicas;
  const rolling =
    short(updatedReplicas, wanted, "replicas are updated") ??
    (old > 0 ? `${old} of its replicas are still old` : undefined);
  const lack = (paused ? undefined : rolling) ?? short(availableReplicas, wanted, "replicas are available");
  const trouble = conditionOf(object, "ReplicaFailure", "True") ?? conditionOf(object, "Progressing", "False");
  return lack && lack + detail(trouble);
}

function statefulSet({ spec, status }: Workload): string | undefined {
  const { replicas: wanted = 1, updateStrategy } = spec ?? {};
  // Pods below the partition, and all of them under OnDelete, are meant to stay as they are.
  const due = updateStrategy?.type === "OnDelete" ? 0 : wanted - (updateStrategy?.rollingUpdate?.partition ?? 0);
  const surplus = (status?.replicas ?? 0) - wanted;
  return (
    short(status?.updatedReplicas, due, "replicas are updated") ??
    short(status?.availableReplicas ?? status?.readyReplicas, wanted, "replicas are available") ??
    (surplus > 0 ? `${surplus} of its replicas have yet to stop` : undefined)
  );
}

function daemonSet({ spec, status }: Workload): string | undefined {
  const wanted = status?.desiredNumberScheduled ?? 0;
  const due = spec?.updateStrategy?.type === "OnDelete" ? 0 : wanted;
  return (
    short(status?.updatedNumberScheduled, due, "Pods are updated") ??
    short(status?.numberAvailable, wanted, "Pods are available")
  );
}

function replicaSet(object: Workload): string | undefined {
  const lack = short(object.status?.availableReplicas, object.spec?.replicas ?? 1, "replicas are available");
  return lack && lack + detail(conditionOf(object, "ReplicaFailure", "True"));
}

function job(object: Workload): string | undefined {
  const failed = conditionOf(object, "Failed", "True");
  if (failed) return `it has failed${detail(failed)}`;
  return object.spec?.suspend || conditionOf(object, "Complete", "True") ? undefined : "it has not completed";
}

function pod(object: Workload): string | undefined {
  const phase = object.status?.phase ?? "Pending";
  if (phase === "Succeeded" || conditionOf(object, "Ready", "True")) return undefined;
  return troubleOf(object) ?? `it is ${phase} and not Ready${detail(conditionOf(object, "Ready"))}`;
}

/** What keeps a Pod from running, if it is more than time. */
export function troubleOf(object: Workload): string | undefined {
  const { initContainerStatuses = [], containerStatuses = [] } = object.status ?? {};
  for (const { name, state: { waiting, terminated } = {} } of [...initContainerStatuses, ...containerStatuses]) {
    if (waiting?.reason && !STARTING.includes(waiting.reason))
      return `container ${name} is in ${waiting.reason}${detail({ message: waiting.message })}`;
    if (terminated?.exitCode)
      return `container ${name} exited with ${terminated.exitCode}${detail({ reason: terminated.reason })}`;
  }
  const unscheduled = conditionOf(object, "PodScheduled", "False");
  if (unscheduled) return `it is not scheduled${detail(unscheduled)}`;
  const unready = containerStatuses.find(({ ready, state }) => !ready && state?.running);
  return unready && `container ${unready.name} is running but not ready`;
}

function definition(object: Workload): string | undefined {
  const clash = conditionOf(object, "NamesAccepted", "False");
  return !clash && conditionOf(object, "Established", "True") ? undefined : `it is not established${detail(clash)}`;
}

function byReadyCondition(object: Workload): string | undefined {
  const ready = conditionOf(object, "Ready");
  if (!ready) return undefined;
  if (isBehind(object, ready.observedGeneration)) return UNSEEN;
  return ready.status === "True" ? undefined : `its Ready condition is ${ready.status}${detail(ready)}`;
}

function isBehind({ metadata }: Workload, observed: number | undefined): boolean {
  return typeof observed === "number" && observed < (metadata.generation ?? 0);
}

/** A custom resource may keep anything under `conditions`. */
function conditionOf({ status }: Workload, type: string, value?: string): ObjectCondition | undefined {
  const conditions: readonly (ObjectCondition | null)[] = Array.isArray(status?.conditions) ? status.conditions : [];
  return conditions.find((each) => each?.type === type && (value === undefined || each.status === value)) ?? undefined;
}

function short(have: number | undefined, wanted: number, what: string): string | undefined {
  return (have ?? 0) < wanted ? `${have ?? 0} of ${wanted} ${what}` : undefined;
}

function detail(condition: Pick<ObjectCondition, "reason" | "message"> | undefined): string {
  const text = [condition?.reason, condition?.message].filter(Boolean).join(": ");
  return text && ` (${text})`;
}
