/** Has the controller probe a kubeconfig before it replaces one that works. Only the controller's network can tell. */
import { sha256 } from "../../api/digest.ts";
import { annotations } from "../../api/labels.ts";
import { secrets } from "../../api/resources/builtin.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { withClient } from "../common/connect.ts";
import type { Io } from "../common/io.ts";
import type { ConnectionFlags } from "../common/options.ts";
import { base64 } from "./access.ts";
import { MANAGED_BY } from "./account.ts";
import { SECRET_SUFFIX } from "./arguments.ts";
import { waitFor } from "./patience.ts";
import { judgeProbe } from "./probe.ts";
import type { Registration } from "./registration.ts";

const UNCHANGED = "The registration is unchanged, and keeps the kubeconfig that works.";

/** Throws unless the probe succeeds. The trial is a SveltosCluster of its own, paused and with no label to select. */
export async function tryKubeconfig(
  { namespace, name, cluster }: Registration,
  { kubeconfig, server }: { readonly kubeconfig: string; readonly server: string },
  flags: ConnectionFlags & { readonly timeout: number },
  io: Io,
): Promise<void> {
  const trial = { namespace, name: `register-trial-${sha256(name).slice(0, 8)}` };
  const secret = { namespace, name: trial.name + SECRET_SUFFIX };
  const remove = async (client: KubeClient): Promise<void> => {
    const [registered, stored] = await Promise.all([client.find(sveltosClusters, trial), client.find(secrets, secret)]);
    if (registered) await client.delete(sveltosClusters, { ...trial, uid: registered.metadata.uid });
    if (stored) await client.delete(secrets, { ...secret, uid: stored.metadata.uid });
  };
  const shard = cluster?.metadata.annotations?.[annotations.shardKey];

  // An interruption would close the connection that has to clear the trial away.
  await withClient(flags, { ...io, signal: new AbortController().signal }, async (client) => {
    await remove(client);
    try {
      await client.create(secrets, {
        metadata: { ...secret, labels: MANAGED_BY },
        data: { kubeconfig: base64(kubeconfig) },
      });
      await client.create(sveltosClusters, {
        metadata: { ...trial, annotations: shard === undefined ? undefined : { [annotations.shardKey]: shard } },
        spec: { paused: true },
      });
      await waitFor(io, flags.timeout, async () =>
        judgeProbe(server, (await client.get(sveltosClusters, trial)).status, undefined, UNCHANGED),
      );
    } finally {
      await remove(client);
    }
  });
}
