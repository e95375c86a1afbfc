/** The service account on whose behalf a profile is deployed. */
import { ReconcileError } from "../api/failure.ts";
import { pairOf, type ProfileId } from "../api/identity.ts";
import { labels as keys } from "../api/labels.ts";
import type { StringMap } from "../api/object.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";

export interface Tenant {
  readonly namespace: string;
  readonly name: string;
}

/** In a workload cluster, this name stands for the cluster's ordinary kubeconfig. */
export const ADMIN_NAME = "kubernetes-admin";

/** Undefined only without either label: a mistake in them throws `InvalidSpec`, and never yields wider rights. */
export function tenantIn(profile: ProfileId, labels: StringMap | undefined): Tenant | undefined {
  const name = labels?.[keys.serviceAccountName];
  const given = labels?.[keys.serviceAccountNamespace];
  if (name === undefined && given === undefined) return undefined;
  if (!name) throw invalid(`the label ${keys.serviceAccountName} is missing or empty; it must name a service account`);

  const namespace = given || profile.namespace;
  if (profile.kind === "Profile" && namespace !== profile.namespace) {
    throw invalid(
      `the label ${keys.serviceAccountNamespace} is "${given}"; ` +
        `a Profile can only use a service account in its own namespace, ${profile.namespace}`,
    );
  }
  if (namespace) return { namespace, name };
  if (name === ADMIN_NAME) return undefined;
  throw invalid(`the label ${keys.serviceAccountName} needs ${keys.serviceAccountNamespace} beside it`);
}

/** A summary that no profile made is held to a Profile's limits. */
export function tenantOf(summary: ClusterSummary): Tenant | undefined {
  const { namespace, name, labels } = summary.metadata;
  return tenantIn(pairOf(summary)?.profile ?? { kind: "Profile", namespace, name }, labels);
}

export function userNameOf({ namespace, name }: Tenant): string {
  return `system:serviceaccount:${namespace}:${name}`;
}

function invalid(message: string): ReconcileError {
  return new ReconcileError("InvalidSpec", message);
}
