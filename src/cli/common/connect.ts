/** The user's own connection to a cluster. The client is loaded only here, on first use. */
import type { KubeClient } from "../../kube/client.ts";
import type { Io } from "./io.ts";
import type { ConnectionFlags } from "./options.ts";
import { version } from "./package.ts";

/**
 * The kubeconfig is the user's, so it may run programs and read files. `client.endpoint.namespace` is its context's
 * namespace. An interruption closes the client, which fails every call in flight; otherwise the caller closes it.
 */
export async function connect({ kubeconfig, context }: ConnectionFlags, io: Io): Promise<KubeClient> {
  const { env, signal } = io;
  const [{ KubeClient }, { loadKubeconfig }] = await Promise.all([
    import("../../kube/client.ts"),
    import("../../kube/local-kubeconfig.ts"),
  ]);
  const endpoint = await loadKubeconfig({ path: kubeconfig, context, env, operator: io });
  signal.throwIfAborted();
  const client = new KubeClient(endpoint, { userAgent: `fleetwright-cli/${version}` });
  signal.addEventListener("abort", () => client.close(), { once: true });
  return client;
}

/** Connects, runs `use` and closes the client. */
export async function withClient<T>(
  flags: ConnectionFlags,
  io: Io,
  use: (client: KubeClient) => Promise<T>,
): Promise<T> {
  const client = await connect(flags, io);
  try {
    return await use(client);
  } catch (error) {
    // After an interruption, the failures of the calls that it cut short are no news.
    io.signal.throwIfAborted();
    throw error;
  } finally {
    client.close();
  }
}
