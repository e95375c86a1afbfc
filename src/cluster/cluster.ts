/** A SveltosCluster and a Cluster API Cluster, seen as one kind of thing. */
import type { Condition } from "../api/conditions.ts";
import type { Failure } from "../api/failure.ts";
import { CLUSTER_API_GROUP, type ClusterId, clusterKey } from "../api/identity.ts";
import { isTerminating, type KubeObject, type ResourceType, type StringMap } from "../api/object.ts";
import type { SveltosCluster, SveltosClusterSpec } from "../api/resources/sveltos-cluster.ts";
import { failureIn, type Health } from "./health.ts";
import { windowPause } from "./window.ts";

export interface Cluster extends ClusterId {
  readonly key: string;
  readonly uid: string;
  /** A digest of the address last reached, where that is on record; otherwise empty. */
  readonly endpoint: string;
  /** What is known to identify the cluster itself. Two registrations that share one of these are of one cluster. */
  readonly identities: readonly string[];
  /** In pull mode. Nothing but its agent reaches it. */
  readonly hasAgent: boolean;
  readonly labels: StringMap;
  /** By `spec.paused` or by its `activeWindow`. */
  readonly paused: boolean;
  /** Completes "the cluster is paused: …". Empty unless it is. */
  readonly pauseReason: string;
  readonly terminating: boolean;
  /** Why nothing can be deployed to it now; undefined when it is ready and answering. */
  readonly obstacle: Condition | undefined;
  /** With `workloadIdentity`, the Secret is that of the certificate authority. */
  readonly kubeconfig: { readonly secret: string; readonly key?: string };
  readonly object: SveltosCluster | CapiCluster;
}

export type RegisteredCluster = Cluster & { readonly object: SveltosCluster };

export interface CapiCluster extends KubeObject {
  readonly spec?: { readonly paused?: boolean };
  readonly status?: {
    readonly controlPlaneReady?: boolean;
    readonly initialization?: { readonly controlPlaneInitialized?: boolean };
    readonly conditions?: readonly { readonly type: string; readonly status: string }[];
  };
}

export function capiClusters(version: string): ResourceType<CapiCluster> {
  return { group: CLUSTER_API_GROUP, version, kind: "Cluster", plural: "clusters", namespaced: true };
}

export function isSveltosCluster(object: Cluster["object"]): object is SveltosCluster {
  return object.kind === "SveltosCluster";
}

export function isRegistered(cluster: Cluster | undefined): cluster is RegisteredCluster {
  return cluster?.type === "Sveltos";
}

export function sveltosSpecOf(cluster: Cluster): SveltosClusterSpec | undefined {
  return isRegistered(cluster) ? cluster.object.spec : undefined;
}

export function idOf(object: Cluster["object"]): ClusterId {
  const { namespace = "", name } = object.metadata;
  return { type: isSveltosCluster(object) ? "Sveltos" : "Capi", namespace, name };
}

export function fromSveltos(object: SveltosCluster, now: number): Cluster {
  const { spec, status = {} } = object;
  // `ready` without an endpoint was set by someone else: our own probe has yet to confirm it.
  const isProbed = status.ready === true && status.endpoint !== undefined;
  const failure = failureIn(status);
  const isStarting = !status.ready && (failure?.reason ?? "ClusterCheckFailed") === "ClusterCheckFailed";
  const awaited = (isStarting && status.failureMessage) || "it has not answered a probe yet";
  return {
    ...common(object, windowPause(object, now)),
    endpoint: status.endpoint ?? "",
    // An agent could claim to be in any cluster.
    identities: spec?.pullMode ? [] : identitiesIn(status),
    obstacle: (isStarting ? undefined : failure) ?? (isProbed ? undefined : notReady(awaited)),
    kubeconfig: {
      secret:
        spec?.workloadIdentity?.caSecretRef?.name ||
        spec?.kubeconfigName ||
        `${object.metadata.name}-sveltos-kubeconfig`,
      key: spec?.kubeconfigKeyName || undefined,
    },
  };
}

/** Its status belongs to Cluster API, so our probe's findings come beside it. */
export function fromCapi(object: CapiCluster, health: Health | undefined): Cluster {
  const failure: Failure | undefined = health && failureIn(health);
  return {
    ...common(object),
    endpoint: "",
    identities: identitiesIn(health),
    obstacle: hasControlPlane(object) ? failure : notReady("its control plane is not initialized yet"),
    kubeconfig: { secret: `${object.metadata.name}-kubeconfig`, key: "value" },
  };
}

export function hasControlPlane({ status }: CapiCluster): boolean {
  return (
    status?.initialization?.controlPlaneInitialized === true ||
    status?.controlPlaneReady === true ||
    (status?.conditions?.some((each) => each.type === "ControlPlaneInitialized" && each.status === "True") ?? false)
  );
}

function common(
  object: Cluster["object"],
  outsideWindow?: string,
): Omit<Cluster, "endpoint" | "identities" | "obstacle" | "kubeconfig"> {
  const id = idOf(object);
  const pauseReason = outsideWindow ?? (object.spec?.paused ? "its spec.paused is set; clear it to go on" : "");
  return {
    ...id,
    key: clusterKey(id),
    uid: object.metadata.uid,
    hasAgent: isSveltosCluster(object) && object.spec?.pullMode === true,
    labels: object.metadata.labels ?? {},
    paused: pauseReason !== "",
    pauseReason,
    terminating: isTerminating(object),
    object,
  };
}

function identitiesIn({ clusterID, endpoint }: Health = {}): string[] {
  return [clusterID, endpoint].filter((each) => each !== undefined);
}

function notReady(why: string): Condition {
  return { reason: "ClusterNotReady", message: `the cluster is not ready: ${why}` };
}
