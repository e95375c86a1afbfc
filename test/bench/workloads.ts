/** Plays the kubelet for Deployments on the workload servers, and notes when each one changed and turned ready. */
import { setTimeout as sleep } from "node:timers/promises";
import { apiVersionOf, type KubeObject, type Manifest, type ResourceType } from "../../src/api/object.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";

export interface Update {
  readonly name: string;
  readonly landedAt: number;
  readonly healthyAt: number;
}

/** Long enough for the controller to have found the workload unready, as it would any real one. */
export const startupMs = 500;
const patienceMs = 600_000;
const namespace = "default";
export const deployments: ResourceType = {
  group: "apps",
  version: "v1",
  kind: "Deployment",
  plural: "deployments",
  namespaced: true,
};
const typeMeta = { apiVersion: apiVersionOf(deployments), kind: deployments.kind };

export const rolledOut = {
  name: "rolled-out",
  featureID: "Resources",
  group: deployments.group,
  version: deployments.version,
  kind: deployments.kind,
  namespace,
  evaluateCEL: [{ name: "observed", rule: "resource.status.observedGeneration == resource.metadata.generation" }],
};

export function deployment(name: string, version: number): Manifest {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: `web:${version}` }] } };
  return {
    ...typeMeta,
    metadata: { namespace, name },
    spec: { replicas: 1, selector: { matchLabels: labels }, template },
  };
}

/**
 * Calls `trigger`, and returns in order of arrival once `count` Deployments have changed and been made ready.
 * Where nothing waits for them, they are made ready only at the end, so that doing so slows nothing down.
 */
export async function observeUpdates(
  servers: readonly ApiServer[],
  { count, isGated }: { readonly count: number; readonly isGated: boolean },
  trigger: () => Promise<unknown>,
): Promise<Update[]> {
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, AbortSignal.timeout(patienceMs)]);
  const updates = new Map<string, Promise<Update>>();
  const allLanded = new Promise((resolve) => stop.signal.addEventListener("abort", resolve));

  const play = async (server: ApiServer, object: KubeObject): Promise<Update> => {
    const landedAt = performance.now();
    await (isGated ? sleep(startupMs) : allLanded);
    const healthyAt = isGated ? performance.now() : landedAt;
    await setAvailable(server, object, 1);
    return { name: object.metadata.name, landedAt, healthyAt };
  };
  const follow = async (server: ApiServer, from: string): Promise<void> => {
    let resourceVersion = from;
    for (;;) {
      await server.client.watch(
        deployments,
        (event) => {
          if (event.type === "BOOKMARK") return;
          const { metadata } = event.object;
          resourceVersion = metadata.resourceVersion;
          if (updates.has(metadata.name)) return;
          const update = play(server, event.object);
          update.catch((error: unknown) => stop.abort(error));
          if (updates.set(metadata.name, update).size === count) stop.abort();
        },
        { namespace, resourceVersion, signal },
      );
    }
  };

  const lists = await Promise.all(servers.map(({ client }) => client.list(deployments, { namespace })));
  try {
    await Promise.all([...servers.map((server, index) => follow(server, lists[index]!.resourceVersion)), trigger()]);
  } catch (cause) {
    if (updates.size < count)
      throw new Error(`${updates.size} of ${count} clusters changed: ${String(cause)}`, { cause });
  } finally {
    stop.abort();
  }
  return Promise.all(updates.values());
}

export async function setAvailable(
  { client }: ApiServer,
  { metadata: { name, generation } }: KubeObject,
  available: number,
): Promise<void> {
  const status = {
    observedGeneration: generation,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: available,
    availableReplicas: available,
  };
  const options = { fieldManager: "kubelet", subresource: "status" } as const;
  await client.apply(deployments, { ...typeMeta, metadata: { namespace, name }, status }, options);
}
