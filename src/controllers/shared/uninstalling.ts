import { crdName } from "../../api/crd/check.ts";
import { isTerminating, type ResourceType } from "../../api/object.ts";
import { customResourceDefinitions } from "../../api/resources/builtin.ts";
import type { KubeClient } from "../../kube/client.ts";

/** A live read. Deleting a CRD deletes every object of its kind, and nobody has then asked to undo what those did. */
export async function isKindGoing(client: KubeClient, type: ResourceType): Promise<boolean> {
  const definition = await client.find(customResourceDefinitions, { name: crdName(type) }, { metadataOnly: true });
  return !definition || isTerminating(definition);
}
