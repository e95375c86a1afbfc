/** What the agent must still know after a restart with no hub. Each record is a Secret in its namespace. */
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { Logger } from "pino";
import { messageOf, ReconcileError } from "../api/failure.ts";
import { OWN_PREFIX } from "../api/labels.ts";
import { secrets } from "../api/resources/builtin.ts";
import type { KubeClient } from "../kube/client.ts";
import { ApiError, ConnectionError } from "../kube/errors.ts";

/** A label, and the type of the Secrets. */
const STATE = `${OWN_PREFIX}agent-state`;

export class StateStore<T> {
  constructor(
    private readonly home: { readonly client: KubeClient; readonly namespace: string; readonly log: Logger },
    private readonly kind: "summary" | "cluster" | "credential",
  ) {}

  /** A damaged record is left out. The hub, or the join Secret, has it too. */
  async load(): Promise<T[]> {
    const { client, namespace, log } = this.home;
    const records: T[] = [];
    const { items } = await client.list(secrets, { namespace, labelSelector: `${STATE}=${this.kind}` });
    for (const { metadata, data } of items) {
      try {
        const json = await promisify(gunzip)(Buffer.from(data?.record ?? "", "base64"));
        records.push(JSON.parse(json.toString()) as T);
      } catch {
        log.warn({ secret: metadata.name }, "a stored record is damaged, and is ignored");
      }
    }
    return records;
  }

  async save(record: T, id?: string): Promise<void> {
    const { client, namespace } = this.home;
    const manifest = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name: this.#nameOf(id), labels: { [STATE]: this.kind } },
      type: STATE,
      data: { record: (await promisify(gzip)(JSON.stringify(record))).toString("base64") },
    };
    await inOwnCluster(client.apply(secrets, manifest, { fieldManager: "fleetwright-agent", metadataOnly: true }));
  }

  async remove(id: string): Promise<void> {
    const { client, namespace } = this.home;
    const found = await inOwnCluster(client.find(secrets, { namespace, name: this.#nameOf(id) }));
    if (found) await inOwnCluster(client.delete(secrets, found.metadata));
  }

  #nameOf(id: string | undefined): string {
    return id === undefined ? this.kind : `${this.kind}-${id}`;
  }
}

/** An error that is left as it is would be reported as the management cluster's. */
export function inOwnCluster<R>(work: Promise<R>): Promise<R> {
  return work.catch((error: unknown) => {
    if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
    const message = `the agent cannot keep its state in its own namespace: ${messageOf(error)}`;
    throw new ReconcileError("APIError", message, { cause: error });
  });
}
