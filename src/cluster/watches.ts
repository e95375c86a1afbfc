/** Watches on workload clusters. They hold no objects: they only tell a subscriber when to read again. */
import type { Logger } from "pino";
import { messageOf } from "../api/failure.ts";
import type { KubeObject, ResourceType } from "../api/object.ts";
import type { KubeClient, WatchEvent } from "../kube/client.ts";
import { ApiError } from "../kube/errors.ts";
import { type Backoff, backoffMs } from "../runtime/backoff.ts";
import { type Clock, sleep } from "../runtime/clock.ts";

export interface Topic {
  readonly client: KubeClient;
  readonly type: ResourceType;
  /** All of them when absent. */
  readonly namespace?: string;
  /** An object that stops matching is reported as gone, and after that not at all. */
  readonly labelSelector?: string;
}

/** Given the metadata of an object that changed, or nothing when any object may have. */
export type Subscriber = (changed?: KubeObject, isGone?: boolean) => void;

interface Dependencies {
  readonly backoff: Backoff;
  readonly clock: Clock;
  readonly log: Logger;
}

interface Feed {
  /** Each with what to do if the watch is forbidden. */
  readonly subscribers: Map<Subscriber, (() => void) | undefined>;
  readonly stop: AbortController;
  /** Whether every change from now on will be reported. */
  isAnchored: boolean;
}

/** A watch that lasted this long was healthy, however it ended. */
const HEALTHY_WATCH_MS = 10_000;

/** One watch for each connection, kind, namespace and selector, open only while someone subscribes to it. */
export class Watches {
  readonly #feeds = new Map<KubeClient, Map<string, Feed>>();

  constructor(private readonly deps: Dependencies) {}

  /**
   * The subscriber is first called, with nothing, once no later change can be missed; what it reads then closes the
   * gap since its last read. Where the watch fails or is forbidden, that call is repeated with backoff, which makes
   * it a poll. Returns the function that unsubscribes.
   */
  subscribe(topic: Topic, subscriber: Subscriber): () => void {
    return this.#join(topic, subscriber);
  }

  /**
   * Like `subscribe`, but shares one watch of all namespaces unless the connection is forbidden that. The subscriber
   * may therefore hear of other namespaces than the topic's.
   */
  subscribeWidely(topic: Topic, subscriber: Subscriber): () => void {
    if (topic.namespace === undefined) return this.#join(topic, subscriber);
    let leave = this.#join({ ...topic, namespace: undefined }, subscriber, () => {
      leave();
      leave = this.#join(topic, subscriber);
    });
    return () => leave();
  }

  #join(topic: Topic, subscriber: Subscriber, onForbidden?: () => void): () => void {
    const key = topicKey(topic);
    const feeds = this.#feeds.get(topic.client) ?? new Map<string, Feed>();
    const feed = feeds.get(key) ?? this.#open(topic);
    this.#feeds.set(topic.client, feeds.set(key, feed));
    feed.subscribers.set(subscriber, onForbidden);
    if (feed.isAnchored) subscriber();
    return () => {
      if (!feed.subscribers.delete(subscriber) || feed.subscribers.size > 0) return;
      feed.stop.abort();
      feeds.delete(key);
      if (feeds.size === 0) this.#feeds.delete(topic.client);
    };
  }

  #open(topic: Topic): Feed {
    const feed: Feed = { subscribers: new Map(), stop: new AbortController(), isAnchored: false };
    void this.#run(topic, feed);
    return feed;
  }

  async #run(topic: Topic, feed: Feed): Promise<void> {
    const { backoff, clock, log } = this.deps;
    const { signal } = feed.stop;
    for (let setbacks = 0; !signal.aborted; ) {
      const startedAt = clock.now();
      try {
        await follow(topic, feed, clock);
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof ApiError && error.code === 403) {
          for (const onForbidden of feed.subscribers.values()) onForbidden?.();
        }
        if (signal.aborted) return;
        log.debug({ kind: topic.type.kind, error: messageOf(error) }, "cannot watch a workload cluster; polling");
        if (!feed.isAnchored) notify(feed);
      }
      feed.isAnchored = false;
      if (clock.now() - startedAt > HEALTHY_WATCH_MS) setbacks = 0;
      else await sleep(clock, backoffMs(backoff, ++setbacks), signal);
    }
  }
}

export function topicKey({ type, namespace = "", labelSelector = "" }: Topic): string {
  return `${type.group}/${type.version}/${type.plural}/${namespace}?${labelSelector}`;
}

async function follow({ client, type, namespace, labelSelector }: Topic, feed: Feed, clock: Clock): Promise<void> {
  const selection = { namespace, labelSelector, metadataOnly: true, signal: feed.stop.signal };
  // Only the list's version is wanted, so it asks for a name that hardly anything can have.
  let { resourceVersion } = await client.list(type, { ...selection, fieldSelector: "metadata.name=-" });
  feed.isAnchored = true;
  notify(feed);
  const onEvent = (event: WatchEvent<KubeObject>): void => {
    ({ resourceVersion } = event.type === "BOOKMARK" ? event : event.object.metadata);
    if (event.type !== "BOOKMARK") notify(feed, event.object, event.type === "DELETED");
  };
  // Servers end a watch every few minutes. Going on from where it ended spares every subscriber a read.
  let startedAt: number;
  do {
    startedAt = clock.now();
    await client.watch(type, onEvent, { ...selection, resourceVersion });
  } while (clock.now() - startedAt > HEALTHY_WATCH_MS);
}

function notify({ subscribers }: Feed, changed?: KubeObject, isGone?: boolean): void {
  for (const subscriber of subscribers.keys()) subscriber(changed, isGone);
}
