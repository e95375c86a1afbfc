/** Builds the reconcilers. Those of profiles and those of clusters meet only at the ClusterSummary. */
import { clusterKey } from "../api/identity.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { Tenure } from "../apply/attempt.ts";
import { ApplyContexts } from "../apply/contexts.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Connections } from "../cluster/connections.ts";
import { Adopter, recordedInventory } from "../controllers/adoption/adopter.ts";
import { SharedContent } from "../controllers/cluster-agent/content.ts";
import { AgentMonitor } from "../controllers/cluster-agent/monitor.ts";
import { ClusterAgentReconciler } from "../controllers/cluster-agent/reconciler.ts";
import { ClusterSummaryReconciler } from "../controllers/cluster-summary/reconciler.ts";
import { Scrubber } from "../controllers/cluster-summary/scrubber.ts";
import { Prober } from "../controllers/cluster/prober.ts";
import { ClusterSetReconciler } from "../controllers/cluster/set-reconciler.ts";
import { TokenRenewer } from "../controllers/cluster/token-renewer.ts";
import { ActiveWindowReconciler } from "../controllers/cluster/window-reconciler.ts";
import { DriftReconciler } from "../controllers/drift/reconciler.ts";
import { DryRunReconciler } from "../controllers/dry-run/reconciler.ts";
import { Reports } from "../controllers/dry-run/reports.ts";
import { ReportSweeper } from "../controllers/dry-run/sweeper.ts";
import { HealthReconciler } from "../controllers/health/reconciler.ts";
import { Claimants, type ClaimSources } from "../controllers/placement/claimants.ts";
import { Departures } from "../controllers/placement/departures.ts";
import { Prerequisites } from "../controllers/placement/prerequisites.ts";
import { PlacementReconciler } from "../controllers/placement/reconciler.ts";
import { Records } from "../controllers/placement/records.ts";
import { ShardLabeller } from "../controllers/placement/shard-labels.ts";
import { SlotGate } from "../controllers/placement/slot-gate.ts";
import { ProfileReconciler } from "../controllers/profile/reconciler.ts";
import { ProfileSnapshots } from "../controllers/profile/snapshots.ts";
import { PromotionReconciler } from "../controllers/promotion/reconciler.ts";
import { ReloadReconciler } from "../controllers/reloader/reconciler.ts";
import { RolloutHistory } from "../controllers/rollout/history.ts";
import { Holders } from "../controllers/rollout/holders.ts";
import { RolloutPolicyReconciler } from "../controllers/rollout/policy-reconciler.ts";
import { RolloutReconciler } from "../controllers/rollout/reconciler.ts";
import type { CachedClient } from "../kube/cached-client.ts";
import type { ClaimFinder } from "../revision/claimant.ts";
import { Collector, referencedDigests } from "../revision/collector.ts";
import { isLoopBusy } from "../runtime/event-loop.ts";
import { EventRecorder } from "../runtime/events.ts";
import { ClusterStatusCaches } from "../status/cluster-status-cache.ts";
import type { ClusterSeries } from "./cluster-series.ts";
import { backoffOf, timingsOf } from "./options.ts";
import type { Parts } from "./parts.ts";

export interface Loop {
  run(signal: AbortSignal): Promise<void>;
  readonly isIdle?: boolean;
}

/** They decide what each cluster should run, and only the leader runs them. */
export function profileLoops(parts: Parts, events: EventRecorder): Loop[] {
  const { client, namespace, clock, log, observer, sharding, capiOnboardAnnotation } = parts;
  const { profiles, policies, summaries, clusters, sets, reports, readers, assigner, apiReader } = parts;
  const { readmitMs, reportIntervalMs, collectIntervalMs, removalDelayMs } = timingsOf(parts);
  const env = { clock, log, observer, events };
  const snapshots = new ProfileSnapshots();
  const statuses = new ClusterStatusCaches();
  const holders = new Holders(snapshots, statuses, summaries);
  const history = new RolloutHistory(client, parts.versions);
  const services = {
    records: recordsIn(parts),
    prerequisites: new Prerequisites(snapshots, statuses, summaries, clusters, profiles),
    slotGate: new SlotGate(profiles, policies, summaries),
    assigner,
    snapshots,
    apiReader,
    clusters,
  };
  const pace = { intervalMs: reportIntervalMs, gatherMs: removalDelayMs / 2 };
  parts.pushes.onChange(() => readers.sources.git.refresh());
  return [
    readers,
    new ActiveWindowReconciler({ clusters, clock, log, observer }),
    new ClusterSetReconciler({ sets, clusters, capiOnboardAnnotation, clock, log, observer }),
    new PlacementReconciler({ services, profiles, statuses, readers, readmitMs }, env),
    new ProfileReconciler({ readers: parts.snapshotReaders, summaries, snapshots }, env),
    new RolloutReconciler({ profiles, summaries, snapshots, statuses, holders, history, ...pace }, env),
    new PromotionReconciler(
      { client, promotions: parts.promotions, clusterProfiles: profiles.of({ kind: "ClusterProfile" }) },
      env,
    ),
    new RolloutPolicyReconciler({ policies, summaries, profiles, snapshots, statuses, holders }, env),
    new Collector({
      client,
      namespace,
      referenced: () => referencedDigests(client),
      intervalMs: collectIntervalMs,
      clock,
      log,
    }),
    new ShardLabeller({ summaries, clusters, sharding, clock, log }),
    new ReportSweeper({ summaries, reports, backoff: backoffOf(parts), clock, log }),
  ];
}

