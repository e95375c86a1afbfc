/** Counts the objects that are in some state, by watch, so that waiting makes no requests. */
import { EventEmitter, once } from "node:events";
import { pino } from "pino";
import { conditionIn, isReady } from "../../src/api/conditions.ts";
import type { KubeObject, ResourceType } from "../../src/api/object.ts";
import { clusterSummaries, type ClusterSummary } from "../../src/api/resources/cluster-summary.ts";
import type { Profile } from "../../src/api/resources/profile.ts";
import { Reflector } from "../../src/kube/reflector.ts";
import type { ApiServer } from "../../src/sandbox/api-server.ts";

export interface Tally {
  readonly count: number;
  /** Returns once the count is reached or the time is up. */
  within(seconds: number, total: number): Promise<void>;
  /** Throws if the count is not reached in any reasonable time. */
  reach(total: number): Promise<void>;
}

const patienceSeconds = 1200;

export async function withTally<T extends KubeObject, R>(
  { client }: ApiServer,
  type: ResourceType<T>,
  counts: (object: T) => boolean,
  work: (tally: Tally) => Promise<R>,
): Promise<R> {
  const reflector = new Reflector(client, type, (object) => object, { log: pino({ level: "warn" }, process.stderr) });
  const changes = new EventEmitter();
  const stop = new AbortController();
  const tally = {
    count: 0,
    async within(seconds: number, total: number): Promise<void> {
      let isLate = false;
      const isOver = (): boolean => isLate || tally.count >= total;
      const deadline = setTimeout(() => {
        isLate = true;
        changes.emit("change");
      }, seconds * 1000).unref();
      while (!isOver()) await once(changes, "change");
      clearTimeout(deadline);
    },
    async reach(total: number): Promise<void> {
      await tally.within(patienceSeconds, total);
      if (tally.count < total) throw new Error(`only ${tally.count} of ${total} ${type.plural} got there`);
    },
  };
  reflector.onChange((current, previous) => {
    tally.count += Number(!!current && counts(current)) - Number(!!previous && counts(previous));
    changes.emit("change");
  });
  const running = reflector.run(stop.signal);
  try {
    await reflector.whenSynced();
    return await work(tally);
  } finally {
    stop.abort();
    await running;
  }
}

export function withProvisioned<R>(management: ApiServer, work: (tally: Tally) => Promise<R>): Promise<R> {
  return withTally(management, clusterSummaries, isProvisioned, work);
}

function isProvisioned({ status }: ClusterSummary): boolean {
  const features = status?.featureSummaries ?? [];
  return features.length > 0 && features.every((feature) => feature.status === "Provisioned");
}

export function isReadyProfile({ status }: Profile): boolean {
  return isReady(conditionIn(status?.conditions));
}
