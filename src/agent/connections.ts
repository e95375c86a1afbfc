/** The agent's ways into its own cluster: as itself, or as a profile's tenant. */
import { once } from "node:events";
import { ReconcileError } from "../api/failure.ts";
import type { ClusterId } from "../api/identity.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Connection, Connector } from "../cluster/connections.ts";
import { ADMIN_NAME, type Tenant } from "../cluster/tenant.ts";
import { KubeClient } from "../kube/client.ts";
import { Discovery } from "../kube/discovery.ts";
import { Concurrency } from "../kube/http/concurrency.ts";
import { impersonating } from "../kube/login.ts";
import { timingsOf } from "../manager/options.ts";
import { Listeners } from "../runtime/listeners.ts";
import type { AgentOptions } from "./options.ts";

export class OwnConnections implements Connector {
  readonly replacements = new Listeners<[cluster: ClusterId]>();
  readonly #byUser = new Map<string | undefined, Connection>();
  readonly #concurrency = new Concurrency();
  #isClosed = false;

  constructor(private readonly options: AgentOptions) {}

  /**
   * A tenant is a user with no rights until someone binds a role to it. A ServiceAccount of the same name would not do:
   * whoever may name their own on the hub could then pick any in this cluster.
   */
  async open(_cluster: Cluster, tenant?: Tenant): Promise<Connection> {
    if (this.#isClosed) throw new ReconcileError("ClusterUnreachable", "the agent is stopping");
    const isTenant = tenant !== undefined && tenant.name !== ADMIN_NAME;
    const user = isTenant ? `fleetwright:tenant:${tenant.namespace}:${tenant.name}` : undefined;
    const connection = this.#byUser.get(user) ?? this.#connect(user);
    this.#byUser.set(user, connection);
    return connection;
  }

  openLocal(): Promise<Connection> {
    return Promise.reject(new ReconcileError("UnsupportedField", "an agent cannot deploy to the management cluster"));
  }

  /** When the signal aborts, so does every request in flight. */
  async run(signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await once(signal, "abort");
    this.#isClosed = true;
    for (const { client } of this.#byUser.values()) client.close();
  }

  #connect(user: string | undefined): Connection {
    const own = this.options.client.endpoint;
    const endpoint = user ? { ...own, login: impersonating(own.login, user) } : own;
    const { requestTimeoutMs: timeoutMs } = timingsOf(this.options);
    const client = new KubeClient(endpoint, { timeoutMs, concurrency: this.#concurrency });
    return { client, discovery: new Discovery(client), endpoint };
  }
}
