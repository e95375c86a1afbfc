/**
 * The clusters that were deregistered while they ran something. Their inventories go with their summaries, so one that
 * comes back has to be searched for what its profiles have dropped meanwhile.
 */
import { sha256 } from "../../api/digest.ts";
import { type ClusterId, clusterKey } from "../../api/identity.ts";
import { secrets } from "../../api/resources/builtin.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict } from "../../kube/errors.ts";
import { KeyedMutex } from "../../kube/keyed-mutex.ts";

/** A cluster that has been gone for longer is searched only if it still has something that its profile wants. */
const MAX_REMEMBERED = 2000;

export class Departures {
  readonly #mutex = new KeyedMutex();
  #known: Promise<ReadonlySet<string>> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
  ) {}

  async includes(cluster: Cluster): Promise<boolean> {
    const known = await this.#load();
    return tokensOf(cluster, cluster.endpoint).some((token) => known.has(token));
  }

  /** Call it before the summary is let go. */
  add(cluster: ClusterId, endpoint: string): Promise<void> {
    return this.#mutex.take("", async () => {
      const known = await this.#load();
      const added = tokensOf(cluster, endpoint).filter((token) => !known.has(token));
      if (added.length === 0) return;
      const tokens = [...known, ...added].slice(-MAX_REMEMBERED);
      const data = { clusters: Buffer.from(tokens.join("\n")).toString("base64") };
      const metadata = { namespace: this.namespace, name: NAME };
      await this.client.create(secrets, { metadata, data }).catch((error: unknown) => {
        if (!isConflict(error)) throw error;
        return this.client.mergePatch(secrets, metadata, { data });
      });
      this.#known = Promise.resolve(new Set(tokens));
    });
  }

  #load(): Promise<ReadonlySet<string>> {
    this.#known ??= this.client.find(secrets, { namespace: this.namespace, name: NAME }).then(
      (secret) =>
        new Set(
          Buffer.from(secret?.data?.clusters ?? "", "base64")
            .toString()
            .split("\n")
            .filter(Boolean),
        ),
      (error: unknown) => {
        this.#known = undefined;
        throw error;
      },
    );
    return this.#known;
  }
}

const NAME = "deregistered-clusters";

/** It may come back under another name, or at another address. */
function tokensOf(cluster: ClusterId, endpoint: string): string[] {
  return [sha256(clusterKey(cluster)).slice(0, 12), endpoint].filter(Boolean);
}
