/** What the loops work with. None of it does anything by itself, so a command can plan with the very same parts. */
import { Connections } from "../cluster/connections.ts";
import { readDeployed } from "../deploy/generated.ts";
import { ApplyContexts } from "../deploy/passes.ts";
import { Assigner } from "../profile/assigner.ts";
import { ApiReader } from "../profile/witness.ts";
import { Kustomize } from "../render/kustomize.ts";
import { sprigForLua } from "../render/template/functions/index.ts";
import { BlobStore, type BlobStoreOptions } from "../revision/archive.ts";
import { Renderer } from "../revision/renderer.ts";
import { chartsOfRevision, type Revision, revisionDigest } from "../revision/revision.ts";
import { chartsOfVersion, type ProfileVersion, versionDigest } from "../revision/rollout.ts";
import { ChartStore } from "../revision/shelf.ts";
import { Templates } from "../revision/templates.ts";
import { Scripts } from "../script/scripts.ts";
import { refusePrivate } from "../source/address.ts";
import { chartDigest } from "../source/chart.ts";
import type { Readers } from "../source/create.ts";
import type { Caches } from "./caches.ts";
import { type ManagerOptions, timingsOf } from "./options.ts";

export interface Parts extends ManagerOptions, Caches, Pick<Readers, "sources" | "objects"> {
  readonly scripts: Scripts;
  readonly revisions: BlobStore<Revision>;
  readonly versions: BlobStore<ProfileVersion>;
  readonly chartStore: ChartStore;
  readonly assigner: Assigner;
  readonly apiReader: ApiReader;
  readonly connections: Connections;
  readonly contexts: ApplyContexts;
}

export function createConnections(options: ManagerOptions, secrets: Caches["secrets"]): Connections {
  const { client: management, trustKubeconfigs } = options;
  return new Connections(secrets, {
    management,
    trustKubeconfigs,
    requestTimeoutMs: timingsOf(options).requestTimeoutMs,
  });
}

/** `Store` is for a caller that must keep what it renders out of the management cluster. */
export function createParts(
  options: ManagerOptions,
  caches: Caches,
  Store: new <T extends object>(options: BlobStoreOptions<T>) => BlobStore<T> = BlobStore,
): Parts {
  const { client, namespace, tools, clock } = options;
  const { profiles, policies, sets, summaries, readers } = caches;
  const { collectIntervalMs } = timingsOf(options);
  const storage = { client, namespace, clock, freshForMs: collectIntervalMs / 4 };
  const revisions = new Store({ ...storage, noun: "revision", digestOf: revisionDigest, needsOf: chartsOfRevision });
  const versions = new Store({ ...storage, noun: "rollout", digestOf: versionDigest, needsOf: chartsOfVersion });
  const charts = new Store({ ...storage, noun: "chart", digestOf: chartDigest });
  const scripts = new Scripts({}, { extension: sprigForLua });
  const chartStore = new ChartStore(readers.charts, charts);
  const renderer = new Renderer({
    clock,
    templates: new Templates(),
    scripts,
    kustomize: new Kustomize(tools?.kustomize),
    chartStore,
  });
  const connections = createConnections(options, caches.secrets);
  return {
    ...options,
    ...caches,
    sources: readers.sources,
    objects: readers.objects,
    scripts,
    revisions,
    versions,
    chartStore,
    connections,
    assigner: new Assigner(revisions, versions, renderer, chartStore, (...what) => readDeployed(connections, ...what)),
    apiReader: new ApiReader(client, profiles, policies, sets),
    contexts: new ApplyContexts({
      summaries,
      connections,
      revisions,
      charts,
      tools,
      scripts,
      clock,
      showsSecrets: options.showsSecrets,
      profileAddressRule: refusePrivate(options.profileAllowedHosts),
    }),
  };
}
