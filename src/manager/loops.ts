/** The loops of the two halves, which meet only at the ClusterSummary. */
import { clusterKey } from "../api/identity.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { Adopter } from "../controllers/adoption/adopter.ts";
import { ClusterSummaryReconciler } from "../controllers/cluster-summary/reconciler.ts";
import { Scrubber } from "../controllers/cluster-summary/scrubber.ts";
import { Prober } from "../controllers/cluster/prober.ts";
import { ClusterSetReconciler } from "../controllers/cluster/set-reconciler.ts";
import { ActiveWindowReconciler } from "../controllers/cluster/window-reconciler.ts";
import { DriftReconciler } from "../controllers/drift/reconciler.ts";
import { DryRunReconciler } from "../controllers/dry-run/reconciler.ts";
import { ReportSweeper } from "../controllers/dry-run/sweeper.ts";
import { Claimants, type ClaimSources } from "../controllers/placement/claimants.ts";
import { Records } from "../controllers/placement/cluster-summary.ts";
import { Departures } from "../controllers/placement/departures.ts";
import { Prerequisites } from "../controllers/placement/prerequisites.ts";
import { PlacementReconciler } from "../controllers/placement/reconciler.ts";
import { ShardLabeller } from "../controllers/placement/shard-labels.ts";
import { SlotGate } from "../controllers/placement/slot-gate.ts";
import { ProfileReconciler } from "../controllers/profile/reconciler.ts";
import { ProfileSnapshots } from "../controllers/profile/snapshots.ts";
import { Reloader } from "../controllers/reloader/reconciler.ts";
import { Holders } from "../controllers/rollout/holders.ts";
import { RolloutPolicyReconciler } from "../controllers/rollout/policy-reconciler.ts";
import { RolloutReconciler } from "../controllers/rollout/reconciler.ts";
import { Watches } from "../controllers/shared/watches.ts";
import { Collector } from "../revision/collector.ts";
import { EventRecorder } from "../runtime/events.ts";
import type { ClusterSeries } from "./cluster-series.ts";
import { timingsOf } from "./options.ts";
import type { Parts } from "./parts.ts";

export interface Loop {
  run(signal: AbortSignal): Promise<void>;
  readonly isIdle?: boolean;
}

export function profileLoops(parts: Parts, events: EventRecorder): Loop[] {
  const { profiles, policies, summaries } = parts;
  const { readmitMs, reportIntervalMs, collectIntervalMs, retryBaseMs, retryMaxMs } = timingsOf(parts);
  const snapshots = new ProfileSnapshots();
  const records = recordsIn(parts);
  const shared = { ...parts, events, snapshots, records, holders: new Holders(snapshots, summaries) };
  const prerequisites = new Prerequisites(snapshots, summaries, parts.clusters);
  const placer = new PlacementReconciler({
    ...shared,
    prerequisites,
    slotGate: new SlotGate(profiles, policies, summaries),
    readmitMs,
  });
  return [
    parts.readers,
    new ActiveWindowReconciler(parts),
    new ClusterSetReconciler(parts),
    placer,
    new ProfileReconciler({ ...shared, placer }),
    new RolloutReconciler({
      ...shared,
      placer,
      intervalMs: reportIntervalMs,
      gatherMs: timingsOf(parts).removalDelayMs / 2,
    }),
    new RolloutPolicyReconciler({ ...shared, placer }),
    new Collector({ ...parts, intervalMs: collectIntervalMs }),
    new ShardLabeller(parts),
    new ReportSweeper({ ...parts, backoff: { baseMs: retryBaseMs, maxMs: retryMaxMs } }),
  ];
}

/** For a leader that leaves deploying to the shards. A Cluster API cluster's health is on no record that it could read. */
export function capiProbeLoops(parts: Parts): Loop[] {
  const covers = ({ type }: Cluster): boolean => type === "Capi";
  return [parts.connections, new Prober({ ...parts, covers, timings: timingsOf(parts).probe })];
}

export function deployLoops(
  parts: Parts,
  events: EventRecorder,
  series?: ClusterSeries,
  covers?: (cluster: Cluster) => boolean,
): Loop[] {
  const { probe, retryBaseMs, retryMaxMs, previewIntervalMs } = timingsOf(parts);
  const backoff = { baseMs: retryBaseMs, maxMs: retryMaxMs };
  const contexts = parts.contexts.within({ auditTrail: { log: parts.log, events } });
  const shared = {
    ...parts,
    contexts,
    events,
    backoff,
    previewIntervalMs,
    watches: new Watches({ ...parts, backoff }),
  };
  const prober = new Prober({ ...parts, covers, timings: probe });
  return [
    parts.connections,
    prober,
    new ClusterSummaryReconciler({
      ...shared,
      suspect: (cluster) => prober.suspect(cluster),
      onPerformed: (summary, tookMs) => series?.onPerformed(summary, tookMs),
    }),
    new DryRunReconciler({ ...shared, adopter: new Adopter(parts.client) }),
    new Reloader(shared),
    new Scrubber(shared),
    new DriftReconciler({ ...shared, onRepair: (pair, feature) => series?.onRepair(pair, feature) }),
  ];
}

export function claimantsIn(
  parts: Parts,
  summariesOn: ClaimSources["summariesOn"] = async (cluster) => parts.summaries.byIndex("cluster", clusterKey(cluster)),
  isForecast = false,
): Claimants {
  return new Claimants({
    ...parts,
    summariesOn,
    createSummary: (profile, pair) => recordsIn(parts).create(profile, pair, { spec: undefined }),
    removalDelayMs: isForecast ? 0 : timingsOf(parts).removalDelayMs,
    isForecast,
  });
}

function recordsIn({ summaries, configurations, versions, clusters, client, namespace }: Parts): Records {
  return new Records(summaries, configurations, versions, new Departures(client, namespace), clusters);
}
