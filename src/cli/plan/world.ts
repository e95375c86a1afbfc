/** The controller's own parts, over the management cluster as the given files would leave it. No loop runs. */
import { setMaxListeners } from "node:events";
import { pino } from "pino";
import { clusterKey, referenceTo } from "../../api/identity.ts";
import { clusterProfiles } from "../../api/resources/profile.ts";
import { byKey, matcherOf, pick } from "../../cluster/picks.ts";
import { picksOf } from "../../cluster/sets.ts";
import type { KubeClient } from "../../kube/client.ts";
import { createCaches } from "../../manager/caches.ts";
import { createParts, type Parts } from "../../manager/parts.ts";
import { systemClock } from "../../runtime/clock.ts";
import type { GitAddress } from "../../source/git/address.ts";
import { withClient } from "../common/connect.ts";
import type { Io } from "../common/io.ts";
import { type GlobalFlags, type IdentityFlags, identityScopeOf } from "../common/options.ts";
import { type CheckoutFlags, WorkingCopies } from "./checkouts.ts";
import { type Edits, tryEdits } from "./edits.ts";
import { readFiles } from "./files.ts";
import { promotedProfiles, prunedProfiles } from "./implied.ts";
import { Overlay, Scratch } from "./overlay.ts";
import { movesClusters } from "./reach.ts";
import { triggeredEdits } from "./triggers.ts";

export interface WorldFlags extends GlobalFlags, IdentityFlags, CheckoutFlags {
  readonly filename?: readonly string[];
  readonly recursive: boolean;
  readonly prune?: boolean;
  readonly selector?: string;
  readonly offline: boolean;
  readonly showSecrets?: boolean;
  readonly profileAllowedHosts?: readonly string[];
  readonly sigstoreTrustedRoot?: string;
  readonly capiOnboardAnnotation?: string;
  readonly autoDeployDependencies: boolean;
}

export interface World extends Parts, Edits {
  readonly workingCopies: WorkingCopies;
  readonly offline: boolean;
  readonly signal: AbortSignal;
}

/** Every connection, download and program that `use` started has been told to end when this returns. */
export async function withWorld<R>(flags: WorldFlags, io: Io, use: (world: World) => Promise<R>): Promise<R> {
  const given = await readFiles(flags.filename ?? [], flags.recursive, io.stdin);
  const workingCopies = await WorkingCopies.read(flags, io);
  return withClient(flags, io, async (client) => {
    const { namespace, prune, selector: labelSelector = "" } = flags;
    const tried = await tryEdits(client, given, namespace ?? client.endpoint.namespace ?? "default", io.signal);
    const wanted = [...tried.edits, ...(await promotedProfiles(client, tried.edits))];
    const pruned = prune ? await prunedProfiles(client, wanted, { labelSelector, namespace }) : [];
    const edits = { ...tried, edits: [...wanted, ...pruned] };
    const overlay = new Overlay(client.endpoint);
    for (const { type, after } of edits.edits) overlay.lay(type, after);

    const done = new AbortController();
    const signal = AbortSignal.any([io.signal, done.signal]);
    setMaxListeners(0, signal);
    signal.addEventListener("abort", () => overlay.close());
    const parts = assemble(overlay, flags, workingCopies);
    const unneeded: readonly object[] = [parts.configurations, parts.reports];
    const informers = parts.informers.filter((informer) => !unneeded.includes(informer));
    const running = [...informers, parts.readers, parts.connections].map((each) => each.run(signal));
    try {
      await Promise.race([
        overlay.failure,
        Promise.all([...informers, parts.clusters].map((each) => each.whenSynced())),
      ]);
      const world = { ...parts, ...edits, workingCopies, offline: flags.offline, signal };
      workingCopies.requireReaders(parts.profiles.list().map(({ spec }) => spec));
      await chooseAgain(world, overlay);
      const triggered = await triggeredEdits(world);
      for (const { type, after } of triggered) {
        overlay.lay(type, after);
        if (type === clusterProfiles) await parts.profiles.fetch({ kind: "ClusterProfile", name: after.metadata.name });
      }
      const result = await use({ ...world, edits: [...world.edits, ...triggered] });
      // What an interruption cut short would pass for clusters that cannot be reached.
      io.signal.throwIfAborted();
      return result;
    } finally {
      done.abort();
      await Promise.all([...running, parts.scripts.close()]);
    }
  });
}

function assemble(client: KubeClient, flags: WorldFlags, workingCopies: WorkingCopies): Parts {
  const options = {
    client,
    namespace: flags.controllerNamespace,
    leaderElect: false,
    // Whoever can write a Secret in the management cluster must not get to run a program on this machine.
    trustKubeconfigs: false,
    workloadIdentity: identityScopeOf(flags),
    profileAllowedHosts: flags.profileAllowedHosts,
    workingCopyOf: (address: GitAddress) => workingCopies.for(address),
    sigstoreTrustedRoot: flags.sigstoreTrustedRoot,
    showsSecrets: flags.showSecrets,
    capiOnboardAnnotation: flags.capiOnboardAnnotation,
    autoDeployDependencies: flags.autoDeployDependencies,
    clock: systemClock,
    log: pino({ level: "silent" }),
  };
  return createParts(options, createCaches(options), Scratch);
}

/** A set's picks are in its status, which a dry run leaves as it was. */
async function chooseAgain(world: World, overlay: Overlay): Promise<void> {
  if (!movesClusters(world.edits)) return;
  const clusters = world.clusters.list().toSorted(byKey);
  for (const cachedClient of world.sets.cachedClients) {
    for (const set of cachedClient.list()) {
      let matching: typeof clusters;
      try {
        matching = clusters.filter(matcherOf(set, world.capiOnboardAnnotation));
      } catch (error) {
        // An invalid set keeps its picks. That matters here only if it is one of those given.
        if (world.edits.some(({ after }) => after.metadata.uid === set.metadata.uid)) throw error;
        continue;
      }
      const picks = pick(matching, (picksOf(set) ?? []).map(clusterKey), set.spec?.maxReplicas ?? 0);
      overlay.lay(cachedClient.type, {
        ...set,
        status: { ...set.status, selectedClusterRefs: picks.map(referenceTo) },
      });
      await cachedClient.fetch(set.metadata);
    }
  }
}
