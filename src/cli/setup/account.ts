/** The ServiceAccount that the controller acts as in a registered cluster. */
import { keyOf } from "../../api/object.ts";
import { secrets } from "../../api/resources/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { INSTALL_FIELD_MANAGER } from "./installation.ts";
import { clusterRoleBindings, clusterRoles, RBAC_GROUP, serviceAccounts } from "./kinds.ts";
import { waitFor } from "./patience.ts";

/** Its token Secret and its ClusterRoleBinding have the same name. */
export const ACCOUNT = { namespace: "kube-system", name: "fleetwright-manager" } as const;
export const MANAGED_BY = { "app.kubernetes.io/managed-by": "fleetwright" } as const;

export interface Account {
  readonly token: string;
  /** The authority that pods trust for the in-cluster address, as base64. */
  readonly ca?: string;
}

/** Without `clusterRole`, an account that exists keeps its rights. */
export async function ensureAccount(
  target: KubeClient,
  clusterRole: string | undefined,
  timeoutMs: number,
  io: Io,
): Promise<Account> {
  const { name } = ACCOUNT;
  const bound = (await target.find(clusterRoleBindings, { name }))?.roleRef.name;
  const role = clusterRole ?? bound ?? "cluster-admin";
  if (bound && bound !== role) {
    throw new CliError(
      `ServiceAccount ${keyOf(ACCOUNT)} has ClusterRole ${bound}; to give it ${role}, first run there: kubectl delete clusterrolebinding ${name}`,
    );
  }
  if (!(await target.find(clusterRoles, { name: role })))
    throw new CliError(`the cluster has no ClusterRole ${role}; create it, or correct --cluster-role`);

  const options = { fieldManager: INSTALL_FIELD_MANAGER };
  const metadata = { ...ACCOUNT, labels: MANAGED_BY };
  await target.apply(serviceAccounts, { apiVersion: "v1", kind: "ServiceAccount", metadata }, options);
  const binding = {
    apiVersion: `${RBAC_GROUP}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name, labels: MANAGED_BY },
    roleRef: { apiGroup: RBAC_GROUP, kind: "ClusterRole", name: role },
    subjects: [{ kind: "ServiceAccount", ...ACCOUNT }],
  };
  await target.apply(clusterRoleBindings, binding, options);
  const rights = role === "cluster-admin" ? ", which may do anything in the cluster" : "";
  io.out.line(`  ServiceAccount ${keyOf(ACCOUNT)} has ClusterRole ${role}${rights}`);

  // Unlike a TokenRequest's, the token in a Secret of this type has no expiry.
  const request = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { ...metadata, annotations: { "kubernetes.io/service-account.name": name } },
    type: "kubernetes.io/service-account-token",
  };
  const account = await waitFor<Account>(io, timeoutMs, async () => {
    // Applied at each look, because the token controller deletes a Secret that an earlier account left.
    const { data = {} } = await target.apply(secrets, request, options);
    if (data.token) return { done: { token: Buffer.from(data.token, "base64").toString(), ca: data["ca.crt"] } };
    const advice =
      "kube-controller-manager issues it. If this cluster's does not, use --no-service-account with a kubeconfig that holds a token or certificate.";
    return { awaiting: `a token in Secret ${keyOf(ACCOUNT)}`, advice };
  });
  io.out.line(`  Its token does not expire; deleting Secret ${keyOf(ACCOUNT)} there revokes it`);
  return account;
}
