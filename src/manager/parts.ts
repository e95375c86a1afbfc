/** What the loops work with. None of it does anything by itself, so a command can plan with the very same parts. */
import { digestOf } from "../api/digest.ts";
import { profileIdOf } from "../api/identity.ts";
import type { ApplyTools } from "../apply/contexts.ts";
import { deployedAs, readDeployed } from "../apply/generated.ts";
import { Helm } from "../apply/helm/helm.ts";
import type { Inventory } from "../apply/inventory.ts";
import { Locks } from "../apply/locks.ts";
import { ObjectBudget } from "../apply/object-budget.ts";
import { Connections } from "../cluster/connections.ts";
import { tenantIn } from "../cluster/tenant.ts";
import { Watches } from "../cluster/watches.ts";
import { AgentChannels } from "../controllers/cluster-agent/channels.ts";
import { Assigner, type ReadDeployed } from "../controllers/placement/assigner.ts";
import { ClusterConfigurations } from "../controllers/placement/cluster-configuration.ts";
import { Listings } from "../controllers/placement/listings.ts";
import { ApiReader } from "../controllers/profile/api-reader.ts";
import type { SnapshotReaders } from "../controllers/profile/read.ts";
import { Kustomize } from "../render/kustomize.ts";
import { sprigForLua } from "../render/template/functions/libraries.ts";
import { BlobStore, type BlobStoreOptions } from "../revision/blob-store.ts";
import { ChartStore } from "../revision/chart-store.ts";
import { chartsOfVersion, type ProfileVersion, versionDigest } from "../revision/profile-version.ts";
import { Renderer } from "../revision/renderer.ts";
import { chartsOfRevision, type Revision, revisionDigest } from "../revision/revision.ts";
import { Scripts } from "../script/scripts.ts";
import { refusePrivate } from "../source/address.ts";
import { type Chart, chartDigest } from "../source/chart.ts";
import type { Readers } from "../source/create.ts";
import type { Caches } from "./caches.ts";
import { backoffOf, type ManagerOptions, memoryLimitOf, timingsOf } from "./options.ts";

export interface Parts extends ManagerOptions, Caches, Pick<Readers, "sources" | "objects"> {
  readonly scripts: Scripts;
  readonly revisions: BlobStore<Revision>;
  readonly copies: BlobStore<Revision>;
  readonly charts: BlobStore<Chart>;
  readonly channels: AgentChannels;
  readonly versions: BlobStore<ProfileVersion>;
  readonly chartStore: ChartStore;
  readonly assigner: Assigner;
  readonly clusterConfigurations: ClusterConfigurations;
  readonly apiReader: ApiReader;
  readonly connections: Connections;
  /** Every reconciler that looks into clusters shares these. */
  readonly watches: Watches;
  readonly snapshotReaders: SnapshotReaders;
  readonly applyTools: ApplyTools;
}

export function createConnections(options: ManagerOptions, secrets: Caches["secrets"]): Connections {
  const { client: management, trustKubeconfigs, workloadIdentity } = options;
  return new Connections(secrets, {
    management,
    trustKubeconfigs,
    workloadIdentity,
    requestTimeoutMs: timingsOf(options).requestTimeoutMs,
    memoryLimitBytes: memoryLimitOf(options),
  });
}

/** `Store` is for a caller that must keep what it renders out of the management cluster. */
export function createParts(
  options: ManagerOptions,
  caches: Caches,
  Store: new <T extends object>(options: BlobStoreOptions<T>) => BlobStore<T> = BlobStore,
): Parts {
  const { client, namespace, tools, clock } = options;
  const { capiOnboardAnnotation, autoDeployDependencies, showsSecrets, profileAllowedHosts } = options;
  const { profiles, policies, clusters, sets, readers } = caches;
  const { sources, objects } = readers;
  const { collectIntervalMs } = timingsOf(options);
  const storage = { client, namespace, clock, freshForMs: collectIntervalMs / 4 };
  const revisions = new Store({ ...storage, noun: "revision", digestOf: revisionDigest, needsOf: chartsOfRevision });
  const copies = new Store({ ...storage, noun: "copy", digestOf: revisionDigest, needsOf: chartsOfRevision });
  const versions = new Store({ ...storage, noun: "rollout", digestOf: versionDigest, needsOf: chartsOfVersion });
  const charts = new Store({ ...storage, noun: "chart", digestOf: chartDigest });
  const inventories = new Store<Inventory>({ ...storage, noun: "inventory", digestOf });
  const scripts = new Scripts({}, { extension: sprigForLua });
  const chartStore = new ChartStore(readers.charts, charts);
  const renderer = new Renderer({
    clock,
    scripts,
    kustomize: new Kustomize(tools?.kustomize),
    chartStore,
  });
  const connections = createConnections(options, caches.secrets);
  const channels = new AgentChannels();
  const apiReader = new ApiReader(client, profiles, policies, sets);
  const helm = new Helm(charts, clock, memoryLimitOf(options), tools?.helm);
  return {
    ...options,
    ...caches,
    sources,
    objects,
    scripts,
    revisions,
    copies,
    charts,
    channels,
    versions,
    chartStore,
    connections,
    watches: new Watches({ ...options, backoff: backoffOf(options) }),
    assigner: new Assigner(revisions, versions, renderer, chartStore, deployedReader(connections, channels)),
    clusterConfigurations: new ClusterConfigurations(caches.configurations, new Listings(revisions, inventories)),
    apiReader,
    snapshotReaders: {
      profiles,
      policies,
      clusters,
      sets,
      sources,
      objects,
      chartStore,
      versions,
      apiReader,
      capiOnboardAnnotation,
      autoDeployDependencies,
    },
    applyTools: {
      helm,
      locks: new Locks(),
      budget: new ObjectBudget(clock),
      scripts,
      revisions,
      showsSecrets,
      profileAddressRule: refusePrivate(profileAllowedHosts),
      clock,
    },
  };
}

function deployedReader(connections: Connections, channels: AgentChannels): ReadDeployed {
  return async (profile, cluster, document) => {
    const id = profileIdOf(profile);
    const tenant = tenantIn(id, profile.metadata.labels);
    const of = deployedAs(document);
    if (cluster.hasAgent) return channels.readDeployed(cluster, tenant, of);
    const isLocal = "manifest" in of && of.local;
    return readDeployed(await (isLocal ? connections.openLocal(id, tenant) : connections.open(cluster, tenant)), of);
  };
}
