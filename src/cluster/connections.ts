import { once } from "node:events";
import { sha256 } from "../api/digest.ts";
import { ReconcileError } from "../api/failure.ts";
import { type ClusterId, clusterKey, type ProfileId } from "../api/identity.ts";
import { labels } from "../api/labels.ts";
import type { KubeObject } from "../api/object.ts";
import type { Secret } from "../api/resources/builtin.ts";
import { type ClientOptions, KubeClient } from "../kube/client.ts";
import type { ContentCache } from "../kube/content-cache.ts";
import { Discovery } from "../kube/discovery.ts";
import { Concurrency } from "../kube/http/concurrency.ts";
import { KeyedMutex } from "../kube/keyed-mutex.ts";
import { type Endpoint, endpointOf, KubeconfigError, parseKubeconfig } from "../kube/kubeconfig.ts";
import { impersonating } from "../kube/login.ts";
import { Listeners } from "../runtime/listeners.ts";
import { CloudLogins, type IdentityScope } from "./cloud/identity.ts";
import { type Cluster, sveltosSpecOf } from "./cluster.ts";
import {
  clusterServedBy,
  type Kubeconfig,
  readAuthority,
  readKubeconfig,
  readTenantKubeconfig,
} from "./kubeconfigs.ts";
import { ADMIN_NAME, type Tenant, userNameOf } from "./tenant.ts";

export interface Connection {
  readonly client: KubeClient;
  readonly discovery: Discovery;
  /** For a program that has to make its own connection. */
  readonly endpoint: Endpoint;
}

/** What deploying needs of `Connections`. An agent has its own. */
export type Connector = Pick<Connections, "open" | "openLocal" | "replacements">;

interface Entry extends Connection {
  /** The cluster's UID and its kubeconfig's hash: a change in either needs a new connection. */
  readonly fingerprint: string;
  /** Set by a 401. The Secret may have changed without the watch having told us yet. */
  wasRejected: boolean;
}

/** The way into a cluster. Its endpoint is worked out only when its text has changed. */
interface Access extends Pick<Kubeconfig, "text" | "origin" | "reason"> {
  readonly endpoint: () => Promise<Endpoint>;
}

export interface ConnectionOptions {
  /** The controller's own client. `openLocal` makes its connections with the same address and credentials. */
  readonly management: KubeClient;
  /** Whether a kubeconfig from a Secret may run programs and read the controller's files. */
  readonly trustKubeconfigs: boolean;
  readonly workloadIdentity?: IdentityScope;
  readonly requestTimeoutMs: number;
  readonly memoryLimitBytes: number;
}

/** What an open connection takes, most of it in OpenSSL and nghttp2. */
const CONNECTION_BYTES = 100_000;
const MEMORY_SHARE = 0.1;

/** In place of a tenant's user name. */
const NO_TENANT = "";

/**
 * One connection for each cluster and identity, always made from its Secret's current contents. As many as fit in their
 * share of memory stay open between requests. The first to ask keep their places, since every cluster is probed in turn,
 * and closing the least recently used would close each just before its next use.
 */
export class Connections {
  /** Fires when a cluster or one of its tenants gets different credentials, which may cure what was failing there. */
  readonly replacements = new Listeners<[cluster: ClusterId]>();
  /** By cluster, then by user. */
  readonly #entries = new Map<string, Map<string, Entry>>();
  /** By user. */
  readonly #local = new Map<string, Connection>();
  readonly #kept = new Set<KubeClient>();
  readonly #mutex = new KeyedMutex();
  readonly #cloud: CloudLogins;
  readonly #stopListening: () => void;
  #closed = false;

