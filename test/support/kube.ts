/** The fixture for tests of the Kubernetes layer: a namespace of their own, and a client behind a proxy. */
import { onTestFinished } from "vitest";
import type { StringMap } from "../../src/api/object.ts";
import { type ConfigMap, configMaps } from "../../src/api/resources/builtin.ts";
import { CachedClient, type CachedClientOptions } from "../../src/kube/cached-client.ts";
import { type ClientOptions, KubeClient } from "../../src/kube/client.ts";
import { parseKubeconfig } from "../../src/kube/kubeconfig.ts";
import { Admin } from "./admin.ts";
import { Logs } from "./logs.ts";
import { configMap } from "./manifests.ts";
import { startProxy, workloadServer } from "./planes.ts";
import type { ProxyOptions } from "./proxy.ts";
import { uniqueName } from "./unique-name.ts";

/** A client that is closed when the test ends. */
export async function connect(kubeconfig: string, options?: ClientOptions): Promise<KubeClient> {
  const client = new KubeClient(await parseKubeconfig(kubeconfig, { trusted: false }), options);
  onTestFinished(() => client.close());
  return client;
}

/** Runs a cache until the test ends. */
export function keepRunning<T extends { run(signal: AbortSignal): Promise<void> }>(cache: T): T {
  const abort = new AbortController();
  const ended = cache.run(abort.signal);
  onTestFinished(() => {
    abort.abort();
    return ended;
  });
  return cache;
}

export async function startKube(options: { proxy?: ProxyOptions; client?: ClientOptions } = {}) {
  const server = await workloadServer();
  const proxy = await startProxy(server, options.proxy);
  const client = await connect(proxy.kubeconfig(), options.client);
  const namespace = uniqueName("kube");
  const admin = new Admin(server.client, namespace);
  const logs = new Logs();
  await admin.createNamespace();

  /** The namespace's ConfigMaps, not yet running. */
  const cachedClient = (overrides: Partial<CachedClientOptions<ConfigMap>> = {}) =>
    new CachedClient(client, configMaps, { log: logs.logger, namespace, ...overrides });

  /** The same, once it has listed and its watch is open. */
  const watching = async (overrides?: Partial<CachedClientOptions<ConfigMap>>) => {
    const running = keepRunning(cachedClient(overrides));
    await proxy.watching({ resource: "configmaps" });
    return running;
  };

  /** Writes a ConfigMap as somebody else would. */
  const put = (name: string, data?: StringMap) => admin.apply<ConfigMap>(configMap(name, data));

  return { server, proxy, client, namespace, admin, logs, cachedClient, watching, put };
}
