/** Signs in to a cluster with the controller's own cloud identity. A cloud's library is loaded when first needed. */
import { LRUCache } from "lru-cache";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import type { WorkloadIdentity } from "../../api/resources/sveltos-cluster.ts";
import { shorten } from "../../api/wording.ts";
import type { Login } from "../../kube/endpoint.ts";
import { covers } from "../../kube/http/hosts.ts";
import { bearer } from "../../kube/login.ts";
import { type Clock, systemClock } from "../../runtime/clock.ts";
import type { CloudToken, TokenSource } from "./token.ts";

/** Where the operator lets the token go. A cluster has to be on each list that is given, and one must be given. */
export interface IdentityScope {
  readonly namespaces?: readonly string[];
  /** Written as in NO_PROXY. */
  readonly endpoints?: readonly string[];
}

const RENEW_BEFORE_MS = 5 * 60_000;
/** A cluster that refuses every token must not have the cloud asked for one with each request. */
const MIN_USE_MS = 10_000;
/** Not every library gives up by itself, and all the clusters that share a token wait for the one request. */
const ANSWER_WITHIN_MS = 30_000;

export class CloudLogins {
  /** Clusters that take the same token share it. */
  readonly #logins = new LRUCache<string, Login>({ max: 1000 });

  constructor(private readonly scope: IdentityScope = {}) {}

  /** The server's address as a kubeconfig would have it. Throws unless the operator has listed it. */
  allowedServer(namespace: string, { endpoint }: WorkloadIdentity): string {
    const server = endpoint.includes("://") ? endpoint.trim() : `https://${endpoint.trim()}`;
    const url = URL.canParse(server) ? new URL(server) : undefined;
    if (url?.protocol !== "https:") throw invalid("its endpoint must be an https URL");
    const { namespaces = [], endpoints = [] } = this.scope;
    if (namespaces.length + endpoints.length === 0) {
      throw invalid(
        "the controller sends its cloud token nowhere until it is given " +
          "--workload-identity-namespaces or --workload-identity-endpoints",
      );
    }
    if (namespaces.length > 0 && !namespaces.includes(namespace))
      throw invalid(`namespace ${namespace} is not in the controller's --workload-identity-namespaces`);
    if (endpoints.length > 0 && !endpoints.some((entry) => covers(entry, url)))
      throw invalid(`${url.host} is not in the controller's --workload-identity-endpoints`);
    return server;
  }

  loginFor(identity: WorkloadIdentity): Login {
    const { provider, aws, azure } = identity;
    const key = JSON.stringify([provider, aws, azure?.tenantID, azure?.clientID]);
    const login = this.#logins.get(key) ?? renewingLogin(provider, () => sourceFor(identity), systemClock);
    this.#logins.set(key, login);
    return login;
  }
}

async function sourceFor({ aws, azure }: WorkloadIdentity): Promise<TokenSource> {
  if (aws) return (await import("./aws.ts")).awsTokens(aws);
  if (azure) return (await import("./azure.ts")).azureTokens(azure);
  return (await import("./gcp.ts")).gcpTokens();
}

export function renewingLogin(provider: string, open: () => Promise<TokenSource>, clock: Clock): Login {
  let source: TokenSource | undefined;
  let latest: Promise<CloudToken> | undefined;
  let obtainedAt = 0;
  let renewAt = Infinity;

  async function obtain(): Promise<CloudToken> {
    renewAt = Infinity;
    try {
      source ??= await open();
      const issued = await inTime(source(), clock);
      obtainedAt = clock.now();
      renewAt = Math.max(issued.expiresAt - RENEW_BEFORE_MS, obtainedAt + MIN_USE_MS);
      return issued;
    } catch (error) {
      source = latest = undefined;
      const message = `spec.workloadIdentity: ${provider} gave no token: ${shorten(messageOf(error), 500)}`;
      throw new ReconcileError("ClusterUnreachable", message);
    }
  }

  return {
    async credentials() {
      if (!latest || clock.now() >= renewAt) latest = obtain();
      return bearer((await latest).token);
    },
    invalidate() {
      if (renewAt === Infinity || clock.now() < obtainedAt + MIN_USE_MS) return;
      // The libraries keep a token of their own until it expires.
      source = latest = undefined;
    },
  };
}

function inTime(answer: Promise<CloudToken>, clock: Clock): Promise<CloudToken> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ANSWER_WITHIN_MS, () => reject(new Error(`no answer in ${ANSWER_WITHIN_MS / 1000} s`)));
    void answer.then(resolve, reject).finally(cancel);
  });
}

function invalid(problem: string): ReconcileError {
  return new ReconcileError("KubeconfigInvalid", `spec.workloadIdentity: ${problem}`);
}
