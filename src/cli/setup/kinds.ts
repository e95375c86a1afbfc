/** The built-in types that only the setup commands need. */
import type {
  V1ClusterRoleBinding,
  V1Pod,
  V1SelfSubjectAccessReview,
  V1SubjectAccessReview,
} from "@kubernetes/client-node";
import type { KubeObject, ResourceType } from "../../api/object.ts";
import type { Builtin } from "../../api/resources/builtin.ts";

export type Pod = Builtin<V1Pod>;
type Binding = Builtin<V1ClusterRoleBinding>;

function v1<T extends KubeObject>(group: string, kind: string, namespaced: boolean): ResourceType<T> {
  return { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

export const RBAC_GROUP = "rbac.authorization.k8s.io";

export const pods = v1<Pod>("", "Pod", true);
export const serviceAccounts = v1("", "ServiceAccount", true);
export const clusterRoles = v1(RBAC_GROUP, "ClusterRole", false);
export const clusterRoleBindings = v1<Binding>(RBAC_GROUP, "ClusterRoleBinding", false);
export const accessReviews = v1<Builtin<V1SubjectAccessReview>>("authorization.k8s.io", "SubjectAccessReview", false);
export const selfAccessReviews = v1<Builtin<V1SelfSubjectAccessReview>>(
  "authorization.k8s.io",
  "SelfSubjectAccessReview",
  false,
);
