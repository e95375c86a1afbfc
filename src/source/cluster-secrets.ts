/** The Secrets that a namespaced Profile must not read, although they are in its namespace. */
import { ReconcileError } from "../api/failure.ts";
import { OWN_PREFIX } from "../api/labels.ts";
import { describeObject } from "../api/object.ts";
import type { Secret } from "../api/resources/builtin.ts";
import type { Clusters } from "../cluster/clusters.ts";
import { clusterServedBy } from "../cluster/kubeconfigs.ts";

/** Throws if a Profile may not use the Secret. */
export type SecretGuard = (secret: Secret) => void;

/** Cluster API keeps a cluster's kubeconfig and signing keys under its name and one of these. */
const CAPI_SUFFIX = /-(user-kubeconfig|kubeconfig|ca|etcd|proxy|sa|apiserver-etcd-client)$/;
const CAPI_TYPE = "cluster.x-k8s.io/secret";

export function guardClusterSecrets(clusters: Pick<Clusters, "get" | "sveltos">): SecretGuard {
  const holdsAccess = (secret: Secret): boolean => {
    const { namespace = "", name } = secret.metadata;
    const capiName = name.replace(CAPI_SUFFIX, "");
    return (
      // By name and type too, since a Secret is created before its cluster and may outlive it.
      name.endsWith("-sveltos-kubeconfig") ||
      secret.type === CAPI_TYPE ||
      clusterServedBy(secret) !== undefined ||
      (capiName !== name && clusters.get({ type: "Capi", namespace, name: capiName }) !== undefined) ||
      clusters.sveltos
        .list()
        .some(({ metadata, spec }) => spec?.kubeconfigName === name && metadata.namespace === namespace)
    );
  };
  return (secret) => {
    const isOurs = secret.type?.startsWith(OWN_PREFIX);
    if (!isOurs && !holdsAccess(secret)) return;
    const content = isOurs ? "the controller's records" : "the credentials of a cluster";
    const message = `${describeObject("Secret", secret.metadata)} holds ${content}, which only a ClusterProfile may read`;
    throw new ReconcileError("InvalidSpec", message);
  };
}
