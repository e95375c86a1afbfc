/** Reads a reference to a cluster. */
import { ReconcileError } from "../api/failure.ts";
import { CLUSTER_API_GROUP, type ClusterId, SVELTOS_CLUSTER_GROUP } from "../api/identity.ts";
import { groupVersionKindOf } from "../api/object.ts";
import type { ObjectReference } from "../api/resources/common.ts";

const clusterKinds = [
  { type: "Sveltos", group: SVELTOS_CLUSTER_GROUP, kind: "SveltosCluster" },
  { type: "Capi", group: CLUSTER_API_GROUP, kind: "Cluster" },
] as const;

const NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;

/** `home` is the namespace of a namespaced referrer, and replaces the reference's. Throws `InvalidSpec`. */
export function clusterIn(ref: ObjectReference, home: string | undefined, field: string): ClusterId {
  const invalid = (problem: string): ReconcileError => new ReconcileError("InvalidSpec", `${field}: ${problem}`);
  const type = clusterTypeIn(ref);
  if (!type) throw invalid(`must be a SveltosCluster of ${SVELTOS_CLUSTER_GROUP} or a Cluster of ${CLUSTER_API_GROUP}`);

  const { name = "" } = ref;
  const namespace = home ?? ref.namespace ?? "";
  for (const [part, value] of Object.entries({ namespace, name })) {
    if (!NAME.test(value)) throw invalid(value ? `${JSON.stringify(value)} is not a valid ${part}` : `needs a ${part}`);
  }
  return { type, namespace, name };
}

export function clusterTypeIn({ apiVersion, kind }: ObjectReference): ClusterId["type"] | undefined {
  const group = apiVersion && groupVersionKindOf({ apiVersion, kind: "" }).group;
  return clusterKinds.find(
    (each) => (kind || apiVersion) && (!kind || kind === each.kind) && (!apiVersion || group === each.group),
  )?.type;
}