/** They stand between the agents of clusters in pull mode and everything else. The leader serves them all. */
export function agentLoops(parts: Parts, events: EventRecorder): Loop[] {
  const { client, agents, heartbeats, channels, clusters, summaries, clock, log, observer } = parts;
  const env = { clock, log, observer, events };
  const service = {
    client,
    summaries,
    claimFinder: claimantsIn(parts),
    content: new SharedContent(parts),
    reports: new Reports(parts.reports, summaries),
  };
  return [
    new ClusterAgentReconciler({ ...service, agents, clusters, channels, backoff: backoffOf(parts) }, env),
    new AgentMonitor({ agents, heartbeats, clusters, graceMs: timingsOf(parts).agentGraceMs }, env),
  ];
}

/** For a leader that leaves deploying to the shards. A Cluster API cluster's health is on no record that it could read. */
export function capiProbeLoops(parts: Parts): Loop[] {
  return [parts.connections, proberIn(parts, parts.connections, ({ type }) => type === "Capi")];
}

/** The clusters that one Lease covers. */
export interface Share {
  readonly summaries: CachedClient<ClusterSummary>;
  readonly connections: Connections;
  readonly claimFinder: ClaimFinder;
  /** Without one, no Lease is checked. */
  readonly tenure?: Tenure;
  /** All by default. */
  readonly covers?: (cluster: Cluster) => boolean;
}

/** They make each cluster run what its ClusterSummary says. */
export function clusterLoops(parts: Parts, share: Share, events: EventRecorder, series?: ClusterSeries): Loop[] {
  const { client, namespace, clock, log, observer, clusters, revisions, secrets, watches } = parts;
  const { summaries, connections, claimFinder, tenure, covers } = share;
  const { previewIntervalMs } = timingsOf(parts);
  const env = { clock, log, observer, events };
  const backoff = backoffOf(parts);
  const contexts = new ApplyContexts(parts.applyTools, {
    summaries,
    connections,
    claimFinder,
    tenure,
    auditTrail: { log, events },
  });
  const access = { summaries, clusters, connections, revisions, contexts, backoff };
  const prober = proberIn(parts, connections, covers);
  const reports = new Reports(parts.reports, summaries);
  const adopter = new Adopter((pair) => recordedInventory(client, pair));
  const hooks = { suspect: prober.suspect.bind(prober), onPerformed: series?.onPerformed.bind(series) };
  return [
    connections,
    prober,
    new TokenRenewer({ client, clusters, connections, secrets, covers, suspect: hooks.suspect, backoff }, env),
    new ClusterSummaryReconciler({ ...access, watches, ...hooks }, env),
    new DryRunReconciler({ ...access, reports, previewIntervalMs, adopter }, env),
    new ReloadReconciler({ ...access, watches, client, namespace }, env),
    new HealthReconciler(
      { ...access, ...timingsOf(parts), watches, mayWatch: (each) => connections.keepsOpen(each) },
      env,
    ),
    new Scrubber(access, env),
    new DriftReconciler({ ...access, watches, onRepair: series?.onRepair.bind(series) }, env),
  ];
}

export function claimantsIn(
  parts: Parts,
  summariesOn: ClaimSources["summariesOn"] = async (cluster) => parts.summaries.byIndex("cluster", clusterKey(cluster)),
  isForecast = false,
): Claimants {
  const { snapshotReaders: readers, assigner, clock } = parts;
  const createSummary: ClaimSources["createSummary"] = (profile, pair) =>
    recordsIn(parts).create(profile, pair, { spec: undefined });
  const removalDelayMs = isForecast ? 0 : timingsOf(parts).removalDelayMs;
  return new Claimants({ readers, assigner, summariesOn, createSummary, removalDelayMs, isForecast, clock });
}

function proberIn(parts: Parts, connections: Connections, covers: Share["covers"]): Prober {
  const { clusters, secrets, scripts, clock, log, observer } = parts;
  const timings = timingsOf(parts).probe;
  return new Prober({
    clusters,
    connections,
    secrets,
    scripts,
    covers,
    isBusy: isLoopBusy,
    timings,
    clock,
    log,
    observer,
  });
}

function recordsIn({ summaries, clusterConfigurations, versions, clusters, client, namespace }: Parts): Records {
  return new Records(summaries, clusterConfigurations, versions, new Departures(client, namespace), clusters);
}
