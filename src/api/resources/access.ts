/** The built-in types that say who someone is, and what they may do. */
import type {
  V1ClusterRoleBinding,
  V1Role,
  V1SelfSubjectAccessReview,
  V1SelfSubjectReview,
  V1SubjectAccessReview,
} from "@kubernetes/client-node";
import type { KubeObject, Manifest, ObjectName, ResourceType, StringMap } from "../object.ts";
import type { Builtin } from "./builtin.ts";

export type Role = Builtin<V1Role>;
export type Rule = NonNullable<Role["rules"]>[number];
type Binding = Builtin<V1ClusterRoleBinding>;

function v1<T extends KubeObject>(group: string, kind: string, namespaced: boolean): ResourceType<T> {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

const RBAC = "rbac.authorization.k8s.io";
const AUTHORIZATION = "authorization.k8s.io";

export const serviceAccounts = v1("", "ServiceAccount", true);
export const roles = v1<Role>(RBAC, "Role", true);
export const roleBindings = v1<Binding>(RBAC, "RoleBinding", true);
export const clusterRoles = v1(RBAC, "ClusterRole", false);
export const clusterRoleBindings = v1<Binding>(RBAC, "ClusterRoleBinding", false);
export const accessReviews = v1<Builtin<V1SubjectAccessReview>>(AUTHORIZATION, "SubjectAccessReview", false);
export const selfAccessReviews = v1<Builtin<V1SelfSubjectAccessReview>>(
  AUTHORIZATION,
  "SelfSubjectAccessReview",
  false,
);
export const selfReviews = v1<Builtin<V1SelfSubjectReview>>("authentication.k8s.io", "SelfSubjectReview", false);

type Metadata = ObjectName & { readonly labels?: StringMap };

export function roleManifest(metadata: Metadata, rules: readonly Rule[] | undefined): Manifest {
  return { apiVersion: `${RBAC}/v1`, kind: "Role", metadata, rules };
}

/** With a namespace it binds the Role of its own name. Without one, it binds `clusterRole`. */
export function bindingManifest(metadata: Metadata, { namespace, name }: ObjectName, clusterRole?: string): Manifest {
  const scope = metadata.namespace ? "" : "Cluster";
  return {
    apiVersion: `${RBAC}/v1`,
    kind: `${scope}RoleBinding`,
    metadata,
    roleRef: { apiGroup: RBAC, kind: `${scope}Role`, name: clusterRole ?? metadata.name },
    subjects: [{ kind: "ServiceAccount", namespace, name }],
  };
}

/** Lets a ServiceAccount ask for its own next token. */
export function renewalRule(account: string): Rule {
  return { apiGroups: [""], resources: ["serviceaccounts/token"], resourceNames: [account], verbs: ["create"] };
}
