/**
 * Helm reaches a cluster through this proxy on loopback. So it never holds a credential, and each of its deletions
 * is ours to decide, whether it comes of an upgrade, an uninstall, a rollback or a hook.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { messageOf, ReconcileError } from "../../api/failure.ts";
import { parseJson } from "../../api/json.ts";
import type { InventoryEntry } from "../../api/resources/cluster-summary.ts";
import type { Connection } from "../../cluster/connections.ts";
import type { RequestHeaders } from "../../kube/endpoint.ts";
import type { HttpRequest } from "../../kube/http/message.ts";

export interface DeleteRequest {
  readonly entry: InventoryEntry;
  readonly propagationPolicy?: string;
}

/** Deletes the object and returns true, or leaves it and returns false. */
export type Deleter = (request: DeleteRequest) => Promise<boolean>;

export interface ProxyOptions {
  readonly connection: Connection;
  /** Without one, nothing can be deleted. */
  readonly deleter?: Deleter;
  /** Whether the object is one of the records that Helm keeps of the release. */
  readonly isRecord: (entry: InventoryEntry) => boolean;
  readonly timeoutMs: number;
}

const OBJECT_PATH = /^\/(?:api|apis\/([^/]+))\/([^/]+)\/(?:namespaces\/([^/]+)\/)?([^/]+)\/([^/]+)$/;
const REQUEST_HEADERS = ["accept", "accept-encoding", "content-type", "user-agent"];
const RESPONSE_HEADERS = ["content-encoding", "content-type", "retry-after", "warning"];

/** `work` is given the address to put in Helm's kubeconfig. What the deleter throws is rethrown once it has ended. */
export async function withApiProxy<R>(options: ProxyOptions, work: (server: string) => Promise<R>): Promise<R> {
  // Any process on this machine can reach the port, but only Helm is told the path.
  const prefix = `/${randomUUID()}`;
  const proxy = new ApiProxy(options);
  const handling = new Set<Promise<void>>();
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    if (!request.url?.startsWith(`${prefix}/`)) return reply(response, 403, "Forbidden", "forbidden");
    const handled = proxy
      .handle(request, request.url.slice(prefix.length), response)
      .finally(() => handling.delete(handled));
    handling.add(handled);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    const result = await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`);
    if (proxy.failures.length > 0) throw proxy.failures[0];
    return result;
  } finally {
    server.close().closeAllConnections();
    await Promise.all(handling);
  }
}

class ApiProxy {
  readonly failures: unknown[] = [];
  /** Helm may wait for what it deleted to go, so what was left in place has to look gone until it is written again. */
  readonly #spared = new Set<string>();

  constructor(private readonly options: ProxyOptions) {}

  /** Never rejects. */
  async handle(request: IncomingMessage, url: string, response: ServerResponse): Promise<void> {
    const { method = "GET" } = request;
    const [path = ""] = url.split("?");
    try {
      const body = await buffer(request);
      if (method === "DELETE" && (await this.#deleted(path, body, response))) return;
      if (method === "GET" && this.#spared.has(path)) return reply(response, 404, "NotFound", "not found");
      this.#spared.delete(path);
      await this.#forward({ method, path: url, headers: only(REQUEST_HEADERS, request.headers), body }, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else
        reply(
          response,
          503,
          "ServiceUnavailable",
          `the server is currently unable to handle the request: ${messageOf(error)}`,
        );
    }
  }

  /** False for a request that may go through as it is. */
  async #deleted(path: string, body: Buffer, response: ServerResponse): Promise<boolean> {
    const { connection, deleter, isRecord } = this.options;
    const [, group = "", version = "", namespace, plural = "", name] =
      OBJECT_PATH.exec(path)?.map((part) => part && decodeURIComponent(part)) ?? [];
    try {
      const type = name && (await connection.discovery.resolvePlural(group, version, plural));
      const entry = type && ({ featureID: "Helm", group, version, kind: type.kind, namespace, name } as const);
      if (entry && isRecord(entry)) return false;
      if (!entry || !deleter) throw new ReconcileError("HelmFailed", `Helm may not delete ${path}`);
      const { propagationPolicy } = (parseJson(body) ?? {}) as Pick<DeleteRequest, "propagationPolicy">;
      if (!(await deleter({ entry, propagationPolicy }))) this.#spared.add(path);
      reply(response, 200);
      return true;
    } catch (error) {
      this.failures.push(error);
      throw error;
    }
  }

  #forward(request: HttpRequest & { readonly body: Buffer }, response: ServerResponse): Promise<void> {
    const { connection, timeoutMs } = this.options;
    const hangUp = new AbortController();
    response.on("close", () => response.writableFinished || hangUp.abort());
    const { length } = request.body;
    const sent =
      length > 0
        ? { ...request, headers: { ...request.headers, "content-length": String(length) } }
        : { ...request, body: undefined };
    return connection.client.forward(sent, { signal: hangUp.signal, timeoutMs }, ({ status, headers, body }) => {
      response.writeHead(status, only(RESPONSE_HEADERS, headers));
      // Only a watch may have nothing to say yet. Other headers go out with the body, in one write.
      if (!headers["content-length"]) response.flushHeaders();
      return pipeline(body, response);
    });
  }
}

export function kubeconfigFor(server: string): string {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "target",
    contexts: [{ name: "target", context: { cluster: "target", user: "target" } }],
    clusters: [{ name: "target", cluster: { server } }],
    users: [{ name: "target", user: {} }],
  });
}

function only(names: readonly string[], headers: IncomingHttpHeaders): RequestHeaders {
  return Object.fromEntries(names.flatMap((name) => (headers[name] === undefined ? [] : [[name, headers[name]]])));
}

function reply(response: ServerResponse, code: number, reason?: string, message?: string): void {
  const status = { apiVersion: "v1", kind: "Status", status: reason ? "Failure" : "Success", code, reason, message };
  response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(status));
}
