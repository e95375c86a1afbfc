/** What a management cluster shows of an installation, ours or Sveltos's. */
import { labels } from "../../api/labels.ts";
import { groupVersionKindOf, type KubeObject, type Manifest, type ResourceType } from "../../api/object.ts";
import { clusterRoleBindings } from "../../api/resources/access.ts";
import { type Pod, pods, secrets } from "../../api/resources/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Discovery } from "../../kube/discovery.ts";
import { isNotFound } from "../../kube/errors.ts";
import { CliError, isForbidden } from "../common/errors.ts";
import { DEFAULT_CONTROLLER_NAMESPACE, type GlobalFlags } from "../common/options.ts";

/** Of the Deployment, its ServiceAccount, its roles and its Lease. */
export const CONTROLLER = "fleetwright";
export const INSTALL_FIELD_MANAGER = "fleetwright-cli";
const NAME_LABEL = "app.kubernetes.io/name";

export interface Location {
  readonly namespace: string;
  readonly isInstalled: boolean;
  /** Another namespace, in which an earlier installation left its stored revisions. */
  readonly revisionsIn?: string;
}

export function requestedNamespace({ namespace, controllerNamespace }: GlobalFlags): string | undefined {
  return namespace ?? (controllerNamespace === DEFAULT_CONTROLLER_NAMESPACE ? undefined : controllerNamespace);
}

/** A cluster has one installation: a second would hold a Lease of its own, and work against the first. */
export async function locateInstallation(client: KubeClient, flags: GlobalFlags): Promise<Location> {
  const binding = await client.find(clusterRoleBindings, { name: CONTROLLER });
  const installed = binding?.subjects?.find(({ kind }) => kind === "ServiceAccount")?.namespace;
  const requested = requestedNamespace(flags);
  if (installed && requested && installed !== requested) {
    throw new CliError(
      `Fleetwright is installed in namespace ${installed}, not ${requested}, and a cluster can have only one; use -n ${installed}`,
    );
  }
  if (installed) return { namespace: installed, isInstalled: true };
  const former = await namespacesWithRevisions(client);
  const namespace = requested ?? former[0] ?? DEFAULT_CONTROLLER_NAMESPACE;
  return { namespace, isInstalled: false, revisionsIn: former.includes(namespace) ? undefined : former[0] };
}

/** Where an uninstalled controller ran. One that starts without its revisions renders afresh, passwords and all. */
async function namespacesWithRevisions(client: KubeClient): Promise<string[]> {
  try {
    const { items } = await client.list(secrets, { labelSelector: labels.digest, metadataOnly: true });
    return [...new Set(items.flatMap(({ metadata }) => metadata.namespace ?? []))];
  } catch (error) {
    // Whoever may not list Secrets cannot install either, but can still check.
    if (isForbidden(error)) return [];
    throw error;
  }
}

export function isInstalledByUs({ metadata }: KubeObject): boolean {
  return metadata.labels?.[NAME_LABEL] === CONTROLLER;
}

/** Those that have not ended. An evicted pod's record can stay for days. */
export async function controllerPods(client: KubeClient, namespace: string): Promise<Pod[]> {
  const { items } = await client.list(pods, { namespace, labelSelector: `${NAME_LABEL}=${CONTROLLER}` });
  return items.filter(({ status }) => status?.phase !== "Failed" && status?.phase !== "Succeeded");
}

/** None can exist of a kind that is not served. Any other failure throws. */
export async function listIfServed<T extends KubeObject>(
  client: KubeClient,
  type: ResourceType<T>,
  metadataOnly = false,
): Promise<T[]> {
  try {
    return (await client.list(type, { metadataOnly })).items;
  } catch (error) {
    if (isNotFound(error)) return [];
    throw error;
  }
}

export async function resourceTypeOf(discovery: Discovery, manifest: Manifest): Promise<ResourceType> {
  const type = await discovery.resolve(groupVersionKindOf(manifest));
  if (type) return type;
  throw new CliError(
    `the cluster does not serve ${manifest.kind} in ${manifest.apiVersion}; is its Kubernetes too old?`,
  );
}
