/** What is known of the management cluster, and the watches that keep it so. */
import { summaryIndexes } from "../api/identity.ts";
import { labels } from "../api/labels.ts";
import { configMaps, customResourceDefinitions, type Secret, secrets } from "../api/resources/builtin.ts";
import { type Classifier, classifiers } from "../api/resources/classifier.ts";
import { type ClusterConfiguration, clusterConfigurations } from "../api/resources/cluster-configuration.ts";
import { type ClusterPromotion, clusterPromotions } from "../api/resources/cluster-promotion.ts";
import { type ClusterReport, clusterReports } from "../api/resources/cluster-report.ts";
import { clusterSummaries, type ClusterSummary } from "../api/resources/cluster-summary.ts";
import { type EventTrigger, eventTriggers } from "../api/resources/event-trigger.ts";
import { type ClusterHealthCheck, clusterHealthChecks } from "../api/resources/health-check.ts";
import type { RolloutPolicy } from "../api/resources/rollout-policy.ts";
import { sveltosClusters } from "../api/resources/sveltos-cluster.ts";
import { CapiWatch } from "../cluster/capi-watch.ts";
import { Clusters } from "../cluster/clusters.ts";
import { Sets } from "../cluster/sets.ts";
import { Agents } from "../controllers/cluster-agent/agents.ts";
import { LabelledSummaries } from "../controllers/placement/shard-labels.ts";
import { Profiles, watchPolicies } from "../controllers/profile/profiles.ts";
import { PUSH_LEASE } from "../controllers/profile/pushes.ts";
import { CachedClient } from "../kube/cached-client.ts";
import { ContentCache } from "../kube/content-cache.ts";
import { selectFiles } from "../render/selection.ts";
import { type Lease, leases } from "../runtime/lease-lock.ts";
import { guardClusterSecrets } from "../source/cluster-secrets.ts";
import { createSources, type Readers } from "../source/create.ts";
import { profileKeysOf } from "../status/configuration-entry.ts";
import { type ManagerOptions, timingsOf } from "./options.ts";

export interface Caches {
  /** To be run, and synced before anything else is read. */
  readonly informers: readonly { run(signal: AbortSignal): Promise<void>; whenSynced(): Promise<void> }[];
  /** Those that a shard needs, apart from its summaries. */
  readonly shardInformers: Caches["informers"];
  /** Those that only the leader needs. */
  readonly leaderInformers: Caches["informers"];
  /** Changes whenever a Git host has called the webhook. */
  readonly pushes: CachedClient<Lease>;
  readonly promotions: CachedClient<ClusterPromotion>;
  readonly clusterHealthChecks: CachedClient<ClusterHealthCheck>;
  readonly classifiers: CachedClient<Classifier>;
  readonly triggers: CachedClient<EventTrigger>;
  readonly agents: Agents;
  readonly heartbeats: CachedClient<Lease>;
  readonly clusters: Clusters;
  readonly sets: Sets;
  readonly profiles: Profiles;
  readonly policies: CachedClient<RolloutPolicy>;
  readonly configurations: CachedClient<ClusterConfiguration>;
  readonly summaries: CachedClient<ClusterSummary>;
  readonly reports: CachedClient<ClusterReport>;
  readonly secrets: ContentCache<Secret>;
  readonly readers: Readers;
}

export function createCaches(options: ManagerOptions): Caches {
  const { client, namespace, tools, profileAllowedHosts, clock, log } = options;
  const crds = new CachedClient(client, customResourceDefinitions, { log, metadataOnly: true });
  const sveltos = new CachedClient(client, sveltosClusters, { log });
  const capi = new CapiWatch(client, crds, log, clock);
  const sets = new Sets(client, log);
  const profiles = new Profiles(client, log);
  const promotions = new CachedClient(client, clusterPromotions, { log });
  const owners = {
    clusterHealthChecks: new CachedClient(client, clusterHealthChecks, { log }),
    classifiers: new CachedClient(client, classifiers, { log }),
    triggers: new CachedClient(client, eventTriggers, { log }),
  };
  const policies = watchPolicies(client, log);
  const configurations = new CachedClient(client, clusterConfigurations, { log, indexes: { profile: profileKeysOf } });
  const clusters = new Clusters(sveltos, capi, clock);
  const summaries = options.sharding
    ? new LabelledSummaries(client, clusters, log)
    : new CachedClient(client, clusterSummaries, { log, indexes: summaryIndexes });
  const reports = new CachedClient(client, clusterReports, { log });
  const agents = new Agents(client, namespace, clusters, log);
  const heartbeats = new CachedClient(client, leases, {
    namespace,
    labelSelector: labels.agent,
    metadataOnly: true,
    log,
  });
  const pushes = new CachedClient(client, leases, { namespace, name: PUSH_LEASE, metadataOnly: true, log });
  const contents = {
    configMaps: new ContentCache(client, configMaps, { log }),
    // Stored revisions are most of the Secrets of a templated fleet, and have a cache of their own.
    secrets: new ContentCache(client, secrets, { log, labelSelector: `!${labels.digest}` }),
  };
  const { fetchTimeoutMs } = timingsOf(options);
  return {
    informers: [
      crds,
      sveltos,
      capi,
      ...sets.cachedClients,
      ...profiles.cachedClients,
      policies,
      configurations,
      summaries,
      reports,
      contents.configMaps,
      contents.secrets,
    ],
    shardInformers: [crds, sveltos, capi, reports, contents.secrets],
    leaderInformers: [
      agents,
      heartbeats,
      promotions,
      ...Object.values(owners),
      ...(options.hasWebhook ? [pushes] : []),
    ],
    ...owners,
    pushes,
    promotions,
    agents,
    heartbeats,
    clusters,
    readers: createSources({
      ...contents,
      client,
      helmBinary: tools?.helm,
      fetchTimeoutMs,
      profileAllowedHosts,
      selectFiles,
      sigstoreTrustedRoot: options.sigstoreTrustedRoot,
      workingCopyOf: options.workingCopyOf,
      guard: guardClusterSecrets(clusters),
      clock,
      log,
    }),
    secrets: contents.secrets,
    sets,
    profiles,
    policies,
    configurations,
    summaries,
    reports,
  };
}
