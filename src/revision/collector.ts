import type { Logger } from "pino";
import { digestsIn } from "../api/digest.ts";
import { labels } from "../api/labels.ts";
import type { ResourceType } from "../api/object.ts";
import { secrets } from "../api/resources/builtin.ts";
import { clusterConfigurations } from "../api/resources/cluster-configuration.ts";
import { clusterSummaries } from "../api/resources/cluster-summary.ts";
import { clusterProfiles, profiles } from "../api/resources/profile.ts";
import type { KubeClient } from "../kube/client.ts";
import { isConflict } from "../kube/errors.ts";
import type { Clock } from "../runtime/clock.ts";
import { Controller, type Result } from "../runtime/controller.ts";
import { NEEDS } from "./blob-store.ts";

interface Dependencies {
  readonly client: KubeClient;
  readonly namespace: string;
  /** The digests that are in use. */
  readonly referenced: () => Promise<Iterable<string>>;
  readonly intervalMs: number;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Deletes the stored values that two scans in a row found unused and untouched. */
export class Collector {
  /** The resourceVersion of each Secret that the last scan found unused, by UID. */
  #suspects: ReadonlyMap<string, string> = new Map();

  constructor(private readonly deps: Dependencies) {}

  run(signal: AbortSignal): Promise<void> {
    const { intervalMs, clock, log } = this.deps;
    let isFirst = true;
    const reconcile = async (): Promise<Result> => {
      // Starting up is busy enough without listing everything a second time.
      if (!isFirst) await this.scan();
      isFirst = false;
      return { requeueAfterMs: intervalMs };
    };
    const controller = new Controller({ name: "collector", log, clock, concurrency: 1, reconcile });
    controller.enqueue("scan");
    return controller.run(signal);
  }

  async scan(): Promise<void> {
    const { client, namespace, log } = this.deps;
    const previous = this.#suspects;
    // A failed scan is retried within seconds, and that retry must not count as the second of two.
    this.#suspects = new Map();

    const stored = await client.list(secrets, { namespace, labelSelector: labels.digest, metadataOnly: true });
    // A chart or a base is kept for as long as anything stored needs it, even something unused: that may be reused at any moment.
    const needed = stored.items.flatMap(({ metadata }) => metadata.annotations?.[NEEDS]?.split(",") ?? []);
    const referenced = new Set([...(await this.deps.referenced()), ...needed]);
    const unused = stored.items
      .map(({ metadata }) => metadata)
      .filter((metadata) => !referenced.has(metadata.labels?.[labels.digest] ?? ""));

    for (const { name, uid, resourceVersion } of unused) {
      if (previous.get(uid) !== resourceVersion) continue;
      try {
        await client.delete(secrets, { namespace, name, uid, resourceVersion });
        log.debug({ name }, "collected");
      } catch (error) {
        if (!isConflict(error)) throw error;
      }
    }
    this.#suspects = new Map(unused.map(({ uid, resourceVersion }) => [uid, resourceVersion]));
  }
}

const REFERRERS: readonly ResourceType[] = [clusterProfiles, profiles, clusterSummaries, clusterConfigurations];

/**
 * Every digest that one of our objects mentions, from live lists. It searches whole objects rather than known
 * fields: keeping a revision too long is harmless, and a field added later cannot be forgotten here.
 */
export async function referencedDigests(client: KubeClient): Promise<ReadonlySet<string>> {
  const digests = new Set<string>();
  for (const type of REFERRERS) {
    for (const object of (await client.list(type)).items) {
      for (const digest of digestsIn(JSON.stringify(object))) digests.add(digest);
    }
  }
  return digests;
}
