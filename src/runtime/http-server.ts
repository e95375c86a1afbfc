/** A plain HTTP server for a few paths. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { pipeline } from "node:stream/promises";
import { constants, createGzip } from "node:zlib";
import { messageOf } from "../api/failure.ts";

export interface Address {
  /** Absent for every interface. */
  readonly host?: string;
  readonly port: number;
}

export interface Reply {
  readonly status: number;
  /** One that comes in parts is sent as it is made, compressed if the client allows. */
  readonly body: string | AsyncIterable<string>;
  readonly contentType?: string;
  readonly allow?: string;
}

type Handler = (request: IncomingMessage) => Reply | Promise<Reply>;

/** A bare handler answers GET and HEAD. */
export type Routes = ReadonlyMap<string, Handler | { readonly post: Handler }>;

export interface HttpServer {
  /** Where it listens, with the port that the system chose if it was given 0. */
  readonly address: string;
  close(): Promise<void>;
}

const listenProblems: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is already in use",
  EACCES: "this user may not use that port",
  EADDRNOTAVAIL: "this machine has no such address",
};

/** Reads `:9440`, `127.0.0.1:0` or `[::1]:80`. A bare `0` means no server at all. */
export function parseAddress(text: string): Address | "off" {
  if (text === "0") return "off";
  const [, ipv6, name, port] = /^(?:\[([^\]]+)\]|([\w.-]*)):(\d+)$/.exec(text) ?? [];
  if (port === undefined || (ipv6 !== undefined && !isIPv6(ipv6))) {
    throw new Error("expected :PORT, HOST:PORT, [IPV6]:PORT, or 0 for none");
  }
  if (Number(port) > 65_535) throw new Error("a port is at most 65535");
  return { host: ipv6 ?? (name || undefined), port: Number(port) };
}

export async function serve(address: Address, routes: Routes): Promise<HttpServer> {
  const server = createServer((request, response) => {
    respond(request, routes)
      .then((reply) => send(reply, request, response))
      // The status has been sent, so only a broken connection can tell the client that the body is not whole.
      .catch(() => response.destroy());
  });
  const bound = await listen(server, address);
  return {
    address: formatAddress({ host: bound.address, port: bound.port }),
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

export async function listen(server: Server, address: Address): Promise<AddressInfo> {
  try {
    await once(server.listen(address), "listening");
  } catch (error) {
    const problem = listenProblems[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new Error(`cannot listen on ${formatAddress(address)}: ${problem}`, { cause: error });
  }
  return server.address() as AddressInfo;
}

async function respond(request: IncomingMessage, routes: Routes): Promise<Reply> {
  const { method = "", url = "" } = request;
  const route = routes.get(url.replace(/\?.*/, ""));
  if (!route) return { status: 404, body: `not found; try ${[...routes.keys()].join(" or ")}\n` };
  const [handle, allowed] = "post" in route ? [route.post, ["POST"]] : [route, ["GET", "HEAD"]];
  if (!allowed.includes(method)) return { status: 405, body: "method not allowed\n", allow: allowed.join(", ") };
  try {
    return await handle(request);
  } catch (error) {
    return { status: 500, body: `${messageOf(error)}\n` };
  }
}

async function send(reply: Reply, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { status, body, allow, contentType = "text/plain; charset=utf-8" } = reply;
  const headers = { "content-type": contentType, ...(allow && { allow }) };
  if (typeof body === "string") {
    response.writeHead(status, headers).end(body);
  } else if (/\bgzip\b(?!;\s*q=0(\.0*)?(,|$))/.test(String(request.headers["accept-encoding"]))) {
    response.writeHead(status, { ...headers, "content-encoding": "gzip" });
    await pipeline(body, createGzip({ level: constants.Z_BEST_SPEED }), response);
  } else {
    await pipeline(body, response.writeHead(status, headers));
  }
}

function formatAddress({ host = "", port }: Address): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

const ok: Reply = { status: 200, body: "ok\n" };
const notReady: Reply = { status: 503, body: "not ready\n" };

/** Liveness asks nothing of the caches: restarting a process that waits for a sync would only start the wait again. */
export function probeRoutes(isReady: () => boolean): Routes {
  return new Map([
    ["/healthz", () => ok],
    ["/readyz", () => (isReady() ? ok : notReady)],
  ]);
}
