/** `fleetwright uninstall`. It never connects to a workload cluster. */
import pLimit from "p-limit";
import { finalizers, labels } from "../../api/labels.ts";
import { hasFinalizer } from "../../api/metadata.ts";
import {
  describeObject,
  isTerminating,
  type KubeObject,
  type Manifest,
  type ObjectName,
  type ResourceType,
} from "../../api/object.ts";
import { customResourceDefinitions, deployments, namespaces, secrets } from "../../api/resources/builtin.ts";
import { classifiers } from "../../api/resources/classifier.ts";
import { clusterAgents } from "../../api/resources/cluster-agent.ts";
import { clusterPromotions } from "../../api/resources/cluster-promotion.ts";
import { clusterSummaries } from "../../api/resources/cluster-summary.ts";
import { eventTriggers } from "../../api/resources/event-trigger.ts";
import { clusterHealthChecks } from "../../api/resources/health-check.ts";
import { clusterProfiles, profiles } from "../../api/resources/profile.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { revoke } from "../../pull/access.ts";
import { leases } from "../../runtime/lease-lock.ts";
import { runningSveltos, SVELTOS_MANAGERS } from "../../runtime/predecessor.ts";
import { withClient } from "../common/connect.ts";
import { CliError } from "../common/errors.ts";
import type { Io } from "../common/io.ts";
import { DEFAULT_CONTROLLER_NAMESPACE, type GlobalFlags } from "../common/options.ts";
import { paint } from "../common/output.ts";
import { readBundle } from "./bundle.ts";
import {
  CONTROLLER,
  controllerPods,
  isInstalledByUs,
  listIfServed,
  locateInstallation,
  resourceTypeOf,
} from "./installation.ts";
import { type PollResult, waitFor } from "./patience.ts";

export interface UninstallFlags extends GlobalFlags {
  readonly purge: boolean;
  readonly yes: boolean;
  readonly timeout: number;
}

const CONCURRENCY = 16;
const HELD = [
  [clusterSummaries, finalizers.ClusterSummary],
  [clusterProfiles, finalizers.ClusterProfile],
  [profiles, finalizers.Profile],
  [clusterPromotions, finalizers.ClusterPromotion],
  [clusterHealthChecks, finalizers.ClusterHealthCheck],
  [eventTriggers, finalizers.EventTrigger],
  [classifiers, finalizers.Classifier],
] as const;

export async function runUninstall(flags: UninstallFlags, io: Io): Promise<void> {
  await withClient(flags, io, async (client) => {
    const { namespace } = await locateInstallation(client, flags);
    // The finalizers and CRDs have the same names as Sveltos's, and are its own while it runs.
    const isSveltosRunning = (await runningSveltos(client)).length > 0;
    const managers = Object.entries(SVELTOS_MANAGERS);
    const running = await Promise.all(managers.map(([, manager]) => runningSveltos(client, manager)));
    const kindsInUse = managers.flatMap(([kind], at) => (running[at]?.length ? [kind] : []));
    if (flags.purge && kindsInUse.length > 0)
      throw new CliError("Sveltos is running and uses these CRDs; leave out --purge");
    if (flags.purge && !flags.yes) throw new CliError(await purgeWarning(client, namespace));
    const remove = async (type: ResourceType, name: ObjectName): Promise<void> => {
      if (await deleteIfPresent(client, type, name)) io.out.line(`  ${describeObject(type.kind, name)} deleted`);
    };

    io.out.line(`Uninstalling Fleetwright from namespace ${namespace} of ${client.server}`);
    await remove(deployments, { namespace, name: CONTROLLER });
    await waitFor(io, flags.timeout, watchForEnd(client, namespace));
    if (isSveltosRunning) io.out.line("  Finalizers are left to Sveltos, which is running");
    else await releaseFinalizers(client, kindsInUse, io);

    const bundle = await readBundle({ namespace, allowLocal: true });
    const isCrd = ({ kind }: Manifest): boolean => kind === customResourceDefinitions.kind;
    const discovery = new Discovery(client);
    await remove(leases, { namespace, name: CONTROLLER });
    for (const manifest of bundle.filter((each) => !isCrd(each) && each.kind !== namespaces.kind).reverse()) {
      await remove(await resourceTypeOf(discovery, manifest), manifest.metadata);
    }
    if (flags.purge) {
      await pLimit(CONCURRENCY).map(await listIfServed(client, clusterAgents), (agent) => revoke(client, agent));
      for (const { metadata } of bundle.filter(isCrd)) await remove(customResourceDefinitions, metadata);
      io.out.line(`  ${await deleteStored(client, namespace)} Secrets of stored revisions deleted`);
      await remove(secrets, { namespace, name: "reloader-key" });
      const home = await client.find(namespaces, { name: namespace });
      if (home && isInstalledByUs(home)) await remove(namespaces, { name: namespace });
    }

    io.out.line(paint("green", "Uninstalled."), " Workload clusters keep everything that was deployed.");
    if (flags.purge)
      return io.out.line("Kubeconfig Secrets in other namespaces, and the ServiceAccounts that register made, stay.");
    const again = namespace === DEFAULT_CONTROLLER_NAMESPACE ? "install" : `install -n ${namespace}`;
    io.out.line(
      `The CRDs, profiles, registrations and stored revisions stay: "fleetwright ${again}" carries on from them.`,
    );
  });
}

