import { type ClusterId, clusterKey } from "../api/identity.ts";
import { withMetadata } from "../api/metadata.ts";
import { keyOf, type KubeObject, type ObjectMeta, type StringMap } from "../api/object.ts";
import type { SveltosCluster, SveltosClusterStatus } from "../api/resources/sveltos-cluster.ts";
import type { CachedClient } from "../kube/cached-client.ts";
import { sameJson } from "../kube/equal.ts";
import { IndexedMap } from "../kube/indexed-map.ts";
import type { Clock } from "../runtime/clock.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { CapiWatch } from "./capi-watch.ts";
import { type CapiCluster, type Cluster, fromCapi, fromSveltos, idOf, isSveltosCluster } from "./cluster.ts";
import { type Health, healthIn } from "./health.ts";
import { withVersionLabel } from "./version-label.ts";
import { nextEdge } from "./window.ts";

/** Every registered cluster of either type. */
export class Clusters {
  readonly changes = new Listeners<[id: ClusterId, current: Cluster | undefined, previous: Cluster | undefined]>();
  readonly #byKey = new IndexedMap<Cluster>({ identity: ({ identities }) => identities });
  /** By UID: a cluster re-created under the same name starts with a clean record. */
  readonly #capiHealth = new Map<string, Health>();
  #synced = false;

  constructor(
    readonly sveltos: CachedClient<SveltosCluster>,
    private readonly capi: CapiWatch,
    private readonly clock: Clock,
  ) {
    sveltos.onChange((current, previous) => {
      const object = current ?? previous;
      if (object) this.#update(idOf(object));
    });
    capi.changes.add(({ namespace = "", name }) => this.#update({ type: "Capi", namespace, name }));
  }

  async whenSynced(): Promise<void> {
    await Promise.all([this.sveltos.whenSynced(), this.capi.whenSynced()]);
    this.#synced = true;
  }

  get(id: ClusterId): Cluster | undefined {
    const cluster = this.#all().get(clusterKey(id));
    return cluster && this.#asOfNow(cluster);
  }

  list(): readonly Cluster[] {
    return Array.from(this.#all().values(), (cluster) => this.#asOfNow(cluster));
  }

  /** Every registration of the same cluster, this one included. */
  registrationsOf(cluster: Cluster): Cluster[] {
    return [...new Set([cluster, ...cluster.identities.flatMap((each) => this.identifiedAs(each))])].filter(
      (each) => each === cluster || each.key !== cluster.key,
    );
  }

  identifiedAs(identity: string): Cluster[] {
    return this.#all().lookUp("identity", identity);
  }

  /** A live read, for decisions that cannot be taken back. */
  async fetch(id: ClusterId): Promise<Cluster | undefined> {
    const name = { namespace: id.namespace, name: id.name };
    const object = await (id.type === "Sveltos" ? this.sveltos.fetch(name) : this.capi.fetch(name));
    return object && this.#view(object);
  }

  /** Brings in the clusters that match now, even if the watch is behind. */
  async refresh(scope: { readonly namespace?: string; readonly labelSelector: string }): Promise<void> {
    await Promise.all([this.sveltos.refresh(scope), this.capi.clusters?.refresh(scope)]);
  }

  healthOf({ object, uid }: Cluster): Health {
    return healthIn(isSveltosCluster(object) ? object.status : this.#capiHealth.get(uid));
  }

  /** The version label comes first, so that no profile is deployed to a cluster that it only selects for lack of one. */
  async recordHealth(
    cluster: Cluster,
    health: Health & Pick<SveltosClusterStatus, "agentLastReportTime">,
  ): Promise<void> {
    if (isSveltosCluster(cluster.object)) {
      const labelled = await this.sveltos.update(cluster.object, (current) =>
        withVersionLabel(current, health.version),
      );
      await this.sveltos.updateStatus(labelled, ({ status }) => ({ ...status, ...health }));
    } else if (this.get(cluster)?.uid === cluster.uid && !sameJson(this.healthOf(cluster), health)) {
      this.#capiHealth.set(cluster.uid, health);
      this.#update(cluster);
    }
  }

  /** By compare-and-swap. Returns the metadata as it is afterwards. */
  async relabel(
    { object }: Cluster,
    change: (metadata: ObjectMeta) => Required<Pick<ObjectMeta, "labels" | "annotations">>,
  ): Promise<ObjectMeta> {
    const clients = (isSveltosCluster(object) ? this.sveltos : this.capi.clusters) as
      | CachedClient<KubeObject>
      | undefined;
    const unlessBare = (map: StringMap): StringMap | undefined => (Object.keys(map).length > 0 ? map : undefined);
    const written = await clients?.update(object, (current) => {
      const { labels, annotations } = change(current.metadata);
      return withMetadata(current, { labels: unlessBare(labels), annotations: unlessBare(annotations) });
    });
    return (written ?? object).metadata;
  }

  #all(): IndexedMap<Cluster> {
    if (!this.#synced) throw new Error("clusters were read before they were listed");
    return this.#byKey;
  }

  /** A window closes on time even if the write that says so is late. */
  #asOfNow(cluster: Cluster): Cluster {
    const { object, paused } = cluster;
    if (paused || !isSveltosCluster(object) || !object.spec?.activeWindow) return cluster;
    return this.clock.now() < (nextEdge(object.status ?? {}) ?? 0) ? cluster : this.#view(object);
  }

  #view(object: SveltosCluster | CapiCluster): Cluster {
    return isSveltosCluster(object)
      ? fromSveltos(object, this.clock.now())
      : fromCapi(object, this.#capiHealth.get(object.metadata.uid));
  }

  #update(id: ClusterId): void {
    const key = clusterKey(id);
    const object = (id.type === "Sveltos" ? this.sveltos : this.capi.clusters)?.get(keyOf(id));
    const previous = this.#byKey.get(key);
    const current = object && this.#view(object);
    if (previous && previous.uid !== current?.uid) this.#capiHealth.delete(previous.uid);
    this.#byKey.set(key, current);
    if (this.#synced) this.changes.notify(id, current, previous);
  }
}
