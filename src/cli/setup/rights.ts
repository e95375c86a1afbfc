/** Whether the controller's ServiceAccount may do all that the shipped roles grant, however it was granted. */
import type { V1PolicyRule, V1ResourceAttributes } from "@kubernetes/client-node";
import pLimit from "p-limit";
import type { Manifest } from "../../api/object.ts";
import { accessReviews } from "../../api/resources/access.ts";
import type { KubeClient } from "../../kube/client.ts";
import { readBundle } from "./bundle.ts";
import { CONTROLLER } from "./installation.ts";

type Right = V1ResourceAttributes & { readonly verb: string };

/** A line for each resource, such as `watch, list secrets`. */
export async function missingRights(client: KubeClient, namespace: string): Promise<string[]> {
  const rights = (await readBundle({ namespace, allowLocal: false })).flatMap(rightsIn);
  const user = `system:serviceaccount:${namespace}:${CONTROLLER}`;
  const groups = ["system:serviceaccounts", `system:serviceaccounts:${namespace}`, "system:authenticated"];
  const reviews = await pLimit(16).map(rights, (resourceAttributes) =>
    client.create(accessReviews, { metadata: { name: "" }, spec: { user, groups, resourceAttributes } }),
  );
  const verbs = new Map<string, string[]>();
  for (const right of rights.filter((_, index) => !reviews[index]?.status?.allowed)) {
    const subject = subjectOf(right);
    verbs.set(subject, [...(verbs.get(subject) ?? []), right.verb]);
  }
  return [...verbs].map(([subject, missing]) => `${missing.join(", ")} ${subject}`);
}

function rightsIn({ rules = [], metadata: { namespace } }: Manifest): Right[] {
  return (rules as readonly V1PolicyRule[]).flatMap(({ apiGroups = [], resources = [], resourceNames, verbs }) =>
    apiGroups.flatMap((group) =>
      resources.flatMap((path) => {
        const [resource = "", subresource] = path.split("/");
        return (resourceNames ?? [undefined]).flatMap((name) =>
          verbs.map((verb) => ({ verb, group, resource, subresource, namespace, name })),
        );
      }),
    ),
  );
}

function subjectOf({ group, resource, subresource, namespace }: Right): string {
  return [
    resource,
    group && `.${group}`,
    subresource && `/${subresource}`,
    namespace && ` in namespace ${namespace}`,
  ].join("");
}
