/** A cluster's SveltosCluster and kubeconfig Secret in the management cluster. */
import { MANAGED_BY } from "../../api/labels.ts";
import type { ObjectName, StringMap } from "../../api/object.ts";
import { namespaces, type Secret, secrets } from "../../api/resources/builtin.ts";
import { type SveltosCluster, sveltosClusters, type TokenRenewal } from "../../api/resources/sveltos-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { sameJson } from "../../kube/equal.ts";
import { isConflict } from "../../kube/errors.ts";
import { type ClusterAccess, KubeconfigError, selectContext } from "../../kube/kubeconfig-schema.ts";
import { isForbidden } from "../common/errors.ts";
import type { GlobalFlags } from "../common/options.ts";
import { base64 } from "./access.ts";
import { isOwnRenewal } from "./account.ts";
import { SECRET_SUFFIX } from "./arguments.ts";

export interface Registration {
  readonly namespace: string;
  readonly name: string;
  readonly cluster?: SveltosCluster;
  readonly secretName: string;
  readonly secret?: Secret;
  /** The key that the controller reads, or would. */
  readonly key: string;
}

/** What tells one cluster from another. `uid` is that of its kube-system namespace, where that may be read. */
export interface Identity {
  readonly server: string;
  readonly uid?: string;
}

/** On the Secret: `UID SERVER`. The address shows whether the kubeconfig has since been replaced by hand. */
const IDENTITY = "fleetwright.io/cluster-identity";

export async function readRegistration(client: KubeClient, name: string, flags: GlobalFlags): Promise<Registration> {
  const namespace = flags.namespace ?? client.endpoint.namespace ?? "default";
  // A list, so that a missing CRD is an error and not a missing cluster.
  const [cluster] = (await client.list(sveltosClusters, { namespace, fieldSelector: `metadata.name=${name}` })).items;
  return readSecretOf(client, { namespace, name }, cluster);
}

export async function readSecretOf(
  client: KubeClient,
  { namespace = "", name }: ObjectName,
  cluster?: SveltosCluster,
): Promise<Registration> {
  const secretName = cluster?.spec?.kubeconfigName || name + SECRET_SUFFIX;
  const secret = await client.find(secrets, { namespace, name: secretName });
  const keys = Object.keys(secret?.data ?? {}).sort();
  const key =
    cluster?.spec?.kubeconfigKeyName ||
    (["kubeconfig", "value"].find((each) => keys.includes(each)) ?? keys[0] ?? "kubeconfig");
  return { namespace, name, cluster, secretName, secret, key };
}

export function storedKubeconfig({ secret, key }: Pick<Registration, "secret" | "key">): string | undefined {
  const data = secret?.data?.[key];
  return data ? Buffer.from(data, "base64").toString() : undefined;
}

/** Undefined when nothing is stored. A kubeconfig that cannot be read matches no cluster. */
export function storedIdentity(registration: Pick<Registration, "secret" | "key">): Identity | undefined {
  if (storedKubeconfig(registration) === undefined) return undefined;
  const server = normalServer(storedAccess(registration)?.cluster.server ?? "") ?? "an unreadable address";
  const [uid, recorded] = registration.secret?.metadata.annotations?.[IDENTITY]?.split(" ") ?? [];
  return { server, uid: recorded === server ? uid : undefined };
}

/** The UID decides: an address can move, and a rebuilt cluster can inherit one. */
export function isSameCluster(stored: Identity, next: Identity, reachedAt: string): boolean {
  return stored.uid && next.uid ? stored.uid === next.uid : [next.server, reachedAt].includes(stored.server);
}

/** As the controller's client spells it, which leaves out any password. */
export function normalServer(server: string): string | undefined {
  if (!URL.canParse(server)) return undefined;
  const { origin, pathname } = new URL(server);
  return origin + pathname.replace(/\/$/, "");
}

interface Content {
  readonly kubeconfig: string;
  readonly identity: Identity;
  readonly labels: StringMap;
  readonly renewal: TokenRenewal | undefined;
}

export type Outcome = "created" | "configured" | "unchanged";

/** Labels are only added or changed: dropping one could withdraw a profile. Says what became of the registration. */
export async function writeRegistration(
  client: KubeClient,
  registration: Registration,
  content: Content,
): Promise<Outcome> {
  const { namespace, cluster, secretName, secret, key } = registration;
  const { kubeconfig, identity, labels, renewal } = content;
  const data = { [key]: base64(kubeconfig) };
  const mark = identity.uid && `${identity.uid} ${identity.server}`;
  // Before the Secret, or a renewal that is due would replace the new credential with a token that nobody renews.
  const stopsRenewal = !renewal && isOwnRenewal(cluster?.spec?.tokenRequestRenewalOption);
  if (stopsRenewal) await writeCluster(client, registration, {}, { tokenRequestRenewalOption: null });
  let isChanged = true;
  if (secret) {
    const { resourceVersion } = secret.metadata;
    const patch = { metadata: { resourceVersion, annotations: { [IDENTITY]: mark ?? null } }, data };
    isChanged = (await client.mergePatch(secrets, secret.metadata, patch)).metadata.resourceVersion !== resourceVersion;
  } else {
    if (!cluster) await ensureNamespace(client, namespace);
    const annotations = mark ? { [IDENTITY]: mark } : undefined;
    await client.create(secrets, { metadata: { namespace, name: secretName, labels: MANAGED_BY, annotations }, data });
  }
  // The renewed token goes where this one is, so that the Secret never holds an old one.
  const spec = renewal && { kubeconfigKeyName: key, tokenRequestRenewalOption: { ...renewal, kubeconfigKeyName: key } };
  const outcome = await writeCluster(client, registration, labels, spec ?? {});
  return outcome === "unchanged" && (isChanged || stopsRenewal) ? "configured" : outcome;
}

/** `spec` is a merge patch. */
export async function writeCluster(
  client: KubeClient,
  { namespace, name, cluster }: Registration,
  labels: StringMap,
  spec: object,
): Promise<Outcome> {
  if (!cluster) {
    await client.create(sveltosClusters, { metadata: { namespace, name, labels }, spec });
    return "created";
  }
  const isRelabelled = Object.entries(labels).some(([label, value]) => cluster.metadata.labels?.[label] !== value);
  if (!isRelabelled && sameJson({ ...cluster.spec, ...spec }, cluster.spec ?? {})) return "unchanged";
  await client.mergePatch(sveltosClusters, cluster.metadata, { metadata: { labels }, spec });
  return "configured";
}

export async function ensureNamespace(client: KubeClient, name: string): Promise<void> {
  try {
    if (!(await client.find(namespaces, { name }))) await client.create(namespaces, { metadata: { name } });
  } catch (error) {
    // A tenant may not read its own namespace. If it is missing after all, the next write says so.
    if (!isForbidden(error) && !isConflict(error)) throw error;
  }
}

/** Undefined unless a kubeconfig is stored and can be read. */
export function storedAccess(registration: Pick<Registration, "secret" | "key">): ClusterAccess | undefined {
  try {
    return selectContext(storedKubeconfig(registration) ?? "");
  } catch (error) {
    if (error instanceof KubeconfigError) return undefined;
    throw error;
  }
}
