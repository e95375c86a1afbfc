/** The fleet as the dashboard's server has it from its watches, and the part of it that one person may see. */
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject, ResourceType } from "../../api/object.ts";
import { clusterSummaries, type ClusterSummary } from "../../api/resources/cluster-summary.ts";
import { type EventTrigger, eventTriggers } from "../../api/resources/event-trigger.ts";
import { clusterProfiles, profiles } from "../../api/resources/profile.ts";
import { rolloutPolicies } from "../../api/resources/rollout-policy.ts";
import { sveltosClusters } from "../../api/resources/sveltos-cluster.ts";
import { capiClusters, type Cluster } from "../../cluster/cluster.ts";
import { Listeners } from "../../runtime/listeners.ts";
import { type FleetObjects, FleetView } from "../../status/view.ts";
import { isForbidden, isUnserved } from "../common/errors.ts";
import type { Feed } from "../common/feed.ts";
import { ifAllowed, readClusters } from "../status/fleet.ts";
import type { Viewer } from "./viewer.ts";

interface Objects extends FleetObjects {
  readonly triggers: readonly EventTrigger[];
}

export class Sight {
  #view: FleetView | undefined;
  #sorted: readonly Cluster[] | undefined;

  constructor(
    readonly objects: Objects,
    /** Whether there is any kind of profile that the person may list. */
    readonly isAllowed: boolean,
  ) {}

  /** Indexing every summary is left until a view needs it. */
  get view(): FleetView {
    return (this.#view ??= new FleetView(this.objects));
  }

  get clusters(): readonly Cluster[] {
    return (this.#sorted ??= this.objects.clusters.toSorted((a, b) =>
      a.namespace === b.namespace ? (a.name < b.name ? -1 : 1) : a.namespace < b.namespace ? -1 : 1,
    ));
  }
}

/** A large fleet changes far more often than anyone can read. */
const FRAME_MS = 250;
const FRAME_MS_PER_SUMMARY = 0.05;

export class Fleet {
  readonly changes = new Listeners<[]>();
  #whole: Promise<Sight> | undefined;
  #summaryCount = 0;

  /** With a namespace, only what is in it. */
  constructor(
    readonly feed: Feed,
    private readonly namespace: string | undefined,
  ) {}

  /** Rejects when the command is interrupted, or a watch cannot go on. */
  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      await this.feed.changed();
      this.#whole = undefined;
      this.changes.notify();
      await sleep(FRAME_MS + this.#summaryCount * FRAME_MS_PER_SUMMARY, undefined, { signal });
    }
  }

  whole(): Promise<Sight> {
    return (this.#whole ??= this.#read());
  }

  async seenBy(viewer: Viewer): Promise<Sight> {
    const whole = await this.whole();
    if (!viewer.isImpersonated) return whole;
    const { objects } = whole;
    const only = async <T>(
      type: ResourceType,
      all: readonly T[],
      namespaceOf: (each: T) => string | undefined,
    ): Promise<readonly T[]> => {
      if (all.length === 0 || (await viewer.may("list", type))) return all;
      const namespaces = type.namespaced ? [...new Set(all.map(namespaceOf))] : [];
      const verdicts = await Promise.all(namespaces.map((namespace) => viewer.may("list", type, { namespace })));
      const allowed = new Set(namespaces.filter((_, at) => verdicts[at]));
      return all.filter((each) => allowed.has(namespaceOf(each)));
    };
    const objectsOf = <T extends KubeObject>(type: ResourceType<T>, all: readonly T[]) =>
      only(
        type,
        all.filter(({ kind }) => kind === type.kind),
        ({ metadata }) => metadata.namespace,
      );
    const clustersOf = (type: ResourceType) =>
      only(
        type,
        objects.clusters.filter(({ object }) => object.kind === type.kind),
        ({ namespace }) => namespace,
      );
    const seen: Objects = {
      profiles: [
        ...(await objectsOf(clusterProfiles, objects.profiles)),
        ...(await objectsOf(profiles, objects.profiles)),
      ],
      clusters: [...(await clustersOf(sveltosClusters)), ...(await clustersOf(capiClusters("v1beta2")))],
      summaries: await objectsOf<ClusterSummary>(clusterSummaries, objects.summaries),
      policies: await objectsOf(rolloutPolicies, objects.policies),
      triggers: await objectsOf(eventTriggers, objects.triggers),
    };
    const isAll = Object.entries(seen).every(
      ([key, list]: [string, unknown[]]) => list.length === objects[key as keyof Objects].length,
    );
    const isAllowed = seen.profiles.length + seen.clusters.length > 0 || (await viewer.may("list", profiles));
    return isAll && isAllowed ? whole : new Sight(seen, isAllowed);
  }

  async #read(): Promise<Sight> {
    const { feed, namespace } = this;
    const everywhere = async <T extends KubeObject>(type: ResourceType<T>): Promise<T[]> =>
      namespace
        ? []
        : ifAllowed(feed, feed.list(type)).catch((error: unknown) => (isUnserved(error) ? [] : Promise.reject(error)));
    const [shared, own, clusters, summaries, policies, triggers] = await Promise.all([
      everywhere(clusterProfiles),
      feed
        .list(profiles, { namespace })
        .catch((error: unknown) => (isForbidden(error) ? undefined : Promise.reject(error))),
      readClusters(feed, namespace),
      ifAllowed(feed, feed.list(clusterSummaries, { namespace })),
      everywhere(rolloutPolicies),
      everywhere(eventTriggers),
    ]);
    this.#summaryCount = summaries.length;
    return new Sight(
      { profiles: [...shared, ...(own ?? [])], clusters, summaries, policies, triggers },
      own !== undefined || shared.length > 0,
    );
  }
}