  constructor(
    private readonly secrets: ContentCache<Secret>,
    private readonly options: ConnectionOptions,
  ) {
    this.#cloud = new CloudLogins(options.workloadIdentity);
    this.#stopListening = secrets.onChange((_key, current, previous) => {
      for (const secret of [current, previous]) if (secret) this.#announce(secret);
    });
  }

  /** With a tenant, it is that tenant's kubeconfig or `TenantUnavailable`, which says nothing of the cluster's health. */
  open(cluster: Cluster, tenant?: Tenant): Promise<Connection> {
    const account = tenant?.name === ADMIN_NAME ? undefined : tenant;
    const user = account ? userNameOf(account) : NO_TENANT;
    return this.#mutex.take(cluster.key, async () => {
      const entries = this.#entries.get(cluster.key) ?? new Map<string, Entry>();
      const old = entries.get(user);
      const access = await this.#accessTo(cluster, account, old?.wasRejected ?? false);
      const fingerprint = `${cluster.uid}/${sha256(access.text)}`;
      if (old) old.wasRejected = false;
      if (old?.fingerprint === fingerprint) return old;

      const onUnauthorized = (): void => {
        entry.wasRejected = true;
      };
      const concurrency = [...entries.values()][0]?.client.concurrency ?? new Concurrency();
      const mayStayConnected = (): boolean => this.keepsOpen(entry.client);
      const connection = this.#connect(await endpointIn(access), {
        onUnauthorized,
        mayStayConnected,
        concurrency,
      });
      const entry: Entry = { ...connection, fingerprint, wasRejected: false };
      this.#entries.set(cluster.key, entries.set(user, entry));
      if (old) {
        this.#kept.delete(old.client);
        old.client.closeWhenIdle();
        this.replacements.notify(cluster);
      }
      return entry;
    });
  }

  /** The management cluster, as the tenant if there is one. Only a ClusterProfile gets the controller's own rights. */
  async openLocal(profile: ProfileId, tenant?: Tenant): Promise<Connection> {
    if (profile.kind === "Profile" && (!tenant || tenant.namespace !== profile.namespace)) {
      throw new ReconcileError(
        "InvalidSpec",
        `deploymentType Local in a Profile needs the label ${labels.serviceAccountName}, ` +
          `naming a service account in namespace ${profile.namespace}`,
      );
    }
    const user = tenant ? userNameOf(tenant) : NO_TENANT;
    const { endpoint } = this.options.management;
    const connection =
      this.#local.get(user) ??
      this.#connect(tenant ? { ...endpoint, login: impersonating(endpoint.login, user) } : endpoint, {
        concurrency: [...this.#local.values()][0]?.client.concurrency ?? new Concurrency(),
      });
    this.#local.set(user, connection);
    return connection;
  }

  /** Whether the client has a place among those that stay connected. One that is free becomes its own. */
  keepsOpen(client: KubeClient): boolean {
    const room = Math.floor((this.options.memoryLimitBytes * MEMORY_SHARE) / CONNECTION_BYTES);
    if (this.#kept.size < room && client.isOpen) this.#kept.add(client);
    return this.#kept.has(client);
  }

  /** Its tenants' connections too. */
  close(cluster: ClusterId): Promise<void> {
    const key = clusterKey(cluster);
    return this.#mutex.take(key, async () => {
      for (const { client } of this.#entries.get(key)?.values() ?? []) {
        this.#kept.delete(client);
        client.close();
      }
      this.#entries.delete(key);
    });
  }

  /** When the signal aborts, so does every request in flight, and new ones are refused. */
  async run(signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await once(signal, "abort");
    this.#closed = true;
    this.#stopListening();
    for (const connections of [...this.#entries.values(), this.#local]) {
      for (const { client } of connections.values()) client.close();
    }
    this.#entries.clear();
    this.#local.clear();
    this.#kept.clear();
  }

  /** The labels do not say which type of cluster is meant. */
  #announce(secret: KubeObject): void {
    const name = clusterServedBy(secret);
    if (name) for (const type of ["Sveltos", "Capi"] as const) this.replacements.notify({ type, ...name });
  }

  #connect(endpoint: Endpoint, options?: ClientOptions): Connection {
    if (this.#closed) throw new ReconcileError("ClusterUnreachable", "the controller is stopping");
    const client = new KubeClient(endpoint, { timeoutMs: this.options.requestTimeoutMs, ...options });
    return { client, discovery: new Discovery(client), endpoint };
  }

  async #accessTo(cluster: Cluster, account: Tenant | undefined, live: boolean): Promise<Access> {
    if (cluster.hasAgent)
      throw new ReconcileError("ClusterUnreachable", "it is in pull mode, so only its agent reaches it");
    const identity = sveltosSpecOf(cluster)?.workloadIdentity;
    if (identity && !account) {
      const server = this.#cloud.allowedServer(cluster.namespace, identity);
      const address = { server, "certificate-authority-data": await readAuthority(this.secrets, cluster) };
      return {
        text: JSON.stringify([address, identity]),
        origin: "spec.workloadIdentity",
        reason: "KubeconfigInvalid",
        endpoint: () => endpointOf({ cluster: address, user: {} }, async () => this.#cloud.loginFor(identity), {}),
      };
    }
    const kubeconfig = await (account
      ? readTenantKubeconfig(this.secrets, cluster, account, live)
      : readKubeconfig(this.secrets, cluster, live));
    const trusted = this.options.trustKubeconfigs;
    return { ...kubeconfig, endpoint: () => parseKubeconfig(kubeconfig.text, { trusted }) };
  }
}

async function endpointIn({ endpoint, origin, reason }: Access): Promise<Endpoint> {
  try {
    return await endpoint();
  } catch (error) {
    if (!(error instanceof KubeconfigError)) throw error;
    throw new ReconcileError(reason, `${origin}: ${error.message}`, { cause: error });
  }
}
