/** Finds the kubeconfig for a cluster, or for one tenant of it, among the Secrets in the cluster's namespace. */
import { type FailureReason, ReconcileError } from "../api/failure.ts";
import { describeObject, keyOf, type KubeObject, type ObjectName, type StringMap } from "../api/object.ts";
import type { Secret } from "../api/resources/builtin.ts";
import { type ContentCache, ROLE_PREFIX } from "../kube/content-cache.ts";
import { type Cluster, sveltosSpecOf } from "./cluster.ts";
import { isReplacedBy, renewedKeyOf } from "./renewal.ts";
import type { Tenant } from "./tenant.ts";

export interface Kubeconfig {
  readonly text: string;
  readonly secret: Secret;
  readonly key: string;
  /** Where it came from, for messages. */
  readonly origin: string;
  /** What a fault in it is reported as. */
  readonly reason: FailureReason;
}

const USUAL_KEYS = ["kubeconfig", "value"];
const CLUSTER_LABEL = `${ROLE_PREFIX}cluster`;

export function kubeconfigSecretOf({ namespace, kubeconfig }: Cluster): ObjectName {
  return { namespace, name: kubeconfig.secret };
}

/** The cluster for which a Secret holds a tenant's kubeconfig, if it does. */
export function clusterServedBy({
  metadata: { namespace = "", labels },
}: KubeObject): Required<ObjectName> | undefined {
  const name = labels?.[CLUSTER_LABEL];
  return name === undefined ? undefined : { namespace, name };
}

export async function readKubeconfig(
  secrets: ContentCache<Secret>,
  cluster: Cluster,
  live: boolean,
): Promise<Kubeconfig> {
  const name = kubeconfigSecretOf(cluster);
  const secret = await secrets.read(name, { live });
  if (!secret) {
    const message = `${describeObject("Secret", name)} does not exist; it must hold the kubeconfig`;
    throw new ReconcileError("KubeconfigInvalid", message);
  }
  const keys = Object.keys(secret.data ?? {}).sort();
  const key = cluster.kubeconfig.key ?? USUAL_KEYS.find((each) => keys.includes(each)) ?? keys[0] ?? "kubeconfig";
  const named = kubeconfigIn(secret, key, "KubeconfigInvalid");
  const renewal = sveltosSpecOf(cluster)?.tokenRequestRenewalOption;
  const renewed = renewal && renewedKeyOf(renewal);
  return renewed && isReplacedBy(secret, renewed, named.text) ? kubeconfigIn(secret, renewed, named.reason) : named;
}

/** For a cluster with `workloadIdentity`: its authority in base64, or undefined to trust the system's. */
export async function readAuthority(secrets: ContentCache<Secret>, cluster: Cluster): Promise<string | undefined> {
  if (!sveltosSpecOf(cluster)?.workloadIdentity?.caSecretRef?.name) return undefined;
  const name = kubeconfigSecretOf(cluster);
  const authority = (await secrets.read(name))?.data?.["ca.crt"];
  if (authority) return authority;
  const message = `${describeObject("Secret", name)} must hold the cluster's certificate authority, under "ca.crt"`;
  throw new ReconcileError("KubeconfigInvalid", message);
}

export async function readTenantKubeconfig(
  secrets: ContentCache<Secret>,
  cluster: Cluster,
  tenant: Tenant,
  live: boolean,
): Promise<Kubeconfig> {
  const wanted: StringMap = {
    [CLUSTER_LABEL]: cluster.name,
    [`${ROLE_PREFIX}service-account-namespace`]: tenant.namespace,
    [`${ROLE_PREFIX}service-account-name`]: tenant.name,
  };
  const labels = Object.entries(wanted);
  const matches = ({ metadata }: KubeObject): boolean =>
    labels.every(([key, value]) => metadata.labels?.[key] === value);
  const candidates = secrets.withRoleLabels(cluster.namespace).filter(matches);
  const read = await Promise.all(candidates.map(({ metadata }) => secrets.read(metadata, { live })));
  // What was read may be newer than what was listed, and meant for someone else by now.
  const found = read.filter((secret) => secret !== undefined).filter(matches);
  if (found[0] && found.length === 1) return kubeconfigIn(found[0], "kubeconfig", "TenantUnavailable");

  const names = found.map(({ metadata }) => metadata.name).sort();
  const problem = names.length === 0 ? "none does" : `${names.join(", ")} all do`;
  throw new ReconcileError(
    "TenantUnavailable",
    `service account ${keyOf(tenant)} has no usable kubeconfig: exactly one Secret in namespace ${cluster.namespace} ` +
      `must have the labels ${labels.map((label) => label.join("=")).join(", ")}, and ${problem}`,
  );
}

function kubeconfigIn(secret: Secret, key: string, reason: FailureReason): Kubeconfig {
  const { metadata, data = {} } = secret;
  const where = describeObject("Secret", metadata);
  if (!Object.hasOwn(data, key)) throw new ReconcileError(reason, `${where} has no key "${key}"`);
  const text = Buffer.from(data[key] ?? "", "base64").toString();
  return { text, secret, key, origin: `${where}, key "${key}"`, reason };
}
