import type { Logger } from "pino";
import { CLUSTER_API_GROUP } from "../api/identity.ts";
import { keyOf, type ObjectName } from "../api/object.ts";
import { type CustomResourceDefinition, customResourceDefinitions } from "../api/resources/builtin.ts";
import { CachedClient } from "../kube/cached-client.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Clock } from "../runtime/clock.ts";
import { Controller, type Result } from "../runtime/controller.ts";
import { Listeners } from "../runtime/listeners.ts";
import { type CapiCluster, capiClusters } from "./cluster.ts";

const CRD_NAME = `clusters.${CLUSTER_API_GROUP}`;
const VERSIONS = ["v1beta2", "v1beta1"];

interface Watch {
  readonly clusters: CachedClient<CapiCluster>;
  readonly stop: AbortController;
}

/** Watches Cluster API clusters for as long as their CRD exists, in the newest version that it serves. */
export class CapiWatch {
  readonly changes = new Listeners<[name: ObjectName]>();
  readonly #controller: Controller;
  readonly #synced: Promise<void>;
  #markSynced = (): void => {};
  #active: Watch | undefined;
  /** A watch that is still listing. It replaces the active one at once, so readers never see a partial set. */
  #next: Watch | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly definitions: CachedClient<CustomResourceDefinition>,
    private readonly log: Logger,
    clock: Clock,
  ) {
    this.#synced = new Promise((resolve) => {
      this.#markSynced = resolve;
    });
    const reconcile = (_key: string, signal: AbortSignal): Promise<Result> => this.#follow(signal);
    this.#controller = new Controller({ name: "cluster-api", log, clock, concurrency: 1, reconcile });
    void definitions.whenSynced().then(() => this.#controller.enqueue(CRD_NAME));
    definitions.onChange((current, previous) => {
      if ((current ?? previous)?.metadata.name === CRD_NAME) this.#controller.enqueue(CRD_NAME);
    });
  }

  /** Undefined while Cluster API is not installed. */
  get clusters(): CachedClient<CapiCluster> | undefined {
    return this.#active?.clusters;
  }

  whenSynced(): Promise<void> {
    return this.#synced;
  }

  /** A live read that trusts no cache, not even for whether the CRD exists. */
  async fetch(name: ObjectName): Promise<CapiCluster | undefined> {
    const version = await this.#servedVersion();
    if (version === undefined) return undefined;
    const { clusters } = this;
    return clusters?.type.version === version ? clusters.fetch(name) : this.client.find(capiClusters(version), name);
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#controller.run(signal);
    this.#active?.stop.abort();
    this.#next?.stop.abort();
  }

  async #servedVersion(): Promise<string | undefined> {
    const definition = await this.client.find(customResourceDefinitions, { name: CRD_NAME });
    if (!definition) return undefined;
    const served = definition.spec.versions.filter((each) => each.served).map(({ name }) => name);
    // Falling back on a version we do not know is safer than taking every cluster for gone.
    return VERSIONS.find((version) => served.includes(version)) ?? served.at(-1);
  }

  async #follow(signal: AbortSignal): Promise<Result> {
    const version = this.definitions.get(CRD_NAME) && (await this.#servedVersion());
    if (signal.aborted) return;
    if (this.#next?.clusters.type.version !== version) {
      this.#next?.stop.abort();
      this.#next = undefined;
    }
    if (version === undefined) this.#activate(undefined);
    else if (version !== this.clusters?.type.version) this.#next ??= this.#start(version);
  }

  #start(version: string): Watch {
    this.log.info({ version }, "watching Cluster API clusters");
    const clusters = new CachedClient(this.client, capiClusters(version), { log: this.log });
    const watch = { clusters, stop: new AbortController() };
    clusters.onChange((current, previous) => {
      const cluster = current ?? previous;
      if (cluster && this.#active === watch) this.changes.notify(cluster.metadata);
    });
    void clusters.run(watch.stop.signal);
    void clusters.whenSynced().then(() => this.#next === watch && this.#activate(watch));
    return watch;
  }

  #activate(watch: Watch | undefined): void {
    const affected = [...(this.clusters?.list() ?? []), ...(watch?.clusters.list() ?? [])];
    this.#active?.stop.abort();
    this.#active = watch;
    this.#next = undefined;
    this.#markSynced();
    for (const name of new Map(affected.map(({ metadata }) => [keyOf(metadata), metadata])).values()) {
      this.changes.notify(name);
    }
  }
}
