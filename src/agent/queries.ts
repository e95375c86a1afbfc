/** Runs the controller's queries in the agent's cluster, and tells it when an answer has changed. */
import { ReconcileError } from "../api/failure.ts";
import { Answers, type Outcome } from "../cluster/answers.ts";
import { DirectInquiry, type InquiryDependencies } from "../cluster/direct-inquiry.ts";
import { answerSchemas, type QueryKind } from "../cluster/queries.ts";
import { backoffOf } from "../manager/options.ts";
import type { QueryArguments } from "../pull/protocol.ts";
import { sleep } from "../runtime/clock.ts";
import type { HubLink } from "./link.ts";
import type { AgentOptions } from "./options.ts";
import type { OwnCluster } from "./own-cluster.ts";

/** Less than the controller waits for a reply. */
const PATIENCE_MS = 20_000;

export class AgentQueries {
  readonly answers: Answers;
  /** By `KIND/NAME`: the calls that wait for a first answer. */
  readonly #waiting = new Map<string, AbortController>();
  readonly #askers = new Map<string, string>();

  constructor(
    private readonly cluster: OwnCluster,
    hub: HubLink,
    deps: InquiryDependencies,
    private readonly options: AgentOptions,
  ) {
    this.answers = new Answers({
      ...options,
      clusters: cluster,
      backoff: backoffOf(options),
      inquire: (_cluster, _id, query, wake) => new DirectInquiry(deps, query, wake),
    });
    this.answers.changes.add((_cluster, kind, name) => {
      const waiting = this.#waiting.get(`${kind}/${name}`);
      waiting?.abort();
      // If this is lost, so is the connection, and the controller asks everything again after the next hello.
      if (!waiting) hub.call("answerChanged", { id: `${kind}/${name}` }).catch(() => {});
    });
  }

  async answer({ id, asker, query }: Omit<QueryArguments, "publicKey">): Promise<Outcome | undefined> {
    const [kind = "", name = ""] = id.split("/");
    const cluster = this.cluster.require();
    if (!Object.hasOwn(answerSchemas, kind))
      throw new ReconcileError(
        "UnsupportedField",
        `the cluster's agent does not know ${kind}; give it the controller's image`,
      );
    if (!query) {
      if (this.#askers.get(id) === asker && this.#askers.delete(id))
        this.answers.drop(cluster, kind as QueryKind, name);
      return undefined;
    }
    this.#askers.set(id, asker);
    this.answers.add(cluster, name, query);
    if (!this.answers.get(cluster, name, query)) {
      const arrival = new AbortController();
      this.#waiting.set(id, arrival);
      await sleep(this.options.clock, PATIENCE_MS, arrival.signal);
      if (this.#waiting.get(id) === arrival) this.#waiting.delete(id);
    }
    return this.answers.get(cluster, name, query);
  }
}
