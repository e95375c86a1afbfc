/** The status that each built-in kind would reach on a cluster with one healthy node. */
import type { KubeObject, ResourceType } from "../api/object.ts";

/** The fields that are read, of all kinds together. */
export interface Workload extends KubeObject {
  readonly spec?: {
    readonly replicas?: number;
    readonly completions?: number;
    readonly suspend?: boolean;
    readonly restartPolicy?: string;
    readonly containers?: readonly { readonly name: string; readonly image?: string }[];
    readonly accessModes?: readonly string[];
    readonly resources?: { readonly requests?: object };
    readonly type?: string;
  };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly phase?: string;
    readonly completionTime?: string;
    readonly loadBalancer?: { readonly ingress?: readonly object[] };
  };
}

/** Undefined if there is nothing to write, so that a status that someone else has set stays until the spec changes. */
type NextStatus = (object: Workload, now: string) => object | undefined;

/** From the range that is kept for documentation, so it leads nowhere. */
const LOAD_BALANCER_ADDRESS = "192.0.2.1";

export const readyStatuses: readonly (readonly [ResourceType<Workload>, NextStatus])[] = [
  [typeOf("apps", "Deployment"), forEachGeneration(deployment)],
  [typeOf("apps", "StatefulSet"), forEachGeneration(statefulSet)],
  [typeOf("apps", "DaemonSet"), forEachGeneration(daemonSet)],
  [typeOf("apps", "ReplicaSet"), forEachGeneration(replicaSet)],
  [typeOf("", "ReplicationController"), forEachGeneration(replicaSet)],
  [typeOf("batch", "Job"), job],
  [typeOf("", "Pod"), pod],
  [typeOf("", "PersistentVolumeClaim"), claim],
  [typeOf("", "Service"), service],
];

function typeOf(group: string, kind: string): ResourceType<Workload> {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}

function forEachGeneration(statusOf: NextStatus): NextStatus {
  return (object, now) => {
    const { generation } = object.metadata;
    if (object.status?.observedGeneration === generation) return undefined;
    return { ...statusOf(object, now), observedGeneration: generation };
  };
}

function running({ spec: { replicas = 1 } = {} }: Workload): Record<string, number> {
  return { replicas, readyReplicas: replicas, availableReplicas: replicas };
}

function deployment(object: Workload, now: string): object {
  const conditions = [
    holds("Available", now, "MinimumReplicasAvailable"),
    // Helm waits for this very reason.
    holds("Progressing", now, "NewReplicaSetAvailable"),
  ];
  return { ...running(object), updatedReplicas: object.spec?.replicas, conditions };
}

function statefulSet(object: Workload): object {
  const { replicas } = object.spec ?? {};
  const revision = `${object.metadata.name}-${object.metadata.generation}`;
  return {
    ...running(object),
    currentReplicas: replicas,
    updatedReplicas: replicas,
    currentRevision: revision,
    updateRevision: revision,
  };
}

function daemonSet(): object {
  return {
    desiredNumberScheduled: 1,
    currentNumberScheduled: 1,
    updatedNumberScheduled: 1,
    numberReady: 1,
    numberAvailable: 1,
  };
}

function replicaSet(object: Workload): object {
  return { ...running(object), fullyLabeledReplicas: object.spec?.replicas };
}

function job({ spec, status }: Workload, now: string): object | undefined {
  if (spec?.suspend || status?.completionTime) return undefined;
  // The API server refuses Complete without SuccessCriteriaMet.
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => holds(type, now, "CompletionsReached"));
  return { startTime: now, completionTime: now, succeeded: spec?.completions ?? 1, conditions };
}

/** A Pod that is not restarted is meant to end, as Helm's hooks and tests are. */
function pod({ spec, status }: Workload, now: string): object | undefined {
  if (status?.phase !== "Pending") return undefined;
  const ready = spec?.restartPolicy === "Always";
  const state = ready ? { running: { startedAt: now } } : { terminated: { exitCode: 0, reason: "Completed" } };
  return {
    ...status,
    phase: ready ? "Running" : "Succeeded",
    conditions: ready ? [holds("ContainersReady", now), holds("Ready", now)] : [],
    containerStatuses: spec?.containers?.map(({ name, image }) => ({ name, image, ready, state })),
  };
}

function claim({ spec, status }: Workload): object | undefined {
  if (status?.phase !== "Pending") return undefined;
  return { phase: "Bound", accessModes: spec?.accessModes, capacity: spec?.resources?.requests };
}

function service({ spec, status }: Workload): object | undefined {
  if (spec?.type !== "LoadBalancer" || status?.loadBalancer?.ingress?.length) return undefined;
  return { loadBalancer: { ingress: [{ ip: LOAD_BALANCER_ADDRESS }] } };
}

function holds(type: string, lastTransitionTime: string, reason?: string): object {
  return { type, status: "True", reason, message: "reported by a stand-in; no container runs", lastTransitionTime };
}
