/** Another controller of the same API, given by its command line. */
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { customResourceDefinitions, namespaces } from "../../src/api/resources/builtin.ts";
import { clusterProfiles } from "../../src/api/resources/profile.ts";
import { sveltosClusters } from "../../src/api/resources/sveltos-cluster.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";
import { poll } from "../../src/sandbox/poll.ts";
import type { Peer, Settings } from "./case.ts";
import { putProfile } from "./content.ts";
import type { Controller } from "./controller-process.ts";
import { withProcess } from "./process.ts";
import { type Testbed, withTestbed } from "./testbed.ts";

/** Runs `work` on a fresh testbed, once the peer has shown that it is reconciling. */
export function withPeer<R>(
  peer: Peer,
  settings: Settings,
  work: (bed: Testbed, controller: Controller) => Promise<R>,
): Promise<R> {
  const run = async (bed: Testbed): Promise<R> => {
    await markReady(bed);
    const home = await mkdtemp(join(bed.directory, "peer-"));
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      TMPDIR: home,
      KUBECONFIG: bed.management.kubeconfigPath,
      NAMESPACE: settings.peerNamespace,
    };
    return withProcess({ ...peer, env, stopWith: "SIGKILL" }, settings.logs ?? home, async (running) => {
      await untilReconciling(bed);
      return work(bed, { ...running, label: peer.label });
    });
  };
  return withTestbed(settings, run, { prepare: (management) => install(management, settings) });
}

async function install(management: ApiServer, { peerCrds, peerNamespace }: Settings): Promise<void> {
  const { client } = management;
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: peerNamespace } };
  await client.apply(namespaces, namespace, { fieldManager: "bench" });
  if (peerCrds.length === 0) return;
  // A CRD's versions are replaced as a whole, so nothing of our schemas stays under the peer's.
  const files = peerCrds.map((directory) => `--filename=${directory}`);
  await management.kubectl("apply", "--server-side", "--force-conflicts", ...files);
  await poll(async () => {
    for (const { metadata, status } of (await client.list(customResourceDefinitions)).items) {
      const established = status?.conditions?.find(({ type }) => type === "Established");
      if (established?.status !== "True") throw new Error(`${metadata.name} is not established`);
    }
  });
}

/** Sveltos leaves probing to another of its programs. */
async function markReady({ management: { client } }: Testbed): Promise<void> {
  const { items } = await client.list(sveltosClusters);
  await pLimit(32).map(items, (each) => client.updateStatus(sveltosClusters, { ...each, status: { ready: true } }));
}

/** A profile that selects nothing is written to only once the peer has started, which the clock must not include. */
async function untilReconciling(bed: Testbed): Promise<void> {
  const { client } = bed.management;
  const { metadata } = await putProfile(bed, "warm-up", { clusterSelector: { matchLabels: { fleet: "none" } } });
  await poll(async () => {
    const current = await client.get(clusterProfiles, metadata);
    if (current.metadata.resourceVersion === metadata.resourceVersion) throw new Error("no profile was reconciled");
  });
  await client.delete(clusterProfiles, { name: metadata.name, uid: metadata.uid });
  await poll(async () => {
    if (await client.find(clusterProfiles, metadata)) throw new Error("a deleted profile was not released");
  });
}
