/** Runs a query over a connection to the cluster, and again whenever a shared watch reports one of its objects. */
import { customResourceDefinitions } from "../api/resources/builtin.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Scripts } from "../script/scripts.ts";
import type { Inquiry } from "./answers.ts";
import type { Cluster } from "./cluster.ts";
import type { Connection, Connector } from "./connections.ts";
import { type Query, runQuery, selectorsOf } from "./queries.ts";
import { scopeOf, type Verdicts } from "./resources.ts";
import { type Topic, topicKey, type Watches } from "./watches.ts";

export interface InquiryDependencies {
  readonly connections: Pick<Connector, "open">;
  readonly watches: Watches;
  readonly scripts: Scripts;
  /** A watch would hold open a connection that there is no memory for. */
  readonly mayWatch: (client: KubeClient) => boolean;
  readonly pollIntervalMs: number;
  readonly clock: Clock;
}

/** What a script that returns `reEvaluate` asks for. */
const UNSETTLED_MS = 10_000;

export class DirectInquiry implements Inquiry {
  #client: KubeClient | undefined;
  #subscriptions = new Map<string, { readonly cancel: () => void; readonly state: { isAnchored: boolean } }>();
  #verdicts: Verdicts = new Map();
  #verdictsUntil = 0;
  #isClosed = false;

  constructor(
    private readonly deps: InquiryDependencies,
    private readonly query: Query,
    private readonly wake: () => void,
  ) {}

  async ask(cluster: Cluster): ReturnType<Inquiry["ask"]> {
    const { connections, scripts, mayWatch, pollIntervalMs, clock } = this.deps;
    const connection = await connections.open(cluster);
    const watches = mayWatch(connection.client);
    if (!this.#follow(connection.client, watches ? await this.#topicsIn(connection) : [])) return undefined;
    // A script may read the time, so its verdict on an object that has not changed does not last for ever.
    if (clock.now() >= this.#verdictsUntil)
      [this.#verdicts, this.#verdictsUntil] = [new Map(), clock.now() + pollIntervalMs];
    const answer = await runQuery(connection, scripts, this.query, this.#verdicts);
    if ("isUnsettled" in answer && answer.isUnsettled) return { answer, againMs: UNSETTLED_MS };
    const hasLua = /"(evaluate|evaluateHealth|aggregated\w+)":/.test(JSON.stringify(this.query.spec));
    return { answer, againMs: watches && !hasLua ? undefined : pollIntervalMs };
  }

  close(): void {
    this.#isClosed = true;
    this.#follow(undefined, []);
  }

  async #topicsIn({ client, discovery }: Connection): Promise<(Topic & { readonly name?: string })[]> {
    const topics = [];
    for (const selector of selectorsOf(this.query)) {
      const type = await discovery.resolve(selector);
      topics.push(
        type
          ? { client, type, ...scopeOf(type, selector), name: selector.name }
          : { client, type: customResourceDefinitions },
      );
    }
    return topics;
  }

  /** Whether no change can be missed from now on. */
  #follow(client: KubeClient | undefined, topics: readonly (Topic & { readonly name?: string })[]): boolean {
    const wanted = new Map(this.#isClosed ? [] : topics.map((topic) => [`${topicKey(topic)} ${topic.name}`, topic]));
    for (const [key, { cancel }] of this.#subscriptions) {
      if (client === this.#client && wanted.has(key)) continue;
      cancel();
      this.#subscriptions.delete(key);
    }
    this.#client = client;
    for (const [key, topic] of wanted) {
      if (this.#subscriptions.has(key)) continue;
      const state = { isAnchored: false };
      const cancel = this.deps.watches.subscribe(topic, (changed) => {
        state.isAnchored = true;
        if (!changed || !topic.name || changed.metadata.name === topic.name) this.wake();
      });
      this.#subscriptions.set(key, { cancel, state });
    }
    return !this.#isClosed && [...this.#subscriptions.values()].every(({ state }) => state.isAnchored);
  }
}
