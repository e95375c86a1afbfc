/** Keeps an object in a workload cluster from choosing where a trigger's content goes. */
import { ReconcileError } from "../../api/failure.ts";
import { namespaces } from "../../api/resources/builtin.ts";
import type { ObjectReference } from "../../api/resources/common.ts";
import type { EventTrigger } from "../../api/resources/event-trigger.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { renderForEvent } from "../../render/event.ts";

interface Scope {
  readonly trigger: EventTrigger;
  readonly cluster: Cluster;
  readonly client: KubeClient;
  readonly now: number;
}

/** `destination` was rendered with the event. It is the trigger's own choice if it comes out the same without. */
export async function refuseChosenDestination(
  { trigger, cluster, client, now }: Scope,
  destination: ObjectReference = {},
): Promise<void> {
  const location = "spec.destinationCluster";
  const fields = ["apiVersion", "kind", "namespace", "name"] as const;
  const texts = fields.map((field) => ({ text: trigger.spec?.destinationCluster?.[field] ?? "", location }));
  const task = { data: { Cluster: cluster.object }, texts };
  const own = await renderForEvent(`EventTrigger ${trigger.metadata.name}`, task, now).catch((error: unknown) => {
    if (error instanceof ReconcileError && error.reason === "TemplateInvalid") return undefined;
    throw error;
  });
  if (own && fields.every((field, at) => own[at]?.text.trim() === (destination[field] ?? "").trim())) return;
  const { metadata } = await client.get(namespaces, { name: "kube-system" }, { metadataOnly: true });
  if (cluster.identities.includes(metadata.uid)) return;
  throw new ReconcileError(
    "InvalidSpec",
    `${location} depends on the object, and only an object in the management cluster may choose the destination`,
  );
}
