/** Revisions and charts. Each is copied from the hub to the agent's namespace when it is first needed. */
import pRetry from "p-retry";
import { digestsIn, shortDigest } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import type { ClusterSummary } from "../api/resources/cluster-summary.ts";
import type { KubeClient } from "../kube/client.ts";
import { ApiError } from "../kube/errors.ts";
import { KeyedMutex } from "../kube/keyed-mutex.ts";
import { timingsOf } from "../manager/options.ts";
import type { Hub } from "../pull/protocol.ts";
import { type BlobReader, BlobStore, type BlobStoreOptions } from "../revision/blob-store.ts";
import { Collector } from "../revision/collector.ts";
import { chartsOfRevision, type Revision, revisionDigest } from "../revision/revision.ts";
import { type Chart, chartDigest } from "../source/chart.ts";
import type { AgentOptions } from "./options.ts";
import { inOwnCluster } from "./state.ts";
import { refuseUnknownIn } from "./support.ts";

interface Dependencies {
  readonly hub: Hub;
  /** Where the hub keeps them. */
  readonly origin: { readonly client: KubeClient; readonly namespace: string };
  readonly summaries: () => readonly ClusterSummary[];
}

const REVISIONS = { noun: "revision", digestOf: revisionDigest, needsOf: chartsOfRevision } as const;
const CHARTS = { noun: "chart", digestOf: chartDigest } as const;

/** An API server takes a moment to honour a changed Role. */
const UNTIL_GRANTED = {
  retries: 8,
  minTimeout: 10,
  shouldRetry: ({ error }: { error: Error }): boolean => error instanceof ApiError && error.code === 403,
};

export class AgentContent {
  readonly revisions: BlobReader<Revision> = {
    load: (digest) => this.#revision(digest),
    find: (digest) => this.#revision(digest).catch(unlessMissing),
  };
  readonly charts: BlobReader<Chart> = {
    load: (digest) => this.#chart(digest),
    find: (digest) => this.#chart(digest).catch(unlessMissing),
  };
  readonly collector: Collector;
  readonly #revisions: BlobStore<Revision>;
  readonly #charts: BlobStore<Chart>;
  readonly #mutex = new KeyedMutex();
  /** The revisions asked for since the last scan, with their charts. One in memory must stay stored as well. */
  readonly #recent = new Map<string, readonly string[]>();

  constructor(
    private readonly deps: Dependencies,
    private readonly options: AgentOptions,
  ) {
    const { client, namespace, clock, log } = options;
    const intervalMs = timingsOf(options).collectIntervalMs;
    const home = { client, namespace, clock, freshForMs: 0 };
    this.#revisions = new BlobStore({ ...home, ...REVISIONS });
    this.#charts = new BlobStore({ ...home, ...CHARTS });
    const referenced = async (): Promise<string[]> => {
      const digests = [...this.#recent.keys(), ...digestsIn(JSON.stringify(deps.summaries()))];
      this.#recent.clear();
      return digests;
    };
    this.collector = new Collector({ client, namespace, referenced, intervalMs, clock, log });
  }

  async #revision(digest: string): Promise<Revision> {
    const revision = await this.#mutex.take(
      digest,
      async () => (await inOwnCluster(this.#revisions.find(digest))) ?? this.#download(digest),
    );
    this.#recent.set(digest, chartsOfRevision(revision));
    refuseUnknownIn(revision, this.options.version);
    return revision;
  }

  /** It is missing only if somebody has deleted it from the agent's namespace. */
  async #chart(digest: string): Promise<Chart> {
    const found = await inOwnCluster(this.#charts.find(digest));
    if (found) return found;
    const [revision] = [...this.#recent].findLast(([, charts]) => charts.includes(digest)) ?? [];
    if (!revision) throw new ReconcileError("APIError", `the agent has lost chart ${shortDigest(digest)}`);
    await this.#download(revision);
    return inOwnCluster(this.#charts.load(digest));
  }

  /** The charts are stored first, so that a stored revision can be deployed with no hub. */
  async #download(digest: string): Promise<Revision> {
    const { noun } = await this.deps.hub.call("share", { revision: digest });
    const revision = await this.#fromHub<Revision>({ ...REVISIONS, noun }, digest);
    for (const each of chartsOfRevision(revision)) {
      const chart = (await inOwnCluster(this.#charts.find(each))) ?? (await this.#fromHub<Chart>(CHARTS, each));
      await inOwnCluster(this.#charts.save(each, chart));
    }
    await inOwnCluster(this.#revisions.save(digest, revision));
    return revision;
  }

  #fromHub<T extends object>(kind: Pick<BlobStoreOptions<T>, "noun" | "digestOf">, digest: string): Promise<T> {
    const store = new BlobStore({ ...this.deps.origin, ...kind, clock: this.options.clock, freshForMs: 0 });
    return pRetry(() => store.load(digest), UNTIL_GRANTED);
  }
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof ReconcileError && error.reason === "RevisionMissing") return undefined;
  throw error;
}