async function purgeWarning(client: KubeClient, namespace: string): Promise<string> {
  const types: readonly ResourceType[] = [clusterProfiles, profiles, sveltosClusters];
  const counts = await Promise.all(
    types.map(async (type) => `${type.kind}s: ${(await listIfServed(client, type, true)).length}`),
  );
  return (
    `--purge deletes the CRDs on ${client.server} with all their objects (${counts.join(", ")}), the stored revisions, ` +
    `and namespace ${namespace} if install made it. Nothing has been changed; add --yes to go ahead`
  );
}

/** A controller that still ran would put its finalizers back. One outside the cluster shows only in the Lease. */
function watchForEnd(client: KubeClient, namespace: string): () => Promise<PollResult<true>> {
  let renewal = { version: "", seenAt: 0 };
  return async () => {
    const lease = await client.find(leases, { namespace, name: CONTROLLER });
    // Timed here and not from renewTime, since the holder's clock may differ from ours.
    const version = lease?.metadata.resourceVersion ?? "";
    if (version !== renewal.version) renewal = { version, seenAt: performance.now() };
    const [pod] = await controllerPods(client, namespace);
    const untouched = "No finalizer has been released.";
    if (pod)
      return {
        awaiting: `pod ${pod.metadata.name} to end`,
        advice: `${untouched} Check its node, and uninstall again.`,
      };
    const { holderIdentity, leaseDurationSeconds = 0 } = lease?.spec ?? {};
    if (!holderIdentity || performance.now() - renewal.seenAt > leaseDurationSeconds * 1000) return { done: true };
    const advice = `${untouched} If that controller runs outside the cluster, stop it and uninstall again.`;
    return { awaiting: `the controller ${holderIdentity} to give up its Lease`, advice };
  };
}

async function releaseFinalizers(client: KubeClient, kindsInUse: readonly string[], io: Io): Promise<void> {
  let released = 0;
  for (const [type, finalizer] of HELD.filter(([{ kind }]) => !kindsInUse.includes(kind))) {
    const held = (await listIfServed<KubeObject>(client, type, true)).filter((object) =>
      hasFinalizer(object, finalizer),
    );
    await pLimit(CONCURRENCY).map(held, (object) => release(client, type, object, finalizer));
    released += held.length;
    for (const { metadata } of type === clusterSummaries ? [] : held.filter(isTerminating)) {
      const subject = describeObject(type.kind, metadata);
      io.err.line(
        paint("yellow", "warning: "),
        `${subject} was being deleted; what it had not yet withdrawn stays deployed`,
      );
    }
  }
  io.out.line(`  Finalizers released: ${released}`);
}

async function release(client: KubeClient, type: ResourceType, object: KubeObject, finalizer: string): Promise<void> {
  for (let current: KubeObject | undefined = object; current; ) {
    const { resourceVersion, finalizers: all = [] } = current.metadata;
    try {
      await client.mergePatch(type, object.metadata, {
        metadata: { resourceVersion, finalizers: all.filter((each) => each !== finalizer) },
      });
      return;
    } catch (error) {
      if (!isConflict(error) && !isNotFound(error)) throw error;
      current = await client.find(type, object.metadata, { metadataOnly: true });
    }
  }
}

async function deleteStored(client: KubeClient, namespace: string): Promise<number> {
  const { items } = await client.list(secrets, { namespace, labelSelector: labels.digest, metadataOnly: true });
  await pLimit(CONCURRENCY).map(items, ({ metadata: { name, uid } }) =>
    client.delete(secrets, { namespace, name, uid }),
  );
  return items.length;
}

async function deleteIfPresent(client: KubeClient, type: ResourceType, name: ObjectName): Promise<boolean> {
  const found = await client.find(type, name, { metadataOnly: true });
  if (found) await client.delete(type, { ...name, uid: found.metadata.uid });
  return found !== undefined;
}
