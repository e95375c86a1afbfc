import { randomBytes } from "node:crypto";
import type { CoreV1Event } from "@kubernetes/client-node";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { messageOf } from "../api/failure.ts";
import { describeObject, type KubeObject, type ObjectName, type ResourceType } from "../api/object.ts";
import type { Builtin } from "../api/resources/builtin.ts";
import { shorten } from "../api/wording.ts";
import type { KubeClient } from "../kube/client.ts";
import { ConnectionError, isConflict, isNamespaceTerminating, isNotFound } from "../kube/errors.ts";
import { type Clock, timestamp } from "./clock.ts";

type EventType = "Normal" | "Warning";

export type KubeEvent = Builtin<CoreV1Event> & {
  readonly involvedObject: ObjectName & { readonly kind: string };
  readonly type: EventType;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
};

export const events: ResourceType<KubeEvent> = {
  group: "",
  version: "v1",
  kind: "Event",
  plural: "events",
  namespaced: true,
};

interface Dependencies {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
  /** Which replica this is. */
  readonly instance: string;
}

/** Everything that has been said in the same words about the same object. It is one Event. */
interface Series {
  readonly name: ObjectName;
  readonly facts: Pick<KubeEvent, "involvedObject" | "type" | "reason" | "message" | "firstTimestamp">;
  readonly allowance: TokenBucket;
  count: number;
  lastTimestamp: string;
  writtenCount: number;
}

const SERIES_RATE: Rate = { burst: 1, refillMs: 60_000 };
const OBJECT_RATE: Rate = { burst: 25, refillMs: 60_000 };
const TOTAL_RATE: Rate = { burst: 100, refillMs: 1000 };
const MAX_REMEMBERED = 4096;
const MAX_BACKLOG = 200;
const MAX_MESSAGE_LENGTH = 1024;
const TIMEOUT_MS = 5000;
const COMPONENT = "fleetwright";

/**
 * Writes Kubernetes Events, as best it can: status is the record. What exceeds a rate is counted and not queued, so
 * nothing trickles out once the fleet has settled. The count goes out with a later repeat.
 */
export class EventRecorder {
  readonly #series = new LRUCache<string, Series>({ max: MAX_REMEMBERED });
  readonly #objectAllowances = new LRUCache<string, TokenBucket>({ max: MAX_REMEMBERED });
  /** One for each type, so that a thousand successes cannot crowd out the one failure. */
  readonly #allowances: Readonly<Record<EventType, TokenBucket>>;
  readonly #backlog = new Set<Series>();
  #draining?: Promise<void>;
  #lastProblem?: string;

  constructor(private readonly deps: Dependencies) {
    const { clock } = deps;
    this.#allowances = { Normal: new TokenBucket(TOTAL_RATE, clock), Warning: new TokenBucket(TOTAL_RATE, clock) };
  }

  /** Never throws and never waits. */
  record(object: KubeObject, type: EventType, reason: string, message: string): void {
    const { clock } = this.deps;
    const { uid } = object.metadata;
    const series = this.#seriesFor(object, type, reason, shorten(message, MAX_MESSAGE_LENGTH));
    series.count++;
    series.lastTimestamp = timestamp(clock);

    const objectAllowance = this.#objectAllowances.get(uid) ?? new TokenBucket(OBJECT_RATE, clock);
    this.#objectAllowances.set(uid, objectAllowance);
    this.#submit(series, series.allowance, objectAllowance);
  }

  /** Updates the counts of written Events, within the overall rate, and waits for every write. Never rejects. */
  async flush(): Promise<void> {
    await this.#draining;
    for (const series of this.#series.values()) {
      if (series.writtenCount > 0 && series.writtenCount < series.count) this.#submit(series);
    }
    await this.#draining;
  }

  #seriesFor({ apiVersion, kind, metadata }: KubeObject, type: EventType, reason: string, message: string): Series {
    const { namespace, name, uid } = metadata;
    const key = [uid, type, reason, message].join("\n");
    const known = this.#series.get(key);
    if (known) return known;

    const now = timestamp(this.deps.clock);
    const series: Series = {
      name: { namespace: namespace || "default", name: eventName(name) },
      facts: { involvedObject: { apiVersion, kind, namespace, name, uid }, type, reason, message, firstTimestamp: now },
      allowance: new TokenBucket(SERIES_RATE, this.deps.clock),
      count: 0,
      lastTimestamp: now,
      writtenCount: 0,
    };
    this.#series.set(key, series);
    return series;
  }

  #submit(series: Series, ...allowances: readonly TokenBucket[]): void {
    if (this.#backlog.has(series) || this.#backlog.size >= MAX_BACKLOG) return;
    if (!TokenBucket.take(...allowances, this.#allowances[series.facts.type])) return;
    this.#backlog.add(series);
    this.#draining ??= this.#drain();
  }

  async #drain(): Promise<void> {
    for (const series of this.#backlog) {
      this.#backlog.delete(series);
      try {
        await this.#write(series);
        this.#lastProblem = undefined;
      } catch (error) {
        // Waiting out a timeout for each of the rest would hold up shutdown for minutes.
        if (error instanceof ConnectionError) this.#backlog.clear();
        if (!isNamespaceTerminating(error) && !isNotFound(error)) this.#report(series, messageOf(error));
      }
    }
    this.#draining = undefined;
  }

  async #write(series: Series): Promise<void> {
    const { client, instance } = this.deps;
    const { name, facts, count, lastTimestamp } = series;
    const options = { timeoutMs: TIMEOUT_MS };
    const origin = { source: { component: COMPONENT }, reportingComponent: COMPONENT, reportingInstance: instance };
    const create = (): Promise<KubeEvent> =>
      client.create(events, { metadata: name, ...facts, ...origin, count, lastTimestamp }, options);
    const patch = (): Promise<KubeEvent> => client.mergePatch(events, name, { count, lastTimestamp }, options);

    // Events expire after an hour, and a create whose answer was lost may have landed.
    const [first, needsOther, other] =
      series.writtenCount > 0 ? [patch, isNotFound, create] : [create, isConflict, patch];
    await first().catch((error: unknown) => (needsOther(error) ? other() : Promise.reject(error)));
    series.writtenCount = count;
  }

  #report({ facts: { involvedObject, reason } }: Series, problem: string): void {
    const object = describeObject(involvedObject.kind, involvedObject);
    if (problem !== this.#lastProblem) this.deps.log.warn({ object, reason, error: problem }, "cannot write an Event");
    this.#lastProblem = problem;
  }
}

function eventName(objectName: string): string {
  return `${objectName.slice(0, 200).replace(/[.-]+$/, "")}.${randomBytes(8).toString("hex")}`;
}

interface Rate {
  readonly burst: number;
  /** How long one token takes to come back. */
  readonly refillMs: number;
}

class TokenBucket {
  #tokens: number;
  #countedAt: number;

  constructor(
    private readonly rate: Rate,
    private readonly clock: Clock,
  ) {
    this.#tokens = rate.burst;
    this.#countedAt = clock.now();
  }

  get hasToken(): boolean {
    const now = this.clock.now();
    const earned = Math.max(now - this.#countedAt, 0) / this.rate.refillMs;
    this.#tokens = Math.min(this.rate.burst, this.#tokens + earned);
    this.#countedAt = now;
    return this.#tokens >= 1;
  }

  /** Takes a token from every bucket, or from none. */
  static take(...buckets: readonly TokenBucket[]): boolean {
    if (!buckets.every((bucket) => bucket.hasToken)) return false;
    for (const bucket of buckets) bucket.#tokens--;
    return true;
  }
}
